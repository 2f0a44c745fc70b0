package store

import (
	"context"
	"errors"
	"fmt"
	"sort"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const (
	// maxKnownLimit is the largest limit of a server that is looked for. A larger one counts as none.
	maxKnownLimit = 16 << 40
	// limitRefresh is how long a server's limit is remembered.
	limitRefresh = time.Minute
)

// codeInsufficientStorage is the JetStream error code for a stream that may not reserve the space it asks for.
const codeInsufficientStorage jetstream.ErrorCode = 10047

// A Capacity measures the storage of an external NATS server, whose disk a client cannot see. It needs
// the rights to $JS.API.INFO and to create the leases' stream, which connectors do not have.
type Capacity struct {
	opener opener

	mu         sync.Mutex
	unreserved int64 // zero if the server shows no limit
	measured   time.Time
}

// Capacity returns a new Capacity for the store's server.
func (s *Store) Capacity() *Capacity { return &Capacity{opener: s.opener} }

// Room says how many more bytes of files fit under the account's or the server's limit, without taking
// the space that is kept for text.
func (c *Capacity) Room(ctx context.Context) (*pb.Room, error) {
	attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	account, err := c.opener.js.AccountInfo(attempt)
	if err != nil {
		return nil, fmt.Errorf("read the NATS account's limits: %w", err)
	}
	// An account's usage counts every replica, unless the account has a limit for each number of replicas.
	usage, copies := account.Tier, int64(c.opener.bus.Replicas)
	if tier, ok := account.Tiers[fmt.Sprint("R", copies)]; ok {
		usage, copies = tier, 1
	}
	limit := usage.Limits.MaxStore
	if limit <= 0 {
		unreserved, err := c.serverUnreserved(ctx)
		if err != nil || unreserved == 0 {
			return &pb.Room{}, err
		}
		limit = unreserved + int64(usage.ReservedStore)
	}
	free := limit - int64(usage.Store)
	return &pb.Room{Known: true, Bytes: roomForFiles(limit, free) / copies, FreeBytes: max(0, free)}, nil
}

// serverUnreserved returns, to the next MiB, the part of the server's max_file_store that no stream has
// reserved. It returns zero for a cluster.
//
// NATS tells an ordinary user that number in only one way: it refuses to create a stream whose
// max_bytes is larger. So this is a binary search over requests to create a stream.
func (c *Capacity) serverUnreserved(ctx context.Context) (_ int64, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.measured) < limitRefresh {
		return c.unreserved, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*attemptTimeout)
	defer cancel()
	exceeds := func(bytes int64) bool {
		config := c.opener.settings.leases()
		// A single server checks the space before the settings, and the negative age makes sure that it
		// creates nothing. A cluster checks the settings first, so it never reports a lack of space.
		config.MaxBytes, config.MaxAge = bytes, -1
		_, refusal := c.opener.js.CreateStream(ctx, config)
		api, answered := errors.AsType[*jetstream.APIError](refusal)
		if !answered {
			err = refusal
		}
		return answered && api.ErrorCode == codeInsufficientStorage
	}
	var unreserved int64
	if exceeds(maxKnownLimit) {
		mebibytes := sort.Search(maxKnownLimit>>20, func(n int) bool { return exceeds(int64(n+1) << 20) })
		unreserved = max(int64(mebibytes)<<20, 1)
	}
	if err != nil {
		return 0, fmt.Errorf("find the NATS server's storage limit: %w", err)
	}
	c.unreserved, c.measured = unreserved, time.Now()
	return unreserved, nil
}
