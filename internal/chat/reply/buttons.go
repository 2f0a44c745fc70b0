package reply

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/markdown"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const (
	// MaxButtons is the most buttons that a reply may have.
	MaxButtons    = 20
	maxIDBytes    = 64 // Telegram returns at most this much data when a button is pressed.
	maxLabelChars = 64
)

// parseButtons reads "id|label" entries. A repeated id keeps its first label.
func parseButtons(entries []string, commands command.Set) (buttons []*pb.Button, refused []Refusal) {
	seen := make(map[string]bool)
	for _, entry := range entries {
		id, label, _ := strings.Cut(entry, "|")
		id = strings.TrimSpace(id)
		if seen[id] {
			continue
		}
		seen[id] = id != ""

		if reason := whyRefused(id, len(buttons), commands); reason != "" {
			refused = append(refused, Refusal{Name: id, Reason: reason, Label: cmp.Or(cleanLabel(label), cleanLabel(id))})
			continue
		}
		buttons = append(buttons, &pb.Button{Id: id, Label: cmp.Or(cleanLabel(label), id)})
	}
	return buttons, refused
}

// whyRefused returns the reason to refuse a button, given how many have been accepted. It returns
// "" for a valid button.
func whyRefused(id string, accepted int, commands command.Set) string {
	switch {
	case id == "":
		return "empty id"
	case len(id) > maxIDBytes:
		return fmt.Sprintf("id is over %d bytes", maxIDBytes)
	case !utf8.ValidString(id):
		return "id is not valid UTF-8"
	case strings.ContainsFunc(id, isControl):
		return "id has a control character"
	case strings.HasPrefix(id, "/"):
		return "id starts with /"
	case strings.HasPrefix(id, "os:"):
		return "id starts with os:"
	case readsAsCommand(id, commands):
		return "id reads as a command"
	case accepted >= MaxButtons:
		return fmt.Sprintf("more than %d buttons", MaxButtons)
	}
	return ""
}

// MissingButtons tells the user, in Markdown, which choices they are not offered.
func MissingButtons(refusals []Refusal) string {
	const listed = 10
	lines, more := summarize(refusals, listed, func(r Refusal) string {
		return markdown.Escape(fmt.Sprintf(`I couldn't offer the choice "%s": %s.`, r.Label, r.Reason))
	})
	if more > 0 {
		lines = append(lines, fmt.Sprintf("I couldn't offer %d more either.", more))
	}
	return strings.Join(lines, "\n")
}

// mention matches a bot's name, as it is typed or as Slack encodes it.
var mention = lazy.Compile(`(?:<@[^<>]*>|@[\pL\pN_.-]+)[,:]*`)

// readsAsCommand reports whether id, pressed or typed on any channel, would be a chat command or
// an answer to an approval. Connectors remove the bot's name from a message, and commands start
// with "!" on channels that reserve "/".
func readsAsCommand(id string, commands command.Set) bool {
	text := strings.TrimSpace(mention.ReplaceAllString(id, " "))
	return slices.ContainsFunc(manifest.ConnectorSpecs(), func(spec manifest.ConnectorSpec) bool {
		return commands.On(spec.Name).IsCommandOrVerdict(text, spec.CommandPrefix)
	})
}

func cleanLabel(label string) string {
	lines := strings.FieldsFunc(strings.ToValidUTF8(label, "\uFFFD"), isControl)
	return truncate(strings.TrimSpace(strings.Join(lines, " ")), maxLabelChars)
}

// isControl also counts Unicode's line and paragraph separators.
func isControl(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp) }

// Fallback lists buttons as plain text, a line each, for a channel that has
// none. There is no newline at the end.
func Fallback(buttons []*pb.Button) string {
	return fallback(buttons, func(s string) string { return s })
}

// FallbackMarkdown is Fallback as Markdown that shows each label and id exactly.
func FallbackMarkdown(buttons []*pb.Button) string {
	return fallback(buttons, markdown.Escape)
}

func fallback(buttons []*pb.Button, escape func(string) string) string {
	lines := make([]string, len(buttons))
	for i, b := range buttons {
		lines[i] = "- " + escape(b.GetLabel()+` → reply "`+b.GetId()+`"`)
	}
	return strings.Join(lines, "\n")
}
