package chaos

import (
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/e2e/stack"
)

// onePart is the length up to which a reply fits in one chat message.
const onePart = 4000

// checkOutcomes looks at whether each message ran at most once, and has the one outcome that fits its run.
func (c *checker) checkOutcomes() {
	c.messages += len(c.Messages)
	earlier := map[int64][]message{}
	for i, m := range c.Messages {
		runs, o := c.runsOf[m.Text], c.replies[i]
		c.ran += min(len(runs), 1)
		if len(runs) > 1 {
			c.found(ranTwice, "%q ran %d times", m.Text, len(runs))
		}
		switch isMerged := len(runs) > 0 && runs[0].Text != m.Text; {
		case isMerged && o.kind != "":
			c.found(twoOutcomes, "%q was merged into %q, and also got %q", m.Text, runs[0].Text, o)
		case isMerged:
			c.outcomes[merged]++ // The run's first message is checked for the reply.
		case o.kind == "" && len(runs) == 0 && c.sharesNotice(m, earlier[m.Conversation]):
			c.outcomes[sharedNotice]++
		case o.kind == "":
			c.found(noOutcome, "%q", m.Text)
		default:
			c.outcomes[o.kind]++
			c.checkParts(m, o)
			c.checkKind(m, o, runs)
		}
		earlier[m.Conversation] = append(earlier[m.Conversation], m)
	}
}

// sharesNotice reports whether a message that never reached claude can have ended
// with an earlier one of its sender. A turn that ends just after it has
// taken both from the queue leaves one notice for the two.
func (c *checker) sharesNotice(m message, earlier []message) bool {
	return slices.ContainsFunc(earlier, func(host message) bool {
		return host.Sender == m.Sender && host.Ended.After(m.Sent) && c.outcome(host.Text).endsTurnEarly()
	})
}

func (c *checker) checkParts(m message, o outcome) {
	isShort := len(strings.Join(o.texts, "")) <= onePart && o.whole == ""
	if len(o.notices) > 1 || len(o.texts) > 1 && isShort {
		c.found(twoOutcomes, "%q got %q", m.Text, o.texts)
	}
	for _, copies := range o.repeats {
		c.checkRepeat(m.Text, copies[0].At, copies[1].At)
	}
}

func (c *checker) checkRepeat(what string, first, again time.Time) {
	if c.deliveryFaultDuring(first, again) {
		c.tolerated[repeatedPart]++
	} else {
		c.found(sentTwice, "%q at %s and %s", what, clock(first), clock(again))
	}
}

func (c *checker) checkKind(m message, o outcome, runs []run) {
	switch isRefusal := o.kind == busy || o.kind == atCapacity; {
	case isRefusal && len(runs) > 0, o.kind == answered && len(runs) == 0:
		c.found(wrongOutcome, "%q ran %d times and got %q", m.Text, len(runs), o)
	case o.kind == busy && (!m.Concurrent || m.Queues):
		c.found(falselyBusy, "%q", m.Text)
	case o.kind == busy:
		c.seen[refusedAsBusy]++
	case o.kind == stopped && !c.nearStop(m):
		c.found(falselyStopped, "%q", m.Text)
	case o.kind == invalidGate && m.Gated: // checkGate judges this.
	case m.AfterFaults && (o.failed() || o.kind == atCapacity):
		c.found(failedWhileReady, "%q got %q at %s", m.Text, o, clock(m.Ended))
	case o.failed() && !c.mayFail(m, runs):
		c.found(needless, "%q got %q at %s", m.Text, o, clock(m.Ended))
	case o.kind == answered:
		c.checkAnswer(m, o, runs[0])
	}
}

