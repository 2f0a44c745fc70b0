// Package store keeps a workspace's durable data in JetStream, as versioned
// protobuf records.
package store

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/id"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// Store is the data that the bridge, the turnrunner and the executor share.
// Connectors have no rights to it, and open ConnectorStores instead.
type Store struct {
	Turns       Turns
	Queues      Queues
	Approvals   Approvals
	Reminders   *Reminders
	Leases      Leases[id.Conversation, id.Turn]
	Pool        *Bucket[string, *pb.Pool]
	Sessions    Sessions
	Transcripts Transcripts
	Usage       *Usage
	Events      Events
	// DeniedSenders holds, for an hour, the turn in which an unadmitted sender
	// was told so, and what the bridge has recorded and told the admins of strangers.
	DeniedSenders *Bucket[string, *pb.Note]

	opener opener
	mu     sync.Mutex
	files  map[string]*Files
}

// Open opens the shared stores, creating those that are missing. It waits for
// JetStream for as long as ctx lasts.
func Open(ctx context.Context, b *bus.Bus) (*Store, error) {
	o, err := newOpener(b, nil)
	if err != nil {
		return nil, err
	}
	s := &Store{opener: o, files: map[string]*Files{}}
	var opening errgroup.Group
	for _, open := range []func() error{
		func() (err error) {
			s.Turns.records, err = openBucket[id.Turn, *pb.TurnRecord](ctx, o, o.settings.turns())
			if err == nil {
				s.Queues.bucket = &Bucket[string, *pb.Queue]{stream: s.Turns.records.stream, kv: s.Turns.records.kv}
			}
			return err
		},
		func() (err error) {
			s.Leases, err = openLeases[id.Conversation, id.Turn](ctx, o)
			return err
		},
		func() (err error) {
			s.Approvals, err = openApprovals(ctx, o)
			return err
		},
		func() (err error) {
			s.Reminders, err = openReminders(ctx, o)
			return err
		},
		func() (err error) {
			s.Pool, err = openBucket[string, *pb.Pool](ctx, o, o.settings.pool())
			return err
		},
		func() (err error) {
			s.Sessions.live, err = openBucket[id.Session, *pb.SessionPointer](ctx, o, o.settings.liveSessions())
			return err
		},
		func() (err error) {
			s.Sessions.ended, err = openBucket[id.Session, *pb.EndedSession](ctx, o, o.settings.endedSessions())
			return err
		},
		func() (err error) {
			s.Transcripts.stream, err = o.open(ctx, o.settings.transcripts())
			return err
		},
		func() (err error) {
			s.Usage, err = openUsage(ctx, o)
			return err
		},
		func() (err error) {
			s.Events.stream, err = o.open(ctx, o.settings.events())
			return err
		},
		func() (err error) {
			s.Events.index, err = o.open(ctx, o.settings.eventIndex())
			s.Events.index.fetchSize = indexFetchSize
			return err
		},
		func() (err error) {
			s.DeniedSenders, err = openBucket[string, *pb.Note](ctx, o, o.settings.deniedSenders())
			return err
		},
	} {
		opening.Go(open)
	}
	if err := opening.Wait(); err != nil {
		return nil, fmt.Errorf("open the stores: %w", err)
	}
	return s, nil
}

// Files opens a connector's attachments. The first call for a connector creates the store if that
// connector has never run.
func (s *Store) Files(ctx context.Context, connector string) (*Files, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.files[connector] == nil {
		files, err := openFiles(ctx, s.opener, connector)
		if err != nil {
			return nil, err
		}
		s.files[connector] = files
	}
	return s.files[connector], nil
}

// ConnectorStores holds the data of one connector, which no other connector can reach.
type ConnectorStores struct {
	Receipts *Bucket[id.Turn, *pb.Receipt]
	// State never expires. The connector chooses its keys, from letters, digits and "-_=.".
	State  *Bucket[string, *pb.Note]
	Files  *Files
	Leases Leases[string, string]
	// SignIns is nil for every connector but the console.
	SignIns *Bucket[string, *pb.SignIn]
}

// OpenConnectorStores opens a connector's stores. Where one is missing it calls
// provision to have it created, or creates it if provision is nil.
func OpenConnectorStores(
	ctx context.Context, b *bus.Bus, connector string, provision func(context.Context) error,
) (*ConnectorStores, error) {
	o, err := newOpener(b, provision)
	if err != nil {
		return nil, err
	}
	var c ConnectorStores
	if c.Receipts, err = openBucket[id.Turn, *pb.Receipt](ctx, o, o.settings.receipts(connector)); err != nil {
		return nil, err
	}
	if c.State, err = openBucket[string, *pb.Note](ctx, o, o.settings.state(connector)); err != nil {
		return nil, err
	}
	if c.Files, err = openFiles(ctx, o, connector); err != nil {
		return nil, err
	}
	if connector == consoleRole {
		if c.SignIns, err = openBucket[string, *pb.SignIn](ctx, o, o.settings.signIns()); err != nil {
			return nil, err
		}
	}
	c.Leases, err = openLeases[string, string](ctx, o)
	return &c, err
}

// An opener opens streams within one workspace.
type opener struct {
	bus      *bus.Bus
	js       jetstream.JetStream
	settings settings
	// provision, if set, asks another service to create a missing stream.
	provision func(context.Context) error
}

func newOpener(b *bus.Bus, provision func(context.Context) error) (opener, error) {
	js, err := jetstream.New(b.Conn)
	return opener{bus: b, js: js, settings: settings{b}, provision: provision}, err
}

// stream returns a stream that has not been opened.
func (o opener) stream(config jetstream.StreamConfig) *stream {
	return newStream(o.bus, o.js, config)
}

// open finds a stream, or creates it if it is missing. No other code creates a stream.
func (o opener) open(ctx context.Context, config jetstream.StreamConfig) (*stream, error) {
	s := o.stream(config)
	return s, s.retry(ctx, func(attempt context.Context) (err error) {
		s.handle, err = o.js.Stream(attempt, config.Name)
		if !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
		// Creating a stream on a cluster can take longer than one ordinary attempt may.
		creating, cancel := context.WithTimeout(ctx, 5*attemptTimeout)
		defer cancel()
		if o.provision == nil {
			s.handle, err = o.create(creating, config)
		} else if err = o.provision(creating); err == nil {
			s.handle, err = o.js.Stream(creating, config.Name)
		}
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return errors.New("the new stream is not visible yet")
		}
		return err
	})
}

// codeNotClustered is the JetStream error code for replicas on a single server.
const codeNotClustered jetstream.ErrorCode = 10074

// create creates a stream. A leaf node can look like a cluster although its JetStream is a single
// server, so a guessed number of replicas falls back to one.
func (o opener) create(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	handle, err := o.js.CreateStream(ctx, config)
	if api, ok := errors.AsType[*jetstream.APIError](err); ok && api.ErrorCode == codeNotClustered &&
		o.bus.ReplicasGuessed {
		config.Replicas = 1
		return o.js.CreateStream(ctx, config)
	}
	return handle, err
}
