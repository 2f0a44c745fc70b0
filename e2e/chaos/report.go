package chaos

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// A violation is a way of breaking a promise.
type violation string

const (
	noOutcome      violation = "messages without an outcome"
	twoOutcomes    violation = "messages with two different outcomes"
	wrongOutcome   violation = "outcomes that contradict what ran"
	wrongWords     violation = "replies whose words are not the agent's"
	wrongFiles     violation = "replies whose files are not the agent's"
	falselyBusy    violation = "refusals as busy in a conversation that was idle or has a queue"
	falselyStopped violation = "turns that were stopped with no /stop"
	outOfOrder     violation = "messages that ran after a later one of the same sender"
	lostReminder   violation = "reminders that did not arrive, or came early or in another chat"
	silentlyNotRun violation = "approved calls that did not run, with no notice"

	ranTwice     violation = "messages that ran twice"
	callRanTwice violation = "approved calls that ran twice"
	askedTwice   violation = "calls that were asked for or resumed twice"
	sentTwice    violation = "parts or reminders that came twice with the connector and NATS unharmed"
	unprompted   violation = "replies or runs that nobody asked for"
	overlap      violation = "starts beside another turn of the conversation"
	overCap      violation = "starts past the cap"

	needless     violation = "turns that failed with their executor and NATS unharmed"
	lostHistory  violation = "turns that were not given an earlier exchange"
	wrongHistory violation = "turns whose history had a foreign, repeated or misplaced entry"
	lostRequest  violation = "parkable requests that were withdrawn with no /stop"
	stillHeld    violation = "leases and permits still held"
	stillPending violation = "requests still open or pending"

	strangerServed violation = "strangers' messages that ran or were answered"
	ranWithoutGate violation = "turns that started under a broken gate"
	ungrantedCall  violation = "calls that ran although nobody may approve them"
	unapprovedCall violation = "calls that ran without enough approvals"
	deniedCall     violation = "calls that ran after a denial"
	mixedSenders   violation = "messages that were merged with another sender's"

	staleInstructions violation = "turns that were given an outdated CLAUDE.md"
	addedPrompt       violation = "turns that were given a prompt of the platform's, or the wrong speaker"
	changedWorkspace  violation = "files of the workspace that the platform changed"

	unrecordedCall     violation = "tool calls that ran before the record had them and their sender"
	unrecordedDecision violation = "calls that ran before the record had their approvers"
	unrecordedMessage  violation = "messages with an incomplete record, with NATS in reach"

	falselyReady     violation = "faults during which /readyz succeeded, or gave no reason"
	neverReady       violation = "faults after which the process was never ready"
	failedWhileReady violation = "turns that failed after every process was ready"
)

// A promise is one that the product makes, with the violations that break it.
type promise struct {
	name       string
	violations []violation
}

var promises = []promise{
	{"No silent loss", []violation{
		noOutcome, twoOutcomes, wrongOutcome, wrongWords, wrongFiles, falselyBusy, falselyStopped, outOfOrder,
		lostReminder, silentlyNotRun,
	}},
	{"No double run", []violation{ranTwice, callRanTwice, askedTwice, sentTwice, unprompted, overlap, overCap}},
	{"A turn outlives every process but its executor", []violation{
		needless, lostHistory, wrongHistory, lostRequest, stillHeld, stillPending,
	}},
	{"Closed by default", []violation{
		strangerServed, ranWithoutGate, ungrantedCall, unapprovedCall, deniedCall, mixedSenders,
	}},
	{"One source of truth", []violation{staleInstructions, addedPrompt, changedWorkspace}},
	{"No call without a record", []violation{unrecordedCall, unrecordedDecision, unrecordedMessage}},
	{"Green means working", []violation{falselyReady, neverReady, failedWhileReady}},
}

// A situation is something that a run must have brought about, or one of the checks would be empty.
type situation string

