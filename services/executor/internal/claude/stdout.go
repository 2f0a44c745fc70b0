package claude

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"strings"

	"github.com/openstation-dev/openstation/services/executor/internal/panics"
)

// read reads claude's output until it ends, and then closes the events channel.
func (p *Process) read() {
	defer close(p.events)
	lines := bufio.NewReader(p.tree.Stdout)
	var early bytes.Buffer
	p.startErr = panics.Catch(p.log, func() error { return p.readSettings(lines, &early) })
	close(p.started)
	if p.startErr == nil {
		go p.closeOnPanic(p.monitor)
	}
	p.closeOnPanic(func() { p.readEvents(bufio.NewReader(io.MultiReader(&early, lines))) })
}

// closeOnPanic calls f, and ends claude if f panics. A running turn then fails
// as it does when claude crashes.
func (p *Process) closeOnPanic(f func()) {
	err := panics.Catch(p.log, func() error {
		f()
		return nil
	})
	if err != nil {
		p.Close()
	}
}

func (p *Process) readEvents(lines *bufio.Reader) {
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		out := parse(line)
		p.observe(&out, line)
		p.cost.observe(&out, line)
		if p.answerProtocol(&out) {
			continue
		}
		events := out.events()
		if out.Type == "control_request" && len(events) == 0 {
			response := &controlResponse{Subtype: "error", RequestID: out.RequestID, Error: "not supported"}
			p.write(input{Type: "control_response", Response: response})
		}
		for _, event := range events {
			select {
			case p.events <- event:
			case <-p.closing:
				return
			}
		}
	}
}

// readSettings reads up to the answer to get_settings, and checks that answer. It copies claude's own
// requests to early, because a process that resumes at a deferred call can make one before it answers.
func (p *Process) readSettings(lines *bufio.Reader, early *bytes.Buffer) error {
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return startFailure(p.exit())
		}
		switch out := parse(line); {
		case out.Type == "result" && out.IsError:
			return startFailure(out.result().Err)
		case p.answerProtocol(&out):
		case out.Type == "control_request":
			early.Write(line)
		case out.Type != "control_response" || out.Response.RequestID != settingsRequest:
		case out.Response.Subtype != "success":
			return fmt.Errorf("claude cannot report its settings, so upgrade it: %s", out.Response.Error)
		default:
			p.reportedSettings = parseQueryReply(line).Response
			return checkSettings(p.reportedSettings, p.plan.Policy.Settings)
		}
	}
}

func startFailure(cause error) error {
	for _, sign := range []string{"No conversation found", "Failed to resume session"} {
		if strings.Contains(cause.Error(), sign) {
			return fmt.Errorf("%w: %w", ErrNoSession, cause)
		}
	}
	return cause
}
