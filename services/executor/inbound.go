package executor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/openstation-dev/openstation/internal/gate"
	"github.com/openstation-dev/openstation/internal/manifest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/executor/internal/panics"
)

const (
	defaultHandlerTimeout = 30 * time.Second
	maxHandlerOutput      = 16 << 20
	// maxHandlerCommands limits the commands that run at once, because they need no permit.
	maxHandlerCommands = 32
)

// handlerInput is what an inbound handler's command gets on stdin.
type handlerInput struct {
	Text         string `json:"text"`
	Person       string `json:"person"`
	Connector    string `json:"connector"`
	Conversation string `json:"conversation"`
	Agent        string `json:"agent"`
}

// inboundHandlers runs the manifest's bridge.inbound entries, and the schedules' `when` programs.
type inboundHandlers struct {
	root      string // the workspace
	manifest  func() *manifest.Manifest
	planner   *planner
	programs  *programRunner
	timeout   time.Duration
	semaphore chan struct{} // holds one value for each command that is running
}

// run offers the message to the handlers that match it. If none of them
// answers, the outcome is empty, and the message goes on to the agent.
func (h *inboundHandlers) run(ctx context.Context, a *assignment) (*pb.Outcome, error) {
	won, outcome, err := a.claim(ctx)
	if !won {
		return outcome, err
	}
	m := h.manifest()
	if a.turn.Background {
		return h.runCondition(ctx, a, m)
	}
	answer, err := h.firstAnswer(ctx, a, m)
	switch {
	case err != nil:
		return a.finishWithNotice(ctx, err)
	case answer != "":
		return a.finish(ctx, a.reply.answered(ctx, h.deniedToAgent(m, a.turn.Agent), answer))
	}
	outcome, err = a.store.Turns.MarkHandlersPassed(ctx, a.id)
	return cmp.Or(outcome, &pb.Outcome{}), err
}

func (h *inboundHandlers) firstAnswer(ctx context.Context, a *assignment, m *manifest.Manifest) (string, error) {
	matches := func(prefix string) bool { return strings.HasPrefix(a.turn.Envelope.Text, prefix) }
	for i, handler := range m.InboundHandlers {
		if !slices.ContainsFunc(handler.Prefixes, matches) {
			continue
		}
		if err := a.recordHandler(ctx, i+1, handler.Run); err != nil {
			return "", err
		}
		answer := handler.Reply
		if len(handler.Run) > 0 {
			output, err := h.runCommand(ctx, a, m, m.HandlerProgram(i))
			if errors.Is(err, panics.ErrRecovered) {
				return "", err // The command is not at fault.
			}
			if err != nil {
				return "", fail(sayHandlerFailed, fmt.Errorf("inbound handler %q: %w", handler.Run, err))
			}
			answer = output
		}
		answer = strings.TrimRight(answer, " \t\r\n")
		if answer != "" {
			return answer, nil
		}
	}
	return "", nil
}

// deniedToAgent applies an agent's Read deny rules, and the executor's own, to the files that a handler
// sends. If the agent's gate or the handlers' environment is invalid, every file is denied.
func (h *inboundHandlers) deniedToAgent(m *manifest.Manifest, agent string) deniesRead {
	compile := sync.OnceValues(func() (*gate.Policy, error) {
		env, err := h.planner.childEnviron(m, "")
		if err != nil {
			return nil, err
		}
		return gate.Compile(h.root, m, agent, gate.Extra{Deny: h.planner.restrictions(m, env)})
	})
	return func(path string) bool {
		policy, err := compile()
		return err != nil || policy.DeniesRead(path)
	}
}

// runCommand runs a program, and returns what it printed.
func (h *inboundHandlers) runCommand(
	ctx context.Context, a *assignment, m *manifest.Manifest, program manifest.Program,
) (string, error) {
	ctx, cancel := a.slot.withTimeout(ctx, h.timeout)
	defer cancel()
	select {
	case h.semaphore <- struct{}{}:
		defer func() { <-h.semaphore }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	return h.programs.run(ctx, programRun{
		manifest: m, program: program, inheritsCredential: true, maxOutput: maxHandlerOutput, log: a.log,
		writeInput: func(stdin io.WriteCloser) { go a.guarded(func() { writeHandlerInput(stdin, a.turn) })() },
	})
}

// writeHandlerInput ignores errors, because a command does not have to read its input.
func writeHandlerInput(stdin io.WriteCloser, turn *pb.Turn) {
	defer stdin.Close()
	_ = json.NewEncoder(stdin).Encode(handlerInput{
		Text: turn.Envelope.Text, Person: turn.Person, Agent: turn.Agent,
		Connector: turn.Envelope.Connector, Conversation: turn.Envelope.Conversation,
	})
}
