package command

import "github.com/openstation-dev/openstation/internal/manifest"

// A Set is the commands that one workspace has. The zero value has every command that all
// connectors share.
type Set struct {
	manifest  func() *manifest.Manifest
	connector string
}

// In returns the commands of the workspace whose current manifest the function returns.
func In(current func() *manifest.Manifest) Set { return Set{manifest: current} }

// On returns every command of the connector with that name.
func On(connector string) Set { return Set{connector: connector} }

// On returns the set with the commands that only some connectors have, if the named one has them.
func (s Set) On(connector string) Set {
	s.connector = connector
	return s
}

// Parse is like the function [Parse], but ok is false for an optional command that the manifest rules out.
// Such a message is ordinary text, so it must keep its quote, its formatting and its further parts.
func (s Set) Parse(text, prefix string) (command Command, rest string, ok bool) {
	command, rest, ok = parse(text, prefix, s.connector)
	if !command.Optional || s.manifest == nil {
		return command, rest, ok
	}
	m := s.manifest()
	// Only an executor knows whether an agent has reminders.
	if _, handled := m.InboundHandler(text); handled || command.Name != Reminders && !command.IsConfigured(m) {
		return Command{}, "", false
	}
	return command, rest, true
}

// IsNeverForAgent reports whether text is an answer to an approval request, or a command that exists for every
// sender. It is false for /reminders, because the bridge gives that text to an agent which has no reminder tools.
func (s Set) IsNeverForAgent(text, prefix string) bool {
	command, _, isCommand := s.Parse(text, prefix)
	_, _, isVerdict := ParseVerdict(text)
	return isVerdict || isCommand && command.Name != Reminders
}

// IsCommandOrVerdict reports whether text is one of the set's commands, or an answer to an approval request.
func (s Set) IsCommandOrVerdict(text, prefix string) bool {
	_, _, isCommand := s.Parse(text, prefix)
	_, _, isVerdict := ParseVerdict(text)
	return isCommand || isVerdict
}
