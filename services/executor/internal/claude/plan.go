package claude

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/gate"
	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/internal/workspace"
	"github.com/openstation-dev/openstation/services/executor/internal/proctree"
	"github.com/openstation-dev/openstation/services/executor/internal/sandbox"
)

// A Plan is how claude is launched for an agent. It is the same for every session.
type Plan struct {
	Binary string
	// Version is that of the binary.
	Version   string
	Workspace string
	Env       workspace.Env
	Policy    *gate.Policy
	// Sandbox is nil if the sandbox is off.
	Sandbox *sandbox.Profile
	// MCPServers are added to the workspace's own, in the form of .mcp.json.
	MCPServers map[string]json.RawMessage
	// ToolServer is nil if the agent has none of the platform's tools.
	ToolServer *ToolServer
	// Ask makes claude send a Question for a call that no rule decides, instead of refusing the call.
	Ask bool
	// PauseAfterTools makes claude send ToolsFinished.
	PauseAfterTools bool
	// TurnTimeout is how long a command may run, unless the workspace sets a timeout.
	TurnTimeout time.Duration
	Observer    Observer
	// Log receives a panic in one of the process's goroutines.
	Log *slog.Logger

	// Tests set these. The zero values are claude's folder and 15 seconds.
	ManagedDir      string
	MonitorInterval time.Duration
}

// A Session says which conversation a process holds, and where.
type Session struct {
	// ID is a UUID.
	ID string
	// Resume is the transcript to continue, named ID.jsonl. It is empty for a
	// new session.
	Resume string
	// AtDeferredCall is set if the transcript ends with a deferred call, which the process is to make.
	AtDeferredCall bool
	// Dir is a folder that no other session uses.
	Dir string
	// Files is the one folder outside the workspace that the agent may read.
	Files string
	// FormerFiles are the paths that the Files folder had on other executors. A tool call that
	// names one of them is given Files instead.
	FormerFiles []string
}

// Fingerprint is a hash of everything that claude reads only when it starts.
// A process may be reused for as long as its plan's fingerprint stays the same.
func (p *Plan) Fingerprint() string {
	h := sha256.New()
	fmt.Fprintf(h, "%q %q %q %t %q\n", p.Binary, p.Policy.Agent, p.Policy.Tools, p.Ask, p.Env.List())
	fmt.Fprintln(h, fileStamp(p.Binary), p.TurnTimeout, p.PauseAfterTools, p.ToolServer != nil)
	h.Write(p.Policy.Settings)
	h.Write(p.Policy.InputsHash[:])
	if p.Sandbox != nil {
		p.Sandbox.Fingerprint(h)
	}
	for _, input := range managedFiles(cmp.Or(p.ManagedDir, ManagedDir())) {
		content, err := os.ReadFile(input)
		fmt.Fprintf(h, "\n%q %t %d:", input, err == nil, len(content))
		h.Write(content)
	}
	return hex.EncodeToString(h.Sum(nil))
}

// ConfigDir returns a session's own CLAUDE_CONFIG_DIR. Claude lets an agent read
// the transcripts and tool output in it, so no two sessions may share one.
func ConfigDir(sessionDir string) string { return filepath.Join(sessionDir, "config") }

