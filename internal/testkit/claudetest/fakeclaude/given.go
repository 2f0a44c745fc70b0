package main

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"os"
	"slices"
	"strings"
)

// given is what the model would have been sent with a message.
type given struct {
	History      []string `json:"history"`
	Instructions string   `json:"instructions"`
	Prompts      []string `json:"prompts"`
	Context      []string `json:"context"`
}

var promptFlags = []string{
	"--system-prompt", "--system-prompt-file", "--append-system-prompt", "--append-system-prompt-file", "--agents",
}

// readAtStart returns what claude reads only once. It returns nil unless the journal is to be detailed.
func readAtStart(args []string) *given {
	if os.Getenv("FAKE_CLAUDE_JOURNAL_DETAILS") == "" {
		return nil
	}
	instructions, _ := os.ReadFile("CLAUDE.md") // A workspace need not have the file.
	g := &given{Instructions: string(instructions)}
	for _, flag := range promptFlags {
		if value := flagValue(args, flag); value != "" {
			g.Prompts = append(g.Prompts, flag+" "+value)
		}
	}
	return g
}

// givenWith returns what the process has been given by the time of a message, or nil if the journal is
// not to be detailed.
func (p *process) givenWith(in input) *given {
	if p.atStart == nil {
		return nil
	}
	g := *p.atStart
	g.History = p.session.remembered
	if prompt := p.addedPrompt.Load(); prompt != nil {
		g.Prompts = append(slices.Clone(g.Prompts), *prompt)
	}
	var whole struct{ Message struct{ Content []block } }
	_ = json.Unmarshal(in.line, &whole) // Content that is one string has no context.
	for _, b := range whole.Message.Content {
		if strings.HasPrefix(b.Text, contextStart) {
			g.Context = append(g.Context, b.Text)
		}
	}
	return &g
}

// remember adds a line's texts to the history that the process holds in memory.
func (s *session) remember(e entry) {
	if e.IsMeta {
		return
	}
	for _, text := range e.Message.Content {
		s.remembered = append(s.remembered, fmt.Sprintf("%.14s#%08x", text, crc32.ChecksumIEEE([]byte(text))))
	}
}
