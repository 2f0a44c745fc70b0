package gate

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/openstation-dev/openstation/internal/testkit"
)

type snapshot struct {
	Model                     string
	DisableClaudeAiConnectors bool
	Permissions               struct {
		Allow, Ask, Deny      []string
		AdditionalDirectories []string
		DefaultMode           string
	}
}

// snapshot returns agent a's, with the workspace's path in its rules as ROOT.
func (f *fixture) snapshot(extra Extra) snapshot {
	f.Helper()
	var s snapshot
	f.Must(json.Unmarshal(f.compile(extra).Settings, &s))
	for _, list := range [][]string{s.Permissions.Allow, s.Permissions.Deny} {
		for i := range list {
			list[i] = strings.ReplaceAll(list[i], "/"+Literal(f.Root), "ROOT")
		}
	}
	return s
}

func platformLocks() []string {
	return []string{"Edit(ROOT/openstation.yaml)", "Edit(ROOT/.claude/**)", "Edit(ROOT/.mcp.json)"}
}

func skill(grants string) string { return "---\ndescription: d\nallowed-tools: " + grants + "\n---\n" }

func TestSnapshotMergesAndOnlyNarrows(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "agents: {a: {}}", files{
		gateA: `{"model": "opus", "permissions": {"allow": ["Skill"], "deny": ["Read(/secret/**)"], ` +
			`"defaultMode": "bypassPermissions"}}`,
		sharedSettings: `{"permissions": {"allow": ["Edit(/okf/**)", "Skill"], "additionalDirectories": ["/shared"]}}`,
		localSettings:  `{"permissions": {"allow": ["Bash(ls)"], "additionalDirectories": ["/local"]}}`,
	})
	extra := Extra{Allow: []string{"mcp__crm__*"}, Deny: []string{"Read(//state/**)"}}
	got := f.snapshot(extra)
	testkit.Equal(t, got.Model, "opus")
	testkit.Equal(t, got.Permissions.DefaultMode, "default")
	testkit.Equal(t, got.Permissions.Ask, []string{"Bash(cd:*)"})
	testkit.Equal(t, got.Permissions.AdditionalDirectories, []string{"/shared"})
	testkit.Equal(t, got.Permissions.Allow, []string{"Skill", "Edit(ROOT/okf/**)", "mcp__crm__*"})
	testkit.Equal(t, got.Permissions.Deny,
		append([]string{"Read(ROOT/secret/**)", "Read(//state/**)"}, platformLocks()...))
	testkit.Equal(t, string(f.compile(extra).Settings), string(f.compile(extra).Settings))

	if _, err := Compile(f.Root, f.Manifest, "a", Extra{Deny: []string{"Read(x"}}); err == nil {
		t.Error("a malformed extra rule was accepted")
	}
}

func TestWhatAGrantLocks(t *testing.T) {
	t.Parallel()
	f := generated(t, "agents: {a: {allow: []}}",
		files{"pkg/mod.py": "", "cmd/x/main.go": "", "bin/run": "", "okf/a.py": "", "real/s.py": ""})
	f.Must(os.Symlink("real/s.py", f.Path("link.py")))
	for command, want := range map[string]string{
		"python3 tools/stats.py:*":               "tools/**",
		"python3.12 -u ./tools/stats.py okf/a *": "tools/**",
		`python3 "my tools/s.py"`:                "my tools/**",
		"python3 stats.py:*":                     "stats.py",
		"python3 tools/*":                        "tools/**",
		"python3 -m pkg.mod:*":                   "pkg/**",
		"python3 link.py":                        "link.py,real/**",
		".venv/bin/python tools/s.py":            ".venv/bin/**,tools/**",
		"/usr/bin/env python3 tools/s.py":        "tools/**",
		"uv run --with x tools/s.py:*":           "tools/**",
		"./bin/run okf/a.py":                     "bin/**",
		"bash bin/run okf/a.py":                  "bin/**",
		"go run ./cmd/x:*":                       "cmd/x/**",
		"cd tools && node s.js":                  "tools/**",
		"sh -c 'python3 tools/s.py'":             "tools/**",
		"make test":                              "GNUmakefile,makefile,Makefile",
		"cat okf/a.py":                           "",
		"python3:*":                              "",
		"python3 -m json.tool":                   "",
	} {
		got := strings.Join(
			f.snapshot(Extra{Allow: []string{"Bash(" + command + ")"}}).Permissions.Deny[len(platformLocks()):], ",")
		got = strings.NewReplacer("Edit(ROOT/", "", ")", "").Replace(got)
		if got != want {
			t.Errorf("Bash(%s) locks %q, want %q", command, got, want)
		}
	}
}

