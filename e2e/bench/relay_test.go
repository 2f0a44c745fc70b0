package bench

import (
	"context"
	"fmt"
	"sync"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/openstation-dev/openstation/e2e/fake/telegram"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

// A reply waits for these synced writes, one after another.
var (
	writesBeforeClaude = []string{"receipt", "lease", "claim"}
	writesAfterClaude  = []string{"transcript", "outcome"}
)

// A relay gives a lower bound for a follow-up with today's stored format. It passes a Telegram message to a
// running claude and sends the answer back, and waits for the same synced writes as OpenStation. It reads no
// store and no file, checks nothing and keeps no record.
type relay struct {
	// station has the relay's Telegram and the folder of its NATS server. It runs no process.
	*station
	store jetstream.KeyValue

	mu      sync.Mutex
	claudes map[int64]*bareClaude // by chat
}

func newRelay(s *station) *relay {
	b := s.b
	b.Helper()
	_, js, _ := s.connect()
	store, err := js.CreateKeyValue(b.Context(), jetstream.KeyValueConfig{Bucket: "relay"})
	servicetest.Must(b, err)
	r := &relay{station: s, store: store, claudes: map[int64]*bareClaude{}}

	client, err := bot.New(telegram.Token, bot.WithServerURL(s.telegram.URL),
		bot.WithAllowedUpdates(bot.AllowedUpdates{"message", "callback_query"}),
		bot.WithDefaultHandler(func(ctx context.Context, client *bot.Bot, update *models.Update) {
			if err := r.answer(ctx, client, update.Message); err != nil && ctx.Err() == nil {
				b.Error(err)
			}
		}))
	servicetest.Must(b, err)
	var polling sync.WaitGroup
	polling.Go(func() { client.Start(b.Context()) })
	b.Cleanup(polling.Wait)
	return r
}

// chatWith returns a new chat that p answers.
func (r *relay) chatWith(p *bareClaude) *chat {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.newChat()
	r.claudes[c.id] = p
	return c
}

func (r *relay) answer(ctx context.Context, client *bot.Bot, message *models.Message) error {
	r.mu.Lock()
	p := r.claudes[message.Chat.ID]
	r.mu.Unlock()
	if err := r.write(ctx, writesBeforeClaude, message); err != nil {
		return err
	}
	reply, err := p.ask(message.Text)
	if err != nil {
		return err
	}
	if err := r.write(ctx, writesAfterClaude, message); err != nil {
		return err
	}
	_, err = client.SendMessage(ctx, &bot.SendMessageParams{ChatID: message.Chat.ID, Text: reply})
	return err
}

func (r *relay) write(ctx context.Context, names []string, message *models.Message) error {
	for _, name := range names {
		if _, err := r.store.PutString(ctx, fmt.Sprint(name, ".", message.Chat.ID), message.Text); err != nil {
			return err
		}
	}
	return nil
}
