package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/openstation-dev/openstation/internal/id"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// The keys are chat.<owner>.<conversation> and entry.<conversation>.<entry>.
const (
	chatPrefix      = "chat."
	chatEntryPrefix = "entry."
)

// Chats holds the conversations of a connector whose channel keeps no history of its own.
type Chats struct {
	chats   *Bucket[string, *pb.Chat]
	entries *Bucket[string, *pb.ChatEntry]
}

// Chats returns the connector's conversations. They share a bucket with State.
func (c *ConnectorStores) Chats() Chats {
	return Chats{
		chats:   &Bucket[string, *pb.Chat]{stream: c.State.stream, kv: c.State.kv},
		entries: &Bucket[string, *pb.ChatEntry]{stream: c.State.stream, kv: c.State.kv},
	}
}

func chatsOf(person, viewingAs string) string { return chatPrefix + id.Hash(person, viewingAs) + "." }

func entriesOf(conversation id.Conversation) string {
	return chatEntryPrefix + string(conversation) + "."
}

// ChatTitle returns the title of a chat that starts with a message.
func ChatTitle(message *pb.ChatEntry) string {
	const maxTitle = 80
	title := []rune(strings.Join(strings.Fields(message.GetText()), " "))
	switch {
	case len(title) > maxTitle:
		return string(title[:maxTitle]) + "…"
	case len(title) == 0 && len(message.GetFiles()) > 0:
		return message.Files[0].Name
	}
	return string(title)
}

// Touch stores a chat if it is new, and sets the time of its latest entry.
func (c Chats) Touch(ctx context.Context, conversation id.Conversation, chat *pb.Chat) error {
	key := chatsOf(chat.Person, chat.ViewingAs) + string(conversation)
	_, err := c.chats.Change(ctx, key, func(current *pb.Chat) *pb.Chat {
		if current == nil {
			return chat
		}
		current.Updated = chat.Updated
		if current.Title == "" {
			current.Title = chat.Title
		}
		return current
	})
	return err
}

// Find returns a chat, whoever owns it, or nil. The conversation must be a well-formed id.
func (c Chats) Find(ctx context.Context, conversation id.Conversation) (chat *pb.Chat, _ error) {
	pattern := chatPrefix + "*." + string(conversation)
	err := c.chats.scan(ctx, pattern, func(_ string, msg *jetstream.RawStreamMsg) (err error) {
		chat, err = decode[*pb.Chat](msg.Data)
		return err
	})
	return chat, err
}

// Of returns one owner's chats, in no particular order.
func (c Chats) Of(ctx context.Context, person, viewingAs string) ([]*pb.Chat, error) {
	return c.selectUnder(ctx, chatsOf(person, viewingAs))
}

// All returns everyone's chats, in no particular order.
func (c Chats) All(ctx context.Context) ([]*pb.Chat, error) { return c.selectUnder(ctx, chatPrefix) }

func (c Chats) selectUnder(ctx context.Context, group string) (chats []*pb.Chat, _ error) {
	found, err := c.chats.selectUnder(ctx, group, func(*pb.Chat) bool { return true })
	for _, entry := range found {
		chats = append(chats, entry.Record)
	}
	return chats, err
}

// Add stores an entry, unless the conversation has one with that id.
func (c Chats) Add(ctx context.Context, conversation id.Conversation, entry *pb.ChatEntry) error {
	if _, err := c.entries.Put(ctx, entriesOf(conversation)+entry.Id, entry, 0); !errors.Is(err, ErrConflict) {
		return err
	}
	return nil
}

// Entry returns one entry, or nil. Both ids must be well-formed.
func (c Chats) Entry(ctx context.Context, conversation id.Conversation, entry string) (*pb.ChatEntry, error) {
	found, err := c.entries.Get(ctx, entriesOf(conversation)+entry)
	return found.Record, err
}

// Edit changes an entry. It does nothing if there is no such entry.
func (c Chats) Edit(ctx context.Context, conversation id.Conversation, entry string, edit func(*pb.ChatEntry)) error {
	_, err := c.entries.Change(ctx, entriesOf(conversation)+entry, func(current *pb.ChatEntry) *pb.ChatEntry {
		if current != nil {
			edit(current)
		}
		return current
	})
	return err
}

