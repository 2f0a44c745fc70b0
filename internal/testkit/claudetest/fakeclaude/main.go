// Command fakeclaude takes claude's place in tests of load, and of faults that
// the real one cannot be made to show. It speaks claude's stream-json
// protocol, keeps a transcript where claude would, starts in milliseconds, and
// answers each message at once with "echo: " and its text. The texts of merged
// messages are joined by " + ".
//
// Words anywhere in a message change what it does, in the order written:
//
//	wait:N       works for N milliseconds, or until it is interrupted
//	pad:N        adds N bytes to the transcript
//	tool         makes a tool call. It waits for the PreToolUse and PostToolBatch
//	             hooks that are registered, and then takes in the messages sent so far
//	ask:NAME     makes the Bash call "deploy NAME", which runs only if the PreToolUse
//	             hook and then the answer to a can_use_tool request allow it
//	subagent-ask:NAME
//	             has a subagent make that call
//	parallel-ask:NAME
//	             makes that call as the second of two in one message
//	again:NAME   makes the call "deploy NAME" once more, if that is the last one that ran
//	ungranted:NAME
//	             is ask:NAME for the call "erase NAME"
//	remind:NAME  has the executor send the text "Reminder NAME" in two seconds
//	lines:N      adds N paragraphs of 100 characters to the echo
//	file:PATH    adds a send-files block to the echo
//	hang         works until it is interrupted or signalled
//	orphan:FILE  starts "sleep 300" in a session of its own, writes its own pid
//	             and the sleeper's to FILE, one a line, and then hangs, ignoring
//	             interrupts, SIGINT, SIGTERM and the end of its input
//	crash:TEXT   prints TEXT and the rest of the message on stderr and exits 1
//	environ      answers with its environment's variable names, one a line
//	history      answers with the session's earlier messages, one a line
//
// If a resumed transcript's last hook_deferred_tool line has no later result, the
// process makes that call at start-up, with no message. It then obeys the words
// that follow the call's, and answers the messages of that turn.
//
// If FAKE_CLAUDE_JOURNAL names a file, one JSON line is appended to it when a turn
// starts and one when it ends, so that a checker outside the services can see
// what really ran. A turn that crashes or is killed has no end. Each further
// message that a turn takes in has a line with the event "take". A tool call that
// runs has one with the event "tool", whose text is the call's id. The wait for a
// call's permission begins with "ask" and ends with "answer". A turn that goes on
// from a deferred call has "resume" in place of both "start" and "ask". The lines
// about a Bash call have its command. An end has the answer, and the event "result"
// has the result of a call that sets a reminder.
//
//	{"event":"start","ns":1798200000000000000,"pid":12,"ppid":7,"session":"…","text":"hi"}
//
// If FAKE_CLAUDE_JOURNAL_DETAILS is set too, a start also says what the process was
// given: the history, CLAUDE.md, any change to the system prompt, and the executor's
// notes before the message.
//
// If FAKE_CLAUDE_POLICY names a file, get_settings reports its present content as
// the managed settings.
//
// It reads the flags --version, --session-id, --resume (an id or a path) and
// --settings, and ignores the others. It answers the control requests
// initialize, get_settings, mcp_status and interrupt. Unlike claude, it runs a message whose
// uuid it has seen before, so that the journal shows a double run.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

const version = "2.1.328"

func main() { exitOn(run(os.Args[1:])) }

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if slices.Contains(args, "--version") {
		fmt.Println(version + " (Claude Code)")
		return nil
	}
	out := new(output)
	resume := flagValue(args, "--resume")
	session, err := openSession(flagValue(args, "--session-id"), resume)
	if err != nil {
		if resume != "" {
			out.send(result{Type: "result", Subtype: "error_during_execution", IsError: true, Errors: []string{err.Error()}})
		}
		return err
	}
	settings, err := readSettings(flagValue(args, "--settings"))
	if err != nil {
		return err
	}
	p := &process{
		out: out, session: session, settings: settings, atStart: readAtStart(args),
		inbox: make(chan queuedInput, 1024), answers: make(chan controlAnswer, 16),
	}
	var deferred *deferredTurn
	if resume != "" {
		if deferred, err = session.load(); err != nil {
			return err
		}
	}
	return p.serve(os.Stdin, deferred)
}

