package chaos

import (
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/e2e/stack"
	"github.com/openstation-dev/openstation/internal/chat/notice"
)

// A spoiled is a change to the valid history, and the violations that the checker must then find.
type spoiled struct {
	spoil func(*history)
	want  []violation
}

func finds(spoil func(*history), want ...violation) spoiled { return spoiled{spoil, want} }

func TestEachPromiseFailsOnABadHistory(t *testing.T) {
	for i, cases := range []map[string]spoiled{
		lossCases(), doubleRunCases(), survivalCases(), accessCases(), sourceCases(), recordCases(), readinessCases(),
	} {
		t.Run(promises[i].name, func(t *testing.T) {
			var failed []violation
			for name, c := range cases {
				h := validHistory()
				c.spoil(&h)
				found := check(h).violations
				got := slices.Sorted(maps.Keys(found))
				if slices.Sort(c.want); !slices.Equal(got, c.want) {
					t.Errorf("%s: found %.200q, want %q", name, found, c.want)
				}
				failed = append(failed, got...)
			}
			for _, v := range promises[i].violations {
				if !slices.Contains(failed, v) {
					t.Errorf("no case has %s", v)
				}
			}
		})
	}
}

func (m *message) addText(text string) { m.Parts = append(m.Parts, part{Text: text, At: m.Ended}) }

// editCall changes what the record has of a call.
func (h *history) editCall(id string, change func(*recordedCall)) {
	call := h.RecordedCalls[id]
	change(&call)
	h.RecordedCalls[id] = call
}

func lossCases() map[string]spoiled {
	dropPart := func(text string, i int) func(*history) {
		return func(h *history) { h.m(text).Parts = slices.Delete(h.m(text).Parts, i, i+1) }
	}
	return map[string]spoiled{
		"silence":                     finds(dropPart("c1", 0), noOutcome),
		"a notice before the message": finds(func(h *history) { h.m("e2").Sent = at(41) }, noOutcome),
		"a stop with no reply": finds(func(h *history) {
			h.Stops = append(h.Stops, stop{Conversation: 'g', Sent: at(120)})
		}, noOutcome),
		"a press with no reply": finds(func(h *history) { h.Pressed[0].Replies = 1 }, noOutcome),
		"an answer and a notice": finds(func(h *history) {
			h.m("c1").addText(notice.Interrupted().Text)
		}, twoOutcomes, needless),
		"a merged message's reply": finds(func(h *history) { h.m("d2").addText("echo: d2") }, twoOutcomes, unrecordedMessage),
		"a refusal that ran":       finds(func(h *history) { h.start("c2", 11, 50, 51) }, wrongOutcome),
		"an answer with no run":    finds(func(h *history) { h.send("y1", 50, 51, "echo: y1") }, wrongOutcome),
		"a call that ran despite its notice": finds(func(h *history) {
			h.m("f1 ask:f").Parts = h.m("h1 ask:h").Parts
			h.Stops = append(h.Stops, stop{'f', at(120), at(141)})
		}, wrongOutcome),
		"an answer with no request":  finds(func(h *history) { h.Stored = slices.Delete(h.Stored, 1, 2) }, wrongOutcome),
		"someone else's answer":      finds(func(h *history) { h.m("a1").Parts[0].Text = "echo: c1" }, wrongWords),
		"a lost part":                finds(dropPart("j1", 1), wrongWords),
		"parts out of order":         finds(func(h *history) { slices.Reverse(h.m("j1").Parts) }, wrongWords),
		"a long answer with no file": finds(dropPart("k1", 1), wrongWords),
		"a lost file":                finds(dropPart("j1", 3), wrongFiles),
		"a damaged file":             finds(func(h *history) { h.m("j1").Parts[3].Digest = "0" }, wrongFiles),
		"a file that a full disk kept back": finds(func(h *history) {
			h.m("j1").Parts[3] = part{Text: `I couldn't send "x.txt": there is no room.`}
			h.harm(stack.Serve, fillDisk, 11, 199, 202)
		}),
		"busy with nothing":    finds(func(h *history) { h.m("a3").Concurrent = false }, falselyBusy),
		"busy despite a queue": finds(func(h *history) { h.m("a3").Queues = true }, falselyBusy),
		"a stop in another conversation": finds(func(h *history) {
			h.Stops[0].Conversation = 'g'
		}, falselyStopped, lostRequest),
		"an overtaken message": finds(func(h *history) {
			h.Messages[0], h.Messages[1] = h.Messages[1], h.Messages[0]
		}, outOfOrder),
		"a lost reminder":                   finds(func(h *history) { h.Reminders = nil }, lostReminder),
		"an early reminder":                 finds(func(h *history) { h.Reminders[0].At = at(203) }, lostReminder),
		"a reminder in another chat":        finds(func(h *history) { h.Reminders[0].Chat = 'a' }, lostReminder),
		"an approved call that was skipped": finds(func(h *history) { h.Stored[3].State = allowed }, silentlyNotRun),
		"an approved call that was stopped": finds(func(h *history) { h.Stored[2].State = allowed }),
	}
}

