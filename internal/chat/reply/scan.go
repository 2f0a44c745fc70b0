package reply

import (
	"slices"
	"strings"
	"unicode"

	"github.com/openstation-dev/openstation/internal/lazy"
)

const (
	buttonsBlock = "send-buttons"
	filesBlock   = "send-files"
)

// fenceStart matches indentation, any list markers, and a run of fence
// characters, however short. A line in a block quote never matches, so a block
// quoted that way stays text.
var fenceStart = lazy.Compile("^([ \t]*(?:(?:[-+*]|[0-9]{1,9}[.)])[ \t]+)*)(`+|~+)")

// A fence is a line that begins with backticks or tildes.
type fence struct {
	lead string // indentation and list markers
	run  string // the backticks or tildes
	name string // the first word after them, in lower case
	rest string // what follows that word
}

func parseFence(line string) fence {
	m := fenceStart.FindStringSubmatch(line)
	if m == nil {
		return fence{}
	}
	info := strings.TrimSpace(line[len(m[0]):])
	if m[2][0] == '`' && strings.Contains(info, "`") {
		return fence{} // inline code
	}
	end := strings.IndexFunc(info, unicode.IsSpace)
	if end < 0 {
		end = len(info)
	}
	return fence{lead: m[1], run: m[2], name: strings.ToLower(info[:end]), rest: info[end:]}
}

func (f fence) valid() bool { return len(f.run) >= 3 }

func (f fence) bare() bool { return f.valid() && f.name == "" && blank(f.lead) }

func (f fence) opensBlock() bool {
	return f.valid() && (f.name == buttonsBlock || f.name == filesBlock)
}

// mayOpenBlock reports whether more text on the line could make it open a block.
func (f fence) mayOpenBlock() bool {
	if !f.valid() {
		return f.run != "" && f.name == ""
	}
	return strings.HasPrefix(buttonsBlock, f.name) || strings.HasPrefix(filesBlock, f.name)
}

func (f fence) closes(open fence) bool {
	return f.bare() && strings.HasPrefix(f.run, open.run) && f.column() <= open.column()+3
}

func (f fence) column() int { return len(f.lead) + 3*strings.Count(f.lead, "\t") }

// A scanner sorts the lines of a reply into ordinary text and block entries.
// It is more lenient than Markdown about what makes a block, because a block
// that is missed reaches the user.
type scanner struct {
	open    fence    // the fence we are inside, if valid
	body    []string // the lines so far of an open block
	current []string // the ordinary lines since the last block
	earlier []string // the ordinary text before each block

	buttons, files []string
}

func (s *scanner) scan(line string) {
	f := parseFence(line)
	if s.open.opensBlock() {
		switch {
		case f.bare():
			s.endBlock(len(s.body))
			return
		case !f.valid():
			s.body = append(s.body, line)
			return
		}
		s.endUnclosed()
	}

	switch {
	case s.open.valid():
		if f.closes(s.open) {
			s.open = fence{}
		}
	case f.opensBlock():
		s.earlier = append(s.earlier, strings.Join(s.current, "")+f.lead)
		s.open, s.current, s.body = f, nil, []string{f.rest}
		return
	case f.valid():
		s.open = f
	}
	s.current = append(s.current, line)
}

// scanUnfinished scans the last line of a reply that is still being written.
func (s *scanner) scanUnfinished(line string) {
	if s.open.opensBlock() {
		return
	}
	if f := parseFence(line); !s.open.valid() && f.mayOpenBlock() {
		line = f.lead
	}
	s.current = append(s.current, line)
}

// endUnclosed ends a block whose closing fence never came. Its entries stop at
// the first blank line, so that any prose after them is not lost.
func (s *scanner) endUnclosed() {
	if !s.open.opensBlock() {
		return
	}
	end := max(0, slices.IndexFunc(s.body, func(line string) bool { return !blank(line) }))
	for end < len(s.body) && !blank(s.body[end]) {
		end++
	}
	s.endBlock(end)
}

// endBlock takes the first n lines of the open block as its entries, and the
// others as ordinary text.
func (s *scanner) endBlock(n int) {
	entries := &s.files
	if s.open.name == buttonsBlock {
		entries = &s.buttons
	}
	for _, line := range s.body[:n] {
		if !blank(line) {
			*entries = append(*entries, strings.TrimSpace(line))
		}
	}
	s.open, s.current, s.body = fence{}, s.body[n:], nil
}

func (s *scanner) sawBlock() bool { return len(s.earlier) > 0 }

// text joins the ordinary text around the blocks with one blank line.
func (s *scanner) text() string {
	var kept []string
	for _, run := range append(s.earlier, strings.Join(s.current, "")) {
		run = strings.TrimRightFunc(run, unicode.IsSpace)
		if run != "" {
			lead := len(run) - len(strings.TrimLeftFunc(run, unicode.IsSpace))
			kept = append(kept, run[strings.LastIndexByte(run[:lead], '\n')+1:])
		}
	}
	return strings.Join(kept, "\n\n")
}

func blank(s string) bool { return strings.TrimSpace(s) == "" }
