package chaos

import (
	"slices"
	"time"

	"github.com/openstation-dev/openstation/e2e/stack"
)

// checkOrder looks at whose messages each run took in, and in what order.
func (c *checker) checkOrder() {
	for _, runs := range c.runsIn {
		latest := map[int64]int{} // by sender, a place in Messages
		for n, r := range runs {
			first, _ := c.message(r.Text)
			c.seen[steered] += r.Steered
			c.countIf(queued, n > 0 && first.Queues && first.Sent.Before(runs[n-1].End))
			for _, text := range r.texts() {
				i, sent := c.index[text]
				if !sent {
					continue
				}
				m := c.Messages[i]
				if m.Conversation != first.Conversation || m.Sender != first.Sender {
					c.found(mixedSenders, "%q and %q", r.Text, text)
				}
				if i < latest[m.Sender] {
					c.found(outOfOrder, "%q came after %q", text, c.Messages[latest[m.Sender]].Text)
				}
				latest[m.Sender] = max(i, latest[m.Sender])
			}
		}
	}
}

// checkOverlaps looks at what else was running at each start. A turn that waits for an approval
// does not count towards the cap, and still has its conversation.
func (c *checker) checkOverlaps() {
	conversationOf := func(r run) int64 {
		m, _ := c.message(r.Text)
		return m.Conversation
	}
	var running []run
	for _, next := range byStart(slices.Concat(c.Runs, c.Continuations)) {
		if next.End.IsZero() {
			next.End = c.executorDeath(next)
		}
		if c.frozen(next) {
			c.tolerated[frozenRun]++
			continue
		}
		running = slices.DeleteFunc(running, func(other run) bool { return !other.End.After(next.Start) })
		for _, other := range running {
			if conversationOf(other) == conversationOf(next) {
				c.found(overlap, "%q started at %s, during %q", next.Text, clock(next.Start), other.Text)
			}
		}
		running = append(running, next)
		c.peak = max(c.peak, len(running))
		if len(running) > c.Concurrency {
			c.found(overCap, "%q made %d at %s", next.Text, len(running), clock(next.Start))
		}
	}
	for _, later := range c.Continuations {
		for _, began := range c.runsOf[later.Text] {
			for _, other := range c.runsIn[conversationOf(later)] {
				if other.Start.After(began.Start) && other.Start.Before(later.Start) {
					c.found(overlap, "%q started at %s, while %q waited", other.Text, clock(other.Start), later.Text)
				}
			}
		}
	}
}

// executorDeath returns the end of a run that has none in the journal, which is when its executor
// died. If the executor never died, the run counts as still going.
func (h history) executorDeath(r run) time.Time {
	for _, f := range h.Faults {
		if f.endsProcess() && f.hits(r) {
			return f.End
		}
	}
	return r.Start.AddDate(1, 0, 0)
}

// frozen reports whether a run's executor was paused during it, for long enough to lose a lease that it
// may have last renewed some seconds before.
func (h history) frozen(r run) bool {
	return slices.ContainsFunc(h.Faults, func(f fault) bool {
		return f.Action == pause && f.PID == r.Executor && f.End.Sub(f.Start) >= h.timing().RenewTimeout &&
			f.Start.Before(r.End) && r.Start.Before(f.End)
	})
}

// checkHistories looks at the history that claude was given for each turn. It must have every earlier
// exchange that was answered and saved, and may have the conversation's other earlier turns.
func (c *checker) checkHistories() {
	for _, runs := range c.runsIn {
		// placeOf has the place in runs of each earlier message and answer.
		placeOf := map[string]int{}
		var required []string
		for i, r := range runs {
			o := c.outcome(r.Text)
			given := c.checkEntries(r, placeOf)
			// A turn that lost its lease may have started from a history that was already outdated.
			if o.kind == answered {
				lost := slices.DeleteFunc(slices.Clone(required), func(entry string) bool { return given[entry] })
				if len(lost) > 0 || o.hasNote(noteNotResumed, noteDamaged) {
					c.found(lostHistory, "%q at %s lacked %q, and its notes are %q", r.Text, clock(r.Start), lost, o.notes)
				}
				c.countIf(movedSession, len(required) > 0 && runs[i-1].Executor != r.Executor)
			}
			isSaved := o.kind == answered && !o.hasNote(noteUnsaved)
			if o.hasNote(noteUnsaved) {
				c.tolerated[unsavedExchange]++
			}
			for _, text := range slices.Concat(r.texts(), r.Answers) {
				entry := stack.Digest(text)
				if placeOf[entry] = i; isSaved {
					required = append(required, entry)
				}
			}
		}
	}
}

// checkEntries looks at whether a run's history has only earlier entries, once each and in their order.
func (c *checker) checkEntries(r run, placeOf map[string]int) (given map[string]bool) {
	given, last := map[string]bool{}, 0
	for _, entry := range r.Given.History {
		place, isEarlier := placeOf[entry]
		if !isEarlier || given[entry] || place < last {
			c.found(wrongHistory, "%q at %s was given %q in %q", r.Text, clock(r.Start), entry, r.Given.History)
		}
		given[entry], last = true, max(last, place)
	}
	return given
}
