package discord

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

type mentions struct {
	everyone     bool
	users, roles []ID
}

type allowedMentions struct {
	Parse       []string `json:"parse"`
	Users       []ID     `json:"users"`
	Roles       []ID     `json:"roles"`
	RepliedUser bool     `json:"replied_user"`
}

func allowAll(repliedUser bool) *allowedMentions {
	return &allowedMentions{Parse: []string{"users", "roles", "everyone"}, RepliedUser: repliedUser}
}

// Pings lists the mentions that took effect in the bot's posts and edits, in order. Each is "@everyone" (for
// @here too), "<@user id>" or "<@&role id>".
func (s *Server) Pings() []string {
	defer s.read()()
	return slices.Clone(s.pings)
}

func (a *allowedMentions) check() *response {
	if a == nil {
		return nil
	}
	for i, kind := range a.Parse {
		if !slices.Contains(allowAll(false).Parse, kind) {
			return invalid(fmt.Sprint("allowed_mentions.parse.", i), "ENUM_TYPE_COERCE", "Value is not a valid enum value.")
		}
		if kind == "users" && len(a.Users) > 0 || kind == "roles" && len(a.Roles) > 0 {
			return invalid("allowed_mentions", "MESSAGE_ALLOWED_MENTIONS_PARSE_EXCLUSIVE",
				fmt.Sprintf(`parse:[%q] and %s: [ids...] are mutually exclusive.`, kind, kind))
		}
	}
	return cmp.Or(checkCount("allowed_mentions.users", len(a.Users), 0, 100),
		checkCount("allowed_mentions.roles", len(a.Roles), 0, 100))
}

// findMentions works out a message's mentions anew, and records the bot's as pings. It also counts a mention in
// code, because the documentation does not promise that code hides one.
func (s *Server) findMentions(m *Message, allowed *allowedMentions) {
	c := s.channels[m.Channel]
	parses := func(kind string) bool { return slices.Contains(allowed.Parse, kind) }
	mayPingAll := c.Type != DMChannel && (m.Author != Bot || s.can(c, MentionEveryone))
	found := mentions{everyone: mayPingAll && parses("everyone") &&
		(strings.Contains(m.Content, "@everyone") || strings.Contains(m.Content, "@here"))}
	for _, match := range regexp.MustCompile(`<@([!&]?)(\d+)>`).FindAllStringSubmatch(m.Content, -1) {
		id, isRole := parseID(match[2]), match[1] == "&"
		if isRole && mayPingAll && s.role(id) != nil && (parses("roles") || slices.Contains(allowed.Roles, id)) {
			found.roles = append(found.roles, id)
		}
		if !isRole && s.users[id] != nil && (parses("users") || slices.Contains(allowed.Users, id)) {
			found.users = append(found.users, id)
		}
	}
	if other := c.message(m.ReplyTo); other != nil && allowed.RepliedUser {
		found.users = append(found.users, other.Author)
	}
	slices.Sort(found.users)
	slices.Sort(found.roles)
	m.mentions = mentions{found.everyone, slices.Compact(found.users), slices.Compact(found.roles)}
	if m.Author != Bot {
		return
	}
	if found.everyone {
		s.pings = append(s.pings, "@everyone")
	}
	for _, id := range m.mentions.users {
		s.pings = append(s.pings, "<@"+id.String()+">")
	}
	for _, id := range m.mentions.roles {
		s.pings = append(s.pings, "<@&"+id.String()+">")
	}
}
