package chaos

import "time"

// A request is a call that a message told the fake claude to ask for, and what people did about it.
type request struct {
	// Command is unique, and Text is that of the message.
	Command, Text string
	// Eligible are the people whose answers count, and Needed is how many of them must allow the call.
	Eligible []string
	Needed   int
	// Parkable is false for a subagent's call and for one of two parallel calls.
	Parkable bool
	// Shown is when the request appeared in its group. It is zero if it never did.
	Shown   time.Time
	Presses []press
}

// An act is the label of a button, or a command.
type act string

const (
	pressAllow   act = "Allow once"
	pressSession act = "Allow for this session"
	pressDeny    act = "Deny"
	sendStop     act = "/stop"
)

// A place is one of the chats that have a copy of a request.
type place string

const (
	inGroup       place = "group"
	inDM          place = "DM"
	inDeliverChat place = "deliver chat"
)

// A press is that of a button. Its time is just before it was sent.
type press struct {
	Person string
	Act    act
	At     time.Time
	Place  place
}

// pressesIn counts the presses in a chat and the bot's replies to them. A reply does not say which press
// it answers.
type pressesIn struct {
	Chat             int64
	Presses, Replies int
}

// A stop is a /stop. Answered is zero if it got no reply.
type stop struct {
	Conversation   int64
	Sent, Answered time.Time
}

// A state says whether a stored request is open, or how it was closed.
type state string

const (
	open      state = "open"
	allowed   state = "allowed"
	denied    state = "denied"
	expired   state = "expired"
	withdrawn state = "withdrawn"
)

// A storedRequest is a request as NATS has it at the end. Only this says which of two answers that were
// sent close together was counted.
type storedRequest struct {
	Command       string
	Asked         time.Time
	State         state
	DenialCounted bool
}

// A resume is the start of a fake claude at a call that an earlier one had asked for.
type resume struct {
	Command string
	At      time.Time
}
