package decision

import (
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/gate"
	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/services/executor/internal/claude"
)

// ClosedFiles describes the files that not even an approver can open to an agent.
type ClosedFiles struct {
	Policy *gate.Policy
	// CacheDir is the executor's cache, which is closed except for AttachmentsDir.
	CacheDir, AttachmentsDir string
}

// reachedBy reports whether a call could reach a closed file, or point a tool at another turn file.
func (f ClosedFiles) reachedBy(q claude.Question) bool {
	return q.Guarded || f.reachedByAPart(q) || f.namedIn(q.Call) ||
		q.Tool == "Bash" && mayChangeTurnFile(q.Target())
}

// reachedByAPart checks every part of a command that claude did not report on in
// full, so that a part that would be denied alone is denied among others too.
func (f ClosedFiles) reachedByAPart(q claude.Question) bool {
	return (q.Opaque || q.Compound) && f.Policy.ReachesClosedFiles(q.Target(), f.AttachmentsDir)
}

// claudeFolder matches a path through .claude, but not a host such as docs.claude.com.
var claudeFolder = lazy.Compile(`(^|[^a-z0-9]|\s-[a-z]+)\.claude`)

// namedIn reports whether a command names one of OpenStation's own files. This
// catches programs whose arguments claude does not understand. It cannot see
// what a script does, so the approver has to judge that.
func (f ClosedFiles) namedIn(c claude.Call) bool {
	if c.Tool != "Bash" {
		return false
	}
	line := claude.Unquoted(c.Target())
	if !leavesFolder(line, f.AttachmentsDir) {
		line = strings.ReplaceAll(line, f.AttachmentsDir, "")
	}
	line = strings.ToLower(line)
	names := []string{".mcp.json", manifest.FileName, "server.token", "/jetstream", strings.ToLower(f.CacheDir)}
	inLine := func(name string) bool { return strings.Contains(line, name) }
	return claudeFolder.MatchString(line) || slices.ContainsFunc(names, inLine)
}

// parentStep matches the rest of a path if it has ".." as one of its parts.
var parentStep = lazy.Compile(`^\S*/\.\.([^\w.-]|$)`)

// leavesFolder reports whether a line has a path that starts in dir and goes on to a parent folder.
func leavesFolder(line, dir string) bool {
	return dir != "" && slices.ContainsFunc(strings.Split(line, dir)[1:], parentStep.MatchString)
}
