package executor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/store/lease"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/executor/internal/claude"
	"github.com/openstation-dev/openstation/services/executor/internal/session"
	"github.com/openstation-dev/openstation/services/executor/internal/session/transcript"
)

// errUnread marks a failure that came before claude read the message. The
// message can then be sent to another process without running twice.
var errUnread = errors.New("claude had not read the message")

func markUnread(cause error) error { return fmt.Errorf("%w (%w)", cause, errUnread) }

// A claudeTurn is the state of one claimed turn while claude runs it.
type claudeTurn struct {
	runner     *claudeRunner
	assignment *assignment
	turn       *pb.Turn
	log        *slog.Logger
	lease      *lease.Renewer
	permit     *turnPermit
	timeout    *workTimeout
	progress   *progress
	messages   *turnMessages

	plan    *session.Plan
	session *session.Session
	start   session.Start
	writer  *transcript.Writer // nil until claude has been sent the message

	seen     attemptEvents
	history  historyChanges
	files    attachmentChanges
	calls    callLog
	recorded *callRecorder
	spend    *turnSpend

	// asked is set once the turn has waited for an approval. It takes no more messages from then on.
	asked atomic.Bool
	// atCheckpoint is set while the turn's record may have a checkpoint. Nothing is added to the history then.
	atCheckpoint atomic.Bool
	// callNotRun makes a failure's notice say that the call which needed approval did not run.
	callNotRun atomic.Bool
}

// attemptEvents is what claude has reported during one attempt at a turn.
type attemptEvents struct {
	answer        claude.Answer
	modelAnswered bool
	compacted     bool
	// lastLine is the id of the transcript's line with the agent's latest text, unless more has followed.
	lastLine   string
	apiFailure string
	usageLimit *claude.LimitReached

	// writing is set while the main agent's message is still arriving.
	writing bool
	// lastCall is the main agent's latest call, and callsInMessage counts those of its latest message.
	lastCall       claude.Call
	callsInMessage int
}

func newClaudeTurn(
	r *claudeRunner, a *assignment, renewer *lease.Renewer, permit *turnPermit, report func(*pb.Progress),
) *claudeTurn {
	return &claudeTurn{
		runner: r, assignment: a, turn: a.turn, log: a.log, lease: renewer, permit: permit,
		progress: startProgress(report, r.hide, a.guarded), calls: callLog{hide: r.hide},
		recorded: newCallRecorder(a), spend: startSpend(renewer.Context(), a),
		messages: &turnMessages{
			store: a.store, manifest: r.manifest, log: a.log, voice: newVoiceNotes(r, a), all: []*pb.Turn{a.turn},
			posts: newTurnPosts(a),
		},
	}
}

// run runs the turn and stores its transcript. An error means that the turn has
// lost the right to store anything. Any other failure becomes a notice.
func (t *claudeTurn) run(planned *pendingPlan) (*pb.Outcome, error) {
	began, m := time.Now(), planned.manifest
	ctx, cancel := t.assignment.slot.withCancel(t.lease.Context())
	defer cancel(nil)
	var worked time.Duration
	if from := t.assignment.resumed; from != nil {
		t.restoreCheckpoint()
		worked = time.Duration(from.WorkedMs) * time.Millisecond
	}
	t.timeout = startWorkTimeout(m.Limits.TurnTimeout, worked, func() { cancel(errTimedOut) })
	defer t.timeout.pause()
	costBefore := t.spend.tally.Cost().USD

	planned.Wait()
	t.plan = planned.plan
	err := planned.err
	if err == nil {
		t.assignment.recordStart(t.plan.Policy)
		err = t.messages.voice.transcribeOwn(ctx)
	}
	if err == nil {
		err = t.runInSession(ctx)
	}
	cost := t.spend.tally.Cost().USD
	t.runner.metrics.cost.WithLabelValues(t.turn.Agent).Add(max(0, cost-costBefore))
	if isLost(err) {
		return nil, err
	}
	if err := t.lease.Err(); err != nil {
		return nil, err
	}
	t.returnUnseenPosts(err)

	var outcome *pb.Outcome
	if err != nil {
		outcome = t.failureOutcome(err)
	} else {
		outcome = t.assignment.reply.answered(t.lease.Context(), t.plan.Policy.DeniesRead, t.seen.answer.Passages()...)
	}
	t.explainHistory(outcome)
	outcome.PostOf = store.BorrowedRun(t.turn.Envelope) // A reply to this answer continues the same session.
	t.log.Debug("turn ran",
		"status", notice.Name(outcome.Status), "start", string(t.start), "took", time.Since(began), "cost_usd", cost)
	return t.withTotals(outcome), nil
}

