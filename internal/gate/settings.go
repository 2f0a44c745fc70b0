package gate

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/openstation-dev/openstation/internal/manifest"
)

// settings is one of Claude's settings files: a gate, or the workspace's own.
type settings struct {
	file      string
	data      []byte
	missing   bool
	generated bool // it carries the mark that Write leaves
	root      node
	rules     rules
	problems  manifest.Problems
}

func readSettings(file string) *settings {
	s := &settings{file: file}
	var err error
	if s.data, err = os.ReadFile(file); errors.Is(err, fs.ErrNotExist) {
		s.missing = true
		return s
	} else if err != nil {
		s.problems = manifest.Problems{{File: file, Message: "cannot read it: " + err.Error(), Fix: "make it a file that this user can read"}}
		return s
	}
	s.generated = bytes.Contains(s.data, []byte(generatedMark))
	s.root, s.problems = parseJSON(file, s.data)
	for _, setting := range s.root.children {
		s.checkSetting(setting)
	}
	for _, setting := range s.permissions().children {
		s.checkPermission(setting)
	}
	s.problems = append(s.problems, s.rules.problems()...)
	return s
}

func (s *settings) permissions() node { return s.root.get("permissions") }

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

func (s *settings) reject(n node, fault, fix string) {
	s.problems = append(s.problems, n.problem("invalid setting: "+fault, fix))
}

// checkKind reports whether the setting has the type that Claude demands.
func (s *settings) checkKind(n node) bool {
	const dropped = ", or Claude would ignore the whole file"
	want := kindOf(n.key)
	if want != "" && n.kind != want {
		s.reject(n, fmt.Sprintf("%q must be %s%s", n.key, want, dropped), "correct the value, or remove the key")
		return false
	}
	if want == list && len(n.texts()) != len(n.children) {
		s.reject(n, fmt.Sprintf("%q must hold only strings", n.key), "put each item in quotes")
		return false
	}
	return true
}

func (s *settings) checkSetting(n node) {
	_, nearPermissions := manifest.Nearest(n.key, []string{"permissions"})
	switch {
	case isEffect(n.key):
		s.reject(n, fmt.Sprintf("Claude does not read %q here", n.key), `move it inside "permissions"`)
	case nearPermissions && n.key != "permissions":
		s.reject(n, fmt.Sprintf("Claude does not read %q", n.key), `did you mean "permissions"?`)
	case s.checkKind(n) && n.key == "cleanupPeriodDays":
		if days, err := strconv.Atoi(string(n.raw)); err != nil || days < 1 {
			s.reject(n, `"cleanupPeriodDays" must be a whole number above 0`, "remove it: transcripts are never cleaned up")
		}
	}
}

func isEffect(key string) bool { return slices.Contains([]effect{allow, ask, deny}, effect(key)) }

func (s *settings) checkPermission(n node) {
	modes := []string{"acceptEdits", "auto", "bypassPermissions", "default", "dontAsk", "plan"}
	switch {
	case !s.checkKind(n):
	case isEffect(n.key):
		for _, item := range n.children {
			s.rules = append(s.rules, newRule(effect(n.key), item.text, item.place))
		}
	case n.key == "defaultMode" && !slices.Contains(modes, n.text):
		s.reject(n, `"defaultMode" must be one of `+strings.Join(modes, ", "), "remove it: the platform sets the mode")
	default:
		if meant, ok := manifest.Nearest(n.key, []string{"allow", "ask", "deny"}); ok {
			s.reject(n, fmt.Sprintf("Claude does not read %q", n.key), fmt.Sprintf("did you mean %q?", meant))
		}
	}
}

// onlyRules reports whether the file holds nothing that a manifest cannot say.
func (s *settings) onlyRules() bool {
	only := func(n node, keys ...string) bool {
		return !slices.ContainsFunc(n.children, func(child node) bool { return !slices.Contains(keys, child.key) })
	}
	return only(s.root, "$comment", "$schema", "permissions") && only(s.permissions(), "allow", "deny")
}

// handWritten reports whether regenerating the file could lose someone's work.
func (s *settings) handWritten() bool { return !s.missing && (!s.generated || !s.onlyRules()) }

// says reports whether the file means exactly these rules, however it is laid out.
func (s *settings) says(want rules) bool {
	return !s.missing && len(s.problems) == 0 && s.onlyRules() &&
		len(difference(want, s.rules)) == 0 && len(difference(s.rules, want)) == 0
}

// hook is something that Claude runs on an event, with no grant.
type hook struct {
	place
	event   string
	command string // "" for a hook that is not a command
	kind    string
}

func (s *settings) hooks() []hook {
	var hooks []hook
	for _, event := range s.root.get("hooks").children {
		for _, matcher := range event.children {
			for _, h := range matcher.get("hooks").children {
				hooks = append(hooks, hook{place: h.place, event: event.key, command: h.get("command").text, kind: h.get("type").text})
			}
		}
	}
	return hooks
}

// server is an entry of .mcp.json.
type server struct {
	place
	name string
	argv []string // nil for a remote server
}

func readServers(file string) ([]server, error) {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	root, problems := parseJSON(file, data)
	var servers []server
	for _, entry := range root.get("mcpServers").children {
		s := server{place: entry.place, name: entry.key}
		if command := entry.get("command").text; command != "" {
			s.argv = append([]string{command}, entry.get("args").texts()...)
		}
		servers = append(servers, s)
	}
	return servers, problems.Err()
}
