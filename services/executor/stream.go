package executor

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/services/executor/internal/claude"
	"github.com/openstation-dev/openstation/services/executor/internal/decision"
	"github.com/openstation-dev/openstation/services/executor/internal/session"
)

const (
	// flushInterval is how often the transcript is stored once a turn has called a
	// tool. A timer is needed because claude writes a tool's result to disk some
	// time after it reports the result.
	flushInterval = 200 * time.Millisecond
	// interruptTimeout is how long an interrupted claude gets to send its result.
	// Only that result says what the turn has cost.
	interruptTimeout = 800 * time.Millisecond
)

// An eventLoop handles claude's events during one attempt at a turn. Only one goroutine calls its methods.
type eventLoop struct {
	*claudeTurn
	process *session.Process
	// abort interrupts claude. The turn then fails with the cause.
	abort     context.CancelCauseFunc
	approvals *decision.Queue
	steer     *steering
	retries   retryPolicy
	// questions are held until the model's message is whole, because the rest may have another call.
	questions []claude.Question
	// resumeExpired is nil unless a resumed turn has yet to make its call.
	resumeExpired <-chan time.Time
	flushing      bool
	background    sync.WaitGroup
}

// streamTurn begins the turn and handles claude's events until the turn ends.
// If ctx ends first, it interrupts claude.
func (t *claudeTurn) streamTurn(ctx context.Context, p *session.Process, begin func() <-chan claude.Event) error {
	ctx, abort := context.WithCancelCause(ctx)
	l := &eventLoop{
		claudeTurn: t, process: p, abort: abort, approvals: t.newApprovalQueue(p, abort),
		steer:   &steering{messages: t.messages, process: p, closed: &t.asked},
		retries: retryPolicy{window: t.runner.retryWindow},
	}
	defer l.close()
	events := begin()
	if t.assignment.resumed != nil {
		l.resumeExpired = time.After(resumeTimeout)
	}
	return l.follow(ctx, events)
}

// close ends the work that the events have started, and waits for it.
func (l *eventLoop) close() {
	l.abort(nil)
	l.approvals.Wait()
	l.background.Wait()
	if !l.atCheckpoint.Load() {
		l.recorded.endAll()
	}
}

func (l *eventLoop) follow(ctx context.Context, events <-chan claude.Event) error {
	cancelled := ctx.Done()
	var interruptExpired <-chan time.Time
	for {
		// The previous event may have merged a follow-up into the turn.
		l.abortOn(l.recordNewAttachments(l.process.AttachmentsDir()))
		l.askHeldQuestions(ctx)
		select {
		case <-l.resumeExpired:
			l.abort(fail(sayNoResume, errCallNotMade))
		case <-cancelled:
			if l.atCheckpoint.Load() && !errors.Is(context.Cause(ctx), errStopped) {
				return context.Cause(ctx)
			}
			l.process.Interrupt()
			cancelled, interruptExpired = nil, time.After(interruptTimeout)
		case <-interruptExpired:
			return context.Cause(ctx)
		case <-l.assignment.slot.actionContinued:
			l.abortOn(l.steer.actionContinued(ctx))
		case event, alive := <-events:
			if !alive {
				return crashError(l.process)
			}
			if l.atCheckpoint.Load() && ctx.Err() == nil && leavesCheckpoint(event) {
				return errParked
			}
			l.observe(event, l.process)
			if result, isResult := event.(claude.Result); !isResult {
				l.handle(ctx, event)
			} else if goesOn, err := l.afterResult(ctx, result); !goesOn {
				return err
			}
		}
	}
}

func (l *eventLoop) abortOn(err error) {
	if err != nil {
		l.abort(err)
	}
}

func (l *eventLoop) askHeldQuestions(ctx context.Context) {
	for ; len(l.questions) > 0 && !l.seen.writing; l.questions = l.questions[1:] {
		q := l.questions[0]
		wait := &approvalWait{
			claudeTurn: l.claudeTurn, turnCtx: ctx, abort: l.abort, call: q.Call, draft: l.draftCheckpoint(q, l.steer),
		}
		l.approvals.Add(ctx, q, wait.ask)
	}
}

