package manifest

import (
	"fmt"
	"strings"

	"github.com/openstation-dev/openstation/internal/lazy"
)

var plainShellWord = lazy.Compile(`^[\w@.+-]+$`)

// AddPersonCommand returns the shell command that lists a sender under a name. It returns "" if the manifest
// cannot hold the sender's id.
func AddPersonCommand(name, connector, senderID string) string {
	if spec := SpecOf(connector); !spec.HasIDs() || !spec.IsID(senderID) {
		return ""
	}
	return fmt.Sprintf("openstation people add %s --%s %s", shellWord(name), connector, shellWord(senderID))
}

// shellWord quotes a word for a shell. It uses only single quotes, because an interactive shell expands !
// inside double quotes.
func shellWord(word string) string {
	if plainShellWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
