package sandbox

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/gate"
	"github.com/openstation-dev/openstation/internal/lazy"
)

// A Refusal is something that the sandbox did not allow. One of its first three fields is set.
type Refusal struct {
	Path, Host string
	// Output is an error that the sandbox may have caused, and that names no path.
	Output string
	// AllowWith says which key would allow it, or why none does.
	AllowWith string
}

// Landlock tells only the refused program, so paths are read from the errors that programs print.
var (
	sqliteSign  = lazy.Compile(`unable to open database file|readonly database`)
	networkSign = lazy.Compile(`(?i)could not resolve host|name resolution|failed to connect to|` +
		`EAI_AGAIN|connect EACCES|urlopen error \[Errno 13\]`)
	// pathsInErrors are tried in order, because a later one also matches some lines of an earlier one.
	pathsInErrors = []*lazy.Regexp{
		lazy.Compile(`[Pp]ermission denied(?::|, \w+) ['"]([^'"]+)['"]`),                          // Python and Node
		lazy.Compile(`(?:Permission denied @ \w+ -|: permission denied:) (\S+)`),                  // Ruby and zsh
		lazy.Compile(`['‘"]([^'’"]+)['’"](?: for \w+)?: (?:\[Errno 13\] )?Permission denied$`),    // coreutils and git
		lazy.Compile(`\b(?:cannot create|cannot open|open|mkdir) ([^:]+): [Pp]ermission denied$`), // dash and Go
		lazy.Compile(`: ([^:]+): Permission denied$`),                                             // bash and coreutils
	}
	writeSign = lazy.Compile(`(?i)creat|writ|mkdir|remov|touch|unlink|rename`)
)

// maxRefusals limits what one text can add to the log.
const maxRefusals = 5

// MayShowRefusal is a quick test for whether ReportRefusals could find something in a text.
// The text may be encoded as JSON.
func MayShowRefusal(text []byte) bool {
	lower := strings.ToLower(string(text))
	return slices.ContainsFunc([]string{"permission denied", "database", "resol", "connect", "eai_again"},
		func(word string) bool { return strings.Contains(lower, word) })
}

// ReportRefusals reports what a program's output shows that the sandbox refused.
func (p *Process) ReportRefusals(output string) {
	if !p.profile.Confines() {
		return
	}
	var found []Refusal
	for line := range strings.Lines(output) {
		if !MayShowRefusal([]byte(line)) {
			continue
		}
		if r, ok := p.refusalIn(strings.TrimSpace(line)); ok && !slices.Contains(found, r) {
			p.refused(r)
			if found = append(found, r); len(found) == maxRefusals {
				return
			}
		}
	}
}

func (p *Process) refusalIn(line string) (Refusal, bool) {
	key := p.profile.Key()
	if networkSign.MatchString(line) {
		fix := "the host in " + key + ".network, and a client that obeys HTTPS_PROXY"
		return Refusal{Output: line, AllowWith: fix}, p.rules.LimitsNetwork
	}
	if sqliteSign.MatchString(line) {
		return Refusal{Output: line, AllowWith: "the database's folder in " + key + ".write"}, true
	}
	for _, pattern := range pathsInErrors {
		if match := pattern.FindStringSubmatch(line); match != nil {
			name, _, _ := strings.Cut(match[1], ".tmp.") // Claude writes a file under another name first.
			return p.refusedPath(name, writeSign.MatchString(strings.ReplaceAll(line, name, "")))
		}
	}
	return Refusal{}, false
}

// refusedPath returns false if the rules allow the path, so that something else refused it.
func (p *Process) refusedPath(name string, writing bool) (Refusal, bool) {
	w := p.profile.workspace
	path := follow(w.gates.Abs(gate.AtHome(name, p.home)))
	if withinAny(p.rules.Write, path) {
		return Refusal{}, false
	}
	key, allowed := "read", path
	if writing || mayRead(p.rules, path) || !exists(path) {
		key = "write"
		// Landlock cannot allow the creation of one file, only of all files in a folder.
		if parent := filepath.Dir(path); !exists(path) && !p.profile.unwritable(parent) {
			allowed = parent
		}
	}
	r := Refusal{Path: path, AllowWith: fmt.Sprintf("%s.%s: [%s]", p.profile.Key(), key, w.display(allowed))}
	switch {
	case withinAny(w.private, path):
		r.AllowWith = "nothing, because the path is private"
	case key == "write" && p.profile.unwritable(allowed):
		r.AllowWith = "nothing, because the path is locked or holds a locked file"
	case allowed == path && !exists(path) && !hasExtension(path):
		r.AllowWith += "; if it is a file, create it first" // The executor would create a folder.
	}
	return r, true
}

// unwritable reports whether `required` would refuse to make the path writable.
func (p *Profile) unwritable(path string) bool {
	_, found := overlap(path, slices.Concat(p.workspace.locked, p.workspace.private))
	return found
}

func (p *Process) refuseHost(address string) {
	p.refused(Refusal{
		Host: address, AllowWith: fmt.Sprintf("%s.network: [%s]", p.profile.Key(), strings.TrimSuffix(address, ":443")),
	})
}
