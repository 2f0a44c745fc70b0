package chaos

import (
	"slices"
)

// A checker judges one history, and adds what it finds to a report. For a given number of faults and
// length of conversation, its time is linear in the number of messages.
type checker struct {
	history
	*report
	// index has each message's place in Messages, by its text. Replies has the outcome for each place.
	index   map[string]int
	replies []outcome
	// runsOf has the runs that took in each text.
	runsOf map[string][]run
	// runsIn has each conversation's runs, in the order in which they started.
	runsIn map[int64][]run
}

// check returns one report for all the histories.
func check(histories ...history) *report {
	r := &report{
		violations: map[violation][]string{}, outcomes: map[string]int{}, faults: map[string]int{},
		seen: map[situation]int{}, tolerated: map[tolerance]int{},
	}
	for _, h := range histories {
		c := newChecker(h, r)
		c.checkOutcomes()
		c.checkReminders()
		c.checkOrder()
		c.checkOverlaps()
		c.checkHistories()
		c.checkStrangers()
		c.checkGate()
		c.checkApprovals()
		c.checkInputs()
		c.checkWorkspace()
		c.checkRecord()
		c.checkReadiness()
		for _, stray := range h.Unsolicited {
			c.found(unprompted, "the reply %q", stray)
		}
		for _, held := range h.Held {
			c.found(stillHeld, "%s", held)
		}
	}
	return r
}

func newChecker(h history, r *report) *checker {
	c := &checker{history: h, report: r, index: map[string]int{}, runsOf: map[string][]run{}, runsIn: map[int64][]run{}}
	for i, m := range h.Messages {
		c.index[m.Text], c.replies = i, append(c.replies, outcomeOf(m.Parts))
	}
	for _, run := range byStart(h.Runs) {
		for _, text := range run.texts() {
			c.runsOf[text] = append(c.runsOf[text], run)
		}
		if m, sent := c.message(run.Text); sent {
			c.runsIn[m.Conversation] = append(c.runsIn[m.Conversation], run)
		}
	}
	return c
}

func (c *checker) message(text string) (_ message, sent bool) {
	if i, sent := c.index[text]; sent {
		return c.Messages[i], true
	}
	return message{}, false
}

func (c *checker) outcome(text string) outcome {
	if i, sent := c.index[text]; sent {
		return c.replies[i]
	}
	return outcome{}
}

func byStart(runs []run) []run {
	return slices.SortedStableFunc(slices.Values(runs), func(a, b run) int { return a.Start.Compare(b.Start) })
}

func groupBy[K comparable, T any](all []T, key func(T) K) map[K][]T {
	groups := map[K][]T{}
	for _, item := range all {
		groups[key(item)] = append(groups[key(item)], item)
	}
	return groups
}