func TestEveryScriptIsLockedAndEveryRuntimeKnown(t *testing.T) {
	t.Parallel()
	f := generated(t, `
agents: {a: {allow: []}, b: {allow: ["Bash(python3 other/s.py:*)", "Bash(cd x && jq:*)"], `+
		`deny: "Bash(perl denied/s.pl)"}}
bridge: {inbound: {prefix: "ob:", run: [micropython, stage/s.py]}}`, files{
		".claude/skills/s/SKILL.md": skill("Read, Bash(ruby skill/s.rb:*)"),
		MCPConfig: `{"mcpServers": {"crm": {"command": "node", "args": ` +
			`["${CLAUDE_PROJECT_DIR:-.}/server/s.js"]}}}`,
		sharedSettings: `{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": ` +
			`"\"$CLAUDE_PROJECT_DIR\"/hook/s.sh"}]}]}}`,
	})
	testkit.Equal(t, f.snapshot(Extra{}).Permissions.Deny, append(platformLocks(),
		"Edit(ROOT/other/**)", "Edit(ROOT/skill/**)", "Edit(ROOT/hook/**)", "Edit(ROOT/stage/**)", "Edit(ROOT/server/**)"))
	testkit.Equal(t, Runtimes(f.Root, f.Manifest), []Runtime{
		{"jq", "the grant Bash(cd x && jq:*)"},
		{"micropython", "the handler for ob:"},
		{"node", "the MCP server crm"},
		{"python3", "the grant Bash(python3 other/s.py:*)"},
		{"ruby", "the grant Bash(ruby skill/s.rb:*)"},
	})
}

func TestToolsExistOnlyWhereGranted(t *testing.T) {
	t.Parallel()
	for agent, want := range map[string]string{
		"{allow: []}":                            "",
		"{allow: [CronCreate, AskUserQuestion]}": "",
		"{allow: [Skill, Agent(helper)]}":        " WebSearch Skill Task",
		"{allow: Skill, deny: Skill(s)}":         " Skill",
		"{allow: [Skill, Task], deny: [Skill]}":  " Task",
		"{allow: 'WebFetch(domain:a.example)'}":  " WebFetch",
		"{allow: [], approvers: operator}":       " NotebookEdit WebFetch WebSearch",
	} {
		f := generated(t, "agents: {a: "+agent+"}", files{".claude/skills/s/SKILL.md": skill("[WebSearch]")})
		testkit.Equal(t, agent+strings.Join(f.compile(Extra{}).Tools, " "), agent+"Bash Edit Glob Grep Read Write"+want)
	}
}

func TestInputs(t *testing.T) {
	t.Parallel()
	want := files{
		"CLAUDE.md": "See @docs/style.md and ask @ada.", "docs/style.md": "@../CLAUDE.md\n@deep\\ er.md",
		"docs/deep er.md":       "",
		".claude/rules/go/a.md": "", ".claude/agents/x.md": "", ".claude/skills/s/SKILL.md": "",
	}
	f := generated(t, "agents: {a: {allow: []}}", want)
	f.Save("docs/unrelated.md", "")
	names := []string{
		"CLAUDE.local.md", "AGENTS.md", ".claude/CLAUDE.md", ".claude/AGENTS.md", MCPConfig, sharedSettings, localSettings,
	}
	for name := range want {
		names = append(names, name)
	}
	for i, name := range names {
		names[i] = f.Path(name)
	}
	slices.Sort(names)
	testkit.Equal(t, Load(f.Root, f.Manifest).inputs(), names)
}