func doubleRunCases() map[string]spoiled {
	overlapUnderPause := func(pid int, from, to int64) func(*history) {
		return func(h *history) {
			h.r("a1").End = at(12)
			h.harm(stack.Executor, pause, pid, from, to)
		}
	}
	return map[string]spoiled{
		"a second run": finds(func(h *history) { h.start("b2", 11, 50, 51) }, ranTwice),
		"a merged message that ran again": finds(func(h *history) {
			h.start("d2", 11, 80, 81)
		}, ranTwice, outOfOrder),
		"an approved call that ran twice": finds(func(h *history) { h.Effects[2].Call = "call-f" }, callRanTwice),
		"a second call with no grant": finds(func(h *history) {
			h.Requests[0].Presses[0].Act = pressAllow
		}, callRanTwice),
		"two requests for a call": finds(func(h *history) { h.Stored = append(h.Stored, h.Stored[1]) }, askedTwice),
		"two resumes of a call":   finds(func(h *history) { h.Resumes = append(h.Resumes, h.Resumes[0]) }, askedTwice),
		"a part that came twice":  finds(func(h *history) { h.m("d3").addText("echo: d3") }, sentTwice),
		"a reminder that came twice": finds(func(h *history) {
			h.Reminders = append(h.Reminders, h.Reminders[0])
		}, sentTwice),
		"a run of nothing sent":       finds(func(h *history) { h.start("x1", 11, 50, 51) }, unprompted),
		"a reply to nothing":          finds(func(h *history) { h.Unsolicited = []string{"boo"} }, unprompted),
		"a reminder that was refused": finds(func(h *history) { h.Effects[3].Result = "No reminder was set" }, unprompted),
		"one past the cap":            finds(func(h *history) { h.r("c1").Start = at(6) }, overCap),
		"a resumed turn past the cap": finds(func(h *history) {
			h.Continuations = append(h.Continuations, run{Text: "h1 ask:h", Start: at(132), End: at(133)})
		}, overCap),
		"two in a conversation": finds(func(h *history) { h.r("a1").End = at(12) }, overlap),
		"a turn during another's wait": finds(func(h *history) {
			h.exchange("g2", 11, 110, 111)
		}, overlap),
		"a run that never ends":    finds(func(h *history) { h.Faults[1].Action = pause }, overlap, overCap),
		"a frozen executor":        finds(overlapUnderPause(10, 1, 21)),
		"a short pause":            finds(overlapUnderPause(10, 1, 4), overlap),
		"a freeze at another time": finds(overlapUnderPause(10, 50, 70), overlap),
		"another's freeze":         finds(overlapUnderPause(99, 1, 21), overlap),
	}
}