// handle acts on any event but a result.
func (l *eventLoop) handle(ctx context.Context, event claude.Event) {
	switch event := event.(type) {
	case claude.TextBlock:
		l.retries.reset()
	case claude.Returned:
		l.retries.reset()
		l.abortOn(l.recorded.end(event))
	case claude.BeforeCall:
		l.beforeCall(ctx, event)
	case claude.ToolRequest:
		l.background.Go(l.assignment.guarded(func() { l.runTool(ctx, l.process.Process, event) }))
	case claude.Call:
		l.recorded.announce(event)
		l.retries.reset()
		l.noteToolUse(ctx)
	case claude.Requesting:
		l.abortOn(l.steer.modelAsked(ctx))
	case claude.ToolsFinished:
		l.abortOn(l.steer.toolsFinished(ctx, event))
	case claude.Retrying:
		if l.process.Plan.RetriesForever() && !l.retries.allows(event, time.Now()) {
			l.abort(event.Err)
		}
	case claude.Question:
		l.questions = append(l.questions, event)
	case claude.Withdrawn:
		l.questions = slices.DeleteFunc(l.questions, func(q claude.Question) bool { return q.Request == event.Request })
		l.approvals.Withdraw(event.Request)
	}
}

// beforeCall holds a call until the record has it, or decides the call at which a parked turn resumes.
func (l *eventLoop) beforeCall(ctx context.Context, event claude.BeforeCall) {
	if l.isResumedCall(event) {
		l.resumeExpired = nil
		l.noteToolUse(ctx)
		l.abortOn(l.decideResumedCall(ctx, l.process, event, l.approvals))
		return
	}
	held := l.recorded.hold(event.Call)
	l.background.Go(l.assignment.guarded(func() { l.runIfRecorded(ctx, l.process.Process, event, held) }))
}

// noteToolUse starts to store the transcript as it grows, if that has not started yet.
func (l *eventLoop) noteToolUse(ctx context.Context) {
	l.steer.usedTools = true
	if !l.flushing {
		l.flushing = true
		l.background.Go(l.assignment.guarded(func() { l.flushPeriodically(ctx, l.abort) }))
	}
}

// afterResult reports whether the turn goes on, because claude has a follow-up to answer. If it does not,
// the error is the turn's.
func (l *eventLoop) afterResult(ctx context.Context, result claude.Result) (goesOn bool, _ error) {
	if result.Aborted && len(l.steer.unanswered) > 0 {
		// Claude reports an error if a follow-up interrupts it before the model has written anything.
		result.Err = nil
	}
	if err := l.handleResult(result, context.Cause(ctx)); err != nil {
		return false, err
	}
	return l.steer.goesOn(ctx, result)
}

// crashError returns the failure of a turn whose process ended without a result.
func crashError(p *session.Process) error {
	unread, cause := p.ExitCause()
	if unread {
		return fail(sayNoStart, markUnread(cause))
	}
	return fail(sayCrashed, cause)
}

// flushPeriodically stores the transcript as it grows, so that the history has
// what the tools have done even if this executor is killed.
func (t *claudeTurn) flushPeriodically(ctx context.Context, abort context.CancelCauseFunc) {
	for backoff.Sleep(ctx, flushInterval) == nil {
		if t.atCheckpoint.Load() {
			continue
		}
		// The lease's context is used so that the end of the turn cannot cut off an
		// append. Other errors are left for the final flush to report.
		if err := t.writer.Flush(t.lease.Context()); isLost(err) {
			abort(err)
		}
	}
}

func (t *claudeTurn) newApprovalQueue(p *session.Process, abort context.CancelCauseFunc) *decision.Queue {
	r := t.runner
	return decision.NewQueue(decision.Config{
		Turn: t.turn, Manifest: r.manifest,
		Closed: decision.ClosedFiles{
			Policy: p.Plan.Policy, CacheDir: r.planner.cacheDir, AttachmentsDir: p.AttachmentsDir(),
		},
		Claude: p, Recorder: t.recorded, Grants: t.writer, Lease: t.lease, Abort: abort,
		Log: t.log, Hide: r.hide, Loggable: t.loggable,
	})
}
