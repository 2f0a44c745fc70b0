package claude

import (
	"encoding/json"
	"errors"
	"strings"
)

// output is a line on claude's stdout. Its type says which fields are set.
type output struct {
	Type    string `json:"type"`
	Subtype string `json:"subtype"`
	Parent  string `json:"parent_tool_use_id"`

	// stream_event
	Event struct {
		Type    string `json:"type"`
		Message struct {
			ID string `json:"id"`
		} `json:"message"`
		Delta struct {
			Text       string `json:"text"`
			StopReason string `json:"stop_reason"`
		} `json:"delta"`
	} `json:"event"`

	// assistant and user
	UUID    string `json:"uuid"`
	Message struct {
		ID         string         `json:"id"`
		Model      string         `json:"model"`
		StopReason string         `json:"stop_reason"`
		Content    []contentBlock `json:"content"`
	} `json:"message"`
	ToolResults []toolResultMeta `json:"tool_result_meta"`

	// assistant and api_retry
	ErrorCode string `json:"error"`

	// hook_response
	HookOutput string `json:"output"`

	// status
	Status string `json:"status"`

	// api_retry
	ErrorStatus  int     `json:"error_status"`
	RetryDelayMS float64 `json:"retry_delay_ms"`

	// rate_limit_event
	RateLimit struct {
		Status   string `json:"status"`
		Type     string `json:"rateLimitType"`
		ResetsAt int64  `json:"resetsAt"`
	} `json:"rate_limit_info"`

	// control_request, control_cancel_request and control_response
	RequestID string          `json:"request_id"`
	Request   controlRequest  `json:"request"`
	Response  controlResponse `json:"response"`

	// result
	Result         string   `json:"result"`
	IsError        bool     `json:"is_error"`
	Errors         []string `json:"errors"`
	APIStatus      int      `json:"api_error_status"`
	TerminalReason string   `json:"terminal_reason"`
	MessageIDs     []string `json:"user_message_uuids"`
	StopReason     string   `json:"stop_reason"`
	Denials        []struct {
		ID    string          `json:"tool_use_id"`
		Tool  string          `json:"tool_name"`
		Input json.RawMessage `json:"tool_input"`
	} `json:"permission_denials"`
}

type contentBlock struct {
	Type string `json:"type"`

	// text
	Text string `json:"text"`

	// tool_use
	ID    string          `json:"id"`
	Name  string          `json:"name"`
	Input json.RawMessage `json:"input"`

	// tool_result
	ToolUseID string          `json:"tool_use_id"`
	Content   json.RawMessage `json:"content"`
	IsError   bool            `json:"is_error"`
}

// resultText returns the text of a tool_result, whose content is a string or a list of blocks.
// A block that is not text appears as its type, such as "[image]".
func (b contentBlock) resultText() string {
	var text string
	if json.Unmarshal(b.Content, &text) == nil {
		return text
	}
	var blocks []contentBlock
	_ = json.Unmarshal(b.Content, &blocks) // Other content has no text.
	texts := make([]string, len(blocks))
	for i, block := range blocks {
		texts[i] = block.Text
		if block.Type != "text" {
			texts[i] = "[" + block.Type + "]"
		}
	}
	return strings.Join(texts, "\n")
}

// hookInput is the input of a hook_callback request.
type hookInput struct {
	Subagent  string          `json:"agent_id"`
	Tool      string          `json:"tool_name"`
	ToolInput json.RawMessage `json:"tool_input"`
	ToolUseID string          `json:"tool_use_id"`
}

type toolResultMeta struct {
	ID         string `json:"id"`
	Permission struct {
		Decision string `json:"decision"`
	} `json:"permission_decision"`
}

// parse reads a line, or gives the zero value for one that is not JSON. A
// field of an unexpected type is skipped, because different kinds of line use the same names.
func parse(line []byte) (o output) {
	var mismatch *json.UnmarshalTypeError
	if err := json.Unmarshal(line, &o); err != nil && !errors.As(err, &mismatch) {
		return output{}
	}
	return o
}
