package main

import (
	"errors"
	"fmt"
	"strings"
)

// The words that make a call which needs approval.
const (
	askAlone      = "ask"
	askInSubagent = "subagent-ask"
	askInParallel = "parallel-ask"
	askUngranted  = "ungranted"
)

// ask runs "deploy NAME" if the caller allows it. The word says how the model makes that call.
func (p *process) ask(interrupted <-chan struct{}, word, name string, taken *takenMessages) error {
	call := newCall("Bash", toolInput{Command: "deploy " + name})
	var err error
	if word == askUngranted {
		call.Input.Command = "erase " + name
	}
	switch word {
	case askAlone, askUngranted:
		if err = p.announce(call); err == nil {
			err = p.makeCall(interrupted, call, nil)
		}
	case askInParallel:
		read := newCall("Read", toolInput{})
		if err = p.announce(read, call); err == nil {
			err = p.makeCall(interrupted, read, nil)
		}
		if err == nil {
			err = p.makeCall(interrupted, call, nil)
		}
	case askInSubagent:
		agent := newCall("Agent", toolInput{})
		call.parent = agent.ID
		if err = p.announce(agent); err == nil {
			err = p.makeCall(interrupted, agent, func() error {
				if err := p.report("assistant", call.parent, "", call.block()); err != nil {
					return err
				}
				return p.makeCall(interrupted, call, nil)
			})
		}
	}
	if err != nil {
		return err
	}
	return p.endBatch(interrupted, taken)
}

// announce streams one message of the model, which has these calls.
func (p *process) announce(calls ...call) error {
	id := randomID("msg_")
	p.out.send(rawLine{[]byte(`{"type":"system","subtype":"status","status":"requesting"}`)})
	const start = `{"type":"stream_event","event":{"type":"message_start","message":{"id":%q,"model":%q}}}`
	p.out.send(rawLine{fmt.Appendf(nil, start, id, model)})
	for _, c := range calls {
		if err := p.report("assistant", "", id, c.block()); err != nil {
			return err
		}
	}
	const delta = `{"type":"stream_event","event":{"type":"message_delta","delta":{"stop_reason":"tool_use"}}}`
	p.out.send(rawLine{[]byte(delta)})
	p.out.send(rawLine{[]byte(`{"type":"stream_event","event":{"type":"message_stop"}}`)})
	return nil
}

// makeCall runs a call if it is permitted, and reports its result. Work, if it is not nil, is what the
// tool does. As in claude, a call that is interrupted also gets a result.
func (p *process) makeCall(interrupted <-chan struct{}, c call, work func() error) error {
	allowed, err := p.permit(interrupted, c)
	if allowed {
		err = p.journalCall("tool", c)
	}
	if name, isDeploy := strings.CutPrefix(c.Input.Command, "deploy "); isDeploy && allowed {
		p.deployed = name
	}
	if allowed && err == nil && work != nil {
		err = work()
	}
	result := toolBlock{Type: "tool_result", ToolUseID: c.ID, IsError: !allowed || err != nil}
	return errors.Join(err, p.report("user", c.parent, "", result))
}

// permit calls the PreToolUse hook, and then asks for permission if the call is a command.
func (p *process) permit(interrupted <-chan struct{}, c call) (allowed bool, _ error) {
	denied, err := p.callHook(interrupted, "PreToolUse", "{"+c.requestFields("tool_input")+"}")
	switch {
	case err != nil:
		return false, err
	case denied && c.deferred:
		return false, p.journalCall("answer", c)
	case denied || c.Input.Command == "":
		return !denied, nil
	}
	if !c.deferred { // The journal's "resume" has begun a deferred call's wait.
		if err := p.journalCall("ask", c); err != nil {
			return false, err
		}
	}
	answer, err := p.request(interrupted, `{"subtype":"can_use_tool",`+c.requestFields("input")+"}")
	if err == nil {
		err = p.journalCall("answer", c)
	}
	return err == nil && answer.Response.Behavior == "allow", err
}
