//go:build slow

package chaos

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/semaphore"

	fake "github.com/openstation-dev/openstation/e2e/fake/telegram"
	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/e2e/stack"
	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/store/permit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const (
	// editInterval is how often CLAUDE.md is edited, and a stranger writes.
	editInterval = 10 * time.Second
	// maxActive is how many conversations may wait for a reply at once. Without a limit, each outage would
	// add hundreds of waiting turns, whose renewals take the CPU that the run needs to end in time.
	maxActive = 32
)

// A runner carries out one deployment's plan.
type runner struct {
	*stack.Stack
	deployment
	t         *testing.T
	workspace *harness.Workspace
	journal   stack.Journal
	telegram  *fake.Server
	audience  *audience
	began     time.Time
	progress  struct{ sent, ended, faults atomic.Int32 }

	// faulting is held for reading during a fault of one member, and for writing during a restart of all.
	faulting sync.RWMutex
	// postponed is how long the restarts of all have held up the other faults. Faulting guards it.
	postponed time.Duration
	// gate is held for writing while a gate is broken, and for reading while an executor starts. An executor
	// would refuse to start with that gate.
	gate sync.RWMutex

	groups      []*conversation
	active      *semaphore.Weighted
	gated       *conversation
	afterFaults bool
	edits       []edit
	// files has the digest of each file that the test has put in the workspace.
	files         map[string]string
	strangers     int
	fromStrangers []chatText
	// events is the workspace's record, once it has been read.
	events []*pb.Event
}

// newRunner starts a deployment, and returns once it is ready.
func newRunner(t *testing.T, d deployment, disks bool) *runner {
	s := &runner{deployment: d, t: t, telegram: fake.New(t), active: semaphore.NewWeighted(maxActive)}
	s.audience, s.gated = newAudience(t, s.telegram), s.newConversation(-1, gatedChat)
	for c := range d.conversations() {
		s.groups = append(s.groups, s.newConversation(c, chatOf(c)))
	}
	s.workspace = harness.New(t, workspaceFiles(manifestFor(s.telegram, d)))
	s.files = s.digestFiles()
	s.editInstructions()
	if d.race {
		s.workspace.UseRaceDetector()
	}
	s.workspace.Setenv(bus.EnvTimeScale, fmt.Sprint(d.timeScale))
	// An executor that keeps a call which cannot be parked uses its whole drain timeout, and delays the next faults.
	s.workspace.Setenv("OPENSTATION_DRAIN_TIMEOUT", "10s")
	s.journal = stack.UseDetailedJournal(t, s.workspace)
	nodes := slices.IndexFunc(d.members, func(kind stack.Kind) bool { return kind != stack.NATS })
	s.Stack = stack.Options{Proxies: true, Disks: disks}.New(t, s.workspace, nodes, d.members[nodes:]...)
	return s
}

// play carries out the plan, and fills in its history.
func (s *runner) play(p plan, h *history) {
	s.began = time.Now()
	// The limit is reached only if messages go unanswered.
	ctx, cancel := context.WithTimeout(s.t.Context(), s.span*5/4+4*time.Minute)
	defer cancel()
	h.Concurrency, h.TimeScale = s.concurrency, s.timeScale
	s.playFaults(ctx, p, h)
	if ctx.Err() != nil {
		s.t.Errorf("%s ran out of time: a message was not answered, or the machine is too busy for this size", s.name)
	}

	ctx, cancel = context.WithTimeout(s.t.Context(), 2*servicetest.Timeout)
	defer cancel()
	for _, m := range s.Members {
		if s.awaitReady(ctx, m).IsZero() {
			s.t.Errorf("the %s with pid %d was not ready after the last fault", m.Kind, m.Pid)
		}
	}
	s.awaitIdle(ctx)
	s.afterFaults = true
	s.sendAsStranger()
	h.Faults = append(h.Faults, s.breakGate(ctx, servicetest.Timeout))
	s.gated.sendGated()
	for _, posts := range p.closing {
		s.sendAll(ctx, posts)
		s.editInstructions()
	}
	s.gated.awaitReplies(ctx)
	h.addJournal(s.journal.Runs())
	s.awaitReminders(ctx)
	s.awaitIdle(ctx)

	h.Held, h.Pending = s.held()
	for _, m := range slices.Concat(s.All(stack.Telegram), s.All(stack.Serve)) {
		m.Stop() // The chat's record is now final.
	}
	h.Stored = s.readRequests(s.readRecord(h), s.readChats(h))
	h.Requests, h.Edits, h.Files, h.FilesAtEnd = s.audience.requests, s.edits, s.files, s.digestFiles()
}

