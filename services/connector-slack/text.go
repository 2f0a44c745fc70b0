package slack

import (
	"cmp"
	"strings"

	"github.com/openstation-dev/openstation/internal/lazy"
)

var (
	// encoded matches all that Slack encodes in a message's text. One pass over
	// it decodes everything exactly once.
	encoded  = lazy.Compile(`<[^<>]+>|&(?:amp|lt|gt);`)
	entities = strings.NewReplacer("&amp;", "&", "&lt;", "<", "&gt;", ">")
	mention  = lazy.Compile(`<@([^<>|]+)(?:\|[^<>]*)?>`)
	// leadingMention matches a mention of a user or a user group at the start of a text.
	leadingMention = lazy.Compile(`^\s*<(?:@|!subteam\^)`)
	escaper        = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
)

// escape puts plain text into Slack's encoding.
func escape(text string) string { return escaper.Replace(text) }

func startsWithMention(text string) bool { return leadingMention.MatchString(text) }

// mentioned lists the users that encoded text mentions.
func mentioned(text string) (users []string) {
	for _, match := range mention.FindAllStringSubmatch(text, -1) {
		users = append(users, match[1])
	}
	return users
}

// withoutMention takes the user's mention off either end of encoded text, where
// it only says who is addressed. Within a sentence it is one of the words.
func withoutMention(text, user string) string {
	text = strings.TrimSpace(text)
	all := mention.FindAllStringSubmatchIndex(text, -1)
	start, end := 0, len(text)
	for _, at := range all {
		if at[0] == start && text[at[2]:at[3]] == user {
			rest := text[at[1]:]
			// A colon may also be the start of an :emoji:.
			if len(rest) > 0 && (rest[0] == ',' || rest[0] == ':' && !emojiStart.MatchString(rest)) {
				rest = rest[1:]
			}
			start = len(text) - len(strings.TrimSpace(rest))
		}
	}
	if n := len(all); n > 0 {
		if at := all[n-1]; at[1] == end && at[0] >= start && text[at[2]:at[3]] == user {
			end = at[0]
		}
	}
	return strings.TrimSpace(text[start:end])
}

var emojiStart = lazy.Compile(`^:[a-z0-9_+-]+:`)

// decode turns Slack's encoding of a message into what its author saw.
func decode(text string, name func(user string) string) string {
	return encoded.ReplaceAllStringFunc(text, func(token string) string {
		if token[0] == '&' {
			return entities.Replace(token)
		}
		target, label, _ := strings.Cut(token[1:len(token)-1], "|")
		target, label = entities.Replace(target), entities.Replace(label)
		if user, ok := strings.CutPrefix(target, "@"); ok {
			return "@" + cmp.Or(label, name(user))
		}
		if channel, ok := strings.CutPrefix(target, "#"); ok {
			return "#" + cmp.Or(label, channel)
		}
		if special, ok := strings.CutPrefix(target, "!"); ok {
			if strings.HasPrefix(special, "date^") {
				return label
			}
			return "@" + cmp.Or(strings.TrimPrefix(label, "@"), strings.TrimPrefix(special, "subteam^"))
		}
		return decodeLink(target, label)
	})
}

// decodeLink gives back as it was typed an address that Slack made a link of,
// and shows where any other label leads.
func decodeLink(target, label string) string {
	if label == "" {
		return target
	}
	switch strings.TrimSuffix(target, label) {
	case "", "http://", "https://", "mailto:", "tel:":
		return label
	}
	return label + " (" + target + ")"
}
