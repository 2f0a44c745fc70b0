package manifest

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A Program is a command that the manifest tells an executor to run, with no model and no grant.
type Program struct {
	Argv    []string
	Sandbox Sandbox
	// Purpose names the program for a person, as in "handler for ob:". It reads well after "the".
	Purpose string
	// Path is where the program's settings are in the manifest. Key is the setting that holds Argv.
	Path []string
	Key  string
}

// PathOf returns the place in the manifest of one of the program's settings.
func (p Program) PathOf(key string) []string { return append(slices.Clip(p.Path), key) }

// Programs returns the programs of the inbound handlers, the schedules' `when` keys and `transcribe`.
func (m *Manifest) Programs() []Program {
	var programs []Program
	for i := range m.InboundHandlers {
		programs = append(programs, m.HandlerProgram(i))
	}
	for _, name := range slices.Sorted(maps.Keys(m.Schedules)) {
		programs = append(programs, m.WhenProgram(name))
	}
	programs = append(programs, m.TranscribeProgram())
	return slices.DeleteFunc(programs, func(p Program) bool { return len(p.Argv) == 0 })
}

// HandlerProgram returns the program of the inbound handler at an index. Argv is empty for a fixed reply.
func (m *Manifest) HandlerProgram(index int) Program {
	h := m.InboundHandlers[index]
	return Program{
		Argv: h.Run, Sandbox: h.Sandbox, Purpose: "handler for " + strings.Join(h.Prefixes, ", "),
		Path: []string{"bridge", "inbound", strconv.Itoa(index)}, Key: "run",
	}
}

// WhenProgram returns the program that decides whether a schedule runs. Argv is empty if there is none.
func (m *Manifest) WhenProgram(schedule string) Program {
	s := m.Schedules[schedule]
	return Program{
		Argv: s.When, Sandbox: s.Sandbox, Purpose: "condition of schedule " + schedule,
		Path: []string{"schedules", schedule}, Key: "when",
	}
}

// TranscribeProgram returns the program that transcribes voice notes. Argv is empty if there is none.
func (m *Manifest) TranscribeProgram() Program {
	p := Program{Purpose: "transcription program", Path: []string{"transcribe"}, Key: "run"}
	if m.Transcribe != nil {
		p.Argv, p.Sandbox = m.Transcribe.Run, m.Transcribe.Sandbox
	}
	return p
}
