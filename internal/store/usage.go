package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/openstation-dev/openstation/internal/id"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const (
	monthLayout = "2006-01"
	// These start the two kinds of key in the budgets bucket.
	estimatePrefix, warningPrefix = "estimate.", "warning."
	// ledgerFetchSize is how many entries of the ledger are read at a time. An entry is about 100 bytes.
	ledgerFetchSize = 1024
)

// Usage holds what turns cost.
//
// The ledger has one entry for each finished turn, under a subject per UTC month. Executors only
// append to it, so they never contend. Until a turn has its entry, its executor keeps an estimate up
// to date. If the executor is killed, that estimate stays and counts as the turn's cost.
type Usage struct {
	ledger    *stream
	estimates *Bucket[string, *pb.Usage]
	warnings  *Bucket[string, *pb.Note]

	current, earlier monthCache
}

// A monthCache holds the totals of the month that was read last.
type monthCache struct {
	mu   sync.Mutex
	last *monthTotals
}

func openUsage(ctx context.Context, o opener) (_ *Usage, err error) {
	var u Usage
	if u.ledger, err = o.open(ctx, o.settings.usage()); err != nil {
		return nil, err
	}
	u.ledger.fetchSize = ledgerFetchSize
	if u.estimates, err = openBucket[string, *pb.Usage](ctx, o, o.settings.budgets()); err != nil {
		return nil, err
	}
	u.warnings = &Bucket[string, *pb.Note]{stream: u.estimates.stream, kv: u.estimates.kv}
	return &u, nil
}

// Add enters a turn's cost in the ledger. The entry replaces the estimate with the same Id.
// Repeating the call within two minutes adds nothing.
func (u *Usage) Add(ctx context.Context, turn id.Turn, usage *pb.Usage) error {
	_, err := u.ledger.publish(ctx, u.subject(usage.Time.AsTime()), usage, jetstream.WithMsgID(string(turn)))
	return err
}

// SetEstimate stores what a running turn has cost so far. All estimates of the turn, and its entry
// in the ledger, must have the same Id.
func (u *Usage) SetEstimate(ctx context.Context, turn id.Turn, executor string, usage *pb.Usage) error {
	return u.estimates.Set(ctx, estimateKey(turn, executor), usage)
}

// RemoveEstimate frees the space of an estimate that an entry in the ledger has replaced.
func (u *Usage) RemoveEstimate(ctx context.Context, turn id.Turn, executor string) error {
	return u.estimates.stream.purge(ctx, u.estimates.subject(estimateKey(turn, executor)))
}

// copyEstimate gives an outcome the cost that its turn's executor stored last, if there is one.
func (u *Usage) copyEstimate(ctx context.Context, turn id.Turn, executor string, outcome *pb.Outcome) error {
	estimate, err := u.estimates.Get(ctx, estimateKey(turn, executor))
	if errors.Is(err, ErrUnreadable) {
		return nil // The turn must end even if its cost is unknown.
	}
	outcome.CostUsd, outcome.CostEstimated = estimate.Record.GetCostUsd(), estimate.Record.GetEstimatedUsd() > 0
	return err
}

// estimateKey includes the executor, because a turn's id can be used again once its record has expired.
func estimateKey(turn id.Turn, executor string) string {
	return estimatePrefix + id.Hash(string(turn), executor)
}

// LastWarning returns what SetLastWarning has stored for a budget, or "".
func (u *Usage) LastWarning(ctx context.Context, budget string) (string, error) {
	entry, err := u.warnings.Get(ctx, warningPrefix+budget)
	return entry.Record.GetValue(), err
}

// SetLastWarning notes the latest occasion on which someone was warned about a budget. The budget's
// name is made of letters and digits.
func (u *Usage) SetLastWarning(ctx context.Context, budget, occasion string) error {
	return u.warnings.Set(ctx, warningPrefix+budget, &pb.Note{Value: occasion})
}

// Month returns the totals of the UTC month that holds t, with the estimates of running and killed
// turns. Asking for the same month again reads only the records that are new.
func (u *Usage) Month(ctx context.Context, t time.Time) (map[Account]Spend, error) {
	return u.MonthWithout(ctx, t, "")
}

// MonthWithout is Month without the turn whose records have the given Id.
func (u *Usage) MonthWithout(ctx context.Context, t time.Time, usageID string) (map[Account]Spend, error) {
	return u.read(ctx, &u.current, t, usageID)
}

// EarlierMonth is Month for a month that is over. It has a cache of its own, so it does not slow Month.
func (u *Usage) EarlierMonth(ctx context.Context, t time.Time) (map[Account]Spend, error) {
	return u.read(ctx, &u.earlier, t, "")
}

func (u *Usage) read(ctx context.Context, cache *monthCache, t time.Time, without string) (map[Account]Spend, error) {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if month := t.UTC().Format(monthLayout); cache.last == nil || cache.last.month != month {
		cache.last = newMonthTotals(month)
	}
	m := cache.last
	// The estimates are read first. In the other order, a turn that ends in between would be in neither.
	err := replayUsage(ctx, u.estimates.stream, u.estimates.subject(estimatePrefix+"*"), m.estimatesRead, m.addEstimate)
	if err == nil {
		err = replayUsage(ctx, u.ledger, u.subject(t), m.ledgerRead, m.addEntry)
	}
	return m.totalsWithout(without), err
}

func (u *Usage) subject(t time.Time) string {
	return u.ledger.bus.Subject("usage", t.UTC().Format(monthLayout))
}

// replayUsage calls each for the records on a subject after a sequence. A record that has no Id is
// given one that is made of its sequence.
func replayUsage(
	ctx context.Context, s *stream, subject string, after uint64, each func(usage *pb.Usage, sequence uint64),
) error {
	return s.replay(ctx, subject, after, func(msg *jetstream.RawStreamMsg) error {
		usage, err := decode[*pb.Usage](msg.Data)
		if err != nil {
			return fmt.Errorf("usage: %w", err)
		}
		if usage.Id == "" {
			usage.Id = fmt.Sprint("#", msg.Sequence)
		}
		each(usage, msg.Sequence)
		return nil
	})
}
