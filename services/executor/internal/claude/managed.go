package claude

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/openstation-dev/openstation/internal/gate"
	"github.com/openstation-dev/openstation/internal/workspace"
	"github.com/openstation-dev/openstation/services/executor/internal/proctree"
)

// A ManagedPolicy is the settings that an organization imposes on claude.
type ManagedPolicy struct {
	Present  bool
	settings settings
}

// Conflict returns an ErrPolicy if the policy switches off a part of the gate
// that has these settings.
func (m ManagedPolicy) Conflict(gateSettings []byte) error {
	hasHooks := func() bool { return len(parseSettings(gateSettings).Hooks.PreToolUse) > 0 }
	var reason string
	switch s := m.settings; {
	case s.ManagedRulesOnly:
		reason = "allowManagedPermissionRulesOnly makes claude ignore the gate's rules"
	case isFalse(s.Permissions.BlockOutsideReads):
		reason = "blockReadsOutsideWorkingDirectories is false, so an agent could read other conversations"
	case s.ManagedHooksOnly && hasHooks():
		reason = "allowManagedHooksOnly makes claude ignore the gate's PreToolUse hooks"
	case s.DisableAllHooks && hasHooks():
		reason = "disableAllHooks makes claude ignore the gate's PreToolUse hooks"
	default:
		return nil
	}
	return fmt.Errorf("%w: %s", ErrPolicy, reason)
}

// Grants describes what the policy allows every agent, in addition to its gate.
func (m ManagedPolicy) Grants() []string {
	s := m.settings
	grants := append([]string(nil), s.Permissions.Allow...)
	for _, dir := range s.Permissions.AdditionalDirectories {
		grants = append(grants, "reading "+dir)
	}
	if s.Sandbox.Enabled && !isFalse(s.Sandbox.AutoAllowBash) {
		grants = append(grants, "any command that runs in the sandbox")
	}
	return grants
}

// ReadManagedPolicy asks claude for its policy, which may come from files, from
// device management or from the account. It runs no turn, and starts claude in
// an empty folder so that no hook or MCP server of a workspace runs.
func ReadManagedPolicy(ctx context.Context, binary string, env workspace.Env) (ManagedPolicy, error) {
	dir, err := os.MkdirTemp("", "openstation-policy")
	if err != nil {
		return ManagedPolicy{}, err
	}
	defer os.RemoveAll(dir)
	supervisor, err := proctree.NewSupervisor()
	if err != nil {
		return ManagedPolicy{}, err
	}
	defer supervisor.Close()
	// Claude would otherwise start the servers in a parent folder's .mcp.json.
	const runNothing = `{"allowedMcpServers": [], "disableAllHooks": true}`
	plan := &Plan{Binary: binary, Workspace: dir, Env: env, Policy: &gate.Policy{Settings: []byte(runNothing)}}
	p, err := Start(supervisor, plan, Session{ID: "00000000-0000-4000-8000-000000000000", Dir: dir, Files: dir})
	if err != nil {
		return ManagedPolicy{}, err
	}
	defer p.Close()
	if err := p.Ready(ctx); err != nil && !errors.Is(err, ErrPolicy) {
		return ManagedPolicy{}, err
	}
	report, err := parseSettingsReport(p.reportedSettings)
	return report.managed(), err
}

// ManagedDir returns the folder that claude reads managed settings from.
func ManagedDir() string {
	if runtime.GOOS == "darwin" {
		return "/Library/Application Support/ClaudeCode"
	}
	return "/etc/claude-code"
}

// managedFiles returns the settings files in dir, lowest precedence first.
func managedFiles(dir string) []string {
	dropIns, _ := filepath.Glob(filepath.Join(dir, "managed-settings.d", "*.json")) // The pattern is valid.
	return append([]string{filepath.Join(dir, "managed-settings.json")}, dropIns...)
}
