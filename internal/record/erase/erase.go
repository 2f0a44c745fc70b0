// Package erase finds and erases what a workspace has stored about one person. It needs the operator's
// NATS rights, and works whether or not services are running.
//
// Each step removes data only after the steps that need that data to find more. A run that was
// interrupted is therefore finished by the next one.
package erase

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// maxRounds limits how often the search is repeated for what was stored during the erasure.
const maxRounds = 5

// ErrNothingStored means that the stores have nothing about the person, and that the manifest does not
// list them. The name may be mistyped.
var ErrNothingStored = errors.New("nothing is stored")

// A Request says whom to erase.
type Request struct {
	// Person is a name, or CONNECTOR:ID for a sender.
	Person string
	// Groups also ends and erases the group sessions that hold the person's words.
	Groups bool
	// OnWait is called with the reason when Erase has to wait for a turn.
	OnWait func(reason string)
	// EraseLocalFiles deletes the copies on this machine's disk. Erase calls it after it has erased the stores.
	EraseLocalFiles func(context.Context) error
}

// A Plan is what has been found of one person. It is not safe for concurrent use.
type Plan struct {
	bus        *bus.Bus
	store      *store.Store
	connectors map[string]*store.ConnectorStores
	request    Request
	pseudonym  string
	// pseudonymUsed says that something may be stored under the pseudonym.
	pseudonymUsed bool

	who    *identity
	agents set[string]
	// turns are the person's own. The reply of each turn in repeating has one of their messages in it.
	turns, repeating set[id.Turn]
	// objects are the files that the person sent or was sent.
	objects set[string]
	// files are those of the objects that are still stored.
	files      []foundFile
	usageTurns int
	reminders  int

	agentChoices []store.Entry[id.Conversation, *pb.AgentChoice]
	// jobPosts are the runs whose posts are the person's.
	jobPosts []string

	events    eventSearch
	sessions  sessionSearch
	messages  messageSearch
	approvals approvalSearch
	chats     chatSearch
}

// Find searches the stores, and changes nothing.
func Find(ctx context.Context, b *bus.Bus, s *store.Store, m *manifest.Manifest, r Request) (*Plan, error) {
	who, err := newIdentity(m, r.Person)
	if err != nil {
		return nil, err
	}
	interrupted, err := s.Forgettings().Get(ctx, store.ForgettingKey(r.Person))
	if err != nil {
		return nil, err
	}
	p := &Plan{
		bus: b, store: s, connectors: map[string]*store.ConnectorStores{}, request: r, who: who,
		// The pseudonym is random, so that nobody can work it out from the name.
		pseudonym:     cmp.Or(interrupted.Record.GetPseudonym(), "forgotten-"+id.Short(id.Random())),
		pseudonymUsed: interrupted.Record != nil,
	}
	p.agents.add(m.AgentNames()...)
	for _, name := range manifest.CallerNames() {
		if stores, err := s.ExistingConnectorStores(ctx, name); err != nil {
			return nil, err
		} else if stores != nil {
			p.connectors[name] = stores
		}
	}
	if err := p.search(ctx); err != nil {
		return nil, err
	}
	if err := who.checkSender(); err != nil {
		return nil, err
	}
	if !p.hasWork() && len(p.sessions.groups) == 0 && interrupted.Record == nil && !who.isListed() {
		return nil, ErrNothingStored
	}
	return p, nil
}

// search adds what was stored since the last search.
func (p *Plan) search(ctx context.Context) error {
	sessions, err := p.store.ListSessions(ctx)
	if err != nil {
		return fmt.Errorf("list the sessions: %w", err)
	}
	p.who.learnFromSessions(sessions)
	return runSteps(ctx, []step{
		{"read the record", p.searchEvents},
		{"read the reminders", p.searchReminders},
		{"read the usage", p.searchUsage},
		{"read the choices of agent", p.searchAgentChoices},
		{"read the jobs' posts", p.searchJobPosts},
		{"read the sessions", func(ctx context.Context) error { return p.searchSessions(ctx, sessions) }},
		{"read the approval requests", p.searchApprovals},
		{"read the stored messages", p.searchMessages},
		{"read the unsent reminders", p.searchReminderDeliveries},
		{"read the console's chats", p.searchChats},
		{"list the stored files", p.searchFiles},
	})
}

