package gate

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/openstation-dev/openstation/internal/manifest"
)

// Settings is one of Claude's settings files: a gate, or the workspace's own.
type Settings struct {
	file      string
	data      []byte
	missing   bool
	generated bool // it carries the mark that Write leaves
	Root      Node
	Rules     Rules
	problems  manifest.Problems
}

func (d disk) readSettings(file string) *Settings {
	s := &Settings{file: file}
	var err error
	s.data, err = d.readFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		s.missing = true
		return s
	} else if err != nil {
		s.problems = manifest.Problems{
			{File: file, Message: "cannot read it: " + err.Error(), Fix: "make it a file that this user can read"},
		}
		return s
	}
	s.generated = bytes.Contains(s.data, []byte(generatedMark))
	s.Root, s.problems = parseJSON(file, s.data)
	for _, setting := range s.Root.Children {
		s.checkSetting(setting)
	}
	for _, setting := range s.Permissions().Children {
		s.checkPermission(setting)
	}
	s.problems = append(s.problems, s.Rules.problems()...)
	return s
}

// Permissions returns the "permissions" object.
func (s *Settings) Permissions() Node { return s.Root.Get("permissions") }

// kindOf returns the type that Claude demands of a setting, or "" for a key that
// is not checked here. The executor asks claude itself about the rest.
func kindOf(key string) kind {
	switch key {
	case "permissions", "env", "sandbox", "enabledPlugins", "modelOverrides":
		return object
	case "allow", "ask", "deny", "additionalDirectories", "claudeMdExcludes",
		"enabledMcpjsonServers", "disabledMcpjsonServers", "availableModels", "fallbackModel":
		return list
	case "model", "agent", "outputStyle", "language", "apiKeyHelper", "defaultMode":
		return text
	case "cleanupPeriodDays":
		return number
	case "blockReadsOutsideWorkingDirectories", "disableAllHooks", "enableAllProjectMcpServers",
		"includeCoAuthoredBy", "includeGitInstructions", "alwaysThinkingEnabled", "respectGitignore":
		return boolean
	}
	return ""
}

func (s *Settings) reject(n Node, fault, fix string) {
	s.problems = append(s.problems, n.Problem("invalid setting: "+fault, fix))
}

// checkKind reports whether the setting has the type that Claude demands.
func (s *Settings) checkKind(n Node) bool {
	const dropped = ", or Claude would ignore the whole file"
	want := kindOf(n.key)
	if want != "" && n.kind != want {
		s.reject(n, fmt.Sprintf("%q must be %s%s", n.key, want, dropped), "correct the value, or remove the key")
		return false
	}
	if want == list && len(n.texts()) != len(n.Children) {
		s.reject(n, fmt.Sprintf("%q must hold only strings", n.key), "put each item in quotes")
		return false
	}
	return true
}

func (s *Settings) checkSetting(n Node) {
	_, nearPermissions := manifest.Nearest(n.key, []string{"permissions"})
	switch {
	case isEffect(n.key):
		s.reject(n, fmt.Sprintf("Claude does not read %q here", n.key), `move it inside "permissions"`)
	case nearPermissions && n.key != "permissions":
		s.reject(n, fmt.Sprintf("Claude does not read %q", n.key), `did you mean "permissions"?`)
	case s.checkKind(n) && n.key == "cleanupPeriodDays":
		if days, err := strconv.Atoi(string(n.Raw)); err != nil || days < 1 {
			s.reject(n, `"cleanupPeriodDays" must be a whole number above 0`, "remove it: transcripts are never cleaned up")
		}
	}
}

func isEffect(key string) bool { return slices.Contains([]Effect{Allow, Ask, Deny}, Effect(key)) }

func (s *Settings) checkPermission(n Node) {
	modes := []string{"acceptEdits", "auto", "bypassPermissions", "default", "dontAsk", "plan"}
	switch {
	case !s.checkKind(n):
	case isEffect(n.key):
		for _, item := range n.Children {
			s.Rules = append(s.Rules, newRule(Effect(n.key), item.Text, item.Place))
		}
	case n.key == "defaultMode" && !slices.Contains(modes, n.Text):
		s.reject(n, `"defaultMode" must be one of `+strings.Join(modes, ", "), "remove it: the platform sets the mode")
	default:
		if meant, ok := manifest.Nearest(n.key, []string{"allow", "ask", "deny"}); ok {
			s.reject(n, fmt.Sprintf("Claude does not read %q", n.key), fmt.Sprintf("did you mean %q?", meant))
		}
	}
}

// onlyRules reports whether the file holds nothing that a manifest cannot say.
func (s *Settings) onlyRules() bool {
	only := func(n Node, keys ...string) bool {
		return !slices.ContainsFunc(n.Children, func(child Node) bool { return !slices.Contains(keys, child.key) })
	}
	return only(s.Root, "$comment", "$schema", "permissions") && only(s.Permissions(), "allow", "deny")
}

// handWritten reports whether regenerating the file could lose someone's work.
func (s *Settings) handWritten() bool { return !s.missing && (!s.generated || !s.onlyRules()) }

// hasExactly reports whether the file means exactly these rules, however it is laid out.
func (s *Settings) hasExactly(want Rules) bool {
	return !s.missing && len(s.problems) == 0 && s.onlyRules() &&
		len(difference(want, s.Rules)) == 0 && len(difference(s.Rules, want)) == 0
}

// Hook is something that Claude runs on an event, with no grant.
type Hook struct {
	Place
	Event   string
	Command string // "" for a hook that is not a command
	Kind    string
}

func (s *Settings) hooks() []Hook {
	var hooks []Hook
	for _, event := range s.Root.Get("hooks").Children {
		for _, matcher := range event.Children {
			for _, h := range matcher.Get("hooks").Children {
				hooks = append(hooks,
					Hook{Place: h.Place, Event: event.key, Command: h.Get("command").Text, Kind: h.Get("type").Text})
			}
		}
	}
	return hooks
}

// Server is an entry of .mcp.json.
type Server struct {
	Place
	Name string
	Argv []string // nil for a remote server

	headersHelper Node
}

func (d disk) readServers(file string) ([]Server, error) {
	data, err := d.readFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	root, problems := parseJSON(file, data)
	var servers []Server
	for _, entry := range root.Get("mcpServers").Children {
		s := Server{Place: entry.Place, Name: entry.key, headersHelper: entry.Get("headersHelper")}
		if command := entry.Get("command").Text; command != "" {
			s.Argv = append([]string{command}, entry.Get("args").texts()...)
		}
		servers = append(servers, s)
	}
	return servers, problems.Err()
}
