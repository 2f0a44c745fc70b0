package executor

import (
	"context"
	"errors"

	"github.com/openstation-dev/openstation/services/executor/internal/claude"
	"github.com/openstation-dev/openstation/services/executor/internal/session"
)

const (
	sayOldClaude = "The Claude Code where I run is too old, so the operator has to upgrade it before I can answer."
	sayPolicy    = "My organization's Claude policy overrides my permission settings, " +
		"so I cannot run until the operator fixes that."
)

// prepare makes a process ready for the turn, and arranges for its tools and the model to know who is asking.
func (t *claudeTurn) prepare(ctx context.Context, p *session.Process) error {
	if err := t.checkProcess(ctx, p); err != nil {
		return err
	}
	t.messages.introduction = ""
	if note := directNote(t.turn); note != "" && t.session.NeedsNote(note) {
		t.messages.introduction = note
	}
	return t.writeTurnFile(p)
}

// checkProcess checks that the turn may run in the process, and reconnects the
// process's MCP servers.
func (t *claudeTurn) checkProcess(ctx context.Context, p *session.Process) error {
	p.OnSandboxRefusal(logRefusals(t.log, t.runner.hide))
	switch err := p.Ready(ctx); {
	case errors.Is(err, claude.ErrPolicy):
		return fail(sayPolicy, err)
	case errors.Is(err, claude.ErrSettings):
		return fail(sayBadGate, err)
	case err != nil:
		return fail(sayNoStart, markUnread(err))
	}
	if err := t.requireCost(p); err != nil {
		return err
	}
	if t.start == session.Cold {
		return nil // A new process has only just tried to connect to its servers.
	}
	if err := p.ReconnectMCP(ctx); err != nil {
		// The turn moves to a new process, which connects in the background.
		return fail(sayNoStart, markUnread(err))
	}
	return nil
}