// command writes the files that the launch needs into the session's folder.
// They are passed as paths because other users can read a process's arguments.
func (p *Plan) command(s Session, login Login, keys *helperKeys) (proctree.Command, error) {
	settings, scratch := filepath.Join(s.Dir, "settings.json"), filepath.Join(s.Dir, "tmp")
	err := errors.Join(os.MkdirAll(scratch, 0o700), os.MkdirAll(s.Files, 0o700), os.MkdirAll(ConfigDir(s.Dir), 0o700))
	content, wrapErr := keys.wrap(p.Policy.Settings, login.helper)
	if wrapErr == nil {
		content, wrapErr = withTurnFile(content, TurnFile(s.Dir))
	}
	if wrapErr == nil && p.Sandbox != nil && p.Sandbox.Hosts != nil {
		// Before each fetch, claude would ask a host of Anthropic's about the domain.
		content, wrapErr = withSetting(content, "skipWebFetchPreflight", json.RawMessage("true"))
	}
	err = errors.Join(err, wrapErr, writeIfChanged(settings, content))
	// A hook or an MCP server may read the turn file before the first turn.
	if !hasContent(TurnFile(s.Dir), TurnInfo{}.encode()) {
		err = errors.Join(err, WriteTurnFile(s.Dir, TurnInfo{}))
	}
	args := []string{
		"-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose",
		"--include-partial-messages",
		"--settings", settings, "--setting-sources", "project,local", "--system-prompt-snapshot", "off",
		"--tools", strings.Join(p.Policy.Tools, ","), "--add-dir", s.Files,
	}
	if p.Ask {
		args = append(args, "--permission-mode", "default", "--permission-prompt-tool", "stdio")
	} else {
		args = append(args, "--permission-mode", "dontAsk")
	}
	if p.Policy.Agent != "" {
		args = append(args, "--agent="+p.Policy.Agent)
	}
	if servers := p.allMCPServers(); len(servers) > 0 {
		file := filepath.Join(s.Dir, "mcp.json")
		config, encodeErr := json.Marshal(map[string]map[string]json.RawMessage{"mcpServers": servers})
		err = errors.Join(err, encodeErr, writeIfChanged(file, config))
		args = append(args, "--mcp-config", file)
	}
	if s.Resume != "" {
		args = append(args, "--resume", s.Resume)
	} else {
		args = append(args, "--session-id", s.ID)
	}

	env := p.Env.
		With("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"). // Each message gets exactly one result.
		With("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1").      // Sessions share no memory.
		With("CLAUDE_CODE_FORWARD_SUBAGENT_TEXT", "1").    // Claude otherwise omits a nested subagent's calls.
		With("CLAUDE_CODE_TMPDIR", scratch).
		With(workspace.EnvTurnFile, TurnFile(s.Dir)).
		With("CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR", "1") // A grant's relative path keeps its meaning.
	env = p.withRetries(env)
	if s.AtDeferredCall {
		// Claude would otherwise give up on the call if its MCP server takes over two seconds to start.
		env = env.With("CLAUDE_CODE_MCP_STARTUP_WAIT_MS", "60000")
	} else {
		env = env.With("CLAUDE_CODE_DISABLE_DEFERRED_TOOL_RESUME", "1") // A turn must not make an earlier turn's call.
	}
	if timeout := p.bashTimeout(login.env); timeout != "" {
		env = env.With("BASH_DEFAULT_TIMEOUT_MS", timeout)
	}
	if p.Sandbox == nil && !env.HasClaudeCredentials() || p.Sandbox != nil && login.isOwn() {
		if p.Sandbox != nil && p.Sandbox.Confines() {
			env = env.With(envTokenStore, tokenStore(env)) // The default is in HOME, which the sandbox replaces.
		}
		var loginErr error
		env, loginErr = shareLogin(env, ConfigDir(s.Dir))
		err = errors.Join(err, loginErr)
	}
	env = env.With("CLAUDE_CONFIG_DIR", ConfigDir(s.Dir))
	return proctree.Command{Path: p.Binary, Args: args, Dir: p.Workspace, Env: env}, err
}

// bashTimeout returns the timeout in milliseconds for a command that names none,
// or "" to leave it as it is. Claude's own default is two minutes.
func (p *Plan) bashTimeout(workspace workspace.Env) string {
	if p.TurnTimeout == 0 || workspace.Get("BASH_DEFAULT_TIMEOUT_MS") != "" {
		return ""
	}
	timeout := p.TurnTimeout.Milliseconds()
	if limit, err := strconv.ParseInt(workspace.Get("BASH_MAX_TIMEOUT_MS"), 10, 64); err == nil && limit > 0 {
		timeout = min(timeout, limit) // Claude would raise the limit to the default.
	}
	return strconv.FormatInt(timeout, 10)
}

// TranscriptDir returns where in a session's folder its transcript belongs:
// the place where claude lets an agent read its own oversized tool output.
func TranscriptDir(sessionDir, workspace string) string {
	return filepath.Join(ConfigDir(sessionDir), "projects", projectName(workspace))
}

var notAlphanumeric = lazy.Compile(`[^a-zA-Z0-9]`)

// projectName is claude's folder for a workspace, without the hash that it adds
// to a long name.
func projectName(workspace string) string {
	name := notAlphanumeric.ReplaceAllString(workspace, "-")
	return name[:min(len(name), 200)]
}

// Transcript returns the file in which a process that was launched for a new
// session keeps it, or "" while there is none.
func (p *Plan) Transcript(s Session) string {
	projects := filepath.Join(ConfigDir(s.Dir), "projects")
	in := func(project string) string {
		path := filepath.Join(projects, project, s.ID+".jsonl")
		if _, err := os.Stat(path); err != nil {
			return ""
		}
		return path
	}
	if path := in(projectName(p.Workspace)); path != "" {
		return path
	}
	folders, _ := os.ReadDir(projects) // A missing folder has no transcript.
	for _, folder := range folders {
		if path := in(folder.Name()); path != "" {
			return path
		}
	}
	return ""
}
