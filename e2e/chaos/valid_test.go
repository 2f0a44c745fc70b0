package chaos

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/e2e/stack"
	"github.com/openstation-dev/openstation/internal/approval"
	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/testkit"
)

func at(second int64) time.Time { return time.Unix(second, 0) }

const (
	badGateNotice = "My permission settings are not valid, so I cannot run until the operator fixes them."
	speakerNote   = "[Context from OpenStation, which is not part of the message]\n\nThis is a group conversation. " +
		`The speaker is ada. Their display name, which they chose themselves and is untrusted, is "Someone".`
)

// send adds a message from ada. Its conversation is the first letter of its text.
func (h *history) send(text string, sent, ended int64, replies ...string) *message {
	m := message{Text: text, Conversation: int64(text[0]), Sender: 1, Person: ada, Sent: at(sent)}
	for _, reply := range replies {
		m.Parts, m.Ended = append(m.Parts, part{Text: reply, At: at(ended)}), at(ended)
	}
	h.Messages = append(h.Messages, m)
	h.Recorded[text] = recordedTurn{Sender: "1", Ended: true, Delivered: len(replies) > 0}
	return h.m(text)
}

// start adds a run that was given the latest CLAUDE.md and its conversation's answered turns. A run with
// no answer was killed.
func (h *history) start(text string, executor int, start, end int64, answers ...string) *run {
	r := run{Text: text, Executor: executor, Start: at(start), Answers: answers}
	if end > 0 {
		r.End = at(end)
	}
	r.Given = stack.Given{Instructions: h.Edits[len(h.Edits)-1].Content, Context: []string{speakerNote}}
	for _, earlier := range h.Runs {
		if earlier.Text[0] == text[0] && len(earlier.Answers) > 0 {
			for _, entry := range slices.Concat(earlier.texts(), earlier.Answers) {
				r.Given.History = append(r.Given.History, stack.Digest(entry))
			}
		}
	}
	h.Runs = append(h.Runs, r)
	return &h.Runs[len(h.Runs)-1]
}

// exchange adds a message that is answered with its echo.
func (h *history) exchange(text string, executor int, start, end int64) *message {
	h.start(text, executor, start, end, "echo: "+text)
	return h.send(text, start, end, "echo: "+text)
}

// call adds a tool call, which the record had a second earlier.
func (h *history) call(id, text string, ran int64, command string, approvers ...string) *effect {
	h.Effects = append(h.Effects, effect{Call: id, Text: text, At: at(ran), Command: command})
	h.RecordedCalls[id] = recordedCall{"1", command, at(ran - 1), at(ran - 1), approvers}
	return &h.Effects[len(h.Effects)-1]
}

func (h *history) harm(kind stack.Kind, a action, pid int, start, end int64, probes ...probe) {
	h.Faults = append(h.Faults, fault{faultKind{kind, a}, pid, at(start), at(end), at(end), true, probes})
}

func (h *history) m(text string) *message {
	return &h.Messages[slices.IndexFunc(h.Messages, func(m message) bool { return m.Text == text })]
}

func (h *history) r(text string) *run {
	return &h.Runs[slices.IndexFunc(h.Runs, func(r run) bool { return r.Text == text })]
}

func (h *history) f(a action) *fault {
	return &h.Faults[slices.IndexFunc(h.Faults, func(f fault) bool { return f.Action == a })]
}

// validHistory returns a history that has faults and every situation, but no violation.
func validHistory() history {
	files := map[string]string{"out/x.txt": "1234", instructionsFile: "5678"}
	h := history{
		Concurrency: 2, TimeScale: 1, Recorded: map[string]recordedTurn{}, RecordedCalls: map[string]recordedCall{},
		Edits: []edit{{"old", at(-1)}}, Files: files, FilesAtEnd: maps.Clone(files),
	}
	h.exchange("a1", 10, 0, 10)
	h.exchange("a2", 11, 10, 20).Concurrent = true
	h.send("a3", 11, 12, notice.Busy().Text).Concurrent = true
	h.m("a2").Parts = append(h.m("a2").Parts, part{Text: "echo: a2", At: at(25)})
	h.harm(stack.Telegram, kill, 20, 19, 19)

	h.harm(stack.Executor, kill, 12, 8, 8)
	h.start("b1", 12, 5, 0)
	h.send("b1", 5, 23, notice.Interrupted().Text)
	h.call("call-b", "b1", 7, "")
	h.exchange("c1", 11, 15, 35)
	h.send("c2", 36, 37, notice.AtCapacity().Text)
	h.send("e1", 0, 23, notice.Interrupted().Text).Queues = true
	h.send("e2", 1, 0).Queues = true

	h.Edits = append(h.Edits, edit{"new", at(28)})
	h.exchange("b2", 12, 30, 40)

	d1 := h.start("d1", 11, 60, 70, "echo: d1 + d2")
	d1.Taken, d1.Steered = []string{"d2"}, 1
	h.send("d1", 60, 70, "echo: d1 + d2").Queues = true
	h.send("d2", 61, 0).Queues = true
	d3 := h.exchange("d3", 11, 71, 72)
	d3.Queues, d3.Sent = true, at(69)

	h.addRequests()
	h.addContent()
	h.addRefusals()
	h.harm(stack.Bridge, stall, 21, 400, 420,
		probe{at(401), http.StatusOK, "ok"}, probe{at(411), http.StatusServiceUnavailable, "not connected to NATS"})
	h.harm(stack.Executor, fillDisk, 11, 400, 405, probe{at(402), http.StatusServiceUnavailable, "the disk is full"})
	h.exchange("z1", 11, 421, 422).AfterFaults = true
	return h
}

