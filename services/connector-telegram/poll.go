package telegram

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/go-telegram/bot"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/connector"
)

const (
	pollWait = 25 * time.Second
	// repollGap comes between two polls from the same offset. Telegram may brake
	// a hastier one by returning a single update, which would hide the rest.
	repollGap = 500 * time.Millisecond

	webhookFix = "remove it with the Bot API's deleteWebhook method, or use another bot"
)

var errWebhook = errors.New("the bot has a webhook, so Telegram will not let it poll: " + webhookFix)

// A poller is one term as the active connector.
type poller struct {
	*channel
	inbox *connector.Inbox
	queue queue
	// asides are the calls that no message waits for.
	asides sync.WaitGroup
}

// Listen implements [connector.Channel]. Only the next poll confirms an update,
// and that is made once its receipt is stored. No offset is kept across a
// restart: Telegram repeats what is unconfirmed, and receipts stop duplicates.
func (c *channel) Listen(ctx context.Context, inbox *connector.Inbox) error {
	if err := c.upgrades.load(ctx); err != nil {
		return err
	}
	p := &poller{channel: c, inbox: inbox}
	defer p.asides.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p.asides.Go(func() { c.publishMenu(ctx) })

	pause := outagePause()
	var wait time.Duration // Zero until a poll has worked, so that readiness is known at once.
	for {
		offset := p.queue.offset
		batch, err := c.api.updates(ctx, offset, wait)
		if err != nil {
			if err := p.rideOut(ctx, &pause, err); err != nil {
				return err
			}
			wait = 0
			continue
		}
		if wait == 0 {
			c.env.Health.Ready()
		} else {
			pause.Reset() // Not after the first: a rival poller lets that one through.
		}
		wait = pollWait
		if err := p.handle(ctx, batch); err != nil {
			return err
		}
		if len(batch) > 0 && p.queue.offset == offset {
			if err := backoff.Sleep(ctx, repollGap); err != nil {
				return err
			}
		}
	}
}

// rideOut waits after a failed poll, or returns why polling must end.
func (p *poller) rideOut(ctx context.Context, pause *backoff.Backoff, failure error) error {
	problem := "cannot reach Telegram"
	switch r := refusalIn(failure); {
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
	return waitOut(ctx, pause, failure)
}

// handle stores what a batch holds. After an error none of it may be confirmed.
func (p *poller) handle(ctx context.Context, raw []json.RawMessage) error {
	batch := make([]update, 0, len(raw))
	for _, text := range raw {
		u := decodeUpdate(text)
		if u.damage != nil && !p.queue.seen[u.ID] {
			p.env.Log.Error("could not decode an update", "update", u.ID, "error", u.damage)
		}
		if from, to, ok := u.upgrade(); ok {
			if err := p.upgrades.record(ctx, formatID(from), formatID(to)); err != nil {
				return err
			}
		}
		batch = append(batch, u)
	}

	conversations := map[string][]connector.Message{}
	for _, post := range p.queue.take(batch, time.Now()) {
		if press := post[0].Press; press != nil {
			p.asides.Go(func() { p.answerPress(ctx, press.ID) })
		}
		if message, forUs := p.read(post); forUs {
			conversations[message.Envelope.Conversation] = append(conversations[message.Envelope.Conversation], message)
		}
	}
	// Each receipt waits for a disk, so conversations are stored side by side.
	var storing sync.WaitGroup
	for _, messages := range conversations {
		storing.Go(func() {
			for _, message := range messages {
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
	p.env.Log.Error("set a message aside", "error", err)
	message.Envelope.Problem = problemUnreadable
	if err := p.inbox.Accept(ctx, message); err != nil {
		p.env.Log.Error("could not tell its sender", "error", err)
	}
}

// answerPress stops the button's spinner. The press counts even if this fails,
// as it does for one that waited through an outage.
func (p *poller) answerPress(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, quickTimeout)
	defer cancel()
	if _, err := p.api.AnswerCallbackQuery(ctx, &bot.AnswerCallbackQueryParams{CallbackQueryID: id}); err != nil {
		p.env.Log.Debug("could not acknowledge a press", "error", err)
	}
}
