// Package chaos judges a run of many messages through many random faults. It
// goes by what was seen from outside the services: the chat's record, the
// fake claude's journal, /readyz and the log of faults. It holds the workspace's record and the stored
// approval requests to those too.
package chaos

import (
	"time"

	"github.com/openstation-dev/openstation/e2e/stack"
)

// A history is all that is known of one deployment's run. A failed run saves it as JSON.
type history struct {
	// Concurrency is the manifest's cap on turns at once.
	Concurrency int
	// TimeScale is the factor by which the services' timers were shortened.
	TimeScale float64
	// Messages are in the order in which each conversation sent them.
	Messages []message
	// A run ends at its first wait for an approval, and a continuation is the part after a wait.
	Runs, Continuations []run
	Faults              []fault
	Effects             []effect
	// Recorded is the workspace's record, by the text of each message that it has.
	Recorded map[string]recordedTurn
	// RecordedCalls are the record's tool calls, by their ids.
	RecordedCalls map[string]recordedCall
	// Unsolicited are the bot's messages that answer nothing that was sent.
	Unsolicited []string
	// Held names the leases and permits that were not free at the end.
	Held []string

	Requests []request
	Stored   []storedRequest
	Resumes  []resume
	Stops    []stop
	Pressed  []pressesIn
	// Pending holds the ids of the requests that were still listed as pending at the end.
	Pending []string
	// AllDown holds the times at which every process had been ended for a restart.
	AllDown []time.Time

	// FromStrangers are the messages of senders whom no route admits, and ToStrangers is what those were sent.
	FromStrangers, ToStrangers []chatText
	// Ungranted lists the commands that got an answer to a request for permission, and that nobody may approve.
	Ungranted []string
	// Reminders are the reminders that arrived.
	Reminders []chatText

	// Edits are the versions of CLAUDE.md, oldest first.
	Edits []edit
	// Files has the digest of each file that the test put in the workspace, by its path. FilesAtEnd has
	// those of the files that were there at the end.
	Files, FilesAtEnd map[string]string
}

// A message is one that an admitted sender sent to the bot. Its text is unique.
type message struct {
	Text         string
	Conversation int64
	Sender       int64
	// Person is empty if the sender is admitted without being listed.
	Person string
	// Parts are the bot's messages that answer it, in the order of their arrival.
	Parts []part
	// Sent and Ended are when it was sent, and when its first part came.
	Sent, Ended time.Time
	// Concurrent is set if it was sent while another in its conversation had no
	// reply, or the other way round.
	Concurrent bool
	// Queues is set if its agent's when_busy is queue or steer.
	Queues bool
	// AfterFaults is set if it was sent after the last fault, when every process was ready.
	AfterFaults bool
	// Gated is set if its agent is the one whose gate the faults break.
	Gated bool
}

// A part is one chat message of a reply: a text, or a file.
type part struct {
	// Text is also the content of the file that holds a reply which is too long for the chat.
	Text         string
	File, Digest string
	At           time.Time
}

// A chatText is a text in a chat. The id of a group is negative.
type chatText struct {
	Chat int64
	Text string
	At   time.Time
}

const instructionsFile = "CLAUDE.md"

// An edit is a version of CLAUDE.md. Its time is just after it was written.
type edit struct {
	Content string
	At      time.Time
}

// A run is a message's time in claude.
type run struct {
	Text     string
	Executor int // its pid
	// End is zero if claude was killed.
	Start, End time.Time
	// Taken holds the texts of the further messages that were merged into it. Steered counts those that
	// came after a tool call.
	Taken   []string
	Steered int
	// Answers are those that claude gave in the turn, also after a wait.
	Answers []string
	Given   stack.Given
}

func (r run) texts() []string { return append([]string{r.Text}, r.Taken...) }

// An effect is a tool call that ran, as the fake claude's journal has it.
type effect struct {
	Call string
	// Text is that of the message which began the turn.
	Text string
	At   time.Time
	// Command is set for a Bash call.
	Command string
	// Reminder is the text of the reminder that the call was to set, and Result is the tool's answer to that.
	Reminder, Result string
}

// A recordedTurn is what the workspace's record says of one message.
type recordedTurn struct {
	Sender           string
	Ended, Delivered bool
	// OverLimit is set if a call was denied unasked, because too many requests were waiting.
	OverLimit bool
}

// A recordedCall is what the workspace's record says of one tool call.
type recordedCall struct {
	Sender, Command string
	// Stored and Approved are when the call and its approval were first stored.
	Stored, Approved time.Time
	Approvers        []string
}