// A step is one part of a search or of an erasure. Its name starts its error.
type step struct {
	name string
	run  func(context.Context) error
}

// runSteps runs the steps in order, and stops at the first error.
func runSteps(ctx context.Context, steps []step) error {
	for _, s := range steps {
		if err := s.run(ctx); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}

func (p *Plan) hasWork() bool {
	m := p.messages
	return p.reminders+p.usageTurns+len(p.events.originals)+len(p.sessionsToErase())+len(p.files)+
		len(m.unfinished)+len(m.withText)+len(m.receipts)+len(m.naming)+len(m.namingReceipts)+
		len(p.chats.own)+len(p.chats.naming)+
		len(p.jobPosts)+len(p.agentChoices)+len(p.approvals.own)+len(p.approvals.naming) > 0
}

// Erase erases what Find found, and whatever the person has added since. It stops their unfinished turns.
func (p *Plan) Erase(ctx context.Context) (*Report, error) {
	key := store.ForgettingKey(p.request.Person)
	if err := p.store.Forgettings().Set(ctx, key, &pb.Forgetting{Pseudonym: p.pseudonym}); err != nil {
		return nil, err
	}
	if err := p.signOut(ctx); err != nil {
		return nil, fmt.Errorf("end their sessions in the console: %w", err)
	}
	report := p.newReport()
	for round := 0; ; round++ {
		if err := p.search(ctx); err != nil {
			return nil, err
		}
		if round > 0 && !p.hasWork() {
			break
		} else if round == maxRounds {
			return nil, errors.New("new messages of theirs keep arriving: take away their access first")
		}
		if err := p.eraseOnce(ctx, report); err != nil {
			return nil, err
		}
		// An executor answers once its turns have left the erased sessions, so the next search sees their events.
		report.Executors = askExecutors(ctx, p.bus)
	}
	// The index has a hash of their name, and the times of their messages.
	if err := p.store.Events.RebuildIndex(ctx); err != nil {
		return nil, fmt.Errorf("rebuild the record's index: %w", err)
	}
	if err := p.request.EraseLocalFiles(ctx); err != nil {
		return nil, fmt.Errorf("erase the copies on this machine: %w", err)
	}
	if report.Erased = true; p.pseudonymUsed {
		report.Pseudonym = p.pseudonym
	}
	// This record links the name to the pseudonym, so it must not stay.
	return report, p.store.Forgettings().Purge(ctx, key)
}

func (p *Plan) eraseOnce(ctx context.Context, report *Report) error {
	report.StoppedTurns += len(p.messages.unfinished)
	if len(p.messages.unfinished) > 0 {
		if err := p.endUnfinishedTurns(ctx); err != nil {
			return fmt.Errorf("stop their turns: %w", err)
		}
	}
	p.count(report)
	p.pseudonymUsed = p.pseudonymUsed || p.usageTurns+len(p.events.copies)+len(p.approvals.naming)+len(p.chats.naming) > 0
	return runSteps(ctx, []step{
		{"erase their reminders", p.eraseReminders},
		{"erase the posts that jobs sent them", p.eraseJobPosts},
		{"erase their files", p.eraseFiles},
		{"erase their stored messages", p.eraseMessages},
		{"erase them from the approval requests", p.eraseApprovals},
		{"erase their sessions", p.eraseSessions},
		{"erase their chats in the console", p.eraseChats},
		{"erase the connectors' notes", p.eraseNotes},
		{"erase their choices of agent", p.eraseAgentChoices},
		{"rename them in the usage", p.renameInUsage},
		{"erase them from the record", p.eraseEvents},
	})
}
