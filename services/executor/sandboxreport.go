package executor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/gate"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service/diagnosis"
	"github.com/openstation-dev/openstation/internal/workspace"
	"github.com/openstation-dev/openstation/services/executor/internal/sandbox"
)

const turnSandboxOn = "add `executor: {sandbox: auto}` to the manifest"

// SandboxReport says what a workspace's scripts can reach on this machine.
type SandboxReport struct {
	// Summary gives the mode and what the machine offers. MachineGaps is what the machine cannot enforce.
	Summary     string
	MachineGaps []string
	// Agents and Programs say what scripts can do, in phrases that begin with a verb. They are
	// empty if the sandbox is off. A program is named by its purpose.
	Agents, Programs map[string][]string
	Warnings         manifest.Problems
	// Errors would keep an executor from starting on any machine.
	Errors manifest.Problems
}

// ReportSandbox examines a workspace, given the environment that its executor would have. It changes nothing.
func ReportSandbox(root string, m *manifest.Manifest, process workspace.Env) SandboxReport {
	gates := gate.Load(root, m)
	if !m.Executor.Sandbox.On() {
		return SandboxReport{
			Summary: "off, so scripts can reach all that the executor's user can", Warnings: offWarnings(gates),
		}
	}
	s := surveySandbox(gates, process, Options{})
	report := SandboxReport{
		Summary: fmt.Sprintf("%s, with %s on this machine", m.Executor.Sandbox, s.machine),
		Agents:  map[string][]string{}, Programs: map[string][]string{},
	}
	for _, gap := range s.machineGaps {
		report.MachineGaps = append(report.MachineGaps, gap.Message)
	}
	for agent, profile := range s.agents {
		phrases := describeProfile(profile, "their session's folder")
		switch {
		case s.exposed[agent]:
			phrases = append(phrases, "can read Claude's credential")
		case profile.Confines() && s.proxied[agent]:
			phrases = append(phrases, "cannot read Claude's credential")
		case profile.Confines():
			phrases = append(phrases, "cannot read Claude's credential, if it is an API key or a gateway's token")
		}
		if len(m.Agents[agent].Approvers) > 0 && profile.Confines() {
			phrases = append(phrases, "keep these limits when a call is approved")
		}
		report.Agents[agent] = phrases
	}
	for purpose, profile := range s.programs {
		report.Programs[purpose] = describeProfile(profile, "a temporary folder")
	}
	// The executor may run on another machine and with another login, so these two kinds are only warnings.
	report.Errors = refusedGaps(m, s.fileGaps)
	report.Warnings = slices.Concat(refusedGaps(m, s.machineGaps), refusedGaps(m, s.loginGaps),
		acceptedGaps(m, s.loginGaps), acceptedGaps(m, s.fileGaps))
	return report
}

func describeProfile(p *sandbox.Profile, own string) []string {
	const viaProxy = " through the proxy, which a hostile script can get around"
	network := "can connect to any host"
	switch {
	case p.OpensNoPort():
		network = "cannot connect to any host"
	case len(p.Hosts) > 0:
		network = "can connect to " + strings.Join(p.Hosts, ", ") + viaProxy
	case p.Hosts != nil:
		network = "can connect to no host" + viaProxy
	}
	if !p.Confines() {
		return []string{"can read and write all that the executor's user can", network}
	}
	phrases := []string{
		"can read " + strings.Join(append([]string{"the system", "the workspace"}, p.Reads...), ", "),
		"can write " + strings.Join(append([]string{own}, p.Writes...), ", "),
		network,
	}
	if len(p.ProgramFolders) > 0 {
		phrases = append(phrases, "can also read "+strings.Join(p.ProgramFolders, ", ")+", to run the programs there")
	}
	return phrases
}

// offWarnings says what runs unconfined, and which keys do nothing.
func offWarnings(gates *gate.Workspace) (warnings manifest.Problems) {
	const exposure = " can read Claude's credential and every conversation, because the sandbox is off"
	m := gates.Manifest
	noEffect := func(keys manifest.Sandbox, path ...string) {
		if len(keys.Read)+len(keys.Write) > 0 || keys.LimitsNetwork() {
			warnings = append(warnings, m.Problem("`sandbox` has no effect, because the sandbox is off", turnSandboxOn, path...))
		}
	}
	for _, agent := range m.AgentNames() {
		noEffect(m.Agents[agent].Sandbox, "agents", agent, "sandbox")
		if grant, found := gates.ScriptGrant(agent); found {
			warnings = append(warnings,
				grant.Problem("a script that agent "+agent+" runs with "+grant.Text+exposure, turnSandboxOn))
		}
	}
	for _, program := range m.Programs() {
		noEffect(program.Sandbox, program.PathOf("sandbox")...)
	}
	if len(warnings) > 0 {
		return warnings
	}
	// Hooks, servers and handlers run without a grant. One warning is enough, since the fix is the same.
	for _, c := range gates.Commands(nil) {
		if !strings.HasPrefix(c.NeededBy, "the grant ") {
			return manifest.Problems{c.Problem(c.NeededBy+exposure, turnSandboxOn)}
		}
	}
	return nil
}

// diagnoseSandbox is the sandbox's part of Diagnose.
func diagnoseSandbox(root string, m *manifest.Manifest, process workspace.Env) (findings []diagnosis.Finding) {
	const subject = "sandbox"
	add := func(level diagnosis.Level, problems manifest.Problems) {
		for _, p := range problems.Sorted() {
			findings = append(findings, diagnosis.Finding{Level: level, Subject: subject, Detail: p.Message, Fix: p.Fix})
		}
	}
	gates := gate.Load(root, m)
	if !m.Executor.Sandbox.On() {
		add(diagnosis.Warning, offWarnings(gates))
		return findings
	}
	s := surveySandbox(gates, process, Options{})
	add(diagnosis.Failure, refusedGaps(m, s.gaps()))
	if len(findings) == 0 && s.machine.Confines() {
		findings = trySandbox(root, s.all[0], s.machine)
	}
	add(diagnosis.Warning, acceptedGaps(m, s.gaps()))
	// `check` does not warn of these, because the executor may run on another machine.
	for _, profile := range s.all {
		add(diagnosis.Warning, profile.MissingReads)
	}
	return findings
}

// trySandbox runs a program under a profile, because a container may block a system call that the launcher needs.
func trySandbox(root string, profile *sandbox.Profile, machine sandbox.Machine) []diagnosis.Finding {
	if err := profile.Try(root); err != nil {
		return diagnosis.Fail("sandbox", "a program does not start in it: "+err.Error(),
			"allow the landlock, openat2 and capset system calls in the container or the service")
	}
	return diagnosis.Pass("sandbox", "a program ran under "+machine.String())
}
