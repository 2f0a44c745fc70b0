package admission

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// An Allowance is what an agent or a person has spent in a UTC day or month,
// and may spend.
type Allowance struct {
	// Owner is the name of the person if Personal is set, and otherwise of the agent.
	Owner    string
	Personal bool
	Monthly  bool
	Spent    store.Spend
	CapUSD   *float64 // nil for no cap
	Resets   time.Time
}

// HasUsed reports whether the allowance has a cap, and at least that fraction of it is spent.
func (a Allowance) HasUsed(fraction float64) bool {
	return a.CapUSD != nil && reaches(a.Spent.CostUSD, *a.CapUSD*fraction)
}

// Period returns "daily" or "monthly".
func (a Allowance) Period() string {
	if a.Monthly {
		return "monthly"
	}
	return "daily"
}

// ResetsAt returns the time at which the allowance resets, for people to read.
func (a Allowance) ResetsAt() string { return a.Resets.Format("15:04 UTC on 2 January 2006") }

// reaches allows for rounding, which can leave a sum of costs just below the amount that it equals.
func reaches(costUSD, amountUSD float64) bool { return costUSD+1e-9 >= amountUSD }

// Allowances returns the daily and monthly allowances of a turn's person and
// agent, given this month's usage.
func Allowances(m *manifest.Manifest, turn *pb.Turn, month map[store.Account]store.Spend, now time.Time) []Allowance {
	var all []Allowance
	if turn.Person != "" {
		all = allowancesOf(turn.Person, true, m.People[turn.Person].Budget, month, now)
	}
	return append(all, allowancesOf(turn.Agent, false, m.Agents[turn.Agent].Budget, month, now)...)
}

// AllAllowances returns the allowances of every person and agent that has a daily or monthly budget.
func AllAllowances(m *manifest.Manifest, month map[store.Account]store.Spend, now time.Time) (all []Allowance) {
	for name, person := range m.People {
		if isShared(person.Budget) {
			all = append(all, allowancesOf(name, true, person.Budget, month, now)...)
		}
	}
	for name, agent := range m.Agents {
		if isShared(agent.Budget) {
			all = append(all, allowancesOf(name, false, agent.Budget, month, now)...)
		}
	}
	return all
}

func allowancesOf(
	owner string, personal bool, budget manifest.Budget, month map[store.Account]store.Spend, now time.Time,
) []Allowance {
	now = now.UTC()
	today := now.Format(time.DateOnly)
	tomorrow := time.Date(now.Year(), now.Month(), now.Day()+1, 0, 0, 0, 0, time.UTC)
	nextMonth := time.Date(now.Year(), now.Month()+1, 1, 0, 0, 0, 0, time.UTC)
	daily := Allowance{Owner: owner, Personal: personal, CapUSD: budget.DailyUSD, Resets: tomorrow}
	monthly := Allowance{Owner: owner, Personal: personal, Monthly: true, CapUSD: budget.MonthlyUSD, Resets: nextMonth}
	for account, spend := range month {
		if personal && account.Person != owner || !personal && account.Agent != owner {
			continue
		}
		monthly.Spent = monthly.Spent.Plus(spend)
		if account.Day == today {
			daily.Spent = daily.Spent.Plus(spend)
		}
	}
	return []Allowance{daily, monthly}
}

// SharesBudget reports whether a turn is under a daily or monthly budget, which other turns spend too.
func SharesBudget(m *manifest.Manifest, turn *pb.Turn) bool {
	return isShared(m.Agents[turn.Agent].Budget) || isShared(m.People[turn.Person].Budget)
}

func isShared(budget manifest.Budget) bool { return budget.DailyUSD != nil || budget.MonthlyUSD != nil }

// OverBudget describes the spent allowance that resets last, since that is how
// long the sender must wait. It returns "" if none is spent.
func OverBudget(allowances []Allowance) string {
	spent := slices.DeleteFunc(allowances, func(a Allowance) bool { return !a.HasUsed(1) })
	if len(spent) == 0 {
		return ""
	}
	last := slices.MaxFunc(spent, func(a, b Allowance) int { return a.Resets.Compare(b.Resets) })
	owner := "This agent's"
	if last.Personal {
		owner = "Your"
	}
	return fmt.Sprintf("%s %s budget is spent, and it resets at %s.", owner, last.Period(), last.ResetsAt())
}

// OverTurnBudget describes the budget for one turn, the person's or the agent's, that a turn with the
// given cost has spent. It returns "" if there is none.
func OverTurnBudget(m *manifest.Manifest, turn *pb.Turn, costUSD float64) string {
	const spent = "%s budget of %s for one turn is spent."
	if limit := m.People[turn.Person].Budget.TurnUSD; limit != nil && reaches(costUSD, *limit) {
		return fmt.Sprintf(spent, "Your", Dollars(*limit))
	}
	if limit := m.Agents[turn.Agent].Budget.TurnUSD; limit != nil && reaches(costUSD, *limit) {
		return fmt.Sprintf(spent, "This agent's", Dollars(*limit))
	}
	return ""
}

// Dollars writes an amount with its cents. Below ten cents it keeps two significant digits, so that a
// small budget is not shown as zero.
func Dollars(amount float64) string {
	cents, precise := fmt.Sprintf("%.2f", amount), strconv.FormatFloat(amount, 'g', 2, 64)
	if 0.0001 <= amount && amount < 0.1 && len(precise) > len(cents) {
		return "$" + precise
	}
	return "$" + cents
}

// CheckBudgets returns a refusal if one of the budgets of a turn that has not started is spent.
func CheckBudgets(ctx context.Context, s *store.Store, m *manifest.Manifest, turn *pb.Turn) (*pb.Outcome, error) {
	sentence := OverTurnBudget(m, turn, 0)
	if sentence == "" && SharesBudget(m, turn) {
		now := time.Now()
		month, err := s.Usage.Month(ctx, now)
		if err != nil {
			return nil, err
		}
		sentence = OverBudget(Allowances(m, turn, month, now))
	}
	if sentence == "" {
		return nil, nil
	}
	return notice.New(id.TurnOf(turn), pb.Status_STATUS_OVER_BUDGET, sentence), nil
}
