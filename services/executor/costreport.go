package executor

import (
	"fmt"
	"sync"

	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/services/executor/internal/claude"
	"github.com/openstation-dev/openstation/services/executor/internal/session"
)

const sayNoCost = "Claude Code does not report what my answers cost, " +
	"so I cannot keep to my budget until the operator fixes that."

// checkCost records whether claude reported the cost of a turn that it
// answered. If it did not and the turn is under a budget, the turn fails.
func (t *claudeTurn) checkCost(p *session.Process) error {
	isNews := t.runner.costless.set(installationOf(p), !p.ReportsCost())
	if isNews {
		t.log.Error("claude reports no cost, so turns under a budget are refused", "version", p.Plan.Version)
	}
	return t.requireCost(p)
}

// requireCost fails if the turn is under a budget and this claude is known to report no cost.
func (t *claudeTurn) requireCost(p *session.Process) error {
	if !t.runner.costless.is(installationOf(p)) {
		return nil
	}
	m, none := t.runner.manifest(), manifest.Budget{}
	if m.Agents[t.turn.Agent].Budget != none || m.People[t.turn.Person].Budget != none {
		cause := fmt.Errorf("claude %s reports no cost; replace it with `%s`", p.Plan.Version, claude.InstallCommand)
		return fail(sayNoCost, cause)
	}
	return nil
}

func installationOf(p *session.Process) claude.Installation {
	return claude.Installation{Path: p.Plan.Binary, Version: p.Plan.Version}
}

// costlessClaude remembers the installation, if any, whose latest answer came with no cost.
type costlessClaude struct {
	mu     sync.Mutex
	claude claude.Installation
}

func (c *costlessClaude) is(installation claude.Installation) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.claude == installation
}

// set returns true if the installation was not known to be costless until now.
func (c *costlessClaude) set(installation claude.Installation, noCost bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	known := c.claude == installation
	if noCost {
		c.claude = installation
	} else if known {
		c.claude = claude.Installation{}
	}
	return noCost && !known
}