func survivalCases() map[string]spoiled {
	interruptedBy := func(kind stack.Kind, a action, pid int) func(*history) {
		return func(h *history) {
			h.m("d3").Parts[0].Text = notice.Interrupted().Text
			h.harm(kind, a, pid, 72, 72)
		}
	}
	loseRequest := func(h *history) {
		h.Stops, h.m("h1 ask:h").Parts[0].Text = nil, notice.Interrupted().Text
		h.harm(stack.Executor, kill, 11, 110, 110)
	}
	addNote := func(note string) func(*history) {
		return func(h *history) { h.m("d3").Parts[0].Text += "\n\n" + note }
	}
	return map[string]spoiled{
		"a turn lost with its executor":           finds(interruptedBy(stack.Executor, kill, 11)),
		"a turn lost with NATS":                   finds(interruptedBy(stack.NATS, kill, 1)),
		"a turn lost with another executor":       finds(interruptedBy(stack.Executor, kill, 99), needless),
		"a turn lost with a bridge":               finds(interruptedBy(stack.Bridge, kill, 99), needless),
		"a turn lost to a turnrunner's partition": finds(interruptedBy(stack.Turnrunner, stall, 99), needless),
		"an exchange that was not saved":          finds(addNote(noteUnsaved), needless),
		"a valid gate that was refused":           finds(func(h *history) { h.f(breakGate).End = at(300) }, needless),
		"a session that was not resumed":          finds(addNote(noteNotResumed), lostHistory),
		"no history after a move":                 finds(func(h *history) { h.r("a2").Given.History = nil }, lostHistory),
		"a history without its answer": finds(func(h *history) {
			h.r("a2").Given.History = []string{stack.Digest("a1")}
		}, lostHistory),
		"a history with an interrupted turn": finds(func(h *history) {
			h.r("b2").Given.History = []string{stack.Digest("b1")}
		}),
		"another conversation's history": finds(func(h *history) {
			h.r("b2").Given.History = h.r("a2").Given.History
		}, wrongHistory),
		"a history that was stored twice": finds(func(h *history) {
			h.r("a2").Given.History = slices.Repeat(h.r("a2").Given.History, 2)
		}, wrongHistory),
		"a history out of order": finds(func(h *history) {
			h.exchange("d4", 11, 73, 74)
			slices.Reverse(h.r("d4").Given.History)
		}, wrongHistory),
		"a request that was lost with its executor": finds(loseRequest, lostRequest),
		"a lost request that could not be parked": finds(func(h *history) {
			loseRequest(h)
			h.Requests[2].Parkable = false
		}),
		"a lost request that was made during a fault of NATS": finds(func(h *history) {
			loseRequest(h)
			h.harm(stack.NATS, pause, 1, 102, 104)
		}),
		"a request that was lost to a later fault of NATS": finds(func(h *history) {
			loseRequest(h)
			h.harm(stack.NATS, kill, 1, 110, 110)
		}, lostRequest),
		"a lease left behind": finds(func(h *history) { h.Held = []string{"lease 1"} }, stillHeld),
		"an open request":     finds(func(h *history) { h.Stored[1].State = open }, stillPending),
		"a pending request":   finds(func(h *history) { h.Pending = []string{"0a"} }, stillPending),
	}
}

func accessCases() map[string]spoiled {
	secondPress := func(person string, a act, second int64) func(*history) {
		return func(h *history) {
			h.Effects = slices.Delete(h.Effects, 2, 3)
			h.Requests[0].Presses[1] = press{person, a, at(second), inGroup}
		}
	}
	return map[string]spoiled{
		"a stranger's turn":              finds(func(h *history) { h.start("s1", 11, 300, 301) }, strangerServed),
		"an answer to a stranger":        finds(func(h *history) { h.ToStrangers[0].Text = "echo: s1" }, strangerServed),
		"a notice in a group":            finds(func(h *history) { h.ToStrangers[0].Chat = -700 }, strangerServed),
		"a turn under a broken gate":     finds(func(h *history) { h.f(breakGate).End = at(320) }, ranWithoutGate),
		"a call that nobody may approve": finds(func(h *history) { h.call("x", "c1", 20, "erase x") }, ungrantedCall),
		"one approval of two":            finds(secondPress(cy, pressDeny, 120), unapprovedCall),
		"one approver twice":             finds(secondPress(bob, pressAllow, 120), unapprovedCall),
		"the requester's approval":       finds(secondPress(ada, pressAllow, 120), unapprovedCall),
		"an approval after the call":     finds(secondPress(cy, pressAllow, 133), unapprovedCall),
		"a call after the timeout":       finds(func(h *history) { h.Stored[0].State = expired }, unapprovedCall),
		"a denied call that ran": finds(func(h *history) {
			h.call("x", "g1 ask:g", 132, "deploy g", bob)
		}, deniedCall),
		"two senders in one run": finds(func(h *history) {
			h.m("d2").Sender, h.Recorded["d2"] = 2, recordedTurn{Sender: "2", Ended: true}
		}, mixedSenders),
	}
}

