package executor

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/chat/reply"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const (
	// These keep an outcome well within one NATS message.
	maxReplyText   = 256 << 10
	maxEarlierText = 128 << 10
	// excerptLength is what is kept of a longer reply: little enough that no
	// channel cuts it again.
	excerptLength = 8 << 10
	maxMissing    = 4 << 10

	sayNothing = "I finished, but had nothing to say."
	sayFiled   = "The reply is too long to show, so the whole of it is in the attached file."
	sayCut     = "The reply is too long to show, and the rest of it could not be sent."
)

// A replyBuilder turns the text of an agent or an inbound handler into an
// outcome, and stores the files that the text asks to send.
type replyBuilder struct {
	turn  *pb.Turn
	root  string // the workspace
	store *store.Store
	hide  func(text string) string // removes secrets
	log   *slog.Logger
	// commands are those that no button may run.
	commands command.Set
}

// deniesRead reports whether a file of the workspace must not be sent.
type deniesRead func(path string) bool

// answered makes the outcome of a message that was answered.
func (b replyBuilder) answered(ctx context.Context, denied deniesRead, passages ...string) *pb.Outcome {
	if silent := b.silent(passages); silent != nil {
		return silent
	}
	outcome := &pb.Outcome{Status: pb.Status_STATUS_ANSWERED, Agent: b.turn.Agent}
	b.addAnswer(ctx, outcome, denied, passages)
	if outcome.Text == "" && len(outcome.Files)+len(outcome.Earlier) == 0 && !b.turn.Background {
		outcome.Text = sayNothing
	}
	return outcome
}

// addAnswer fills in an outcome's text, buttons and files. The last passage
// becomes its closing text.
func (b replyBuilder) addAnswer(ctx context.Context, outcome *pb.Outcome, denied deniesRead, passages []string) {
	safe := make([]string, len(passages))
	for i, passage := range passages {
		safe[i] = b.hide(validText(passage))
	}
	parsed := reply.ParseWith(b.commands, safe...)
	outcome.Text, outcome.Earlier, outcome.Buttons = parsed.Text, parsed.Earlier, parsed.Buttons

	if outcome.Status != pb.Status_STATUS_ANSWERED {
		for _, passage := range outcome.Earlier {
			// Narration is hidden only when a full answer follows it, and a notice is not one.
			passage.Narration = false
		}
	}
	if earlier := reply.Earlier(parsed.Earlier); len(earlier) > maxEarlierText {
		outcome.Earlier = []*pb.Passage{{Text: b.excerpt(ctx, outcome, "earlier.md", earlier)}}
	}
	if len(parsed.Text) > maxReplyText {
		outcome.Text = b.excerpt(ctx, outcome, "reply.md", parsed.Text)
	}
	if strings.TrimSpace(outcome.Text) == "" {
		outcome.Text = ""
	}
	refusedFiles := b.attachAll(ctx, outcome, parsed.Files, denied)
	b.logRefusals("button", parsed.Refused)
	b.logRefusals("file", refusedFiles)
	outcome.Text = paragraphs(outcome.Text,
		clip(reply.MissingButtons(parsed.Refused), maxMissing), clip(reply.Missing(refusedFiles), maxMissing))
}

// excerpt attaches text that is too long for an outcome, and returns its beginning.
func (b replyBuilder) excerpt(ctx context.Context, outcome *pb.Outcome, fileName, text string) string {
	ending := sayFiled
	put := func(files *store.Files) (*pb.File, error) { return files.PutText(ctx, fileName, text) }
	if err := b.attach(ctx, outcome, put); err != nil {
		ending = sayCut
	}
	return paragraphs(clip(text, excerptLength), ending)
}

// attachAll attaches the workspace's files at paths, and returns those that it could not.
func (b replyBuilder) attachAll(
	ctx context.Context, outcome *pb.Outcome, paths []string, denied deniesRead,
) []reply.Refusal {
	if len(paths) == 0 {
		return nil
	}
	files, refused := reply.OpenFiles(b.root, paths, denied)
	for _, file := range files {
		put := func(files *store.Files) (*pb.File, error) { return files.Put(ctx, file.Name, file.MediaType, file) }
		switch err := b.attach(ctx, outcome, put); {
		case errors.Is(err, store.ErrNoRoom):
			refused = append(refused, reply.Refusal{Name: file.Name, Reason: "I am short of storage space"})
		case err != nil:
			refused = append(refused, reply.Refusal{Name: file.Name, Reason: "it could not be stored"})
		}
		_ = file.Close()
	}
	return refused
}

// attach uses put to store a file where the connector that delivers the reply finds it.
func (b replyBuilder) attach(
	ctx context.Context, outcome *pb.Outcome, put func(*store.Files) (*pb.File, error),
) error {
	if b.turn.ReplyConnector == "" {
		return errors.New("the reply goes to no channel")
	}
	files, err := b.store.Files(ctx, b.turn.ReplyConnector)
	var file *pb.File
	if err == nil {
		file, err = put(files)
	}
	if err != nil {
		b.log.Error("could not store a file of the reply", "error", err)
		return err
	}
	outcome.Files = append(outcome.Files, file)
	return nil
}

func (b replyBuilder) logRefusals(kind string, refusals []reply.Refusal) {
	if len(refusals) > 0 {
		b.log.Warn("bridge: " + loggable(b.hide, reply.Describe(kind, refusals)))
	}
}
