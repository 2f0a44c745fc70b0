package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"

	"github.com/google/uuid"
)

// A call is a tool call of the model.
type call struct {
	ID    string    `json:"toolUseID"`
	Tool  string    `json:"toolName"`
	Input toolInput `json:"toolInput"`
	// parent is the id of the call that started the subagent which makes this one.
	parent string
	// deferred is set if an earlier process began the call.
	deferred bool
}

type toolInput struct {
	Command string `json:"command,omitempty"`
	// In and Text are a reminder's.
	In   string `json:"in,omitempty"`
	Text string `json:"text,omitempty"`
}

// A toolBlock is a tool_use or a tool_result in a message.
type toolBlock struct {
	Type      string     `json:"type"`
	ID        string     `json:"id,omitempty"`
	Name      string     `json:"name,omitempty"`
	Input     *toolInput `json:"input,omitempty"`
	ToolUseID string     `json:"tool_use_id,omitempty"`
	IsError   bool       `json:"is_error,omitempty"`
}

type toolMessage struct {
	ID      string      `json:"id,omitempty"`
	Role    string      `json:"role"`
	Content []toolBlock `json:"content"`
}

// A toolLine is a toolMessage on stdout.
type toolLine struct {
	Type      string      `json:"type"`
	UUID      string      `json:"uuid"`
	SessionID string      `json:"session_id"`
	Parent    string      `json:"parent_tool_use_id,omitempty"`
	Message   toolMessage `json:"message"`
}

func (toolLine) line() {}

// A toolEntry is a toolMessage in a transcript.
type toolEntry struct {
	header
	Message toolMessage `json:"message"`
}

func randomID(prefix string) string { return fmt.Sprint(prefix, rand.Uint64()) }

func newCall(tool string, input toolInput) call {
	return call{ID: randomID("toolu_"), Tool: tool, Input: input}
}

func (c call) block() toolBlock {
	return toolBlock{Type: "tool_use", ID: c.ID, Name: c.Tool, Input: &c.Input}
}

// requestFields describes the call in a control request. Each kind of request has its own key for the input.
func (c call) requestFields(inputKey string) string {
	input, _ := json.Marshal(c.Input) // A string always encodes.
	fields := fmt.Sprintf(`"tool_name":%q,"tool_use_id":%q,%q:%s`, c.Tool, c.ID, inputKey, input)
	if c.parent != "" {
		fields += `,"agent_id":"subagent"`
	}
	return fields
}

// report prints a message with one block, and then writes it to the transcript under the same uuid.
// A subagent's messages, which have a parent, are not in the session's transcript.
func (p *process) report(role, parent, messageID string, b toolBlock) error {
	s, id := p.session, uuid.NewString()
	m := toolMessage{ID: messageID, Role: role, Content: []toolBlock{b}}
	p.out.send(toolLine{Type: role, UUID: id, SessionID: s.id, Parent: parent, Message: m})
	if parent != "" {
		return nil
	}
	return unlessDiskIsFull(appendLine(s.path, toolEntry{s.link(header{Type: role, UUID: id}), m}))
}