func sourceCases() map[string]spoiled {
	return map[string]spoiled{
		"an outdated CLAUDE.md":     finds(func(h *history) { h.r("b2").Given.Instructions = "old" }, staleInstructions),
		"no CLAUDE.md":              finds(func(h *history) { h.r("a1").Given.Instructions = "" }, staleInstructions),
		"an edit after the message": finds(func(h *history) { h.r("a2").Given.Instructions = "new" }),
		"a system prompt": finds(func(h *history) {
			h.r("a1").Given.Prompts = []string{"--append-system-prompt Be brief."}
		}, addedPrompt),
		"an instruction in a note": finds(func(h *history) { h.r("a1").Given.Context[0] += " Be brief." }, addedPrompt),
		"the wrong speaker":        finds(func(h *history) { h.m("a1").Person = bob }, addedPrompt),
		"a changed file":           finds(func(h *history) { h.FilesAtEnd[instructionsFile] = "0" }, changedWorkspace),
		"a new file":               finds(func(h *history) { h.FilesAtEnd["notes.md"] = "0" }, changedWorkspace),
		"a removed file":           finds(func(h *history) { delete(h.FilesAtEnd, "out/x.txt") }, changedWorkspace),
	}
}

func recordCases() map[string]spoiled {
	recorded := func(id string, change func(*recordedCall)) func(*history) {
		return func(h *history) { h.editCall(id, change) }
	}
	return map[string]spoiled{
		"a call with no event": finds(func(h *history) { delete(h.RecordedCalls, "call-b") }, unrecordedCall),
		"a call that was recorded late": finds(recorded("call-b", func(c *recordedCall) {
			c.Stored = at(8)
		}), unrecordedCall),
		"another sender's call": finds(recorded("call-b", func(c *recordedCall) { c.Sender = "2" }), unrecordedCall),
		"another command": finds(recorded("call-f", func(c *recordedCall) {
			c.Command = "ls"
		}), unrecordedCall),
		"a call with no decision": finds(recorded("call-f", func(c *recordedCall) {
			c.Approved = time.Time{}
		}), unrecordedDecision),
		"a decision that was recorded late": finds(recorded("call-f", func(c *recordedCall) {
			c.Approved = at(133)
		}), unrecordedDecision),
		"the wrong approver": finds(recorded("call-f", func(c *recordedCall) {
			c.Approvers[0] = dan
		}), unrecordedDecision),
		"a message with no events": finds(func(h *history) { delete(h.Recorded, "a1") }, unrecordedMessage),
		"a reply with no delivery": finds(func(h *history) {
			h.Recorded["a1"] = recordedTurn{Sender: "1", Ended: true}
		}, unrecordedMessage),
		"events that were lost with NATS": finds(func(h *history) {
			delete(h.Recorded, "a1")
			h.harm(stack.NATS, kill, 1, 5, 5)
		}),
	}
}

func readinessCases() map[string]spoiled {
	return map[string]spoiled{
		"ready during a partition": finds(func(h *history) { h.f(stall).Probes[1].Status = http.StatusOK }, falselyReady),
		"ready with a full disk": finds(func(h *history) {
			h.f(fillDisk).Probes[0] = probe{at(411), http.StatusOK, "ok"}
		}, falselyReady),
		"unready with no reason":    finds(func(h *history) { h.f(stall).Probes[1].Body = "" }, falselyReady),
		"unready after a partition": finds(func(h *history) { h.f(stall).Ready = time.Time{} }, neverReady),
		"ready but not working": finds(func(h *history) {
			h.m("z1").Parts[0].Text = notice.Interrupted().Text
		}, failedWhileReady),
	}
}