// readDenies returns deny rules, and for each path whether they cover it.
func readDenies() (string, map[string]bool) {
	return `["Read(*.key)", "Read(./secret/**)", "Read(./c/two/**)", "Read(/top)", "Read(./{x,y})"]`, map[string]bool{
		"a/k.key": true, "secret/x": true, "b/secret/x": true, "SECRET/y": true, "c/two/x": true, "top/x": true,
		"b/c/two/x": false, "b/top": false, "secrets/x": false, "x": false,
	}
}

func TestDeniesRead(t *testing.T) {
	denies, paths := readDenies()
	f := generated(t, "agents: {a: {deny: "+denies+"}}",
		files{"secret/x": "", localSettings: `{"permissions": {"deny": ["Read(~/ws/home)"]}}`})
	t.Setenv("HOME", filepath.Dir(f.Root))
	f.Must(os.Symlink("secret/x", f.Path("link")))
	paths["link"], paths["home/x"], paths["b/../secret/x"] = true, true, true
	policy := f.compile(Extra{})
	for path, want := range paths {
		if got := policy.DeniesRead(path); got != want {
			t.Errorf("DeniesRead(%s) = %v", path, got)
		}
	}
	if !f.compile(Extra{Deny: []string{"Read"}}).DeniesRead("x") {
		t.Error("a bare Read deny covers nothing")
	}
}

func TestSuggest(t *testing.T) {
	t.Parallel()
	policy := &Policy{
		root: "/ws", denies: newRules(Deny, []string{"Edit(//ws/tools/**)", "Bash(git push:*)", "mcp__shop__*"}, Place{}),
	}
	for _, c := range []struct{ tool, input, want string }{
		{"Bash", `{"command": "rm -f a"}`, "Bash(rm -f a)"},
		{"Bash", `{"command": "python3 t.py 2>/dev/null | head -1 > out/a; touch b; touch b"}`,
			"Bash(python3 t.py), Bash(touch b), Edit(./out/a)"},
		{"Bash", `{"command": "touch $(date)"}`, ""},
		{"Bash", `{"command": "python3 -c 'print(1)'"}`, ""},
		{"Bash", `{"command": "A=1"}`, ""},
		{"Bash", `{"command": "rm *.tmp"}`, ""},
		{"Bash", `{"command": "cat *.md > all"}`, "Edit(/all)"},
		{"Bash", `{"command": "cd /ws/okf && touch a"}`, ""},
		{"Bash", `{"command": "touch a; git push -f"}`, ""},
		{"Bash", `{"command": "touch a > tools/a"}`, ""},
		{"Write", `{"file_path": "/ws/tools/a.py"}`, ""},
		{"Bash", `{"command": "echo hi > .git/hooks/pre-commit"}`, ""},
		{"mcp__shop__get", `{}`, ""},
		{"CronCreate", `{}`, ""},
		{"Bash", `{"command": "cat /etc/hosts"}`, ""},
		{"Bash", `{"command": "touch 'a"}`, ""},
		{"Write", `{"file_path": "/ws/okf/[a].md"}`, `Edit(./okf/\[a\].md)`},
		{"Edit", `{"file_path": "/ws/../etc/a"}`, "Edit(//etc/a)"},
		{"Read", `{"file_path": "/etc/hosts"}`, ""},
		{"WebFetch", `{"url": "https://a.example:8443/x?key=secret"}`, "WebFetch(domain:a.example)"},
		{"Skill", `{"skill": "note"}`, "Skill(note)"},
		{"Agent", `{}`, "Task"},
		{"mcp__crm__get", `{"command": 5}`, "mcp__crm__get"},
		{"Write", `not JSON`, ""},
	} {
		if got := policy.Suggest(c.tool, json.RawMessage(c.input)); got != c.want {
			t.Errorf("Suggest(%s, %s) = %q, want %q", c.tool, c.input, got, c.want)
		}
	}
}
