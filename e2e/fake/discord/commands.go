package discord

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	commandSlash = 1
	optionString = 3
	contextGuild = 0
	contextBotDM = 1
)

// A Command is an application command that the bot has registered.
type Command struct {
	ID          ID       `json:"id"`
	Type        int      `json:"type"`
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Options     []Option `json:"options,omitempty"`
	// Contexts says where the command is offered: 0 in guilds and 1 in the bot's DMs. Nil means everywhere.
	Contexts []int `json:"contexts"`
}

// An Option is a parameter of a command.
type Option struct {
	Type        int    `json:"type"`
	Name        string `json:"name"`
	Description string `json:"description"`
	Required    bool   `json:"required,omitempty"`
}

// Commands returns the global commands, and then the guild's.
func (s *Server) Commands() []Command {
	defer s.read()()
	return slices.Concat(s.commands[0], s.commands[Guild])
}

func (s *Server) getCommands(r *request) *response {
	objects := []json.RawMessage{}
	for _, c := range s.commands[r.id("guild")] {
		objects = append(objects, with(c, struct {
			Application      ID      `json:"application_id"`
			Guild            ID      `json:"guild_id,omitzero"`
			Version          ID      `json:"version"`
			Permissions      *string `json:"default_member_permissions"`
			IntegrationTypes []int   `json:"integration_types"`
			NSFW             bool    `json:"nsfw"`
		}{Application: Bot, Guild: r.id("guild"), Version: c.ID, IntegrationTypes: []int{0}}))
	}
	return ok(encode(objects))
}

// putCommands replaces all the commands. One that keeps its name keeps its id.
func (s *Server) putCommands(r *request) *response {
	var commands []Command
	refused := decode(r, &commands)
	refused = cmp.Or(refused, checkCount("", len(commands), 0, 100))
	for i := range commands {
		c := &commands[i]
		c.ID, c.Type = s.newID(0), cmp.Or(c.Type, commandSlash)
		same := func(other Command) bool { return other.Name == c.Name && other.Type == c.Type }
		if slices.ContainsFunc(commands[:i], same) {
			return invalid(fmt.Sprint(i), "APPLICATION_COMMANDS_DUPLICATE_NAME", "Application command names must be unique")
		}
		if old := slices.IndexFunc(s.commands[r.id("guild")], same); old >= 0 {
			c.ID = s.commands[r.id("guild")][old].ID
		}
		refused = cmp.Or(refused, c.check(fmt.Sprint(i)))
	}
	if refused != nil {
		return refused
	}
	s.commands[r.id("guild")] = commands
	return s.getCommands(r)
}

func (c *Command) check(path string) *response {
	if c.Type != commandSlash {
		return checkLength(path+".name", c.Name, 1, 32)
	}
	refused := cmp.Or(checkNamed(path, c.Name, c.Description), checkCount(path+".options", len(c.Options), 0, 25))
	for i, o := range c.Options {
		path := fmt.Sprint(path, ".options.", i)
		switch {
		case o.Type < 1 || o.Type > 11:
			return invalid(path+".type", "ENUM_TYPE_COERCE", "Value is not a valid enum value.")
		case o.Required && i > 0 && !c.Options[i-1].Required:
			return invalid(path, "APPLICATION_COMMAND_OPTIONS_REQUIRED_INVALID",
				"Required options must be placed before non-required options")
		case slices.ContainsFunc(c.Options[:i], func(other Option) bool { return other.Name == o.Name }):
			return invalid(path, "APPLICATION_COMMAND_OPTIONS_NAME_INVALID", "Option name is already used in these options")
		}
		refused = cmp.Or(refused, checkNamed(path, o.Name, o.Description))
	}
	return refused
}

func checkNamed(path, name, description string) *response {
	if !regexp.MustCompile(`^[-_'\p{L}\p{N}]{1,32}$`).MatchString(name) || name != strings.ToLower(name) {
		return invalid(path+".name", "APPLICATION_COMMAND_INVALID_NAME", "Command name is invalid")
	}
	return checkLength(path+".description", description, 1, 100)
}

// Slash runs a slash command as a person. The values fill the command's options in order, and those must be
// string options. It fails the test if Discord's app would not let the person send the command.
func (s *Server) Slash(user, channelID ID, name string, values ...string) Interaction {
	defer s.mu.Change()()
	c := s.channel(channelID)
	offered, context := s.commands[0], contextBotDM
	if c.Type != DMChannel {
		offered, context = slices.Concat(offered, s.commands[Guild]), contextGuild
	}
	found := slices.IndexFunc(offered, func(c Command) bool {
		return c.Name == name && c.Type == commandSlash && (c.Contexts == nil || slices.Contains(c.Contexts, context))
	})
	if found < 0 || len(values) > len(offered[found].Options) {
		s.t.Fatalf("discord: channel %s has no command /%s that takes %d values", channelID, name, len(values))
	}
	data := struct {
		ID      ID                `json:"id"`
		Name    string            `json:"name"`
		Type    int               `json:"type"`
		Options []json.RawMessage `json:"options,omitempty"`
	}{ID: offered[found].ID, Name: name, Type: commandSlash}
	for i, o := range offered[found].Options {
		switch {
		case i < len(values) && o.Type == optionString:
			data.Options = append(data.Options, object(`{"name":%s,"type":3,"value":%s}`, encode(o.Name), encode(values[i])))
		case i < len(values) || o.Required:
			s.t.Fatalf("discord: the option %s of /%s is not a string, or needs a value", o.Name, name)
		}
	}
	return s.interact(&interaction{kind: interactionCommand, user: user, channel: c}, encode(data))
}
