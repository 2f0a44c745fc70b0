package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
)

// input is a line on stdin: a user's message or a control request.
type input struct {
	Type      string  `json:"type"`
	UUID      string  `json:"uuid"`
	Message   message `json:"message"`
	RequestID string  `json:"request_id"`
	Request   struct {
		Subtype            string          `json:"subtype"`
		Hooks              hooks           `json:"hooks"`
		SystemPrompt       json.RawMessage `json:"systemPrompt"`
		AppendSystemPrompt json.RawMessage `json:"appendSystemPrompt"`
	} `json:"request"`
	Response controlAnswer `json:"response"`
	// line is a user's message as it arrived.
	line []byte
}

// hooks holds the callbacks for each of claude's hook events.
type hooks map[string][]struct {
	CallbackIDs []string `json:"hookCallbackIds"`
}

// A controlAnswer answers a hook's callback, a request for permission or a message to an MCP server.
type controlAnswer struct {
	RequestID string `json:"request_id"`
	Response  struct {
		Behavior   string `json:"behavior"`
		HookOutput struct {
			Decision string `json:"permissionDecision"`
		} `json:"hookSpecificOutput"`
		MCP struct {
			Result struct {
				Content content `json:"content"`
			} `json:"result"`
		} `json:"mcp_response"`
	} `json:"response"`
}

type message struct {
	Role    string  `json:"role"`
	Content content `json:"content"`
}

// content is the text blocks of a message, without the context that the executor
// adds. A message has several if the executor has merged some into one.
type content []string

const contextStart = "[Context from OpenStation"

type block struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*c = content{""}
		return json.Unmarshal(data, &(*c)[0])
	}
	var blocks []block
	err := json.Unmarshal(data, &blocks)
	for i, b := range blocks {
		isContext := strings.HasPrefix(b.Text, contextStart) && i < len(blocks)-1
		if b.Type == "text" && !isContext {
			*c = append(*c, b.Text)
		}
	}
	return err
}

func (c content) MarshalJSON() ([]byte, error) {
	blocks := make([]block, len(c))
	for i, text := range c {
		blocks[i] = block{Type: "text", Text: text}
	}
	return json.Marshal(blocks)
}

func (c content) String() string { return strings.Join(c, " + ") }

// line is anything that goes to stdout.
type line interface{ line() }

type initEvent struct {
	Type      string `json:"type"`
	Subtype   string `json:"subtype"`
	SessionID string `json:"session_id"`
	Cwd       string `json:"cwd"`
	Model     string `json:"model"`
	Version   string `json:"claude_code_version"`
}

type assistant struct {
	UUID      string  `json:"uuid"`
	Type      string  `json:"type"`
	SessionID string  `json:"session_id"`
	Message   message `json:"message"`
}

type result struct {
	Type             string                `json:"type"`
	Subtype          string                `json:"subtype"`
	IsError          bool                  `json:"is_error"`
	TerminalReason   string                `json:"terminal_reason,omitempty"`
	SessionID        string                `json:"session_id"`
	Result           string                `json:"result,omitempty"`
	Errors           []string              `json:"errors,omitempty"`
	NumTurns         int                   `json:"num_turns"`
	TotalCostUSD     float64               `json:"total_cost_usd"`
	ModelUsage       map[string]modelUsage `json:"model_usage_since_last_result,omitempty"`
	UserMessageUUID  string                `json:"user_message_uuid,omitempty"`
	UserMessageUUIDs []string              `json:"user_message_uuids,omitempty"`
}

type modelUsage struct {
	InputTokens  int     `json:"inputTokens"`
	OutputTokens int     `json:"outputTokens"`
	CostUSD      float64 `json:"costUSD"`
}

type controlResponse struct {
	Type     string `json:"type"`
	Response struct {
		Subtype   string          `json:"subtype"`
		RequestID string          `json:"request_id"`
		Response  json.RawMessage `json:"response,omitempty"`
		Error     string          `json:"error,omitempty"`
	} `json:"response"`
}

// rawLine is a line whose content never varies much.
type rawLine struct{ json.RawMessage }

func (rawLine) line()         {}
func (initEvent) line()       {}
func (assistant) line()       {}
func (result) line()          {}
func (controlResponse) line() {}

// output keeps the lines of a turn and of control responses from mixing.
type output struct{ mu sync.Mutex }

func (o *output) send(l line) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := json.NewEncoder(os.Stdout).Encode(l); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
}
