package bridge

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/markdown"
)

// requestNotice tells an admin of one request, with the command that lists the stranger under a name. The
// stranger's words are shown as code, because a chat app makes links and mentions out of plain text.
func requestNotice(m *manifest.Manifest, r accessRequest, name string) string {
	text := fmt.Sprintf("A stranger has asked for access to %s on %s. Their id is %s.",
		markdown.Escape(m.Name), r.Connector, markdown.InlineCode(oneLine(r.ID)))
	if shown := oneLine(r.Name); shown != "" && shown != r.ID {
		text += fmt.Sprintf(" They call themselves %s, which proves nothing.", markdown.InlineCode(shown))
	}
	command := manifest.AddPersonCommand(name, r.Connector, r.ID)
	if command == "" {
		return text + "\n\nThe manifest cannot hold that id, so they cannot be added."
	}
	return text + "\n\nTo add them, run this in the workspace's folder:\n\n" + markdown.Code(command)
}

func summaryNotice(m *manifest.Manifest, total int) string {
	return fmt.Sprintf("At least %d strangers have asked for access to %s in the last hour. "+
		"I will not report further requests for an hour.\n\nTo list them all, run this in the workspace's folder:\n\n%s",
		total, markdown.Escape(m.Name), markdown.Code("openstation people"))
}

// oneLine replaces line ends, and the characters that hide or reorder text, with spaces.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
	}), " ")
}

var nameWord = lazy.Compile(`[a-z0-9]{1,20}`)

// suggestName returns a name of lower-case ASCII letters, digits and hyphens, which a shell leaves as it is.
// It is made of the first two words of the display name, without their accents.
func suggestName(r accessRequest) string {
	plain := strings.Map(func(r rune) rune {
		if unicode.IsMark(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFD.String(r.Name))
	return cmp.Or(strings.Join(nameWord.FindAllString(plain, 2), "-"), "guest")
}