// playFaults sends the messages and injects the faults. It returns when all of both have ended.
func (s *runner) playFaults(ctx context.Context, p plan, h *history) {
	var everyone sync.WaitGroup
	everyone.Go(func() { s.sendAll(ctx, p.posts) })
	everyone.Go(func() {
		for at := editInterval / 2; at < s.span; at += editInterval {
			s.until(ctx, at)
			s.editInstructions()
			s.sendAsStranger()
		}
	})
	faults := make([][]fault, len(p.faults))
	for i, planned := range p.faults {
		everyone.Go(func() {
			faults[i] = s.injectFaults(ctx, planned, func(next plannedFault) fault {
				if next.action == breakGate {
					return s.breakGate(ctx, next.lasts)
				}
				return s.inject(ctx, s.Members[i], next)
			})
		})
	}
	everyone.Go(func() {
		for _, planned := range p.restarts {
			ended, down := s.restartAll(ctx, planned)
			h.Faults, h.AllDown = append(h.Faults, ended...), append(h.AllDown, down)
		}
	})
	everyone.Wait()
	s.gated.awaitReplies(ctx)
	h.Faults = append(h.Faults, slices.Concat(faults...)...)
	slices.SortFunc(h.Faults, func(a, b fault) int { return a.Start.Compare(b.Start) })
}

// sendAll sends each conversation's posts, and returns once they have their replies. The audience then
// stops too.
func (s *runner) sendAll(ctx context.Context, posts [][]post) {
	sending, stopAudience := context.WithCancel(ctx)
	var senders sync.WaitGroup
	for c := range posts {
		senders.Go(func() { s.groups[c].sendPosts(sending, posts[c]) })
	}
	senders.Wait()
	stopAudience()
	s.audience.awaitReceived(ctx)
}

func (s *runner) until(ctx context.Context, at time.Duration) {
	_ = backoff.Sleep(ctx, time.Until(s.began.Add(at)))
}

// awaitIdle waits until the connector has taken every update and has nothing left to answer, or ctx ends.
func (s *runner) awaitIdle(ctx context.Context) {
	stores, err := store.OpenConnectorStores(s.t.Context(), s.Connect(), "telegram", nil)
	servicetest.Must(s.t, err)
	await(ctx, servicetest.Timeout, 200*time.Millisecond, func() bool {
		if !s.telegram.Polling() {
			return false
		}
		open, err := stores.Receipts.Select(ctx, func(receipt *pb.Receipt) bool { return !receipt.Closed })
		return err == nil && len(open) == 0
	})
}

// awaitReminders waits until each reminder that was set has arrived, or ctx ends.
func (s *runner) awaitReminders(ctx context.Context) {
	awaited := map[string]bool{}
	for _, r := range s.journal.Runs() {
		for _, call := range r.Calls {
			if (effect{Result: call.Result}).setReminder() {
				awaited[call.Reminder] = true
			}
		}
	}
	await(ctx, servicetest.Timeout, 500*time.Millisecond, func() bool {
		for _, c := range s.groups {
			for _, m := range s.telegram.Replies(c.chat) {
				delete(awaited, reminderIn(m))
			}
		}
		return len(awaited) == 0
	})
}

// readChats adds what the bot has sent to the history, and returns the chats that can have requests.
func (s *runner) readChats(h *history) (chats []int64) {
	chats = []int64{deliverChat}
	for _, person := range people {
		chats = append(chats, idOf(person))
	}
	for _, chat := range chats {
		for _, stray := range s.audience.readChat(h, chat) {
			h.Unsolicited = append(h.Unsolicited, stray.Text)
		}
	}
	for _, c := range append([]*conversation{s.gated}, s.groups...) {
		chats = append(chats, c.chat)
		for _, reply := range s.audience.readChat(h, c.chat) {
			m, sent := c.sent[reply.ReplyTo]
			if !sent {
				h.Unsolicited = append(h.Unsolicited, reply.Text)
				continue
			}
			if m.Parts = append(m.Parts, partOf(reply)); m.Ended.IsZero() {
				m.Ended = reply.At
			}
			c.sent[reply.ReplyTo] = m
		}
		for _, id := range slices.Sorted(maps.Keys(c.sent)) {
			h.Messages = append(h.Messages, c.sent[id])
		}
	}
	h.FromStrangers = s.fromStrangers
	for chat := range groupBy(s.fromStrangers, func(m chatText) int64 { return m.Chat }) {
		for _, reply := range s.telegram.Replies(chat) {
			h.ToStrangers = append(h.ToStrangers, chatText{chat, reply.Text, reply.At})
		}
	}
	return chats
}

// held lists the conversations' leases and the permits that are not free, and the requests that are pending.
// Those of a process that was killed just now get time to expire, but none that is still being renewed.
func (s *runner) held() (held, pending []string) {
	stores, b := s.Store(), s.Connect()
	await(s.t.Context(), 2*bus.DefaultTiming().LeaseTTL, 100*time.Millisecond, func() bool {
		leases := servicetest.Leases(s.t, b)
		pool, err := permit.Read(s.t.Context(), stores)
		servicetest.Must(s.t, err)
		entries, err := stores.Approvals.Pending(s.t.Context())
		servicetest.Must(s.t, err)
		held, pending = nil, nil
		for _, entry := range entries {
			pending = append(pending, entry.Request)
		}
		for key, holder := range leases {
			if isLeaders := strings.HasPrefix(key, "connector."); !isLeaders {
				held = append(held, fmt.Sprintf("the lease %s of %s", key, holder))
			}
		}
		for _, ticket := range pool.Tickets {
			held = append(held, "the permit of "+ticket.Turn)
		}
		return len(held)+len(pending) == 0
	})
	return held, pending
}
