package chaos

import (
	"slices"
	"strings"
)

// The kinds of outcome, as a person tells them apart.
const (
	answered    = "answered"
	busy        = "busy"
	atCapacity  = "at capacity"
	interrupted = "interrupted"
	stopped     = "stopped"
	invalidGate = "invalid gate"
	otherNotice = "other notice"
	// These two have no reply of their own.
	merged       = "merged into a turn"
	sharedNotice = "covered by an earlier message's notice"
)

// The beginnings of the notes that the platform can add to an answer.
const (
	noteUnsaved     = "I could not save this exchange"
	noteNotResumed  = "I could not resume our earlier conversation"
	noteDamaged     = "Our conversation's stored history was damaged"
	noteMissingFile = "I couldn't send"
)

const (
	// wholeReplyFile holds a reply that would take too many chat messages.
	wholeReplyFile = "reply.md"
	filesBlock     = "```send-files\n"
)

// An outcome is a message's reply, put together from its parts. Its kind is empty if there are none.
type outcome struct {
	kind string
	// These hold the reply's paragraphs: the agent's, those that end a turn without an answer, and
	// those that the platform adds to an answer.
	words, notices, notes []string
	// texts are the different text messages, and files has each file's digest by its name.
	texts []string
	files map[string]string
	// repeats has the first and a later copy of each part that came again.
	repeats [][2]part
	// whole is the content of the wholeReplyFile.
	whole string
}

func outcomeOf(parts []part) outcome {
	o := outcome{files: map[string]string{}}
	for i, p := range parts {
		first := slices.IndexFunc(parts, func(other part) bool {
			return other.Text == p.Text && other.File == p.File && other.Digest == p.Digest
		})
		switch {
		case first < i:
			o.repeats = append(o.repeats, [2]part{parts[first], p})
		case p.File == wholeReplyFile:
			o.whole = p.Text
		case p.File != "":
			o.files[p.File] = p.Digest
		default:
			o.texts = append(o.texts, p.Text)
		}
	}
	texts := o.texts
	if o.whole != "" && len(texts) > 0 && strings.HasPrefix(o.whole, texts[0]) {
		texts = append([]string{o.whole}, texts[1:]...)
	}
	for _, paragraph := range paragraphsOf(texts) {
		switch {
		case hasAnyPrefix(paragraph, "echo: ", "line "):
			o.words = append(o.words, paragraph)
		case hasAnyPrefix(paragraph, noteUnsaved, noteNotResumed, noteDamaged, noteMissingFile):
			o.notes = append(o.notes, paragraph)
		default:
			o.notices = append(o.notices, paragraph)
		}
	}
	if len(o.notices) > 0 {
		o.kind = kindOfNotice(o.notices[0])
	} else if len(parts) > 0 {
		o.kind = answered
	}
	return o
}

func (o outcome) hasNote(starts ...string) bool {
	return slices.ContainsFunc(o.notes, func(note string) bool { return hasAnyPrefix(note, starts...) })
}

func (o outcome) failed() bool {
	return o.kind == interrupted || o.kind == otherNotice || o.kind == invalidGate
}

// endsTurnEarly reports whether the outcome is that of a turn which began and has no answer.
func (o outcome) endsTurnEarly() bool { return o.failed() || o.kind == stopped }

// String returns the notice or, if there is none, the beginning of the answer.
func (o outcome) String() string {
	if paragraphs := slices.Concat(o.notices, o.words); len(paragraphs) > 0 {
		return paragraphs[0]
	}
	return ""
}

func kindOfNotice(notice string) string {
	for start, kind := range map[string]string{
		"Still working": busy, "I'm at capacity": atCapacity, "I was interrupted": interrupted, "I was stopped": stopped,
		"My permission settings are not valid": invalidGate,
	} {
		if strings.HasPrefix(notice, start) {
			return kind
		}
	}
	return otherNotice
}

func paragraphsOf(texts []string) (paragraphs []string) {
	for _, text := range texts {
		paragraphs = append(paragraphs, strings.Split(strings.TrimSpace(text), "\n\n")...)
	}
	return paragraphs
}

// wordsAndFiles returns the paragraphs of claude's answers that a person must get, and the paths of the
// files that they name.
func wordsAndFiles(answers []string) (words, paths []string) {
	for _, paragraph := range paragraphsOf(answers) {
		if block, isFile := strings.CutPrefix(paragraph, filesBlock); isFile {
			paths = append(paths, strings.TrimSuffix(block, "\n```"))
		} else {
			words = append(words, paragraph)
		}
	}
	return words, paths
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
