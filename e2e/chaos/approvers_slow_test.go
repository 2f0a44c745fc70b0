//go:build slow

package chaos

import (
	"context"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-telegram/bot/models"

	fake "github.com/openstation-dev/openstation/e2e/fake/telegram"
	"github.com/openstation-dev/openstation/internal/backoff"
)

// An audience plays the people who see approval requests. It is safe for concurrent use.
type audience struct {
	t        *testing.T
	telegram *fake.Server
	playing  sync.WaitGroup
	// undecided counts the parkable requests that have appeared and still have their last step ahead.
	undecided atomic.Int32
	// restarted is closed after the first restart of every process. AwaitingRestart counts the requests
	// whose steps wait for that.
	restarted       chan struct{}
	awaitingRestart atomic.Int32

	mu       sync.Mutex
	requests []request
	stops    map[chatMessage]time.Time
	// presses counts the presses in each chat.
	presses map[int64]int
	updates []fake.Update
	// copies holds the requests in each chat, as far as read says that the chat has been read.
	copies map[chatCommand]fake.Sent
	read   map[int64]int
}

type chatCommand struct {
	chat    int64
	command string
}

type chatMessage struct {
	chat int64
	id   int
}

func newAudience(t *testing.T, telegram *fake.Server) *audience {
	return &audience{
		t: t, telegram: telegram, stops: map[chatMessage]time.Time{}, presses: map[int64]int{},
		copies: map[chatCommand]fake.Sent{}, read: map[int64]int{}, restarted: make(chan struct{}),
	}
}

// follow carries out the steps for a message's request in the background, until they are done or ctx ends.
func (a *audience) follow(ctx context.Context, conversation int, m message, ask plannedAsk) {
	r := request{
		Command: ask.command(), Text: m.Text, Needed: neededIn(conversation), Parkable: ask.word == askAlone,
		Eligible: slices.DeleteFunc(slices.Clone(approvers), func(p string) bool { return idOf(p) == m.Sender }),
	}
	a.playing.Go(func() {
		a.play(ctx, &r, m, ask)
		a.mu.Lock()
		defer a.mu.Unlock()
		a.requests = append(a.requests, r)
	})
}

func (a *audience) play(ctx context.Context, r *request, m message, ask plannedAsk) {
	original, err := a.awaitCopy(ctx, m.Conversation, r.Command)
	if err != nil {
		return
	}
	r.Shown = original.At
	if r.Parkable {
		a.undecided.Add(1)
		defer a.undecided.Add(-1)
	}
	begin := r.Shown
	if ask.afterRestart {
		a.awaitingRestart.Add(1)
		select {
		case <-a.restarted:
		case <-ctx.Done():
		}
		begin = time.Now()
	}
	for _, s := range ask.steps {
		if backoff.Sleep(ctx, time.Until(begin.Add(s.after))) != nil {
			return
		}
		person := fake.Person(idOf(s.person), s.person)
		if s.person == sender {
			person = fake.Person(m.Sender, "Someone")
		}
		if s.act == sendStop {
			a.stop(m.Conversation, person)
			continue
		}
		// A request that closes early may never reach the other chats. The person then uses the group's copy.
		soon, cancel := context.WithTimeout(ctx, 3*time.Second)
		chat := map[place]int64{inGroup: m.Conversation, inDM: person.ID, inDeliverChat: deliverChat}[s.place]
		under, err := a.awaitCopy(soon, chat, r.Command)
		cancel()
		if err != nil {
			under, s.place = original, inGroup
		}
		r.Presses = append(r.Presses, press{Person: s.person, Act: s.act, At: time.Now(), Place: s.place})
		a.press(under, person, s.act)
	}
}

func (a *audience) stop(chat int64, by models.User) {
	m := a.telegram.Compose(fake.Group(chat), by, string(sendStop)+"@"+fake.Username)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stops[chatMessage{chat, m.ID}] = time.Now()
	a.updates = append(a.updates, a.telegram.Post(m))
}

// press presses a button that the message was sent with, as a person can whose screen is out of date.
func (a *audience) press(under fake.Sent, by models.User, label act) {
	i := slices.IndexFunc(under.Buttons, func(b models.InlineKeyboardButton) bool { return b.Text == string(label) })
	if i < 0 {
		a.t.Errorf("the request %q has no button %q", under.Text, label)
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.presses[under.Chat.ID]++
	a.updates = append(a.updates, a.telegram.Press(under, by, under.Buttons[i].CallbackData))
}

// isCopy reports whether a message of the bot is an approval request. No other has buttons in this run.
func isCopy(m fake.Sent) bool { return len(m.Buttons) > 0 }

var commandPattern = regexp.MustCompile(`deploy \S+`)

// awaitCopy waits for the request for a command to appear in a chat. All callers share one reading of that chat.
func (a *audience) awaitCopy(ctx context.Context, chat int64, command string) (fake.Sent, error) {
	for {
		a.mu.Lock()
		m, found := a.copies[chatCommand{chat, command}]
		next := a.read[chat]
		a.mu.Unlock()
		if found {
			return m, nil
		}
		m, err := a.telegram.Reply(ctx, chat, next)
		if err != nil {
			return m, err
		}
		a.mu.Lock()
		if a.read[chat] = max(a.read[chat], next+1); isCopy(m) {
			a.copies[chatCommand{chat, commandPattern.FindString(m.Text)}] = m
		}
		a.mu.Unlock()
	}
}

// awaitReceived waits until the steps have ended and the connector has taken all of them, or ctx ends.
func (a *audience) awaitReceived(ctx context.Context) {
	a.playing.Wait()
	for _, update := range a.updates {
		for !a.telegram.Confirmed(update) && backoff.Sleep(ctx, 50*time.Millisecond) == nil {
			continue
		}
	}
}

// readChat adds a chat's presses, stops and reminders to the history, and returns the bot's other messages
// there that are outcomes. It must follow awaitReceived.
func (a *audience) readChat(h *history, chat int64) (others []fake.Sent) {
	copies, stopReplies := map[int]bool{}, map[int][]fake.Sent{}
	pressed := pressesIn{Chat: chat, Presses: a.presses[chat]}
	for _, m := range a.telegram.Replies(chat) {
		_, answersStop := a.stops[chatMessage{chat, m.ReplyTo}]
		switch isDM := chat > 0; {
		case isCopy(m):
			copies[m.ID] = true
		case reminderIn(m) != "":
			h.Reminders = append(h.Reminders, chatText{chat, reminderIn(m), m.At})
		case !isOutcome(m):
		case answersStop:
			stopReplies[m.ReplyTo] = append(stopReplies[m.ReplyTo], m)
		case copies[m.ReplyTo] || isDM && pressed.Presses > 0:
			pressed.Replies++
		default:
			others = append(others, m)
		}
	}
	h.Pressed = append(h.Pressed, pressed)
	for m, sent := range a.stops {
		if m.chat != chat {
			continue
		}
		s := stop{Conversation: chat, Sent: sent}
		if replies := stopReplies[m.id]; len(replies) > 0 {
			s.Answered = replies[0].At
		}
		h.Stops = append(h.Stops, s)
	}
	return others
}
