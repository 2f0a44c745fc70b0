package discord

import (
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/lazy"
)

var (
	// token matches the mention of a user or a role, and a server's own emoji.
	token          = lazy.Compile(`<(@[!&]?|a?:\w+:)(\d+)>`)
	leadingMention = lazy.Compile(`^\s*<@[!&]?(\d+)>[,:]?`)
	endingMention  = lazy.Compile(`<@[!&]?(\d+)>\s*$`)
)

// mentionedRoles returns the roles that a text names. A message's own list lacks a role that members may
// not ping, such as a bot's.
func mentionedRoles(text string) (ids []snowflake) {
	for _, match := range token.FindAllStringSubmatch(text, -1) {
		if match[1] == "@&" {
			ids = append(ids, parseSnowflake(match[2]))
		}
	}
	return ids
}

// names knows the bot, and the roles that one message mentions.
type names struct {
	bot   snowflake
	roles []role
}

// isBot reports whether an id is the bot's, or its role's. Discord offers both under the same name.
func (n names) isBot(id snowflake) bool {
	return id == n.bot || slices.ContainsFunc(n.roles, func(r role) bool { return r.ID == id && r.Tags.BotID == n.bot })
}

// addressesBot reports whether a message mentions the bot or replies to it.
func (n names) addressesBot(m *message) bool {
	return m.mentions(n.bot) || m.repliesTo(n.bot) || slices.ContainsFunc(mentionedRoles(m.Content), n.isBot)
}

// withoutBot removes the bot's mention from the start and the end of a text, so that a command is recognised.
func (n names) withoutBot(text string) string {
	if match := leadingMention.FindStringSubmatch(text); match != nil && n.isBot(parseSnowflake(match[1])) {
		text = text[len(match[0]):]
	}
	if match := endingMention.FindStringSubmatch(text); match != nil && n.isBot(parseSnowflake(match[1])) {
		text = text[:len(text)-len(match[0])]
	}
	return strings.TrimSpace(text)
}

// readable replaces each mention whose name is known, and each emoji, with its name.
func (n names) readable(text string, users []user) string {
	return token.ReplaceAllStringFunc(text, func(written string) string {
		match := token.FindStringSubmatch(written)
		kind, id := match[1], parseSnowflake(match[2])
		if kind[0] != '@' {
			return strings.TrimPrefix(kind, "a")
		}
		if i := slices.IndexFunc(users, func(u user) bool { return u.ID == id }); i >= 0 {
			return "@" + users[i].name()
		}
		if i := slices.IndexFunc(n.roles, func(r role) bool { return r.ID == id }); i >= 0 {
			return "@" + n.roles[i].Name
		}
		return written
	})
}
