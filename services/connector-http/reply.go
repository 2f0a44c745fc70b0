package httpapi

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/chat/reply"
	"github.com/openstation-dev/openstation/internal/markdown"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const jsonType = "application/json"

// A summary is all of a reply but its files.
type summary struct {
	Outcome string   `json:"outcome"`
	Text    string   `json:"text"`
	Earlier string   `json:"earlier,omitempty"`
	Buttons []button `json:"buttons"`
	Heard   []heard  `json:"heard,omitempty"`
}

type button struct {
	ID    string `json:"id"`
	Label string `json:"label"`
}

func buttons(from []*pb.Button) []button {
	list := make([]button, len(from))
	for i, b := range from {
		list[i] = button{ID: b.Id, Label: b.Label}
	}
	return list
}

// An exchange is the response to one message.
type exchange struct {
	*api
	w         http.ResponseWriter
	log       *slog.Logger
	streaming bool        // whether the response has begun as an event stream
	outcome   *pb.Outcome // set once the reply is being sent
}

// answer waits for a message's outcome and sends it as JSON.
func (x *exchange) answer(ctx context.Context, envelope *pb.Envelope) error {
	outcome, err := x.ask(ctx, envelope, nil)
	if err != nil {
		return err
	}
	return x.sendJSON(ctx, outcome)
}

func (x *exchange) sendJSON(ctx context.Context, outcome *pb.Outcome) error {
	writeHeader(x.w, statusCode(outcome.Status), jsonType)
	return x.send(func(out *bufio.Writer) {
		x.writeReply(ctx, out, outcome)
		fmt.Fprintln(out)
	})
}

// send calls write and sends its output, and gives up on a client that does
// not take it. The writer keeps its first error, so write need not check.
func (x *exchange) send(write func(*bufio.Writer)) error {
	x.setWriteTimeout(transferTimeout)
	defer x.setWriteTimeout(0)
	out := bufio.NewWriterSize(x.w, 32<<10)
	write(out)
	if err := out.Flush(); err != nil {
		return err
	}
	return http.NewResponseController(x.w).Flush()
}

// setWriteTimeout sets the time left for writing. Zero is no limit.
func (x *exchange) setWriteTimeout(d time.Duration) {
	var deadline time.Time
	if d > 0 {
		deadline = time.Now().Add(d)
	}
	_ = http.NewResponseController(x.w).SetWriteDeadline(deadline) // It fails only on a closed connection.
}

// writeReply writes an outcome as one line of JSON. The files come first, so that the text can name
// any that are missing.
func (x *exchange) writeReply(ctx context.Context, out *bufio.Writer, outcome *pb.Outcome) {
	x.outcome = outcome
	text := outcome.Text
	if text == "" && outcome.Status != pb.Status_STATUS_ANSWERED {
		// The bridge leaves out a notice that a chat has already had. Each request needs its own reason.
		text = silentReason(outcome.Status)
	}
	fmt.Fprint(out, `{"files":[`)
	separator := ""
	for _, file := range outcome.Files {
		if err := x.writeFile(ctx, out, separator, file); err != nil {
			x.log.Error("could not send a file", "error", err)
			text = strings.TrimSpace(text + "\n\nI could not send the file " + markdown.Escape(file.Name) + ".")
			continue
		}
		separator = ","
	}
	rest, _ := json.Marshal(summary{ // Strings always encode.
		Outcome: notice.Name(outcome.Status), Text: text, Earlier: reply.Earlier(outcome.Earlier),
		Buttons: buttons(outcome.Buttons), Heard: heardList(outcome.Heard),
	})
	fmt.Fprintf(out, "],%s", rest[len("{"):])
}

func silentReason(status pb.Status) string {
	switch status {
	case pb.Status_STATUS_FORBIDDEN:
		return "You have no access to an agent over HTTP."
	case pb.Status_STATUS_RATE_LIMITED:
		return "You are over the limit of messages per minute."
	case pb.Status_STATUS_STOPPED:
		return "That message was still queued when a /stop dropped it, so it did not run."
	default:
		return "That message was not answered."
	}
}

// writeFile streams a file. If it returns an error, it has written nothing. If the store fails halfway,
// it drops the connection, so that the client cannot take a part of the file for the whole.
func (x *exchange) writeFile(ctx context.Context, out *bufio.Writer, separator string, file *pb.File) error {
	x.setWriteTimeout(0)
	content, err := x.openVerified(ctx, file)
	x.setWriteTimeout(transferTimeout)
	if err != nil {
		return err
	}
	name, _ := json.Marshal(file.Name)
	mediaType, _ := json.Marshal(cmp.Or(file.MediaType, "application/octet-stream"))
	fmt.Fprintf(out, `%s{"name":%s,"media_type":%s,"data":"`, separator, name, mediaType)
	encoder := base64.NewEncoder(base64.StdEncoding, out)
	if _, err := io.Copy(encoder, content); err != nil {
		x.log.Warn("a request ended while a file of its reply was being sent", "reason", err)
		panic(http.ErrAbortHandler)
	}
	_ = encoder.Close()
	fmt.Fprint(out, `"}`)
	return nil
}

// openVerified reads a file to its end before it opens it for sending. A damaged file would otherwise
// cut off the reply, with its text, on every retry.
func (x *exchange) openVerified(ctx context.Context, file *pb.File) (io.Reader, error) {
	content, err := x.client.Files.Open(ctx, file)
	if err != nil {
		return nil, err
	}
	if _, err := io.Copy(io.Discard, content); err != nil {
		return nil, err
	}
	return x.client.Files.Open(ctx, file)
}
