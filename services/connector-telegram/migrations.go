package telegram

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"github.com/openstation-dev/openstation/internal/connector"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// migrationKeyPrefix and a supergroup's id form the key under which its old group id is stored.
const migrationKeyPrefix = "upgraded."

// chatMigrations remembers the groups that have become supergroups, which gives them
// a new id. That happens to a group at most once.
type chatMigrations struct {
	state *connector.StateBucket
	log   *slog.Logger

	mu     sync.RWMutex
	newIDs map[string]string // by old id
	oldIDs map[string]string // by new id
}

func newChatMigrations(notes *connector.StateBucket, log *slog.Logger) *chatMigrations {
	return &chatMigrations{state: notes, log: log, newIDs: map[string]string{}, oldIDs: map[string]string{}}
}

// load reads the stored migrations.
func (u *chatMigrations) load(ctx context.Context) error {
	notes, err := u.state.Select(ctx, func(*pb.Note) bool { return true })
	if err != nil {
		return fmt.Errorf("read the list of upgraded groups: %w", err)
	}
	for _, note := range notes {
		if to, ok := strings.CutPrefix(note.Key, migrationKeyPrefix); ok {
			u.remember(note.Record.Value, to)
		}
	}
	return nil
}

// record stores an upgrade and tells the operator, unless it is known.
func (u *chatMigrations) record(ctx context.Context, from, to string) error {
	if u.current(from) == to {
		return nil
	}
	if err := u.state.Set(ctx, migrationKeyPrefix+to, &pb.Note{Value: from}); err != nil {
		return fmt.Errorf("store a group's new id: %w", err)
	}
	u.remember(from, to)
	u.log.Warn("a group became a supergroup; its old id keeps working here, but put the new one in the manifest",
		"old", from, "new", to)
	return nil
}

func (u *chatMigrations) remember(from, to string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.newIDs[from], u.oldIDs[to] = to, from
}

// current returns the id under which Telegram knows a chat today.
func (u *chatMigrations) current(chat string) string { return u.lookUp(u.newIDs, chat) }

// original returns the id that a chat had first.
func (u *chatMigrations) original(chat string) string { return u.lookUp(u.oldIDs, chat) }

func (u *chatMigrations) lookUp(ids map[string]string, chat string) string {
	u.mu.RLock()
	defer u.mu.RUnlock()
	if other, ok := ids[chat]; ok {
		return other
	}
	return chat
}
