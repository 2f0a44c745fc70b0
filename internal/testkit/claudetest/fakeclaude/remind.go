package main

import (
	"encoding/json"
	"fmt"
)

// remind sets a reminder through the executor's own MCP server, and journals the tool's result.
func (p *process) remind(interrupted <-chan struct{}, name string, taken *takenMessages) error {
	c := newCall("mcp__station__remind", toolInput{In: "2s", Text: "Reminder " + name})
	if err := p.announce(c); err != nil {
		return err
	}
	err := p.makeCall(interrupted, c, func() error {
		arguments, _ := json.Marshal(c.Input) // Strings always encode.
		const body = `{"subtype":"mcp_message","server_name":"station","message":` +
			`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"remind","arguments":%s}}}`
		answer, err := p.request(interrupted, fmt.Sprintf(body, arguments))
		if err != nil {
			return err
		}
		return p.journal("result", answer.Response.MCP.Result.Content.String())
	})
	if err != nil {
		return err
	}
	return p.endBatch(interrupted, taken)
}
