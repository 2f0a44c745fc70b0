package store

import (
	"hash/maphash"
	"strings"
	"time"

	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// An Account is one person's or one job's use of one agent on one UTC day.
type Account struct {
	Day    string // 2006-01-02
	Agent  string
	Person string
	Job    string
}

// AccountOf returns the account that a record counts for.
func AccountOf(usage *pb.Usage) Account {
	return Account{
		Day: usage.Time.AsTime().Format(time.DateOnly), Agent: usage.Agent, Person: usage.Person, Job: usage.Job,
	}
}

// Spend is a number of turns and their cost.
type Spend struct {
	Turns   int
	CostUSD float64
	// EstimatedUSD is the part of the cost that claude has not reported.
	EstimatedUSD float64
}

// Plus returns the sum of the two.
func (s Spend) Plus(other Spend) Spend {
	return Spend{s.Turns + other.Turns, s.CostUSD + other.CostUSD, s.EstimatedUSD + other.EstimatedUSD}
}

// monthTotals adds up one month's records. It remembers what it has counted for each turn, because
// a later record of the turn replaces that.
type monthTotals struct {
	month string
	// These are the sequences of the last records that were added.
	estimatesRead, ledgerRead uint64
	// turns has a hash of the records' Id as its key, which takes a sixth of the memory.
	turns  map[uint64]countedTurn
	seed   maphash.Seed
	totals map[Account]*accountTotal
}

type accountTotal struct {
	account Account
	spend   Spend
}

// A countedTurn is one turn's share of a total. The zero value has no share.
type countedTurn struct {
	total                 *accountTotal
	costUSD, estimatedUSD float64
	// inLedger is set once the turn's entry has been read. Its estimates no longer matter then.
	inLedger bool
}

func newMonthTotals(month string) *monthTotals {
	return &monthTotals{
		month: month, turns: map[uint64]countedTurn{}, seed: maphash.MakeSeed(), totals: map[Account]*accountTotal{},
	}
}

func (m *monthTotals) key(usageID string) uint64 { return maphash.String(m.seed, usageID) }

func (m *monthTotals) addEstimate(usage *pb.Usage, sequence uint64) {
	m.estimatesRead = sequence
	if !m.turns[m.key(usage.Id)].inLedger {
		m.replace(usage, false)
	}
}

func (m *monthTotals) addEntry(usage *pb.Usage, sequence uint64) {
	m.ledgerRead = sequence
	m.replace(usage, true)
}

func (m *monthTotals) replace(usage *pb.Usage, inLedger bool) {
	key := m.key(usage.Id)
	if earlier, counted := m.turns[key]; counted {
		delete(m.turns, key)
		if earlier.total.spend = earlier.remainder(); earlier.total.spend.Turns == 0 {
			delete(m.totals, earlier.total.account)
		}
	}
	account := AccountOf(usage)
	if !strings.HasPrefix(account.Day, m.month) {
		return // The estimates of all months are stored together.
	}
	total := m.totals[account]
	if total == nil {
		total = &accountTotal{account: account}
		m.totals[account] = total
	}
	total.spend = total.spend.Plus(Spend{Turns: 1, CostUSD: usage.CostUsd, EstimatedUSD: usage.EstimatedUsd})
	m.turns[key] = countedTurn{total, usage.CostUsd, usage.EstimatedUsd, inLedger}
}

// remainder returns the turn's total without the turn.
func (c countedTurn) remainder() Spend {
	return c.total.spend.Plus(Spend{-1, -c.costUSD, -c.estimatedUSD})
}

// totalsWithout returns a copy of the totals, without the turn whose records have the given Id.
func (m *monthTotals) totalsWithout(usageID string) map[Account]Spend {
	totals := make(map[Account]Spend, len(m.totals))
	for account, total := range m.totals {
		totals[account] = total.spend
	}
	if turn, counted := m.turns[m.key(usageID)]; counted {
		if totals[turn.total.account] = turn.remainder(); turn.remainder().Turns == 0 {
			delete(totals, turn.total.account)
		}
	}
	return totals
}
