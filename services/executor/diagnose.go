package executor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/gate"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/service/diagnosis"
	"github.com/openstation-dev/openstation/internal/workspace"
	"github.com/openstation-dev/openstation/services/executor/internal/claude"
	"github.com/openstation-dev/openstation/services/executor/internal/proctree"
)

const installClaude = "run `" + claude.InstallCommand + "`"

// Diagnose checks what an executor needs: claude, its login and policy, the
// programs that grants and inbound handlers run, the transcriber, and the sandbox. It runs no turn.
func Diagnose(ctx context.Context, w service.Workspace) []diagnosis.Finding {
	return slices.Concat(checkClaude(ctx, w), checkRuntimes(w), checkTranscriber(w),
		diagnoseSandbox(w.Root, w.Manifest.Current(), w.Environ))
}

// FindClaude returns the path of the claude that an executor would run. The
// error says how to get one.
func FindClaude(env workspace.Env) (string, error) { return claude.Find(env) }

func checkClaude(ctx context.Context, w service.Workspace) []diagnosis.Finding {
	m := w.Manifest.Current()
	child := diagnosedEnv(w.Environ, w.Root, m, "")
	credentials := diagnosis.Fail("credentials", "Claude has no key, token or login",
		diagnosis.AddCredentials+"; `dev --offline` needs neither")
	if source := Credentials(w.Root, m, w.Environ); source != "" {
		credentials = diagnosis.Pass("credentials", source+" (found, not tried)")
	}
	path, findings := checkBinary(ctx, w.Environ, child)
	if path != "" {
		findings = append(findings, checkPolicy(ctx, path, child, gateSettings(w.Root, m))...)
	}
	return append(findings, credentials...)
}

// checkBinary returns a path only for a claude that can run turns.
func checkBinary(ctx context.Context, process, child workspace.Env) (string, []diagnosis.Finding) {
	path, err := claude.Find(process)
	if err != nil {
		problem, fix, _ := strings.Cut(err.Error(), ": ")
		return "", diagnosis.Fail("claude", problem, cmp.Or(fix, installClaude))
	}
	version, err := claude.Version(ctx, path, child)
	if err != nil {
		return "", diagnosis.Fail("claude", err.Error(), installClaude)
	}
	if err := claude.Supported(version); err != nil {
		return "", diagnosis.Fail("claude", fmt.Sprintf("%s (%s)", err, path), installClaude)
	}
	if claude.Untested(version) {
		return path, []diagnosis.Finding{{
			Level: diagnosis.Warning, Subject: "claude",
			Detail: fmt.Sprintf("%s at %s, and OpenStation is tested with %s to %s",
				version, path, claude.OldestVersion, claude.NewestVersion),
			Fix: "if turns or gates misbehave, " + installClaude,
		}}
	}
	return path, diagnosis.Pass("claude", version+" at "+path)
}

// checkPolicy reports what managed settings do to the gates. It has no finding
// on a machine without them.
func checkPolicy(ctx context.Context, binary string, child workspace.Env, gates [][]byte) []diagnosis.Finding {
	const subject = "managed settings"
	policy, err := claude.ReadManagedPolicy(ctx, binary, child)
	if err != nil {
		return diagnosis.Fail(subject, "claude did not report them: "+err.Error(),
			"run `claude doctor`, or "+installClaude)
	}
	var findings []diagnosis.Finding
	for _, settings := range slices.Concat([][]byte{nil}, gates) {
		if err := policy.Conflict(settings); err != nil {
			findings = diagnosis.Fail(subject, "turns are refused because "+err.Error(),
				"ask your Claude administrator to remove that setting, which is in "+claude.ManagedDir()+
					", in device management or in the account's policy")
			break
		}
	}
	if grants := policy.Grants(); len(grants) > 0 {
		findings = append(findings, diagnosis.Finding{
			Level: diagnosis.Warning, Subject: subject, Detail: "they grant every agent " + strings.Join(grants, ", "),
			Fix: "add a deny rule to each agent that must not have one of these",
		})
	}
	if policy.Present && len(findings) == 0 {
		return diagnosis.Pass(subject, "they keep the gates in effect and add no grants")
	}
	return findings
}

// gateSettings returns the settings of each agent whose gate is valid.
func gateSettings(root string, m *manifest.Manifest) (all [][]byte) {
	for _, agent := range m.AgentNames() {
		if policy, err := gate.Compile(root, m, agent, gate.Extra{}); err == nil {
			all = append(all, policy.Settings)
		}
	}
	return all
}

// Credentials names what claude would log in with for the first agent that has a
// login, given the executor's environment, or returns "". It contacts nothing, so
// it cannot tell whether the login still works.
func Credentials(root string, m *manifest.Manifest, process workspace.Env) string {
	for _, agent := range m.AgentNames() {
		env := diagnosedEnv(process, root, m, agent)
		if name := claude.FindLogin(root, env, nil).Name(); name != "" {
			return name
		}
		if policy, err := gate.Compile(root, m, agent, gate.Extra{}); err == nil {
			if name := claude.FindLogin(root, env, policy.Settings).Name(); name != "" {
				return name
			}
		}
	}
	return ""
}

// checkRuntimes accepts a program that is on the PATH of the inbound handlers or of any agent.
func checkRuntimes(w service.Workspace) (findings []diagnosis.Finding) {
	m := w.Manifest.Current()
	for _, runtime := range gate.Runtimes(w.Root, m) {
		finding := diagnosis.Fail(runtime.Program, "not on the agents' PATH, and "+runtime.NeededBy+" needs it",
			"install it, or add its folder to the PATH that openstation starts with")
		for _, agent := range append([]string{""}, m.AgentNames()...) {
			if path, err := proctree.LookPath(runtime.Program, w.Root, diagnosedEnv(w.Environ, w.Root, m, agent)); err == nil {
				finding = diagnosis.Pass(runtime.Program, path)
				break
			}
		}
		findings = append(findings, finding...)
	}
	return findings
}

// diagnosedEnv is what an agent's claude would get, or the inbound handlers if the agent is "". If
// a variable is missing, which another check reports, it returns as much as it can load.
func diagnosedEnv(process workspace.Env, root string, m *manifest.Manifest, agent string) workspace.Env {
	if child, err := workspace.ChildEnv(process, root, m, agent, nil); err == nil {
		return child
	}
	if env, err := workspace.LoadEnv(process, root, m); err == nil {
		return env
	}
	return process
}
