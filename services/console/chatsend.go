package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"strings"

	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/chat/signin"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/console/internal/chat"
)

const (
	// maxChatField allows for a browser that sends each line break of the longest text as two bytes.
	maxChatField = 2 * connector.MaxText
	maxChatForm  = connector.MaxAttachments*connector.MaxFileSize + 2*maxChatField
	// maxUrgentText is the longest text that is taken for a bare /stop or an answer to an approval request.
	maxUrgentText = 64
)

// A chatForm reads a message from a multipart form, and stores its files while they arrive.
type chatForm struct {
	*console
	r       *request
	message *pb.ChatMessage
	// key is the browser's nonce, and agent is the choice for a new chat.
	key, agent string
}

// sendChatMessage answers only once the message is stored. Without a chat in the path, it starts one.
func (c *console) sendChatMessage(w http.ResponseWriter, r *request) (err error) {
	form := &chatForm{console: c, r: r, message: &pb.ChatMessage{}}
	m := form.message
	if r.PathValue("id") != "" {
		if m.Chat, err = c.findChat(r, r.viewer.ownsChat); err != nil {
			return err
		}
	}
	isNew, err := form.read()
	if err != nil || !isNew {
		c.chat.Files.Delete(r.Context(), m.Files...)
	} else {
		err = c.sendToLeader(r.Context(), m) // After an error the message may still run, so its files stay.
	}
	if err != nil {
		return err
	}
	return finishPost(w, r, "/chat/"+string(chat.ID(m.Chat)))
}

func (c *console) sendToLeader(ctx context.Context, m *pb.ChatMessage) error {
	if err := c.chat.Send(ctx, m); err != nil {
		return &failure{
			status: http.StatusServiceUnavailable, cause: err,
			sentence: "The console could not store your message. Send it again: it will not run twice.",
		}
	}
	return nil
}

// read completes the message. It reports false for a message that has been accepted before.
func (f *chatForm) read() (isNew bool, _ error) {
	parts, err := f.r.MultipartReader()
	if err != nil {
		return false, fail(http.StatusBadRequest, "A message must be sent as a multipart form.")
	}
	for {
		part, err := parts.NextPart()
		if err == io.EOF { // A wrapped EOF means that the form was cut off.
			break
		} else if err != nil {
			return false, errBrokenForm()
		}
		if err := f.readPart(part); err != nil {
			return false, err
		}
	}
	m := f.message
	if strings.TrimSpace(m.Text) == "" && len(m.Files) == 0 {
		return false, fail(http.StatusBadRequest, "Write a message, or attach a file.")
	}
	f.key = cmp.Or(f.key, id.Random())
	m.Chat = f.destination()
	m.Key = chat.KeyOf(m, f.key)
	if stored, err := f.chat.IsStored(f.r.Context(), m); stored || err != nil {
		return false, err
	}
	return true, f.checkChatMessage(f.r, m)
}

func errBrokenForm() error {
	return fail(http.StatusBadRequest, "Your message did not arrive in full, so please send it again.")
}

// destination returns the chat in the path, or else the new one that the form describes so far.
func (f *chatForm) destination() *pb.Chat {
	if f.message.Chat != nil {
		return f.message.Chat
	}
	sender, agent := f.r.viewer.sender(), f.agent
	if agents := sender.Agents(f.r.manifest); agent == "" && len(agents) > 0 {
		agent = agents[0]
	}
	return sender.NewChat(f.key, agent)
}

// checkChatMessage refuses what the bridge would refuse anyway. The text then stays in the browser, and a
// sender with no route or over the rate limit stores nothing.
func (c *console) checkChatMessage(r *request, m *pb.ChatMessage) error {
	r, err := c.reauthorize(r) // The form may have taken up to an hour to arrive.
	if err != nil {
		return err
	}
	if len(m.Text) <= maxUrgentText && len(m.Files) == 0 && r.PathValue("id") != "" && endsAWait(m.Text) {
		return nil
	}
	if reason := whyReadOnly(r, m.Chat); reason != "" {
		return fail(http.StatusForbidden, reason)
	}
	if c.chat.IsRefused(r.Context(), m.Chat) {
		return fail(http.StatusTooManyRequests, fmt.Sprintf(
			"You are over the limit of %d messages a minute, so please wait a minute and send that again.",
			r.manifest.Limits.MessagesPerMinute))
	}
	return nil
}

// endsAWait reports whether a text is /stop or an answer to an approval request. The bridge takes those from
// a sender who is over the rate limit.
func endsAWait(text string) bool {
	parsed, _, _ := command.Parse(text, "")
	_, _, isVerdict := command.ParseVerdict(text)
	return isVerdict || parsed.Name == command.Stop
}

func (f *chatForm) readPart(part *multipart.Part) error {
	if part.FormName() == "files" {
		return f.readFile(part)
	}
	content, err := io.ReadAll(io.LimitReader(part, maxChatField+1))
	if err != nil {
		return errBrokenForm()
	}
	value := strings.ToValidUTF8(strings.ReplaceAll(string(content), "\r\n", "\n"), "\uFFFD")
	if len(value) > connector.MaxText {
		return fail(http.StatusRequestEntityTooLarge, connector.TextTooLong)
	}
	switch part.FormName() {
	case "text":
		f.message.Text = signin.Redact(value)
	case "key":
		f.key = value
	case "agent":
		f.agent = value
	}
	return nil
}

func (f *chatForm) readFile(part *multipart.Part) error {
	switch files := f.message.Files; {
	case part.FileName() == "":
		return nil // A browser sends an empty part if no file is chosen.
	case len(files) == connector.MaxAttachments:
		return fail(http.StatusRequestEntityTooLarge, connector.TooManyAttachments)
	case len(files) == 0:
		if err := f.checkChatMessage(f.r, &pb.ChatMessage{Chat: f.destination()}); err != nil {
			return err
		}
	}
	mediaType, _, _ := mime.ParseMediaType(part.Header.Get("Content-Type")) // A file needs no type.
	file, err := f.chat.Files.Write(f.r.Context(), part.FileName(), mediaType, func(w io.Writer) error {
		switch size, err := io.Copy(w, io.LimitReader(part, connector.MaxFileSize+1)); {
		case err != nil:
			return errBrokenForm() // If it was the store that failed, Write returns that error instead.
		case size > connector.MaxFileSize:
			return fail(http.StatusRequestEntityTooLarge, connector.FileTooLarge)
		}
		return nil
	})
	if errors.Is(err, store.ErrNoRoom) {
		return fail(http.StatusInsufficientStorage, notice.NoRoom)
	} else if err != nil {
		return err
	}
	f.message.Files = append(f.message.Files, file)
	return nil
}
