package discord

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/openstation-dev/openstation/internal/markdown"
	"github.com/openstation-dev/openstation/internal/testkit"
)

func TestRender(t *testing.T) {
	t.Parallel()
	for source, want := range map[string]string{
		"**bold** and _slanted_ and ~~gone~~": "**bold** and *slanted* and ~~gone~~",
		"**bold *both***":                     "**bold** ***both***",
		"**a**`b`":                            "**a**\u200b`b`",
		"# Title\n\n- one\n- two":             "**Title**\n\n• one\n• two",
		"> said\n> twice\n\nafter":            "> said\n> twice\n\nafter",
		`2*3*4, __init__.py, a || b`:          `2\*3\*4, \_\_init\_\_.py, a \|\| b`,
		"<@123> <t:1> \\# a\n\\# b\n-# c":     "\\<@123> \\<t:1> # a\n\\# b\n\\-# c",
		"[a_b](https://x.io/a_(b))":           `[a\_b](<https://x.io/a_(b)>)`,
		"https://x.io/a_b_c":                  "<https://x.io/a_b_c>",
		"[write](mailto:ada@x.io)":            "write (mailto:ada@x.io)",
		"`` a`b ``":                           "`` a`b ``",
		"````md\n```go\n```\n````":            "```md\n``\u200b`go\n``\u200b`\n```",
		"| a | b |\n|---|---|\n| 1 | 22 |":    "```\na | b\n--+---\n1 | 22\n```",
	} {
		parts := render(source)
		if len(parts) != 1 || parts[0].Rich != want {
			t.Errorf("render(%q) = %q, want %q", source, parts, want)
		}
	}
	testkit.Equal(t, render(" \n"), nil, "the parts of a blank reply")
}

func TestEachPartOfLongCodeHasItsOwnFence(t *testing.T) {
	t.Parallel()
	code := strings.Repeat("\tx := y * 2\n", 500)
	var lines string
	for _, part := range render("```go\n" + code + "```") {
		inner, opens := strings.CutPrefix(part.Rich, "```go\n")
		inner, closes := strings.CutSuffix(inner, "```")
		if !opens || !closes {
			t.Fatalf("a part is not fenced: %q", part.Rich)
		}
		lines += inner
	}
	testkit.Equal(t, lines, code)
}

func TestAnyReplyFitsAndKeepsItsWords(t *testing.T) {
	t.Parallel()
	pieces := []string{
		" ", " ", "\n", "\n\n", "**", "*", "_", "~~", "`", "``", "\n```\n", "\n````go\n", "\n> ", "\n- ", "\n1. ", "\n# ",
		"\\", "|", "<", "-#", "😀", "e\u0301", "ü", "word", "word",
		"\n| α | β |\n|---|---|\n| γ | δ |\n", "[λ](https://x.io/", ")",
		strings.Repeat("*a* ", 60), strings.Repeat("ж", 900), strings.Repeat("_", 700), strings.Repeat("é\n", 200),
		"[" + strings.Repeat("ю ", 600) + "](https://x.io/" + strings.Repeat("p", 980) + ")",
	}
	// The markup and the addresses are ASCII, so the other letters are the words.
	words := func(text string) string {
		return strings.Map(func(r rune) rune {
			if r < utf8.RuneSelf || !unicode.IsLetter(r) {
				return -1
			}
			return r
		}, text)
	}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var source string
		for range random.IntN(60) {
			source += pieces[random.IntN(len(pieces))]
		}
		var rich, plain string
		for _, part := range render(source) {
			n := markdown.Units(part.Rich)
			if n > maxMessage || strings.TrimSpace(part.Rich) == "" || !utf8.ValidString(part.Rich) {
				t.Fatalf("seed %d: a part of %d units: %q", seed, n, part.Rich)
			}
			if strings.Count(part.Rich, "```")%2 != 0 {
				t.Fatalf("seed %d: a fence stays open: %q", seed, part.Rich)
			}
			rich, plain = rich+part.Rich, plain+part.Plain
		}
		// A link's address is written for each of its pieces, so there can be more words, but never fewer.
		rest := words(rich)
		for _, s := range markdown.Spans(source) {
			for _, letter := range words(s.Text) {
				var found bool
				if _, rest, found = strings.Cut(rest, string(letter)); !found {
					t.Fatalf("seed %d: %q lost words: %q", seed, source, plain)
				}
			}
		}
	}
}

func TestAThreadsNameIsTheStartOfItsMessage(t *testing.T) {
	t.Parallel()
	testkit.Equal(t, threadName("<@1> **plan**\nthe trip <:wave:2>"), "plan the trip")
	testkit.Equal(t, threadName("<@&1>"), "Conversation")
	testkit.Equal(t, threadName(strings.Repeat("😀", 60)), strings.Repeat("😀", 39)+"…")
}
