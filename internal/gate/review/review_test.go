package review

import (
	"fmt"
	"strings"
	"testing"

	"github.com/openstation-dev/openstation/internal/gate"
	"github.com/openstation-dev/openstation/internal/testkit"
)

const reviewed = `roles:
  clerk: {allow: [Skill, "Edit(./okf/**)"], deny: ["Bash(rm:*)"]}
agents:
  a:
    role: clerk
    definition: .claude/agents/a.md
    allow: ["Bash(python3 tools/stats.py:*)", mcp__crm__*]
    approvers: ada
  b: {allow: "Write(./out/**)"}
people: {ada: {telegram: 1}}
routes:
  - {people: ada, direct: true, agent: a}
  - {connector: slack, chat: C042, anyone: true, agent: b}
bridge: {inbound: {prefix: "ob:", run: [python3, tools/press.py]}}
`

func reviewedFiles() files {
	return files{
		"CLAUDE.md": "Keep notes.", "tools/stats.py": "", "tools/press.py": "",
		".claude/agents/a.md":          "---\nname: a\ndescription: d\n---\n",
		".claude/skills/note/SKILL.md": skill("Bash(git log:*)"),
		sharedSettings:                 `{"permissions": {"deny": ["Read(./private/**)"]}}`,
		gate.MCPConfig:                 `{"mcpServers": {"crm": {"command": "crm-mcp", "args": ["--key", "secret"]}}}`,
	}
}

func (f *fixture) review() Report {
	f.Helper()
	report, err := Run(f.Root, f.Manifest)
	f.Must(err)
	return report
}

func TestReviewPrints(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	generated(t, reviewed, reviewedFiles()).review().Print(&out)
	if want := `Workspace n: the manifest and 2 gates are valid.

Agent a (role clerk)
  answers      the operator; ada by DM
  may          Read, Glob, Grep                read the workspace                       needs no grant
               ls, cat, grep, ...              run commands that only read it           needs no grant
               Skill                           use skills: note                         openstation.yaml:3
               Edit(./okf/**)                  write files under okf/                   openstation.yaml:3
               Bash(python3 tools/stats.py:*)  run it, with any arguments               openstation.yaml:8
               mcp__crm__*                     call every tool of server crm            openstation.yaml:8
               Bash(git log:*)                 run it, with any arguments (skill note)  .claude/skills/note/SKILL.md:3
  may not      Bash(rm:*)                      run it, with any arguments               openstation.yaml:3
               Read(./private/**)              read files under private/                .claude/settings.json:1
  but          a Read deny does not stop ` + "`grep -r`" +
		`, which needs no grant and prints denied files in the workspace
               a Read deny does not bind the programs that these grants run: ` +
		`Bash(python3 tools/stats.py:*), Bash(git log:*)
               a Read deny does not bind inbound handlers, hooks or MCP servers
  the rest     is put to ada

Agent b
  answers      the operator; ANYONE on slack in C042 (unless route 1 matches first)
  may          Read, Glob, Grep    read the workspace              needs no grant
               ls, cat, grep, ...  run commands that only read it  needs no grant
               Write(./out/**)     nothing: see the warning        openstation.yaml:10
  may not      Read(./private/**)  read files under private/       .claude/settings.json:1
  but          a Read deny does not stop ` + "`grep -r`" +
		`, which needs no grant and prints denied files in the workspace
               a Read deny does not bind inbound handlers, hooks or MCP servers
  the rest     is refused and logged

Every agent
  never edits  openstation.yaml, .claude/, .mcp.json, tools/
  never reads  outside the workspace, except its attachments and any folder listed above
  also runs    python3 tools/press.py  handler for ob:  openstation.yaml:15
               crm-mcp                 MCP server crm   .mcp.json:1

openstation.yaml:10: warning: Write(./out/**) matches nothing: Claude checks every write against Edit rules
  fix: write Edit(./out/**)

1 warning.
`; out.String() != want {
		t.Errorf("got:\n%s\nwant:\n%s", &out, want)
	}
}

