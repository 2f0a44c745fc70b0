package claude

import (
	"cmp"
	"encoding/json"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/openstation-dev/openstation/services/executor/internal/proctree"
	"github.com/openstation-dev/openstation/services/executor/internal/proxy"
	"github.com/openstation-dev/openstation/services/executor/internal/sandbox"
)

// serverLogDelay is how long to wait for claude's logs of its MCP servers, which it writes once a second.
const serverLogDelay = 2 * time.Second

// A confinement is a process's sandbox. Its zero value stands for no sandbox.
type confinement struct {
	process *sandbox.Process
	proxied bool
	home    string

	mu     sync.Mutex
	report func(sandbox.Refusal) // may be nil
	// serverLogs is nil until an MCP server has failed. It reads the servers' logs.
	serverLogs *time.Timer
}

// start runs claude's command, in the plan's sandbox if it has one.
func (c *confinement) start(
	supervisor *proctree.Supervisor, plan *Plan, s Session, login Login, command proctree.Command, keys *helperKeys,
) (*proctree.Process, error) {
	if plan.Sandbox == nil {
		return supervisor.Start(command)
	}
	c.proxied, c.home, c.report = login.Proxied(), sandbox.HomeDir(s.Dir), plan.Observer.Refused
	launch := sandbox.Launch{
		Dir: s.Dir, Read: []string{s.Files}, Write: []string{ConfigDir(s.Dir)},
		Refused: c.refused, Log: cmp.Or(plan.Log, slog.Default()),
	}
	if keys.file != "" {
		launch.Write = append(launch.Write, keys.file)
	}
	if c.proxied {
		launch.Model, launch.TokenVariables = proxiedModel(command.Env)
		command.Env = WithoutCredential(command.Env)
	}
	if plan.Sandbox.Hosts != nil {
		// Claude's own telemetry and update checks would otherwise fill the log with refusals.
		command.Env = command.Env.With("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
	}
	command.Args = append(command.Args, "--include-hook-events") // They show what a hook was refused.
	var err error
	if c.process, err = plan.Sandbox.Start(supervisor, command, launch); err != nil {
		return nil, err
	}
	return c.process.Process, nil
}

// Proxied reports whether the process's model calls pass through the proxy.
func (p *Process) Proxied() bool { return p.sandbox.proxied }

// BeginTurn lets the process call the model until end is called. If the process
// is proxied, the meter is asked about each call. The meter may be nil.
func (p *Process) BeginTurn(meter proxy.Meter) (end func()) {
	if !p.Proxied() {
		return func() {}
	}
	return p.sandbox.process.Proxy.BeginTurn(meter)
}

// OnSandboxRefusal replaces the function that is told what the sandbox refuses.
func (p *Process) OnSandboxRefusal(report func(sandbox.Refusal)) {
	p.sandbox.mu.Lock()
	defer p.sandbox.mu.Unlock()
	p.sandbox.report = report
}

func (c *confinement) refused(r sandbox.Refusal) {
	c.mu.Lock()
	report := c.report
	c.mu.Unlock()
	if report != nil {
		report(r)
	}
}

// observe looks for refusals in a line of claude's output that has the result of a tool or a hook.
func (c *confinement) observe(out *output, line []byte) {
	if c.process == nil || out.Type != "user" && out.Type != "system" || !sandbox.MayShowRefusal(line) {
		return
	}
	texts := []string{out.HookOutput}
	for _, block := range out.Message.Content {
		texts = append(texts, block.resultText())
	}
	c.process.ReportRefusals(strings.Join(texts, "\n"))
}

// serverFailed arranges for the servers' logs to be read once claude has written the failure to them.
func (c *confinement) serverFailed() {
	if c.process == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.serverLogs == nil {
		c.serverLogs = time.AfterFunc(serverLogDelay, c.observeServers)
	} else {
		c.serverLogs.Reset(serverLogDelay)
	}
}

// stopped reads the servers' logs now if that is still due. Claude writes them when it exits.
func (c *confinement) stopped() {
	c.mu.Lock()
	due := c.serverLogs != nil && c.serverLogs.Stop()
	c.mu.Unlock()
	if due {
		c.observeServers()
	}
}

// observeServers looks for refusals in what failed MCP servers have printed, which claude keeps only in log files.
func (c *confinement) observeServers() {
	home, err := os.OpenRoot(c.home)
	if err != nil {
		return
	}
	defer home.Close()
	printed := map[string]bool{}
	logs, _ := fs.Glob(home.FS(), ".cache/claude-cli-nodejs/*/mcp-logs-*/*.jsonl") // The pattern is valid.
	for _, name := range logs {
		file, err := home.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			continue
		}
		var entry struct {
			Error string `json:"error"`
		}
		for entries := json.NewDecoder(io.LimitReader(file, 1<<20)); entries.Decode(&entry) == nil; {
			printed[strings.TrimPrefix(entry.Error, "Server stderr: ")] = true
		}
		_ = file.Close()
	}
	c.process.ReportRefusals(strings.Join(slices.Sorted(maps.Keys(printed)), "\n"))
}
