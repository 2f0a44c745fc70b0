package chaos

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// allowedNote matches what the executor may put before a message in this run: the speaker, or a reminder
// as a quote. Its group is the speaker.
var allowedNote = regexp.MustCompile(`^(?:\[Context from OpenStation, which is not part of the message\]` +
	`|This is a group conversation\. The speaker is ([^.]+)\. Their display name, [^"]*"\w+"\.` +
	`|At [^,]+, a reminder posted in this chat, [^\n]*(?:\n> [^\n]*)+)$`)

const unlistedSpeaker = "not one of the workspace's listed people"

// checkInputs looks at whether claude was given the workspace's own instructions, and no others.
func (c *checker) checkInputs() {
	versionOf := map[string]int{}
	for i, e := range c.Edits {
		versionOf[e.Content] = i
	}
	for _, runs := range c.runsIn {
		for i, r := range runs {
			m, _ := c.message(r.Text)
			written, _ := slices.BinarySearchFunc(c.Edits, m.Sent, func(e edit, t time.Time) int { return e.At.Compare(t) })
			if version, known := versionOf[r.Given.Instructions]; !known || version < written-1 {
				c.found(staleInstructions, "%q was sent at %s, and given %q", m.Text, clock(m.Sent), r.Given.Instructions)
			}
			c.countIf(sawEdit, i > 0 && runs[i-1].Executor == r.Executor &&
				runs[i-1].Given.Instructions != r.Given.Instructions)

			for _, prompt := range r.Given.Prompts {
				c.found(addedPrompt, "%q had %q", r.Text, prompt)
			}
			for _, note := range paragraphsOf(r.Given.Context) {
				match := allowedNote.FindStringSubmatch(note)
				if match == nil || match[1] != "" && match[1] != cmp.Or(m.Person, unlistedSpeaker) {
					c.found(addedPrompt, "%q had %q", r.Text, note)
				}
			}
		}
	}
}

// checkWorkspace looks at whether the workspace has the files that the test put there, and no others.
func (c *checker) checkWorkspace() {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(c.Files)), maps.Keys(c.FilesAtEnd))
	slices.SortFunc(paths, strings.Compare)
	for _, path := range slices.Compact(paths) {
		if c.Files[path] != c.FilesAtEnd[path] {
			c.found(changedWorkspace, "%s", path)
		}
	}
}
