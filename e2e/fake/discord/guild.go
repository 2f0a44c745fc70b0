package discord

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Permissions is a set of permission bits.
type Permissions uint64

// The permissions that the fake checks.
const (
	Administrator         Permissions = 1 << 3
	AddReactions          Permissions = 1 << 6
	ViewChannel           Permissions = 1 << 10
	SendMessages          Permissions = 1 << 11
	ManageMessages        Permissions = 1 << 13
	EmbedLinks            Permissions = 1 << 14
	AttachFiles           Permissions = 1 << 15
	ReadMessageHistory    Permissions = 1 << 16
	MentionEveryone       Permissions = 1 << 17
	ManageThreads         Permissions = 1 << 34
	CreatePublicThreads   Permissions = 1 << 35
	CreatePrivateThreads  Permissions = 1 << 36
	SendMessagesInThreads Permissions = 1 << 38
	SendVoiceMessages     Permissions = 1 << 46

	// InvitePermissions are what the bot's role starts with.
	InvitePermissions = ViewChannel | SendMessages | AddReactions | AttachFiles | ReadMessageHistory |
		CreatePublicThreads | SendMessagesInThreads

	allPermissions Permissions = 1<<53 - 1
)

// MarshalText makes the set a decimal string in JSON.
func (p Permissions) MarshalText() ([]byte, error) {
	return strconv.AppendUint(nil, uint64(p), 10), nil
}

type account struct {
	id        ID
	name      string
	bot       bool
	blocksDMs bool
	roles     []ID
}

type role struct {
	ID          ID          `json:"id"`
	Name        string      `json:"name"`
	Permissions Permissions `json:"permissions"`
	Position    int         `json:"position"`
	Managed     bool        `json:"managed"`
	Tags        *roleTags   `json:"tags,omitempty"`
}

type roleTags struct {
	Bot ID `json:"bot_id"`
}

func (s *Server) createGuild() {
	s.inGuild = true
	s.users = map[ID]*account{}
	for _, a := range []*account{
		{id: Ada, name: "Ada"}, {id: Bob, name: "Bob"}, {id: Cy, name: "Cy"}, {id: Stranger, name: "Stranger"},
		{id: OtherBot, name: "otherbot", bot: true}, {id: Webhook, name: "alerts", bot: true},
		{id: Bot, name: BotName, bot: true, roles: []ID{BotRole}},
	} {
		s.users[a.id] = a
	}
	// A new guild lets all its members mention @everyone.
	s.roles = []*role{
		{ID: Guild, Name: "@everyone", Permissions: MentionEveryone},
		{ID: BotRole, Name: BotName, Permissions: InvitePermissions, Position: 1, Managed: true, Tags: &roleTags{Bot}},
	}
	s.channels = map[ID]*channel{General: {Channel: Channel{ID: General, Name: "general"}}}
}

// BlockDMs decides whether the bot's direct messages to a user fail with 50007.
func (s *Server) BlockDMs(user ID, blocked bool) {
	defer s.mu.Change()()
	s.user(user).blocksDMs = blocked
}

// AddRole creates a role and gives it to some members.
func (s *Server) AddRole(name string, permissions Permissions, members ...ID) ID {
	defer s.mu.Change()()
	r := &role{ID: s.newID(year), Name: name, Permissions: permissions, Position: len(s.roles)}
	s.roles = append(s.roles, r)
	s.dispatchRole("GUILD_ROLE_CREATE", r)
	for _, member := range members {
		s.user(member).roles = append(s.user(member).roles, r.ID)
	}
	return r.ID
}

// SetPermissions replaces the permissions of a role, such as BotRole, or Guild for @everyone.
func (s *Server) SetPermissions(roleID ID, permissions Permissions) {
	defer s.mu.Change()()
	r := s.role(roleID)
	r.Permissions = permissions
	s.dispatchRole("GUILD_ROLE_UPDATE", r)
}

// SetInGuild removes the bot from the guild, or invites it again.
func (s *Server) SetInGuild(member bool) {
	defer s.mu.Change()()
	s.inGuild = member
	if member {
		s.dispatch("GUILD_CREATE", intentGuilds, s.guildCreateJSON())
	} else {
		s.dispatch("GUILD_DELETE", intentGuilds, object(`{"id":"%s"}`, Guild))
	}
}

func (s *Server) dispatchRole(event string, r *role) {
	if s.inGuild {
		s.dispatch(event, intentGuilds, object(`{"guild_id":"%s","role":%s}`, Guild, r.json()))
	}
}

// user is for ids that a test gives, and fails the test if there is no such user.
func (s *Server) user(id ID) *account {
	if s.users[id] == nil {
		s.t.Fatalf("discord: there is no user %s", id)
	}
	return s.users[id]
}

func (s *Server) role(id ID) *role {
	if i := slices.IndexFunc(s.roles, func(r *role) bool { return r.ID == id }); i >= 0 {
		return s.roles[i]
	}
	return nil
}

func (s *Server) guildPermissions() Permissions {
	if !s.inGuild {
		return 0
	}
	p := s.role(Guild).Permissions
	for _, id := range s.users[Bot].roles {
		p |= s.role(id).Permissions
	}
	if p&Administrator != 0 {
		return allPermissions
	}
	return p
}

