package connector

import (
	"slices"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/chat/signin"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// The limits on one message.
const (
	MaxText        = 256 << 10
	MaxAttachments = 10
	MaxFileSize    = 50 << 20

	maxName = 200
)

// MaxBacklogAge is the age after which a message that a channel finds in its history is no longer answered.
const MaxBacklogAge = 24 * time.Hour

// The refusals for a message past a limit. A connector puts one in
// Envelope.Problem, so that only an admitted sender is told.
const (
	TextTooLong        = "That message is over the limit of 256 KiB of text."
	TooManyAttachments = "That message is over the limit of 10 attachments."
	FileTooLarge       = "That message has an attachment over the limit of 50 MB."
)

// applyLimits makes an envelope fit to store and to send, whatever the channel gave.
// A message past a limit keeps its key and sender, and loses its content. A sign-in
// link that the sender quotes or pastes loses its token.
func applyLimits(e *pb.Envelope, downloads []*pb.Download) []*pb.Download {
	if e.Sender != nil {
		e.Sender.Name = clip(e.Sender.Name, maxName)
	}
	e.Text = signin.Redact(e.Text)
	if e.Quote != nil {
		// The author of a link's preview is the link's address.
		e.Quote.Author = clip(signin.Redact(e.Quote.Author), maxName)
		e.Quote.Text = strings.ToValidUTF8(signin.Redact(e.Quote.Text), "")
	}
	tooLarge := slices.ContainsFunc(e.Attachments, func(f *pb.File) bool { return f.Size > MaxFileSize })
	for _, download := range downloads {
		download.Name, download.MediaType = store.SafeName(download.Name), clip(download.MediaType, maxName)
		tooLarge = tooLarge || download.Size > MaxFileSize
	}
	switch {
	case e.Problem != "":
	case len(e.Text) > MaxText, len(e.Quote.GetText()) > MaxText:
		e.Problem = TextTooLong
	case len(e.Attachments)+len(downloads) > MaxAttachments:
		e.Problem = TooManyAttachments
	case tooLarge:
		e.Problem = FileTooLarge
	default:
		e.Text = strings.ToValidUTF8(e.Text, "\uFFFD")
		return downloads
	}
	e.Text, e.Quote, e.Attachments = "", nil, nil
	return nil
}

// clip cuts text to at most limit bytes of valid UTF-8.
func clip(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