// withTotals adds the turn's agent, cost and tool calls to an outcome.
func (t *claudeTurn) withTotals(outcome *pb.Outcome) *pb.Outcome {
	cost := t.spend.tally.Cost()
	outcome.Agent, outcome.Calls = t.turn.Agent, t.calls.summary
	outcome.CostUsd, outcome.CostEstimated = cost.USD, cost.EstimatedUSD > 0
	return outcome
}

// runInSession borrows the session and gets claude's answer. Afterwards the
// session's local copy either matches the store or is deleted.
func (t *claudeTurn) runInSession(ctx context.Context) (err error) {
	t.session, err = t.runner.sessions.Borrow(ctx, t.assignment.session)
	if err != nil {
		return err
	}
	defer t.runner.sessions.Return(t.session, !t.turn.Envelope.OneOff)

	// A panic is caught here so that the history keeps what the tools have done.
	err = t.assignment.catchPanic(func() error {
		if t.assignment.resumed != nil {
			return t.resumeAtCall(ctx)
		}
		return t.attemptWithRetries(ctx)
	})
	if t.atCheckpoint.Load() {
		err = errParked // Whatever has gone wrong, the turn can go on from its checkpoint.
	}
	if err != nil {
		// Stopping claude ends its tools, and makes it write out its transcript.
		t.session.StopProcess()
	}
	if isLost(err) {
		t.session.DeleteLocalCopy()
		return err
	}
	if t.writer == nil {
		return err
	}
	if lost := t.storeHistory(err); lost != nil {
		return lost
	}
	return err
}

// attemptWithRetries sends the message to claude. It retries in another process
// only if the failed process cannot have acted on the message.
func (t *claudeTurn) attemptWithRetries(ctx context.Context) error {
	for first := true; ; first = false {
		err := t.attempt(ctx, first)
		restarted := t.history.restartNotice != ""
		switch {
		case err == nil, isLost(err), t.asked.Load():
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, claude.ErrNoSession) && !restarted:
			t.log.Warn("claude cannot resume the session, so the turn runs in a new one", "error", err)
			t.history.restartNotice = sayForgot
		case causeOf(err) == claude.CauseTooLong && !t.session.IsNew() && !restarted && !t.seen.modelAnswered:
			// Claude has already tried to compact the history. Only a request without
			// the history can show whether the history or the message is too long.
			t.log.Warn("the request is too long, so the turn is tried in a new session", "error", err)
			t.history.restartNotice = sayOutgrown
		case errors.Is(err, errUnread) && t.start != session.Cold:
			t.log.Info("replacing a process that cannot take the message", "error", err)
		default:
			return err
		}
		t.session.StopProcess()
	}
}

// attempt gets a process, sends it the message and waits for the result.
func (t *claudeTurn) attempt(ctx context.Context, allowSpare bool) error {
	t.writer, t.seen, t.files = nil, attemptEvents{}, attachmentChanges{}
	p, err := t.getProcess(ctx, allowSpare)
	if err != nil {
		return err
	}
	if err := t.prepare(ctx, p); err != nil {
		return err
	}
	notes := t.restoreAttachments(ctx, p.AttachmentsDir())
	message, err := t.messages.opening(ctx, p.AttachmentsDir())
	// A lost lease or a cancellation comes first, because it also makes a download fail.
	switch {
	case t.lease.Err() != nil:
		return t.lease.Err()
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return err
	}
	t.runner.metrics.starts.WithLabelValues(string(t.start)).Inc()
	t.writer = t.session.Writer(t.assignment.id, t.lease.Err)
	if err := t.recordNewAttachments(p.AttachmentsDir()); err != nil {
		return err
	}
	ctx, stopMetering := t.meterCalls(ctx, p)
	defer stopMetering()
	send := func() <-chan claude.Event { return p.Send(append(notes, message...)) }
	if err := t.streamTurn(ctx, p, send); err != nil {
		return err
	}
	return t.checkCost(p)
}

// getProcess returns a process that has the session's history, and notes whether that was damaged.
func (t *claudeTurn) getProcess(ctx context.Context, allowSpare bool) (*session.Process, error) {
	length, err := t.assignment.store.Sessions.TranscriptLength(ctx, t.assignment.session)
	if err != nil {
		return nil, fail(sayNoHistory, err)
	}
	p, start, err := t.session.Process(ctx, session.Request{
		Turn: t.assignment.id, Agent: t.turn.Agent, Plan: t.plan, Log: t.log, Length: length,
		WithoutHistory: t.history.restartNotice != "", AllowSpare: allowSpare,
	})
	t.start = start
	// A repair after the previous turn's end is this turn's, or that of a turn which never sent its reply.
	t.history.damaged = t.history.damaged || t.session.RepairedAfter(length)
	t.history.entries = t.session.Entries()
	if errors.Is(err, session.ErrHistory) {
		return nil, fail(sayNoHistory, err)
	}
	if err != nil {
		return nil, fail(sayNoStart, err)
	}
	return p, nil
}