// flagValue finds a flag among claude's many, which package flag would reject.
func flagValue(args []string, name string) string {
	for i, arg := range args {
		if value, ok := strings.CutPrefix(arg, name+"="); ok {
			return value
		}
		if arg == name && i+1 < len(args) {
			return args[i+1]
		}
	}
	return ""
}

// readSettings takes what --settings does: a file's path, or the JSON itself.
func readSettings(value string) (json.RawMessage, error) {
	switch {
	case value == "":
		return json.RawMessage("{}"), nil
	case strings.HasPrefix(value, "{"):
		return json.RawMessage(value), nil
	}
	return os.ReadFile(value)
}

// process runs turns one at a time, and answers control requests meanwhile.
type process struct {
	out      *output
	session  *session
	settings json.RawMessage
	cost     float64 // of all turns so far
	// deployed is the name in the last "deploy" call that ran.
	deployed string
	atStart  *given
	// addedPrompt is set if a control request has changed the system prompt.
	addedPrompt atomic.Pointer[string]

	inbox   chan queuedInput
	hooks   atomic.Pointer[hooks]
	answers chan controlAnswer
}

// A queuedInput is a user's message that no turn has taken yet.
type queuedInput struct {
	input
	interrupted <-chan struct{}
}

// serve handles the input until it ends. A deferred turn, if there is one, comes before all messages.
func (p *process) serve(stdin io.Reader, deferred *deferredTurn) error {
	interrupt := make(chan struct{})
	firstInterrupt := interrupt
	var turns sync.WaitGroup
	// The turns begin after the first line of input, which registers the hooks if there are any.
	beginTurns := sync.OnceFunc(func() {
		turns.Go(func() {
			if deferred != nil {
				exitOn(p.resume(firstInterrupt, deferred))
			}
			for in := range p.inbox {
				exitOn(p.turn(in.interrupted, in.input))
			}
		})
	})

	lines := bufio.NewScanner(stdin)
	lines.Buffer(nil, 1<<30)
	for lines.Scan() {
		var in input
		if err := json.Unmarshal(lines.Bytes(), &in); err != nil {
			return fmt.Errorf("parse input line: %w", err)
		}
		switch in.Type {
		case "control_request":
			p.out.send(p.control(in))
			if in.Request.Subtype == "interrupt" {
				close(interrupt)
				interrupt = make(chan struct{})
			}
		case "control_response":
			p.answers <- in.Response
		case "user":
			in.line = slices.Clone(lines.Bytes())
			p.inbox <- queuedInput{in, interrupt}
		}
		beginTurns()
	}
	close(p.inbox)
	close(p.answers)
	turns.Wait()
	return lines.Err()
}

func (p *process) control(in input) controlResponse {
	response := controlResponse{Type: "control_response"}
	response.Response.Subtype, response.Response.RequestID = "success", in.RequestID
	switch in.Request.Subtype {
	case "initialize", "interrupt", "mcp_status":
		if in.Request.Hooks != nil {
			p.hooks.Store(&in.Request.Hooks)
		}
		if prompt := string(in.Request.SystemPrompt) + string(in.Request.AppendSystemPrompt); prompt != "" {
			p.addedPrompt.Store(&prompt)
		}
		response.Response.Response = json.RawMessage("{}")
	case "get_settings":
		policy, _ := os.ReadFile(os.Getenv("FAKE_CLAUDE_POLICY")) // no file, no policy
		if len(policy) > 0 {
			policy = fmt.Appendf(nil, `,{"source":"policySettings","settings":%s}`, policy)
		}
		response.Response.Response = fmt.Appendf(nil,
			`{"effective":%[1]s,"sources":[{"source":"flagSettings","settings":%[1]s}%[2]s],"errors":[]}`, p.settings, policy)
	default:
		response.Response.Subtype = "error"
		response.Response.Error = "Unsupported control request subtype: " + in.Request.Subtype
	}
	return response
}
