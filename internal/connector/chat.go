package connector

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/chat/reply"
	"github.com/openstation-dev/openstation/internal/markdown"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// maxChatMessages is the most messages that one reply's text may take.
const maxChatMessages = 10

// A Chat is a channel that sends text in messages of limited length. It may
// also implement [ButtonSender] and [FileSender].
type Chat interface {
	// Split renders Markdown as messages that each fit.
	Split(source string) []markdown.Part
	SendText(ctx context.Context, address string, text markdown.Part) error
}

// A ButtonSender can put buttons under a message. Without it they become text.
type ButtonSender interface {
	// SendButtons returns the channel's id for the message that it sent. An approval request may come with
	// no buttons.
	SendButtons(
		ctx context.Context, address string, text markdown.Part, buttons []*pb.Button,
	) (messageID string, err error)
}

// A FileSender can send files. Without it the user is told what did not come.
type FileSender interface {
	SendFile(ctx context.Context, address string, file *pb.File, content Content) error
}

// ChatParts plans a reply for a chat: its text, with the buttons under the
// last message, and then its files. Text that would flood the chat is sent as
// its beginning and a file of the whole. An approval request is never shortened,
// because its buttons would then be under a part of the call.
func ChatParts(chat Chat, r Reply) []Part {
	buttons, hasButtons := chat.(ButtonSender)
	files, hasFiles := chat.(FileSender)

	source := r.Markdown()
	if !hasButtons {
		source = r.TextWithButtons()
	}
	var attached []Part
	for _, file := range r.Files {
		if !hasFiles {
			source += "\n\nThis channel cannot carry the file " + markdown.Escape(file.Name) + "."
			continue
		}
		attached = append(attached, func(ctx context.Context) error {
			return permanentIfGone(files.SendFile(ctx, r.Address, file, r.Content(ctx, file)))
		})
	}

	texts := chat.Split(source)
	if len(texts) == 0 && len(r.Buttons) > 0 {
		texts = chat.Split(reply.OnlyButtons)
	}
	if hasFiles && len(texts) > maxChatMessages && r.Approval == "" {
		texts = texts[:1]
		whole := &pb.File{Name: "reply.md", MediaType: "text/markdown", Size: int64(len(source))}
		attached = slices.Insert(attached, 0, func(ctx context.Context) error {
			content := func() (io.Reader, error) { return strings.NewReader(source), nil }
			return files.SendFile(ctx, r.Address, whole, content)
		})
	}

	parts := make([]Part, len(texts))
	for i, text := range texts {
		parts[i] = func(ctx context.Context) error {
			row, sent := r.Buttons, r.textSent
			if i < len(texts)-1 {
				row = nil
			} else if r.lastTextSent != nil {
				sent = r.lastTextSent
			}
			if !hasButtons || len(row) == 0 && sent == nil {
				return chat.SendText(ctx, r.Address, text)
			}
			messageID, err := buttons.SendButtons(ctx, r.Address, text, row)
			if err == nil && sent != nil {
				sent(messageID)
			}
			return err
		}
	}
	return append(parts, attached...)
}

// pressedMark starts the label of the button that was pressed last. Its no-break space tells it from a
// check mark that the agent wrote.
const pressedMark = "✓\u00a0"

// MarkPressed returns a button's label with a check mark if pressed is set, and without one otherwise. It is for
// a chat that shows nothing for a press.
func MarkPressed(label string, pressed bool) string {
	label = strings.TrimPrefix(label, pressedMark)
	if pressed {
		return pressedMark + label
	}
	return label
}
