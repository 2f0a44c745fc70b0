package claude

import "strings"

// Unquoted returns a shell command without its quotes, backslashes and line continuations, any of which
// could hide a name from a search.
func Unquoted(command string) string {
	return strings.NewReplacer("\\\n", "", `"`, "", `'`, "", `\`, "").Replace(command)
}
