package claude

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/openstation-dev/openstation/internal/environ"
	"github.com/openstation-dev/openstation/internal/gate"
	"github.com/openstation-dev/openstation/internal/proctree"
)

// A Plan is how claude is launched for an agent, whatever the session.
type Plan struct {
	Binary    string
	Workspace string
	Env       environ.Env
	Policy    *gate.Policy
	// MCPServers are added to the workspace's own, in the form of .mcp.json.
	MCPServers map[string]json.RawMessage
	// Ask has claude put a call that no rule decides to us, not refuse it.
	Ask bool
}

// A Session says which conversation a process holds, and where.
type Session struct {
	// ID is a UUID.
	ID string
	// Resume is the transcript to continue, named ID.jsonl. It is empty for a
	// new session.
	Resume string
	// Dir is a folder that no other session uses.
	Dir string
	// Files is the one folder outside the workspace that the agent may read.
	Files string
}

// Fingerprint covers all that a running claude would not notice a change in.
// A process may be reused for as long as its plan's fingerprint stays the same.
func (p *Plan) Fingerprint() string {
	h := sha256.New()
	fmt.Fprintf(h, "%q %q %q %t %q\n", p.Binary, p.Policy.Agent, p.Policy.Tools, p.Ask, p.Env.List())
	if info, err := os.Stat(p.Binary); err == nil {
		fmt.Fprintln(h, info.Size(), info.ModTime().UnixNano())
	}
	h.Write(p.Policy.Settings)
	for _, input := range p.Policy.Inputs {
		content, err := os.ReadFile(input)
		fmt.Fprintf(h, "\n%q %t %d:", input, err == nil, len(content))
		h.Write(content)
	}
	return hex.EncodeToString(h.Sum(nil))
}

// LoginDir returns the config folder that holds the operator's own login.
func LoginDir(env environ.Env) string {
	home := env.Get("HOME")
	if home == "" {
		home, _ = os.UserHomeDir() // claude falls back on the account's folder too.
	}
	return cmp.Or(env.Get("CLAUDE_CONFIG_DIR"), filepath.Join(home, ".claude"))
}

// configDir is the one decision on whose claude this is. With credentials in
// its environment a session has a config folder to itself; without, it shares
// the operator's, for the sake of the login in it.
func (p *Plan) configDir(s Session) string {
	if p.Env.HasClaudeCredentials() {
		return ownConfigDir(s.Dir)
	}
	return LoginDir(p.Env)
}

func ownConfigDir(sessionDir string) string { return filepath.Join(sessionDir, "config") }

// command writes the files that the launch needs into the session's folder.
// They go by path because other users can read a process's arguments.
func (p *Plan) command(s Session) (proctree.Command, error) {
	settings, scratch := filepath.Join(s.Dir, "settings.json"), filepath.Join(s.Dir, "tmp")
	err := errors.Join(os.MkdirAll(scratch, 0o700), os.MkdirAll(s.Files, 0o700), os.WriteFile(settings, p.Policy.Settings, 0o600))
	args := []string{
		"-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose", "--include-partial-messages",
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
	if len(p.MCPServers) > 0 {
		file := filepath.Join(s.Dir, "mcp.json")
		config, invalid := json.Marshal(map[string]map[string]json.RawMessage{"mcpServers": p.MCPServers})
		err = errors.Join(err, invalid, os.WriteFile(file, config, 0o600))
		args = append(args, "--mcp-config", file)
	}
	if s.Resume != "" {
		args = append(args, "--resume", s.Resume)
	} else {
		args = append(args, "--session-id", s.ID)
	}

	env := p.Env.
		With("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"). // one message, one result
		With("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1").      // nothing passes between sessions
		With("CLAUDE_CODE_TMPDIR", scratch).
		With("CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR", "1").                             // a grant's relative path keeps its meaning
		With("CLAUDE_CODE_MAX_RETRIES", cmp.Or(p.Env.Get("CLAUDE_CODE_MAX_RETRIES"), "2")) // the default takes minutes to fail
	if p.Env.HasClaudeCredentials() {
		env = env.With("CLAUDE_CONFIG_DIR", p.configDir(s))
	}
	return proctree.Command{Path: p.Binary, Args: args, Dir: p.Workspace, Env: env}, err
}

// TranscriptDir returns where in a session's folder its transcript belongs:
// the place where claude lets an agent read its own oversized tool output.
func TranscriptDir(sessionDir, workspace string) string {
	return filepath.Join(ownConfigDir(sessionDir), "projects", projectName(workspace))
}

var notAlphanumeric = regexp.MustCompile(`[^a-zA-Z0-9]`)

// projectName is claude's folder for a workspace, but for the hash that it adds
// to a long name.
func projectName(workspace string) string {
	name := notAlphanumeric.ReplaceAllString(workspace, "-")
	return name[:min(len(name), 200)]
}

// Transcript returns the file in which a process that was launched for a new
// session keeps it, or "" while there is none.
func (p *Plan) Transcript(s Session) string {
	projects := filepath.Join(p.configDir(s), "projects")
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
	folders, _ := os.ReadDir(projects) // No folder, no transcript.
	for _, folder := range folders {
		if path := in(folder.Name()); path != "" {
			return path
		}
	}
	return ""
}
