// Package scripted is a model that answers from a script: a loopback server
// that speaks the Messages API, so that the real claude runs with no account
// and no network.
//
// The server keeps nothing between requests. The latest message that a person
// typed picks the rule, and the number of tool results since then picks the
// step, so any number of conversations and subagents can run at once. To a
// subagent, the typed message is the prompt it was given.
package scripted

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// Placeholders, replaced in what a step says and in the strings of a call's
// input. What they expand to is never expanded again.
const (
	// Text is the message that the person typed.
	Text = "{{text}}"
	// Result is the text of the turn's latest tool result.
	Result = "{{result}}"
	// Workspace is claude's working folder.
	Workspace = "{{workspace}}"
	// ID is eight hex digits that are the same for all steps of a turn and
	// differ between turns.
	ID = "{{id}}"
)

// Script says how the model answers. The first rule that matches wins, and a
// message that matches none is told so.
type Script struct {
	Rules []Rule
}

// Rule is the model's side of one turn. The turn ends at the first step that
// calls no tool. When the steps run out, the model says the last tool result.
type Rule struct {
	When  string // looked for in the typed message, in any case; "" matches all
	Steps []Step
}

// Step is one answer of the model: text, a tool call, both, or an error.
type Step struct {
	Say    string
	Call   *Call
	Status int           // answer with this HTTP error; Say is then its message
	Delay  time.Duration // before the answer starts
	Pace   time.Duration // between streamed words

	// Until holds the answer until the channel is closed. With Say, the text
	// is streamed first and the rest of the answer is held.
	Until <-chan struct{}
}

// Call is a tool call. Input is a JSON object.
type Call struct {
	Tool  string
	Input json.RawMessage
}

// New makes a script of rules.
func New(rules ...Rule) Script { return Script{Rules: rules} }

// When makes a rule for messages that contain text.
func When(text string, steps ...Step) Rule { return Rule{When: text, Steps: steps} }

// Otherwise makes a rule for every message.
func Otherwise(steps ...Step) Rule { return Rule{Steps: steps} }

// Always makes a script that answers every message with the same steps.
func Always(steps ...Step) Script { return New(Otherwise(steps...)) }

// Echo makes a script that answers "echo: " and the typed message.
func Echo() Script { return Always(Say("echo: " + Text)) }

// Say makes a step that ends the turn with text.
func Say(text string) Step { return Step{Say: text} }

// Fail makes a step that answers with an HTTP error, however often it is asked.
func Fail(status int) Step { return Step{Status: status} }

// Tool makes a step that calls a tool with a JSON object as its input.
func Tool(name, input string) Step {
	return Step{Call: &Call{Tool: name, Input: json.RawMessage(input)}}
}

// Bash makes a step that runs a shell command.
func Bash(command string) Step {
	return Tool("Bash", fmt.Sprintf(`{"command":%s}`, quote(command)))
}

// Read makes a step that reads a file.
func Read(path string) Step {
	return Tool("Read", fmt.Sprintf(`{"file_path":%s}`, quote(path)))
}

// Write makes a step that writes a file.
func Write(path, content string) Step {
	return Tool("Write", fmt.Sprintf(`{"file_path":%s,"content":%s}`, quote(path), quote(content)))
}

// Skill makes a step that loads a skill.
func Skill(name string) Step {
	return Tool("Skill", fmt.Sprintf(`{"skill":%s}`, quote(name)))
}

// Task makes a step that hands a prompt to a subagent, such as
// "general-purpose". The prompt picks the subagent's rule.
func Task(subagent, prompt string) Step {
	return Tool("Agent", fmt.Sprintf(`{"description":"Scripted task","subagent_type":%s,"prompt":%s}`, quote(subagent), quote(prompt)))
}

// validate rejects what the server could not answer with.
func (s Script) validate() error {
	for i, rule := range s.Rules {
		for j, step := range rule.Steps {
			if step.Call != nil && !json.Valid(step.Call.Input) {
				return fmt.Errorf("rule %d, step %d: the input of %s is not JSON: %s", i+1, j+1, step.Call.Tool, step.Call.Input)
			}
		}
	}
	return nil
}

// next returns the step that the turn has reached, with its placeholders filled.
func (s Script) next(t turn) Step {
	typed := strings.ToLower(t.text)
	for _, rule := range s.Rules {
		if !strings.Contains(typed, strings.ToLower(rule.When)) {
			continue
		}
		if t.step >= len(rule.Steps) {
			return Say(Result).fill(t)
		}
		return rule.Steps[t.step].fill(t)
	}
	return Say("No rule of the script matches: " + Text).fill(t)
}

func (s Step) fill(t turn) Step {
	s.Say = t.replacer(func(text string) string { return text }).Replace(s.Say)
	if s.Call != nil {
		input := t.replacer(escape).Replace(string(s.Call.Input))
		s.Call = &Call{Tool: s.Call.Tool, Input: json.RawMessage(input)}
	}
	return s
}

func (t turn) replacer(encode func(string) string) *strings.Replacer {
	return strings.NewReplacer(Text, encode(t.text), Result, encode(t.result), Workspace, encode(t.workspace), ID, t.id)
}

// quote returns text as a JSON string.
func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}

// escape returns text as it is written inside a JSON string.
func escape(text string) string {
	quoted := quote(text)
	return quoted[1 : len(quoted)-1]
}