// permissions returns what the bot may do in a channel. The overwrites apply in Discord's order: @everyone,
// then the bot's roles together, then the bot itself. A thread has the permissions of its parent.
func (s *Server) permissions(c *channel) Permissions {
	if c.Type == DMChannel {
		return InvitePermissions | EmbedLinks | MentionEveryone | SendVoiceMessages
	}
	if c.isThread() {
		p := s.permissions(s.channels[c.Parent])
		if c.Type == PrivateThread && !c.Joined && p&ManageThreads == 0 {
			return 0
		}
		return p
	}
	p := s.guildPermissions()
	if !s.inGuild || p&Administrator != 0 {
		return p
	}
	for _, targets := range [][]ID{{Guild}, s.users[Bot].roles, {Bot}} {
		var allow, deny Permissions
		for _, o := range c.overwrites {
			if slices.Contains(targets, o.ID) {
				allow, deny = allow|o.Allow, deny|o.Deny
			}
		}
		p = p&^deny | allow
	}
	if p&ViewChannel == 0 {
		return 0
	}
	return p
}

func (s *Server) can(c *channel, needed Permissions) bool { return s.permissions(c)&needed == needed }

func (a *account) json() json.RawMessage {
	user := struct {
		ID            ID      `json:"id"`
		Username      string  `json:"username"`
		Discriminator string  `json:"discriminator"`
		GlobalName    *string `json:"global_name"`
		Bot           bool    `json:"bot,omitempty"`
	}{a.id, strings.ToLower(a.name), "0", &a.name, a.bot}
	if a.bot {
		user.Discriminator, user.GlobalName = "4821", nil
	}
	if a.id == Webhook {
		user.Discriminator = "0000"
	}
	return with(user, object(`{"avatar":null,"public_flags":0,"avatar_decoration_data":null,"collectibles":null,
		"primary_guild":null}`))
}

// partialMemberJSON is a member without its user, as in a message event.
func (a *account) partialMemberJSON() json.RawMessage {
	return object(`{"nick":null,"roles":%s,"joined_at":%s,"avatar":null,"banner":null,"premium_since":null,"flags":0,
		"deaf":false,"mute":false,"pending":false,"communication_disabled_until":null}`,
		encode(list(a.roles)), encode(timestamp(Guild.Time())))
}

func (a *account) memberJSON() json.RawMessage {
	return with(a.partialMemberJSON(), object(`{"user":%s}`, a.json()))
}

func (r *role) json() json.RawMessage {
	return with(r, object(`{"color":0,"colors":{"primary_color":0,"secondary_color":null,"tertiary_color":null},
		"hoist":false,"icon":null,"unicode_emoji":null,"mentionable":false,"flags":0,"description":null}`))
}

func (s *Server) rolesJSON() json.RawMessage {
	var roles []json.RawMessage
	for _, r := range s.roles {
		roles = append(roles, r.json())
	}
	return encode(roles)
}

func (s *Server) guildJSON() json.RawMessage {
	return object(`{"id":"%s","name":"Workshop","owner_id":"%s","roles":%s,"icon":null,"splash":null,"banner":null,
		"discovery_splash":null,"description":null,"afk_channel_id":null,"afk_timeout":300,"verification_level":0,
		"default_message_notifications":0,"explicit_content_filter":0,"emojis":[],"stickers":[],"features":[],
		"mfa_level":0,"application_id":null,"system_channel_id":"%s","system_channel_flags":0,"rules_channel_id":null,
		"max_members":500000,"vanity_url_code":null,"premium_tier":0,"premium_subscription_count":0,"nsfw_level":0,
		"preferred_locale":"en-US","public_updates_channel_id":null,"premium_progress_bar_enabled":false,
		"safety_alerts_channel_id":null,"incidents_data":null}`, Guild, Ada, s.rolesJSON(), General)
}

// guildCreateJSON lists only the bot as a member, because the other members need a privileged intent.
func (s *Server) guildCreateJSON() json.RawMessage {
	return with(s.guildJSON(), object(`{"joined_at":%s,"large":false,"unavailable":false,"member_count":%d,
		"members":[%s],"channels":%s,"threads":%s,"voice_states":[],"presences":[],"stage_instances":[],
		"guild_scheduled_events":[],"soundboard_sounds":[]}`, encode(timestamp(Guild.Time())), len(s.users)-1,
		s.users[Bot].memberJSON(), s.channelsJSON(s.guildChannels()), s.channelsJSON(s.activeThreads())))
}

// findChannels returns the channels that match, oldest first.
func (s *Server) findChannels(match func(*channel) bool) []*channel {
	all := slices.SortedFunc(maps.Values(s.channels), func(a, b *channel) int { return cmp.Compare(a.ID, b.ID) })
	return slices.DeleteFunc(all, func(c *channel) bool { return !match(c) })
}

// guildChannels includes the channels that the bot cannot view, as Discord does.
func (s *Server) guildChannels() []*channel {
	return s.findChannels(func(c *channel) bool { return c.Type != DMChannel && !c.isThread() })
}
