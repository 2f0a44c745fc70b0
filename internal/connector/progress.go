package connector

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/markdown"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const (
	// A turn that ends within these delays sends only its reply.
	typingDelay  = 500 * time.Millisecond
	previewDelay = 2 * time.Second

	// previewEvery keeps one chat's edits under 20 a minute, and previewGap
	// keeps all of them under 50: the tightest limits among the channels.
	previewEvery = 3500 * time.Millisecond
	previewGap   = 1250 * time.Millisecond

	previewBytes = 1500
	// displayTimeout limits one call that shows or removes a preview, a reaction or buttons.
	displayTimeout = 10 * time.Second
)

func newPreviewLimiter() *rate.Limiter { return rate.NewLimiter(rate.Every(previewGap), 1) }

// A progressDisplay shows a conversation what its turn is doing. The turn depends only on its
// approval requests. Everything else is shown if the channel supports it.
type progressDisplay struct {
	message *pendingMessage
	ctx     context.Context
	cancel  context.CancelFunc
	latest  atomic.Pointer[pb.Progress]
	updated chan struct{} // wakes showApprovals

	approvals sync.WaitGroup // waits for showApprovals
	showing   sync.WaitGroup // waits for all other goroutines

	// Only update and stop use these.
	endTurn      func()
	endPhase     context.CancelFunc
	startPreview func()             // does nothing after its first call
	stopTyping   context.CancelFunc // nil while no typing is shown
	tellBlocked  func(line string)  // does nothing after its first call in a phase

	preview string // the preview's message id, used by showPreview and then by clear
}

func newProgressDisplay(m *pendingMessage) *progressDisplay {
	d := &progressDisplay{
		message: m, preview: m.receiptCopy().Preview, updated: make(chan struct{}, 1),
		endTurn: func() {}, endPhase: func() {},
	}
	d.ctx, d.cancel = context.WithCancel(m.inbox.leaderCtx)
	d.startPreview = sync.OnceFunc(func() {
		if previewer, ok := m.inbox.channel.(Previewer); ok {
			d.showing.Go(func() { d.showPreview(previewer) })
		}
	})
	return d
}

// update takes each progress report, without blocking.
func (d *progressDisplay) update(progress *pb.Progress) {
	if receiver, ok := d.message.inbox.channel.(ProgressReceiver); ok {
		receiver.ReceiveProgress(d.message.address, d.message.turn, progress)
	}
	previous := d.latest.Swap(progress)
	if previous == nil {
		d.begin(progress)
	}
	if progress.TakesFollowUps {
		d.message.position.acceptFollowUps()
	}
	if previous == nil || previous.Phase != progress.Phase {
		d.enterPhase(progress)
	}
	if progress.BlockedBy != "" {
		d.tellBlocked(progress.BlockedBy)
	}
	if previous.GetApproval().GetId() != progress.GetApproval().GetId() {
		d.message.noteApproval(previous.GetApproval(), progress.Approval, progress.TakesFollowUps)
	}
	d.setTyping(progress.Phase != pb.Phase_PHASE_QUEUED && progress.Approval == nil)
	select {
	case d.updated <- struct{}{}:
	default:
	}
}

// begin handles the first progress report, which shows that the pipeline has the message.
func (d *progressDisplay) begin(progress *pb.Progress) {
	m := d.message
	d.endTurn = m.queue.beginTurn(progress.TakesFollowUps)
	m.position.admitted()
	if m.receiptCopy().Resumed > 0 {
		d.showing.Go(m.resetResumeCount)
	}
	d.approvals.Go(d.showApprovals)
}

func (d *progressDisplay) enterPhase(progress *pb.Progress) {
	d.endPhase()
	phaseCtx, endPhase := context.WithCancel(d.ctx)
	d.endPhase = endPhase
	var once sync.Once
	d.tellBlocked = func(line string) {
		once.Do(func() { d.showing.Go(func() { d.message.tellBlocked(phaseCtx, line) }) })
	}
	if progress.Phase == pb.Phase_PHASE_QUEUED {
		if progress.BlockedBy == "" {
			d.showing.Go(func() { d.message.tellQueued(phaseCtx) })
		}
		return
	}
	if progress.Phase == pb.Phase_PHASE_WAITING {
		d.showing.Go(func() { d.message.tellWaiting(phaseCtx) })
	}
	d.startPreview()
}

