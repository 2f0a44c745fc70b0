package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/openstation-dev/openstation/internal/manifest"
)

// FileProblems is what is wrong in a workspace's files.
type FileProblems struct {
	// Manifest is not empty while the manifest is rejected.
	Manifest []string `json:"manifest_problems,omitempty"`
	// Gates is not empty while a gate is stale, missing or invalid.
	Gates []string `json:"gate_problems,omitempty"`
}

// addFileProblems records the problems that no other service has reported yet.
func (p *FileProblems) addFileProblems(manifestProblems, gateProblems []string) {
	p.Manifest, p.Gates = union(p.Manifest, manifestProblems), union(p.Gates, gateProblems)
}

func union(known, more []string) []string {
	for _, problem := range more {
		if !slices.Contains(known, problem) {
			known = append(known, problem)
		}
	}
	return known
}

// CheckFiles adds the problems in the files at root, unless a live service has
// reported on them. The gates that count are the ones that an executor reads.
// CheckGates is gate.Check, which is a parameter so that the console does not link it.
func (s *Status) CheckFiles(root string, checkGates func(root string, m *manifest.Manifest) error) {
	m, err := manifest.Load(root)
	switch {
	case err != nil && len(s.Manifest) == 0:
		s.Manifest = manifest.Describe(err)
	case err == nil && !slices.ContainsFunc(s.Services, func(service Service) bool { return service.Executor != nil }):
		s.Gates = union(s.Gates, manifest.Describe(checkGates(root, m)))
	}
}

func (p *FileProblems) printFileProblems(w io.Writer) {
	printUnder(w, "The manifest is rejected. Running services keep the last valid one, less anyone who was removed, "+
		"and no service can start.", p.Manifest)
	printUnder(w, "A gate is stale or invalid, so its agent's turns are refused.", p.Gates)
}

func printUnder(w io.Writer, heading string, problems []string) {
	if len(problems) == 0 {
		return
	}
	fmt.Fprintln(w, heading)
	for _, problem := range problems {
		for line := range strings.SplitSeq(problem, "\n") {
			// A problem can quote a file, whose control characters must not reach the terminal.
			fmt.Fprintln(w, " ", printable(line))
		}
	}
	fmt.Fprintln(w)
}

func printable(text string) string {
	return strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ")
}