func TestRuleWarnings(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "agents: {a: {}}",
		files{"tools/s.py": "", "s.py": "", gate.MCPConfig: `{"mcpServers": {"my.crm": {"url": "x"}}}`})
	for rule, want := range map[string]string{
		"Bash":                         "any command",
		"Bash(*)":                      "any command",
		"Bash(python3:*)":              "any code through python3",
		"Bash(/usr/bin/python3 -u *)":  "any code through python3",
		"Bash(uv run python*)":         "any code through uv",
		"Bash(git:*)":                  "any code through git",
		"Bash(* --help)":               "choose the program",
		"Bash(rm:*)":                   "destroy",
		"Bash(rm -rf *)":               "destroy",
		"Bash(curl:*)":                 "any host",
		"Bash(env)":                    "every secret",
		"Edit(./**)":                   "almost any file",
		"Write":                        "outside the workspace",
		"WebFetch":                     "any site",
		"Task(helper)":                 "does not keep",
		"Write(./dir/**)":              "write Edit(./dir/**)",
		"Edit(./*.{md,txt})":           "a rule for each",
		"Edit(./tools/cache/**)":       "no agent may edit tools",
		"Edit(/etc/**)":                "Edit(//etc/**)",
		"Bash(cd okf)":                 "put the cd in a script",
		"Skills":                       "did you mean Skill?",
		"Skill(simplify)":              "bundled skills are off",
		"Bash(npm view:*)":             "",
		"CronCreate":                   "no tool of that name",
		"mcp__mycrm__*":                "did you mean my_crm?",
		"Bash(python3 s.py:*)":         "only the file is locked",
		"Bash(python3 tools/typo.py)":  "does not exist",
		"Bash(python3 tools/s.py a *)": "",
		"Bash(git log:*)":              "",
		"Bash(rm out/a)":               "",
		"Bash(mycli *)":                "",
		"Edit(/okf/**)":                "",
		"mcp__my_crm__get":             "",
	} {
		f.Save(gateA, fmt.Sprintf(`{"permissions": {"allow": ["Bash(python3 tools/s.py)",%s%q]}}`, "\n", rule))
		warnings := f.review().Warnings
		if want == "" && len(warnings) == 0 {
			continue
		}
		if want == "" || len(warnings) != 1 || warnings[0].Place() != gateA+":2" ||
			!strings.Contains(warnings.Error(), want) {
			t.Errorf("%s: want %q, got:\n%v", rule, want, warnings)
		}
	}
}

func TestWarningsBeyondTheGate(t *testing.T) {
	t.Parallel()
	f := generated(t, `agents: {a: {allow: Skill}}
routes: [{anyone: true, agent: a}]
connectors: {telegram: {token: "${T}"}, email: {address: a, imap: i, smtp: s, password: p,
  trust_unauthenticated: true}}`, files{
		".claude/agents/h.md":       "---\nname: h\npermissionMode: acceptEdits\n---\n",
		"../.claude/commands/up.md": skill("Bash"),
		".claude/skills/s/SKILL.md": "---\ndescription: a: b\nallowed-tools:\n  - Bash(rm:*)\n---\n",
		gate.Path("gone"):           "{\"$comment\": \"Generated by `openstation gates write`\"}",
		sharedSettings: `{"permissions": {"defaultMode": "acceptEdits"},` + "\n" +
			`"sandbox": {"enabled": true}}`,
		localSettings:  `{"permissions": {"allow": ["Bash(ls \u202e)"]}}`,
		gate.MCPConfig: "{",
	})
	report := f.review()
	want := []string{
		".claude/agents/h.md:3: no agent may start subagent h",
		".claude/settings.gone.json: this gate was generated for an agent that is no longer",
		".claude/settings.json:1: defaultMode acceptEdits has no effect",
		".claude/settings.json:2: with the sandbox on",
		".claude/settings.local.json:1: these grants reach every agent",
		".claude/skills/s/SKILL.md:3: Bash(rm:*) lets the agent destroy",
		".mcp.json:1: invalid JSON",
		f.Path("../.claude/commands/up.md") + ":3: Bash lets the agent run any command",
		"openstation.yaml:3: anyone can reach agent a, which has side effects",
		"openstation.yaml:4: connectors.email.password is written in the manifest",
		"openstation.yaml:5: trust_unauthenticated",
	}
	if len(report.Warnings) != len(want) {
		t.Fatalf("got:\n%v", report.Warnings)
	}
	for i, warning := range report.Warnings {
		if !strings.HasPrefix(warning.String(), want[i]) {
			t.Errorf("got  %s\nwant %s", warning, want[i])
		}
	}
	var out strings.Builder
	report.Print(&out)
	if strings.Contains(out.String(), "\u202e") {
		t.Error("a rule can reorder the text of the review")
	}
}

func TestReviewListsACredentialHelperWithoutItsArguments(t *testing.T) {
	t.Parallel()
	f := generated(t, "agents: {a: {allow: []}}",
		files{sharedSettings: `{"apiKeyHelper": "TOKEN=secret auth/key.sh secret"}`})
	testkit.Equal(t, f.review().RunsWithoutGrant, []Entry{{"auth/key.sh", "setting apiKeyHelper", sharedSettings + ":1"}})
}

func FuzzReview(f *testing.F) {
	f.Add(`{"permissions": {"allow": ["Bash(python3 a/*.py && cd x)", "Edit(/)"]}, "hooks": {"Stop": [5]}}`)
	f.Add(`{"permissions": {"allow": ["Bash( )", "Bash(')", "Bash(sh -c '')"], "deny": ["Read([)"]}}`)
	f.Fuzz(func(t *testing.T, content string) {
		w := newFixture(t, "agents: {a: {}}", files{gateA: content, gate.MCPConfig: content})
		_, reviewErr := Run(w.Root, w.Manifest)
		if _, err := gate.Compile(w.Root, w.Manifest, "a", gate.Extra{}); (err == nil) != (reviewErr == nil) {
			t.Fatalf("Compile: %v\nRun: %v", err, reviewErr)
		}
	})
}

func BenchmarkCompile(b *testing.B) {
	f := generated(b, reviewed, reviewedFiles())
	for b.Loop() {
		_, err := gate.Compile(f.Root, f.Manifest, "a", gate.Extra{})
		f.Must(err)
	}
}