// mayFail reports whether NATS or the message's executor had a fault while the message was open. No
// other fault may cost a turn. The journal does not name every executor of a turn that never reached
// claude, or that waited for an approval.
func (c *checker) mayFail(m message, runs []run) bool {
	asks := func(text string) bool { return strings.Contains(text, "ask:") }
	anyExecutor := len(runs) == 0 || slices.ContainsFunc(runs[0].texts(), asks)
	return c.faultDuring(m.Sent, m.Ended, func(f fault) bool {
		return f.harmsStorage() || f.Kind == stack.Executor && (anyExecutor || f.hits(runs[0]))
	})
}

// hits reports whether a fault is one of a run's executor.
func (f fault) hits(r run) bool {
	// A claude that outlives its executor by an instant has a new parent.
	isOrphan := f.endsProcess() && (f.Kind == stack.Executor || f.Kind == stack.Serve) &&
		f.End.Sub(r.Start).Abs() < 100*time.Millisecond
	return f.PID == r.Executor || isOrphan
}

// checkAnswer compares what the person got with what claude answered.
func (c *checker) checkAnswer(m message, o outcome, r run) {
	words, paths := wordsAndFiles(r.Answers)
	if !slices.Equal(o.words, words) {
		c.found(wrongWords, "%q got %d paragraphs of %d, from %q", m.Text, len(o.words), len(words), o)
	}
	want := map[string]string{}
	for _, p := range paths {
		name := path.Base(p)
		if o.files[name] == "" && slices.ContainsFunc(o.notes, func(n string) bool { return strings.Contains(n, name) }) {
			c.tolerated[missingFile]++
		} else {
			want[name] = c.Files[p]
		}
	}
	if !maps.Equal(o.files, want) {
		c.found(wrongFiles, "%q got %v, and should have got %v", m.Text, o.files, want)
	}
	if o.hasNote(noteUnsaved, noteMissingFile) && !c.mayFail(m, []run{r}) {
		c.found(needless, "%q got %q at %s", m.Text, o.notes, clock(m.Ended))
	}

	c.seen[fileSent] += len(o.files)
	c.countIf(severalParts, len(o.texts) > 1)
	c.countIf(replyAsFile, o.whole != "")
	c.countIf(answeredAtEnd, m.AfterFaults)
	c.countIf(outlivedFault, slices.ContainsFunc(c.Faults, func(f fault) bool {
		return f.Action == kill && f.Kind != stack.Executor && f.Kind != stack.Scheduler && !f.harmsStorage() &&
			f.Start.After(r.Start) && f.Start.Before(m.Ended)
	}))
}

func (c *checker) countIf(s situation, holds bool) {
	if holds {
		c.seen[s]++
	}
}

// reminderDelay is how long after its call the fake claude's reminder is due.
const reminderDelay = 2 * time.Second

func (e effect) setReminder() bool { return strings.HasPrefix(e.Result, "Set reminder") }

// checkReminders looks at whether each reminder that was set arrived once, and no other did. A call that
// has no result, or that failed, may have set one.
func (c *checker) checkReminders() {
	arrivals := groupBy(c.Reminders, func(r chatText) string { return r.Text })
	for _, e := range c.Effects {
		if e.Reminder == "" || strings.HasPrefix(e.Result, "No reminder was set") {
			continue
		}
		m, _ := c.message(e.Text)
		arrived := arrivals[e.Reminder]
		delete(arrivals, e.Reminder)
		if len(arrived) == 0 {
			if e.setReminder() {
				c.found(lostReminder, "%q, which was set at %s", e.Reminder, clock(e.At))
			}
			continue
		}
		c.seen[reminded]++
		// A time is stored to the second.
		if first := arrived[0]; first.Chat != m.Conversation || first.At.Before(e.At.Add(reminderDelay-time.Second)) {
			c.found(lostReminder, "%q was set at %s, and came to %d at %s", e.Reminder, clock(e.At), first.Chat,
				clock(first.At))
		}
		for _, again := range arrived[1:] {
			c.checkRepeat(e.Reminder, arrived[0].At, again.At)
		}
	}
	for text := range arrivals {
		c.found(unprompted, "the reminder %q", text)
	}
}
