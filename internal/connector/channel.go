// Package connector is the part that all connectors share: receipts, ordering,
// the call to the bridge, retries and delivery. A connector adds a [Channel],
// which holds only what is particular to its service.
package connector

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/openstation-dev/openstation/internal/chat/reply"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/markdown"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A Channel receives messages and sends replies. It may also implement
// [Downloader], [DeliveryTarget], [TypingIndicator], [Previewer], [Reactor], [ButtonRemover],
// [ApprovalEditor], [ApprovalUpdater], [ApprovalFollower], [ProgressReceiver], [PostLocator], [Observer],
// [Pacer] and [QueuesMessages].
type Channel interface {
	// Listen hands messages to the inbox until ctx ends. It is called each
	// time this process becomes the leader, and must report itself ready or
	// unready through the service's Health. It must retry during an outage,
	// because any error that it returns, such as a rejected token, ends the connector's run.
	Listen(ctx context.Context, inbox *Inbox) error
	// Parts plans a reply as the messages that carry it. The same reply must
	// always give the same plan, so that another process can resume it. A chat
	// returns [ChatParts].
	Parts(reply Reply) []Part
}

// A Part sends one message of a reply. An error is retried with back-off,
// unless it is marked by [Permanent] or [RetryAfter].
type Part func(ctx context.Context) error

// A Reply is an outcome on its way to a conversation. It is never empty.
type Reply struct {
	*pb.Outcome
	// ID is the same each time this reply is planned, and differs between replies.
	ID string
	// Address is the one that came with the message.
	Address string
	// Unprompted is set for a reply that answers no message, such as a background turn's.
	Unprompted bool
	// WaitNotice is set for a line that only says that the message waits. The answer follows it, so a
	// channel that limits its replies may leave it out.
	WaitNotice bool
	// Approval is the id of the approval request that this reply is a copy of, or "".
	Approval string

	files *store.Files
	// message has the receipt that holds the send notes. It is set when the reply is planned.
	message *pendingMessage
	// lastTextSent, if it is set, is given the id of the last message with text, which carries any buttons.
	lastTextSent func(messageID string)
	// textSent, if it is set, is given the id of each message with text.
	textSent func(messageID string)
}

// Markdown is the text to show: what the agent wrote earlier, and its closing text.
func (r Reply) Markdown() string { return reply.ForPeople(r.Outcome) }

// TextWithButtons is the reply's Markdown for a channel that has no buttons.
func (r Reply) TextWithButtons() string {
	if len(r.Buttons) == 0 {
		return r.Markdown()
	}
	return r.Markdown() + "\n\n" + reply.FallbackMarkdown(r.Buttons)
}

// KeptFromAgent reports whether the reply refuses an admitted sender's message, so that no agent saw it.
func (r Reply) KeptFromAgent() bool {
	return isRefusal(r.Outcome) && r.Status != pb.Status_STATUS_FORBIDDEN && r.Status != pb.Status_STATUS_STOPPED
}

// A Downloader fetches the attachments that its messages listed as downloads.
// It is called only for admitted senders, and a few times if it fails.
type Downloader interface {
	// Download writes an attachment to w, which fails past the size limit.
	Download(ctx context.Context, download *pb.Download, w io.Writer) error
}

// A DeliveryTarget can take the replies of schedules and triggers.
type DeliveryTarget interface {
	// Address turns a chat, as the manifest names it, into a reply address.
	Address(chat string) string
}

// A TypingIndicator shows that the agent is working while a turn waits for a permit or runs.
type TypingIndicator interface {
	// Typing shows the sign, and returns when it should be shown again. Its
	// ctx ends with the turn, or when the turn begins to wait for an approval, so
	// a sign that does not fade can be taken off then.
	Typing(ctx context.Context, address string) (again time.Duration, err error)
}

// A Previewer shows a turn's progress in a message that it keeps editing, and
// removes once the reply is out. A failed preview does not affect the reply.
type Previewer interface {
	// Preview posts Markdown if id is empty, and otherwise edits that message.
	// The text is short enough for any one message.
	Preview(ctx context.Context, address, id, markdown string) (newID string, err error)
	RemovePreview(ctx context.Context, address, id string) error
}

// A Reactor shows that a message is queued by putting a reaction on it. If that
// fails, the sender gets a line of text instead.
type Reactor interface {
	// MarkQueued reacts to the message that had messageID as its [Message.ID].
	MarkQueued(ctx context.Context, address, messageID string) error
}

// A ButtonRemover takes the buttons off an approval request that is no longer open.
type ButtonRemover interface {
	// RemoveButtons edits a message whose id [ButtonSender.SendButtons] returned, and keeps
	// its text. It may be called again for a message that has already lost its buttons.
	RemoveButtons(ctx context.Context, address, messageID string) error
}

// An ApprovalEditor is a [Chat] that adds the decision to its copies of an approval request.
type ApprovalEditor interface {
	Chat
	// ShowDecision edits a message whose id [ButtonSender.SendButtons] returned for that text. The message
	// keeps the text, gains the decision, which is one line of Markdown, and loses its buttons. It may be
	// called again for the same message. After a [Permanent] error, such as for a message that has no room,
	// the decision is sent as a new message.
	ShowDecision(ctx context.Context, address, messageID string, text markdown.Part, decision string) error
}

// An ApprovalUpdater keeps each copy of an approval request under its reply's ID, and updates it there.
type ApprovalUpdater interface {
	// UpdateApproval replaces a copy's buttons with the decision, which is one line of Markdown. It may be
	// called again for the same copy.
	UpdateApproval(ctx context.Context, request Reply, decision string) error
}

// A ProgressReceiver shows a turn's progress in its own way, without the pacing of a [Previewer].
type ProgressReceiver interface {
	// ReceiveProgress is called with each report, and at least with every heartbeat. It must not block.
	ReceiveProgress(address string, turn id.Turn, progress *pb.Progress)
}

// An ApprovalFollower cannot edit what it has sent, and reports a decision in a message of its own.
type ApprovalFollower interface {
	// FollowUp is called when the approval request of a copy is closed. The decision is one line of
	// Markdown. It is not called for the copy in the turn's own conversation, which gets the turn's reply.
	FollowUp(ctx context.Context, request Reply, decision string) error
}

// QueuesMessages marks a channel whose senders do not wait for an answer before they
// write again. If the agent would refuse a message as busy, the connector holds it
// until the previous one is answered.
type QueuesMessages interface{ QueuesMessages() }

// Permanent marks an error that trying again will not fix.
func Permanent(err error) error { return permanentError{err} }

// RetryAfter marks an error for which the service said how long to wait.
func RetryAfter(err error, wait time.Duration) error { return throttledError{err, wait} }

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

func isPermanent(err error) bool {
	_, permanent := errors.AsType[permanentError](err)
	return permanent
}

type throttledError struct {
	error
	wait time.Duration
}

func (e throttledError) Unwrap() error { return e.error }
