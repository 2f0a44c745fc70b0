// Package command recognises the messages that OpenStation answers itself: chat
// commands, and answers to approval requests.
package command

import (
	"slices"
	"strings"
	"unicode"

	"github.com/openstation-dev/openstation/internal/manifest"
)

// A Command is one row of the table of chat commands.
type Command struct {
	Name string
	// Summary is what help and a channel's command menu show.
	Summary string
	// Urgent says that the command is about the running turn, so a connector
	// does not queue it behind that turn.
	Urgent bool
	// Disruptive says that the command stops or resets the conversation. In a
	// group, only listed people may use it.
	Disruptive bool
	// Optional says that the command exists only where its feature does. Elsewhere the
	// message goes to the agent as text, and an inbound handler that matches it always wins.
	Optional bool

	alias string
}

// IsConfigured reports whether the manifest has the command's feature, so that a channel's menu should list it.
func (c Command) IsConfigured(m *manifest.Manifest) bool {
	switch c.Name {
	case Agent:
		return m.OffersAgentChoice()
	case Login:
		return m.Console != nil
	case Reminders:
		return m.NamesStationTools()
	}
	return true
}

// Stop is the name of the command that ends a turn. The bridge recognises it
// before it applies the rate limit.
const Stop = "stop"

// All is the table of commands, in the order that help shows them. The bridge
// refuses to start unless it has a handler for each row.
func All() []Command {
	return []Command{
		{Name: "new", Summary: "Start a new session", Disruptive: true},
		{Name: Stop, Summary: "Stop the turn that is running or waiting", Urgent: true, Disruptive: true},
		{Name: "status", Summary: "Show what is running", Urgent: true},
		{Name: "usage", Summary: "Show spending and budgets"},
		{Name: "whoami", Summary: "Show who you are here"},
		// Telegram sends /start when someone opens a bot for the first time.
		{Name: "help", Summary: "List these commands", alias: "start"},
	}
}

// Leave is the name of the command that makes the bot stop following a thread.
const Leave = "leave"

// Agent is the name of the command that lists a sender's agents and switches between them.
const Agent = "agent"

// Reminders is the name of the command that lists and cancels a person's reminders.
const Reminders = "reminders"

// Login is the name of the command that sends a link to the console.
const Login = "login"

// For returns the commands of the connector with that name, the optional ones included.
func For(connector string) []Command {
	commands := append(All(),
		Command{Name: Agent, Summary: "List the agents here, or switch to one", Disruptive: true, Optional: true},
		Command{Name: Reminders, Summary: "List or cancel your reminders", Optional: true},
		Command{Name: Login, Summary: "Get a link that signs you in to the console", Optional: true},
	)
	if !manifest.SpecOf(connector).FollowsThreads {
		return commands
	}
	return append(commands, Command{Name: Leave, Summary: "Stop following this thread until the next mention"})
}

// Menu returns the commands of a connector whose features the manifest has.
func Menu(connector string, m *manifest.Manifest) []Command {
	return slices.DeleteFunc(For(connector), func(c Command) bool { return !c.IsConfigured(m) })
}

// Parse returns the command that text starts with, and the text after it. A
// command starts with "/", or with prefix if that is not empty. For a word that
// is not a command on every connector, ok is false. [Set.On] adds one connector's own commands.
func Parse(text, prefix string) (command Command, rest string, ok bool) {
	return parse(text, prefix, "")
}

func parse(text, prefix, connector string) (command Command, rest string, ok bool) {
	text = strings.TrimSpace(text)
	word, prefixed := strings.CutPrefix(text, "/")
	if !prefixed && prefix != "" {
		word, prefixed = strings.CutPrefix(text, prefix)
	}
	if end := strings.IndexFunc(word, unicode.IsSpace); end >= 0 {
		word, rest = word[:end], strings.TrimSpace(word[end:])
	}
	if !prefixed || word == "" {
		return Command{}, "", false
	}
	word = strings.ToLower(word)
	for _, c := range For(connector) {
		if word == c.Name || word == c.alias {
			return c, rest, true
		}
	}
	return Command{}, "", false
}

// Urgent reports whether a message is about the running turn, and so must not
// wait for that turn to end.
func Urgent(text, prefix string) bool {
	command, _, _ := Parse(text, prefix)
	_, _, isVerdict := ParseVerdict(text)
	return isVerdict || command.Urgent
}
