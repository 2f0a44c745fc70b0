package executor

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/openstation-dev/openstation/internal/reply"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const (
	// maxReplyText keeps an outcome well within one NATS message.
	maxReplyText = 256 << 10
	// excerptLength is what is kept of a longer reply: little enough that no
	// channel cuts it again.
	excerptLength = 8 << 10
	maxMissing    = 4 << 10

	sayForgot  = "I could not resume our earlier conversation, so this is a new session without its context."
	sayNothing = "I finished, but had nothing to say."
	sayFiled   = "The reply is too long to show, so the whole of it is in the attached file."
	sayCut     = "The reply is too long to show, and the rest of it could not be sent."
)

// compose makes the outcome for what an agent or a stage has answered. Denied
// says which of the workspace's files it may not send.
func (t *task) compose(ctx context.Context, answer string, denied func(path string) bool) *pb.Outcome {
	parsed := reply.Parse(t.Secrets.Hide(strings.ToValidUTF8(answer, "\uFFFD")))
	t.logRefusals("button", parsed.Refused)
	outcome := &pb.Outcome{Status: pb.Status_STATUS_ANSWERED, Agent: t.Agent, Text: parsed.Text, Buttons: parsed.Buttons}

	if len(parsed.Text) > maxReplyText {
		ending := sayCut
		if t.attach(ctx, outcome, "reply.md", "text/markdown", strings.NewReader(parsed.Text)) == nil {
			ending = sayFiled
		}
		outcome.Text = paragraphs(clip(parsed.Text, excerptLength), ending)
	}
	if strings.TrimSpace(outcome.Text) == "" {
		outcome.Text = ""
	}
	if len(parsed.Files) > 0 {
		files, refused := reply.OpenFiles(t.Root, parsed.Files, denied)
		for _, file := range files {
			if t.attach(ctx, outcome, file.Name, file.MediaType, file) != nil {
				refused = append(refused, reply.Refusal{Name: file.Name, Reason: "could not be stored"})
			}
			_ = file.Close()
		}
		t.logRefusals("file", refused)
		outcome.Text = paragraphs(outcome.Text, clip(reply.Missing(refused), maxMissing))
	}
	if outcome.Text == "" && len(outcome.Files) == 0 && !t.Background {
		outcome.Text = sayNothing
	}
	return outcome
}

// attach stores a file where the connector that delivers the reply finds it.
func (t *task) attach(ctx context.Context, outcome *pb.Outcome, name, mediaType string, content io.Reader) error {
	if t.ReplyConnector == "" {
		return errors.New("the reply goes to no channel")
	}
	files, err := t.store.Files(ctx, t.ReplyConnector)
	var file *pb.File
	if err == nil {
		file, err = files.Put(ctx, name, mediaType, content)
	}
	if err != nil {
		t.log.Error("could not store a file of the reply", "error", err)
		return err
	}
	outcome.Files = append(outcome.Files, file)
	return nil
}

func (t *task) logRefusals(kind string, refusals []reply.Refusal) {
	if len(refusals) > 0 {
		t.log.Warn("bridge: " + t.loggable(reply.Describe(kind, refusals)))
	}
}