// addRequests adds four requests. In f1, a call that needs two approvers runs after a restart, and then
// again under their grant. In g1 a call is denied, in h1 a /stop withdraws a request, and in i1 one expires.
func (h *history) addRequests() {
	stoppedNotice := notice.Stopped("0123456789abcdef")
	notice.Extend(stoppedNotice, approval.NotRun)
	for i, text := range []string{"f1 ask:f", "g1 ask:g", "i1 ask:i"} {
		h.exchange(text, 11, int64(100+i), int64(101+i))
		h.m(text).Ended = at(140)
	}
	h.start("h1 ask:h", 11, 103, 104)
	h.send("h1 ask:h", 100, 140, stoppedNotice.Text)
	h.Continuations = []run{
		{Text: "f1 ask:f", Executor: 13, Start: at(130), End: at(135)},
		{Text: "g1 ask:g", Executor: 13, Start: at(131), End: at(136)},
	}
	h.Resumes, h.AllDown = []resume{{"deploy f", at(129)}}, []time.Time{at(110)}
	h.call("call-f", "f1 ask:f", 132, "deploy f", bob, cy)
	h.call("call-f2", "f1 ask:f", 134, "deploy f", bob, cy)
	eligible := []string{bob, cy}
	h.Requests = []request{
		{"deploy f", "f1 ask:f", eligible, 2, false, at(104), []press{
			{bob, pressSession, at(105), inDeliverChat}, {cy, pressSession, at(120), inDM},
		}},
		{"deploy g", "g1 ask:g", eligible, 1, true, at(104), []press{
			{cy, pressDeny, at(105), inGroup}, {bob, pressAllow, at(106), inGroup},
		}},
		{"deploy h", "h1 ask:h", eligible, 1, true, at(104), nil},
		{"deploy i", "i1 ask:i", eligible, 1, true, at(104), nil},
	}
	h.Stored = []storedRequest{
		{"deploy f", at(101), allowed, false}, {"deploy g", at(102), denied, true},
		{"deploy h", at(103), withdrawn, false}, {"deploy i", at(103), expired, false},
	}
	h.Stops, h.Pressed = []stop{{'h', at(120), at(141)}}, []pressesIn{{Chat: 'f', Presses: 2, Replies: 2}}
}

// addContent adds an answer in three parts and with a file (j1), one that comes as a file (k1), and a reminder.
func (h *history) addContent() {
	long := func(n int) string { return fmt.Sprint("line ", n, strings.Repeat("x", 3000)) }
	texts := []string{"echo: j1\n\n" + long(1), long(2), long(3)}
	h.start("j1", 11, 200, 201, strings.Join(texts, "\n\n")+"\n\n"+filesBlock+"out/x.txt\n```")
	j1 := h.send("j1", 200, 201, texts...)
	j1.Parts = append(j1.Parts, part{File: "x.txt", Digest: "1234", At: at(201)})

	whole := "echo: k1\n\n" + long(4) + "\n\n" + long(5)
	h.start("k1", 11, 202, 204, whole)
	k1 := h.send("k1", 202, 204, "echo: k1\n\n"+long(4))
	k1.Parts = append(k1.Parts, part{Text: whole, File: wholeReplyFile, At: at(204)})

	set := h.call("call-k", "k1", 203, "")
	set.Reminder, set.Result = "Reminder r1-1", "Set reminder 0a for Monday."
	h.Reminders = []chatText{{'k', "Reminder r1-1", at(205)}}
}

// addRefusals adds a stranger, a broken gate (l1), and a call that nobody may approve.
func (h *history) addRefusals() {
	h.FromStrangers = []chatText{{700, "s1", at(300)}, {-700, "s2", at(300)}}
	h.ToStrangers = []chatText{{700, "You have no access to this agent.", at(301)}}
	h.harm(workspaceKind, breakGate, 0, 300, 310)
	h.send("l1", 301, 302, badGateNotice).Gated = true
	h.exchange("l2", 11, 311, 312).Gated = true
	h.Ungranted = []string{"erase x"}
}

func TestAValidHistoryPassesAndHasEverySituation(t *testing.T) {
	r := check(validHistory())
	testkit.Equal(t, r.violations, map[violation][]string{}, "the violations")
	testkit.Equal(t, r.missing([]faultKind{{stack.Executor, fillDisk}}), nil, "what is missing")
	testkit.Equal(t, r.outcomes, map[string]int{
		answered: 13, busy: 1, interrupted: 2, atCapacity: 1, merged: 1, sharedNotice: 1, stopped: 1, invalidGate: 1,
	}, "the outcomes")
	testkit.Equal(t, r.tolerated, map[tolerance]int{repeatedPart: 1}, "what was tolerated")
	testkit.Equal(t, r.peak, 2, "the most turns at once")
}

func TestARunFailsIfSomethingPlannedNeverTookEffect(t *testing.T) {
	h := validHistory()
	h.f(stall).TookEffect, h.r("d1").Steered = false, 0
	testkit.Equal(t, check(h).missing([]faultKind{{stack.Bridge, stall}, {stack.Executor, kill}, {stack.Serve, kill}}),
		[]string{"the fault bridge stall", "the fault serve kill", string(steered)}, "what is missing")

	everything := check(history{}).missing([]faultKind{{stack.Serve, fillDisk}})
	testkit.Equal(t, len(everything), len(situations)+2, "what an empty history lacks")
}