// survivesRestart reports whether the latest progress has the message queued, or its turn stored.
func (d *progressDisplay) survivesRestart() bool {
	latest := d.latest.Load()
	return latest.GetPhase() == pb.Phase_PHASE_QUEUED || latest.GetResumable()
}

// stop is called when there will be no more progress.
func (d *progressDisplay) stop() {
	d.cancel()
	d.endTurn()
	if last := d.latest.Load(); last.GetApproval() != nil {
		d.message.noteApproval(last.Approval, nil, last.TakesFollowUps)
	}
}

// clear waits for the display's goroutines, and removes the preview. If the receipt is still open,
// the preview stays for the next leader to edit.
func (d *progressDisplay) clear() {
	d.approvals.Wait()
	d.showing.Wait()
	m := d.message
	previewer, ok := m.inbox.channel.(Previewer)
	if !ok || d.preview == "" || !m.receiptCopy().Closed {
		return
	}
	err := m.cleanUp(func(ctx context.Context) error { return previewer.RemovePreview(ctx, m.address, d.preview) })
	if err != nil {
		m.log.Warn("could not remove a progress message", "error", err)
	}
}

// setTyping starts or stops the typing indicator, if the channel has one.
func (d *progressDisplay) setTyping(on bool) {
	indicator, ok := d.message.inbox.channel.(TypingIndicator)
	switch {
	case ok && on && d.stopTyping == nil:
		ctx, stop := context.WithCancel(d.ctx)
		d.stopTyping = stop
		d.showing.Go(func() { d.showTyping(ctx, indicator) })
	case !on && d.stopTyping != nil:
		d.stopTyping()
		d.stopTyping = nil
	}
}

func (d *progressDisplay) showTyping(ctx context.Context, indicator TypingIndicator) {
	for pause := typingDelay; backoff.Sleep(ctx, pause) == nil; {
		again, err := indicator.Typing(ctx, d.message.address)
		if err != nil {
			d.message.log.Debug("could not show typing", "error", err)
		}
		if isPermanent(err) {
			return
		}
		pause = pauseAfter(err, max(again, time.Second))
	}
}

func (d *progressDisplay) showPreview(previewer Previewer) {
	shown := ""
	for pause := previewDelay; backoff.Sleep(d.ctx, pause) == nil; {
		if latest := d.latest.Load(); latest.Approval != nil || previewText(latest) == shown {
			pause = 250 * time.Millisecond
			continue
		}
		if d.message.inbox.client.previews.Wait(d.ctx) != nil {
			return
		}
		latest := d.latest.Load()
		if latest.Approval != nil {
			continue
		}
		text := previewText(latest)
		err := d.updatePreview(previewer, cmp.Or(text, "…"))
		if err == nil {
			shown = text
		} else {
			d.message.log.Debug("could not show a preview", "error", err)
		}
		if isPermanent(err) {
			return
		}
		pause = pauseAfter(err, previewEvery)
	}
}

func (d *progressDisplay) updatePreview(previewer Previewer, text string) error {
	m := d.message
	// The turn's end must not cancel this, or a preview could be posted and never removed.
	ctx, cancel := context.WithTimeout(m.inbox.shutdownCtx, displayTimeout)
	defer cancel()
	return recoverPanic(func() error {
		id, err := previewer.Preview(ctx, m.address, d.preview, text)
		if err != nil || id == d.preview {
			return err
		}
		d.preview = id
		return m.updateReceipt(func(receipt *pb.Receipt) { receipt.Preview = id })
	})
}

// pauseAfter returns how long to wait after an attempt to show progress.
func pauseAfter(err error, usual time.Duration) time.Duration {
	if err == nil {
		return usual
	}
	throttled, _ := errors.AsType[throttledError](err)
	return max(2*usual, throttled.wait)
}

// previewText is the end of what the agent is writing, and the name of the tool
// in use. Its arguments are never shown in a chat.
func previewText(progress *pb.Progress) string {
	text := strings.TrimSpace(progress.GetText())
	if len(text) > previewBytes {
		// The tail may start inside a fence or a link, so it is shown as it is.
		text = "… " + markdown.Escape(strings.ToValidUTF8(text[len(text)-previewBytes:], ""))
	}
	if progress.GetRetrying() {
		text = strings.TrimSpace(text + "\n\n*Claude is not answering. Retrying…*")
	} else if progress.GetTool() != "" {
		text = strings.TrimSpace(text + "\n\n*Using " + markdown.Escape(progress.Tool) + "…*")
	}
	return text
}
