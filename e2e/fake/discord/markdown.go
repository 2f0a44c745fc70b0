package discord

import (
	"regexp"
	"strings"
)

// Visible returns a message's text as a person reads it, with Discord's Markdown resolved. Mentions stay encoded.
func (m Message) Visible() string {
	// Code, escaped characters and URLs are set aside first, because no other markup applies inside them.
	const placeholder = "\x00"
	var literals []string
	literal := regexp.MustCompile("(?s)\\\\([^0-9A-Za-z\\s])|```(?:[\\w+.#-]*\n)?(.+?)\n?```|``(.+?)``|`([^`]+)`|" +
		`<(https?://[^\s>]+)>|(https?://[^\s<)]*[^\s<).,:;"'\]*_])`)
	text := literal.ReplaceAllStringFunc(m.Content, func(match string) string {
		literals = append(literals, strings.Join(literal.FindStringSubmatch(match)[1:], ""))
		return placeholder
	})
	for _, rule := range [][2]string{
		{`(?m)^(?:>>> |> )?(?:#{1,3} |-# )?`, ""},
		{`\[([^\]\n]+)\]\(\x00\)`, "$1 (\x00)"},
		{`(?s)\*\*(.+?)\*\*`, "$1"},
		{`(?s)__(.+?)__`, "$1"},
		{`(?s)~~(.+?)~~`, "$1"},
		{`(?s)\|\|(.+?)\|\|`, "$1"},
		{`\*([^\s*](?:[^*]*[^\s*])?)\*`, "$1"},
		{`\b_([^_]+)_\b`, "$1"},
	} {
		text = regexp.MustCompile(rule[0]).ReplaceAllString(text, rule[1])
	}
	for _, value := range literals {
		text = strings.Replace(text, placeholder, value, 1)
	}
	return text
}