const (
	severalParts    situation = "answers in several parts"
	replyAsFile     situation = "answers that came as a file, for their length"
	fileSent        situation = "files sent"
	refusedAsBusy   situation = "messages refused as busy"
	queued          situation = "messages that waited for another turn"
	steered         situation = "messages steered into a running turn"
	reminded        situation = "reminders that arrived"
	outlivedFault   situation = "turns answered through the loss of another service"
	movedSession    situation = "turns with a history from another executor"
	strangerRefused situation = "strangers told that they have no access"
	gateRefused     situation = "turns refused for a broken gate"
	callRefused     situation = "calls refused because nobody may approve them"
	sawEdit         situation = "turns given a newer CLAUDE.md than their session's last"
	toolRan         situation = "tool calls that ran"
	approvedCall    situation = "approved calls that ran"
	unparkableCall  situation = "approved calls that ran and could not be parked"
	sessionGrant    situation = "calls that ran under a grant for the session"
	pressedInCopy   situation = "approved calls with a press in the deliver chat"
	requestDenied   situation = "requests denied"
	requestExpired  situation = "requests expired"
	requestStopped  situation = "requests withdrawn"
	requestResumed  situation = "requests resumed in another process"
	ranAfterRestart situation = "approved calls that were asked for before a restart of every process"
	unreadyCutOff   situation = "partitions that /readyz reported"
	unreadyDisk     situation = "full disks that /readyz reported"
	answeredAtEnd   situation = "messages answered after the last fault"
)

var situations = []situation{
	severalParts, replyAsFile, fileSent, refusedAsBusy, queued, steered, reminded, outlivedFault, movedSession,
	strangerRefused, gateRefused, callRefused, sawEdit, toolRan, approvedCall, unparkableCall, sessionGrant,
	pressedInCopy, requestDenied, requestExpired, requestStopped, requestResumed, ranAfterRestart, unreadyCutOff,
	unreadyDisk, answeredAtEnd,
}

// A tolerance is something that the promises allow near a fault, and that the report counts.
type tolerance string

const (
	repeatedPart     tolerance = "parts or reminders that came twice"
	frozenRun        tolerance = "runs of a frozen executor, which may overlap others"
	incompleteRecord tolerance = "messages with an incomplete record"
	unsavedExchange  tolerance = "answers that say that they could not be saved"
	missingFile      tolerance = "files that did not come, each with a note"
	callNotRun       tolerance = "approved calls that did not run, each with a notice"
	overLimit        tolerance = "calls denied because too many requests were waiting"
)

// A report is the verdict on some histories.
type report struct {
	// violations holds a description of each.
	violations map[violation][]string
	outcomes   map[string]int
	// faults counts those that took effect.
	faults    map[string]int
	seen      map[situation]int
	tolerated map[tolerance]int

	messages, ran, injected int
	// peak is the most turns that ran at once in one deployment.
	peak int
}

func (r *report) found(v violation, format string, args ...any) {
	r.violations[v] = append(r.violations[v], fmt.Sprintf(format, args...))
}

// missing lists what was planned and never took effect.
func (r *report) missing(planned []faultKind) (missing []string) {
	for _, kind := range planned {
		if r.faults[kind.String()] == 0 {
			missing = append(missing, "the fault "+kind.String())
		}
	}
	fillsDisks := slices.ContainsFunc(planned, func(k faultKind) bool { return k.Action == fillDisk })
	for _, s := range situations {
		if r.seen[s] == 0 && (s != unreadyDisk || fillsDisks) {
			missing = append(missing, string(s))
		}
	}
	if 2*r.ran <= r.messages {
		missing = append(missing, "a turn for most messages")
	}
	return missing
}

func (r *report) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d messages, of which %d ran, at most %d at once\noutcomes: %s\n",
		r.messages, r.ran, r.peak, tally(r.outcomes))
	fmt.Fprintf(&text, "%d faults, of which these took effect: %s\n", r.injected, tally(r.faults))
	text.WriteString("What the run exercised\n")
	for _, s := range situations {
		fmt.Fprintf(&text, "%7d %s\n", r.seen[s], s)
	}
	text.WriteString("What the promises allow near a fault\n")
	for _, t := range slices.Sorted(maps.Keys(r.tolerated)) {
		fmt.Fprintf(&text, "%7d %s\n", r.tolerated[t], t)
	}
	for i, p := range promises {
		fmt.Fprintf(&text, "Violations of promise %d: %s\n", i+1, p.name)
		for _, v := range p.violations {
			fmt.Fprintf(&text, "%7d %s\n", len(r.violations[v]), v)
			for _, description := range r.violations[v][:min(len(r.violations[v]), 10)] {
				fmt.Fprintf(&text, "          FAILED: %.400s\n", description)
			}
		}
	}
	return text.String()
}

func tally(counts map[string]int) string {
	var total int
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		total += counts[name]
		parts = append(parts, fmt.Sprintf("%s %d", name, counts[name]))
	}
	return fmt.Sprintf("%d (%s)", total, cmp.Or(strings.Join(parts, ", "), "none"))
}

func clock(t time.Time) string { return t.UTC().Format("15:04:05.000") }
