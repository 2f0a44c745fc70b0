package console

import (
	"cmp"
	"html/template"
	"strings"

	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/cli/escape"
	"github.com/openstation-dev/openstation/internal/cli/recordtext"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/markdown"
	"github.com/openstation-dev/openstation/internal/record/query"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A shownTurn gives templates a turn, and the words that describe it.
type shownTurn struct{ *query.Turn }

func showTurns(turns []*query.Turn) (shown []shownTurn) {
	for _, t := range turns {
		shown = append(shown, shownTurn{t})
	}
	return shown
}

// Ref returns the turn's reference.
func (t shownTurn) Ref() string { return id.Short(t.ID) }

// Author names the person, job or unlisted sender who started the turn.
func (t shownTurn) Author() string {
	return escape.Line(recordtext.Author(t.Person, t.Job, t.Connector, t.Sender))
}

// Preview returns the start of the message, or says why it has no text.
func (t shownTurn) Preview() string {
	switch m := t.Message; {
	case m == nil || m.TextOmitted:
		return "(text not recorded)"
	case strings.TrimSpace(m.Text) == "" && len(m.Attachments) > 0:
		return "(" + recordtext.Count(len(m.Attachments), "attachment") + ")"
	}
	return cmp.Or(previewOf(t.Message.Text), "(no text)")
}

// previewOf returns the start of a text, on one line. It puts the id of an approval's button into words.
func previewOf(text string) string {
	if _, decision, ok := command.ParseVerdict(text); ok && decision == pb.Decision_DECISION_DENY {
		return "(Deny, in answer to an approval request)"
	} else if ok {
		return "(Allow, in answer to an approval request)"
	}
	const length = 160
	runes := []rune(strings.Join(strings.Fields(text[:min(len(text), 8*length)]), " "))
	if len(runes) > length {
		runes = append(runes[:length], '…')
	}
	return escape.Line(string(runes))
}

// A stateBadge is the data of the template "state-badge". Tone is a class of the stylesheet.
type stateBadge struct{ Label, Tone string }

// Outcome says how the turn ended.
func (t shownTurn) Outcome() stateBadge {
	if t.Reply == nil {
		return stateBadge{outcomeLabel(query.Unfinished), "info"}
	}
	badge := stateBadge{outcomeLabel(t.Reply.Outcome), "warn"}
	switch t.Reply.Outcome {
	case "answered":
		badge.Tone = "good"
	case "failed", "interrupted", "timed_out":
		badge.Tone = "bad"
	case "stopped":
		badge.Tone = ""
	}
	return badge
}

// outcomeLabel turns "at_capacity" into "At capacity".
func outcomeLabel(outcome string) string {
	first := min(1, len(outcome))
	return strings.ToUpper(outcome[:first]) + strings.ReplaceAll(outcome[first:], "_", " ")
}

// Markdown renders a passage of the reply.
func (shownTurn) Markdown(text string) template.HTML { return template.HTML(markdown.Page(text)) }

// Visible returns one line of someone's text, in which no character is hidden.
func (shownTurn) Visible(text string) string { return escape.Line(text) }

// Size returns a file's size in bytes.
func (shownTurn) Size(file query.File) uint64 { return uint64(max(file.Size, 0)) }
