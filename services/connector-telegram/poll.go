package telegram

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/connector"
)

const (
	pollWait = 25 * time.Second
	// repollGap is the pause between two polls from the same offset. Telegram may throttle faster
	// polls by returning a single update, which would hide the later ones.
	repollGap = 500 * time.Millisecond

	webhookFix = "remove it with the Bot API's deleteWebhook method, or use another bot"
)

var errWebhook = errors.New("the bot has a webhook, so Telegram will not let it poll: " + webhookFix)

// A poller receives updates while this process is the leader.
type poller struct {
	*channel
	inbox *connector.Inbox
	queue queue
	// actions and texts remember recent messages, to which later ones may relate.
	actions groupActions
	texts   recentTexts
	// background tracks the API calls that no message waits for.
	background sync.WaitGroup
}

// Listen implements [connector.Channel]. A poll confirms the updates of the previous one, so Listen
// polls again only after their receipts are stored. It keeps no offset across a restart: Telegram
// repeats unconfirmed updates, and receipts prevent duplicates.
func (c *channel) Listen(ctx context.Context, inbox *connector.Inbox) error {
	if err := c.migrations.load(ctx); err != nil {
		return err
	}
	p := &poller{channel: c, inbox: inbox}
	defer p.background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p.background.Go(func() { c.followMenu(ctx) })

	pause := connector.ReconnectBackoff()
	// The polls that fetch the backlog do not wait, so that readiness is known at once and a new message
	// is not taken for an old one.
	first, backlog := true, true
	for {
		wait := pollWait
		if backlog {
			wait = 0
		}
		offset := p.queue.offset
		batch, err := c.api.updates(ctx, offset, wait)
		if err != nil {
			if err := p.handlePollError(ctx, &pause, err); err != nil {
				return err
			}
			first, backlog = true, true
			continue
		}
		if first {
			c.env.Health.Ready()
		}
		if !backlog {
			// Only a poll that waits resets the backoff, because the others succeed even when another
			// program polls too.
			pause.Reset()
		}
		if err := p.handle(ctx, batch, backlog); err != nil {
			return err
		}
		// Telegram may answer a first poll with a single update, if it comes soon after the last one.
		backlog = backlog && (len(batch) == batchSize || first && len(batch) == 1)
		first = false
		if len(batch) > 0 && p.queue.offset == offset {
			if err := backoff.Sleep(ctx, repollGap); err != nil {
				return err
			}
		}
	}
}

// handlePollError waits after a failed poll, or returns why polling must end.
func (p *poller) handlePollError(ctx context.Context, pause *backoff.Backoff, failure error) error {
	problem := "cannot reach Telegram"
	switch r := asAPIError(failure); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case r.badToken():
		return errBadToken
	case r.is(http.StatusConflict, "webhook"):
		return errWebhook
	case r.Code == http.StatusConflict:
		problem = "another program is polling with this bot's token: stop it, or give each its own bot"
	}
	p.env.Health.Unready(problem)
	p.env.Log.Warn(problem, "error", failure)
	if err := backoff.Sleep(ctx, repollGap); err != nil {
		return err
	}
	return waitToRetry(ctx, pause, failure)
}

// handle stores what a batch holds. After an error none of it may be confirmed.
func (p *poller) handle(ctx context.Context, raw []json.RawMessage, backlog bool) error {
	batch := make([]update, 0, len(raw))
	for _, text := range raw {
		u := decodeUpdate(text)
		u.backlog = backlog
		if u.decodeErr != nil && !p.queue.seen[u.ID] {
			p.env.Log.Error("could not decode an update", "update", u.ID, "error", u.decodeErr)
		}
		if from, to, ok := u.migration(); ok {
			if err := p.migrations.record(ctx, formatID(from), formatID(to)); err != nil {
				return err
			}
		}
		batch = append(batch, u)
	}

	conversations := map[string][]incoming{}
	for _, post := range p.queue.addBatch(batch, time.Now()) {
		in := p.read(post)
		if press := post[0].Press; press != nil {
			p.background.Go(func() { p.answerPress(ctx, press.ID) })
			if in.forUs {
				who := proto.CloneOf(in.Envelope) // The inbox changes the envelope that it is given.
				p.background.Go(func() { p.showPress(ctx, press, who) })
			}
		}
		for _, in := range p.actions.add(in) {
			if p.texts.isNews(in) {
				conversations[in.Envelope.Conversation] = append(conversations[in.Envelope.Conversation], in)
			}
		}
	}
	// Each receipt waits for a disk, so conversations are stored side by side.
	var storing sync.WaitGroup
	for _, posts := range conversations {
		storing.Go(func() {
			for _, message := range inboxMessages(posts, len(raw) == batchSize) {
				p.accept(ctx, message)
			}
		})
	}
	storing.Wait()
	return context.Cause(ctx)
}

// accept stores a message or, if that cannot be done, a notice in its place.
func (p *poller) accept(ctx context.Context, message connector.Message) {
	err := p.inbox.Accept(ctx, message)
	if err == nil || ctx.Err() != nil {
		return
	}
	p.env.Log.Error("could not store a message; storing a notice in its place", "error", err)
	message.Envelope.Problem = problemUnreadable
	if err := p.inbox.Accept(ctx, message); err != nil {
		p.env.Log.Error("could not store the notice for a message", "error", err)
	}
}