// ReadEntries calls each for the entries that were added or changed after a position, and returns the
// position to pass next time. Position zero reads all entries. If nothing has changed, it costs one request.
func (c Chats) ReadEntries(
	ctx context.Context, conversation id.Conversation, after uint64, each func(*pb.ChatEntry),
) (uint64, error) {
	s := c.entries.stream
	err := s.replay(ctx, c.entries.subject(entriesOf(conversation)+"*"), after, func(msg *jetstream.RawStreamMsg) error {
		after = msg.Sequence
		if entry, err := decode[*pb.ChatEntry](msg.Data); err != nil {
			s.bus.Log.Error("skipped a stored chat entry", "error", err)
		} else {
			each(entry)
		}
		return nil
	})
	return after, err
}

// Erase removes a chat with its entries. It needs the right to purge the bucket's stream.
func (c Chats) Erase(ctx context.Context, conversation id.Conversation) error {
	if err := c.entries.Purge(ctx, entriesOf(conversation)+"*"); err != nil {
		return err
	}
	return c.chats.Purge(ctx, chatPrefix+"*."+string(conversation))
}

// Expire removes the entries and the chats that were last written before a time. It needs the right to
// purge the bucket's stream.
func (c Chats) Expire(ctx context.Context, before time.Time) error {
	shortened := map[id.Conversation]bool{}
	err := c.purgeBefore(ctx, chatEntryPrefix, before, func(key string) {
		conversation, _, _ := strings.Cut(key, ".")
		shortened[id.Conversation(conversation)] = true
	})
	if err == nil {
		err = c.purgeBefore(ctx, chatPrefix, before, func(string) {})
	}
	for conversation := range shortened {
		if err == nil {
			err = c.retitle(ctx, conversation, before)
		}
	}
	return err
}

// purgeBefore removes the records under a prefix that were written before a time. It first calls each with
// the rest of their keys.
func (c Chats) purgeBefore(ctx context.Context, prefix string, before time.Time, each func(key string)) error {
	errRecent := errors.New("the rest is recent")
	s, subject, lastOld := c.chats.stream, c.chats.subject(prefix+">"), uint64(0)
	err := s.replay(ctx, subject, 0, func(msg *jetstream.RawStreamMsg) error {
		if !msg.Time.Before(before) {
			return errRecent
		}
		lastOld = msg.Sequence
		each(strings.TrimPrefix(msg.Subject, c.chats.subject(prefix)))
		return nil
	})
	if err != nil && !errors.Is(err, errRecent) {
		return err
	} else if lastOld == 0 {
		return nil
	}
	return s.retry(ctx, func(ctx context.Context) error {
		return s.handle.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(lastOld+1))
	})
}

// retitle names a chat after the oldest message that it still has, because its title holds the words of one
// that may have expired. That write makes the chat look recent, so retitle also deletes a chat that has expired.
func (c Chats) retitle(ctx context.Context, conversation id.Conversation, expiredBefore time.Time) error {
	chat, err := c.Find(ctx, conversation)
	if chat == nil || err != nil {
		return err
	}
	var oldest *pb.ChatEntry
	isEmpty := true
	_, err = c.ReadEntries(ctx, conversation, 0, func(entry *pb.ChatEntry) {
		isEmpty = false
		if entry.FromPerson && (oldest == nil || entry.Time.AsTime().Before(oldest.Time.AsTime())) {
			oldest = entry
		}
	})
	if err != nil {
		return err
	}
	key := chatsOf(chat.Person, chat.ViewingAs) + string(conversation)
	stored, err := c.chats.Get(ctx, key)
	if stored.Record == nil || err != nil {
		return err
	}
	if isEmpty && stored.Record.Updated.AsTime().Before(expiredBefore) {
		if err := c.chats.Delete(ctx, stored); !errors.Is(err, ErrConflict) {
			return err
		}
	}
	_, err = c.chats.Change(ctx, key, func(current *pb.Chat) *pb.Chat {
		if current == nil || current.Title == ChatTitle(oldest) {
			return nil
		}
		current.Title = ChatTitle(oldest)
		return current
	})
	return err
}
