package manifest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"
)

const minimal = "name: n\nagents: {a: {}}\n"

func mustParse(t testing.TB, text string) *Manifest {
	t.Helper()
	m, err := Parse(FileName, []byte(text))
	if err != nil {
		t.Fatalf("Parse:\n%v", err)
	}
	return m
}

func sample(t testing.TB) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", FileName))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func diff(want, got *Manifest) string {
	return cmp.Diff(want, got, cmpopts.IgnoreUnexported(Manifest{}),
		cmp.Comparer(func(a, b *time.Location) bool { return a.String() == b.String() }))
}

func TestLoadReadsEveryKey(t *testing.T) {
	t.Parallel()
	got, err := Load("testdata")
	if err != nil {
		t.Fatal(err)
	}
	noFlags := map[string]bool{}
	want := &Manifest{
		Name:     "notes",
		Env:      map[string]Template{"CRM_TOKEN": "${CRM_TOKEN}"},
		EnvFile:  "~/.config/openstation/notes.env",
		Timezone: time.UTC,
		Roles: map[string]Rules{
			"reader": {Allow: []string{"Skill"}},
			"clerk":  {Allow: []string{"Skill", "Edit(./okf/**)"}, Deny: []string{"Bash(rm:*)"}},
		},
		Agents: map[string]Agent{
			"notes": {
				Definition: ".claude/agents/notes.md", Role: "clerk",
				Allow:     []string{"Bash(python3 tools/stats.py:*)"},
				Approvers: []string{"ada"}, WrittenApprovers: []string{"ada"}, Budget: Budget{DailyUSD: new(5.0)},
				Approval: defaultApproval(),
			},
			"lookup": {Role: "reader", Approval: defaultApproval()},
		},
		People: map[string]Person{
			"ada": {IDs: map[string][]string{"telegram": {"1001"}, "slack": {"U0123"}, "email": {"ada@example.com"}}},
			"bob": {IDs: map[string][]string{"telegram": {"1002"}}, Budget: Budget{MonthlyUSD: new(0.0)}},
		},
		Routes: []Route{
			{People: []string{"ada"}, WrittenPeople: []string{"ada"}, Agent: "notes", Agents: []string{"notes"}},
			{Connectors: []string{"slack"}, Chats: []string{"C042"}, Anyone: true, Agent: "lookup", Agents: []string{"lookup"}},
			{Agent: "lookup", Agents: []string{"lookup"}},
		},
		Connectors: Connectors{
			"telegram": {Values: map[string]Template{"token": "${TELEGRAM_BOT_TOKEN}"}, Flags: noFlags},
			"slack": {
				Values: map[string]Template{"bot_token": "${SLACK_BOT_TOKEN}", "app_token": "${SLACK_APP_TOKEN}"},
				Flags:  noFlags,
			},
			"email": {Flags: noFlags, Values: map[string]Template{
				"address": "notes@example.com", "imap": "imaps://mail.example.com", "smtp": "smtps://mail.example.com",
				"username": "notes@example.com", "password": "${MAIL_PASSWORD}", "authserv_id": "mx.example.com",
			}},
			"http": {
				Values: map[string]Template{"listen": "127.0.0.1:8080"}, Flags: noFlags,
				Tokens: map[string]Template{"ada": "${ADA_TOKEN}"},
			},
		},
		InboundHandlers: []InboundHandler{
			{Prefixes: []string{"ob:"}, Run: []string{"python3", "tools/press.py"}},
			{Prefixes: []string{"ping"}, Reply: "pöng"},
		},
		Schedules: map[string]Schedule{"digest": {
			Cron: "0 9 * * 1-5", Timezone: time.FixedZone("Europe/Berlin", 0),
			Job: Job{Agent: "notes", Message: "Summarise the open notes.", Deliver: &Destination{"telegram", "1001"}},
		}},
		Triggers: map[string]Trigger{"ci": {
			Secret: "${CI_HOOK_SECRET}",
			Job:    Job{Agent: "lookup", Message: "A build finished.", Deliver: &Destination{"slack", "C042"}},
		}},
		Limits:    Limits{Concurrency: 4, Reserved: 2, TurnTimeout: 90 * time.Second, MessagesPerMinute: 6},
		Executor:  Executor{Kind: Oneshot, Slots: 4, MaxWarm: 2, IdleTimeout: time.Hour, Sandbox: SandboxOff},
		Record:    Record{Text: true},
		Retention: Retention{Record: 90 * day},
	}
	if d := diff(want, got); d != "" {
		t.Error(d)
	}
	if got := strings.Join(got.Configured(), " "); got != "telegram slack email http scheduler" {
		t.Errorf("Configured = %s", got)
	}
	if got := got.Problem("", "", "roles", "clerk", "deny",
		"Bash(rm:*)").Place(); got != "testdata/openstation.yaml:8" {
		t.Errorf("the rule is placed at %s", got)
	}
}

func TestDefaults(t *testing.T) {
	t.Parallel()
	want := &Manifest{
		Name:     "n",
		Timezone: time.UTC,
		Agents: map[string]Agent{
			"a": {Approval: Approval{Self: true, Remember: true, Needed: 1, Timeout: 5 * time.Minute}},
		},
		Limits: Limits{Concurrency: 3, Reserved: 1, Waiting: 32, TurnTimeout: 30 * time.Minute,
			MessagesPerMinute: 60},
		Executor: Executor{
			Kind: Resident, Slots: 3, MaxWarm: 8, Spares: 1, IdleTimeout: 15 * time.Minute, Sandbox: SandboxOff,
		},
		Record:    Record{Text: true},
		Retention: Retention{Record: 90 * day},
	}
	for _, rest := range []string{"", "limits:\nexecutor:\nbridge:\nconnectors:\nroutes:\nrecord:\nretention:\n"} {
		if d := diff(want, mustParse(t, minimal+rest)); d != "" {
			t.Error(d)
		}
	}
	if m := mustParse(t, minimal+"limits: {concurrency: 1}"); m.Limits.Reserved != 0 || m.Executor.Slots != 1 {
		t.Errorf("with one permit: %+v %+v", m.Limits, m.Executor)
	}
	m := mustParse(t, minimal+"triggers: {t: {secret: s, agent: a, message: m}}")
	if listen := m.Connectors[ConnectorHTTP].Values["listen"]; listen != "127.0.0.1:8080" {
		t.Errorf("a trigger listens on %q", listen)
	}
}

func TestSameMeaningHoweverSaved(t *testing.T) {
	t.Parallel()
	clean := sample(t)
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, text := range map[string]string{
		"BOM":              "\ufeff" + clean,
		"CRLF":             edit("\n", "\r\n"),
		"UTF-16LE":         utf16(unicode.LittleEndian),
		"UTF-16BE":         utf16(unicode.BigEndian),
		"document markers": "---\n" + clean + "---\n",
		"quoted scalars": edit("1001", `"1001"`, "anyone: true", `anyone: "true"`, "concurrency: 4",
			`concurrency: '4'`),
		"yes for true":    edit("anyone: true", "anyone: Yes"),
		"bare for a list": edit("[ada]", "ada", "[Skill]", "Skill", `["ob:"]`, `"ob:"`),
		"list for a bare": edit("slack: U0123", "slack: [U0123]", "connector: slack, chat: C042, any",
			"connector: [slack], chat: [C042], any"),
		"mail case": edit("ada@example.com", `"Ada L <Ada@Example.COM>"`),
		"anchors":   edit("telegram: 1001", "telegram: &ada 1001", "chat: 1001", "chat: *ada"),
		"merge keys": edit("{people: [ada], agent: notes}", "&first {people: [ada], agent: notes}",
			"{agent: lookup}", "{<<: [{agent: lookup}, {agent: notes}]}", "{role: reader}",
			"{<<: {role: clerk}, role: reader}"),
	} {
		t.Run(name, func(t *testing.T) {
			if text == clean {
				t.Fatal("the edit changed nothing")
			}
			if d := diff(mustParse(t, clean), mustParse(t, text)); d != "" {
				t.Error(d)
			}
		})
	}
}

func TestIdsStayAsWritten(t *testing.T) {
	t.Parallel()
	m := mustParse(t,
		minimal+"routes: {chat: [007, 1e3, 0x1F, no, 1.50, -1001234567890123456789, 2026-01-01], agent: a}")
	if got, want := strings.Join(m.Routes[0].Chats,
		" "), "007 1e3 0x1F no 1.50 -1001234567890123456789 2026-01-01"; got != want {
		t.Errorf("chats = %s, want %s", got, want)
	}
}

func TestProblems(t *testing.T) {
	t.Parallel()
	const job = "agent: a, message: m"
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	for _, c := range []struct {
		text string
		line int
		want string // in the message or the fix
	}{
		{"", 1, "is empty"},
		{"# only a comment\n---\n", 1, "is empty"},
		{"- a\n", 1, "must be a mapping"},
		{"name: n\n", 1, "has no agents"},
		{"name: n\nagents:\n", 2, "names no agent"},
		{"name: n\nagents: [a]\n", 2, "must be a mapping"},
		{"name: n\nagents:\n\ta: {}\n", 3, "tab"},
		{"name: n\nagents:\n  a:\n    role: x\n  \tallow: []\n", 5, "tab"},
		{"name: n\nagents:\n  a:\n    allow: []\n    deny: []\n   role: x\npeople:\n", 6, "invalid YAML"},
		{"```yaml\n" + minimal + "```\n", 1, "remove the ```"},
		{"name:\u00a0n\nagents: {a: {}}\n", 2, "no-break space"},
		{minimal + "name: m\n", 3, `duplicate key "name" in the manifest, first on line 1`},
		{"name: n\nagents:\n  a:\n  a:\n", 4, `duplicate key "a"`},
		{minimal + "---\nname: m\n", 4, "second YAML document"},
		{minimal + "# caf\xe9\n", 3, "UTF-8"},
		{minimal + "#" + strings.Repeat("x", maxSize), 0, "1 MiB"},
		{bomb, 5, "alias limit"},
		{minimal + "roles: &r {x: *r}\n", 3, "alias limit"},
		{minimal + "\nroles: *nowhere\n", 4, "define the anchor"},
		{minimal + "roles: {<<: text}\n", 3, "not a mapping"},
		{minimal + "connectors:\n  telegram: {token: ${T}}\n", 4, `"${NAME}"`},

		{minimal + "poeple: {ada: {}}\n", 3, `did you mean "people"?`},
		{"Name: n\nagents: {a: {}}\n", 1, `did you mean "name"?`},
		{minimal + "limits: {zzzzzz: 1}\n", 3, "use one of: concurrency, messages_per_minute"},
		{minimal + "permissions: {}\n", 3, ".claude/settings.<agent>.json"},
		{minimal + "mcp_servers: {}\n", 3, ".mcp.json"},
		{"name: n\nagents:\n  a: {mcp: {}}\n", 3, ".mcp.json"},
		{"name: n\nagents:\n  a: {prompt: hi}\n", 3, "CLAUDE.md"},
		{"name: n\nagents:\n  a: {system_prompt: hi}\n", 3, "CLAUDE.md"},
		{"name: n\nagents:\n  a: {model: opus}\n", 3, ".claude/agents/<agent>.md"},
		{"name: n\nagents:\n  a: {tools: [Bash]}\n", 3, ".claude/agents/<agent>.md"},

		{"name: my.notes\nagents: {a: {}}\n", 1, "cannot be a name"},
		{"name: a--b\nagents: {a: {}}\n", 1, "cannot be a name"},
		{"name: " + strings.Repeat("n", 49) + "\nagents: {a: {}}\n", 1, "cannot be a name"},
		{"name: n\nagents: {../a: {}}\n", 2, "cannot be a name"},
		{"name: n\nagents: {Local: {}}\n", 2, "settings.local.json"},
		{"name: n\nagents: {a: {}, A: {}}\n", 2, "share a gate"},
		{"name: n\nagents: {a: {definition: ../a.md}}\n", 2, "outside the workspace"},
		{"name: n\nroles: {clerk: {}}\nagents: {a: {role: clrek}}\n", 3, `did you mean "clerk"?`},
		{"name: n\nagents: {a: {approvers: ada}}\n", 2, `unknown approver "ada"`},
		{"name: n\nagents: {a: {budget: {daily_usd: $5}}}\n", 2, "US dollars"},
		{"name: n\nagents: {a: {budget: {daily_usd: NaN}}}\n", 2, "US dollars"},
		{"name: n\nagents:\n  a:\n    allow:\n      - Bash(git commit: *)\n", 5, "in quotes"},
		{"name: n\nagents: {a: {}, b: {}}\npeople: {ada: {}}\n", 2, "no routes"},

		{minimal + "people: {operator: {}}\n", 3, "terminal"},
		{minimal + "people: {'telegram:1': {}}\n", 3, "person's name"},
		{minimal + "people: {" + strings.Repeat("é", 65) + ": {}}\n", 3, "person's name"},
		{minimal + "people:\n  ada: {email: a@x.org}\n  bob: {email: A@X.org}\n", 5, "both ada and bob"},
		{minimal + "people: {ada: {telegram: '@ada'}}\n", 3, "not an id"},
		{minimal + "people: {ada: {telegram: 1.001E+3}}\n", 3, "is a number"},
		{minimal + "people: {ada: {discord: ada_l}}\n", 3, "a Discord id is a number"},
		{minimal + "people: {ada: {discord: \u200e80351110224678912}}\n", 3, "has an invisible character"},
		{minimal + "routes: [{chat: '<#1280>', connector: discord, agent: a}]\n", 3, "a Discord id is a number"},
		{minimal + "routes: [{connector: discord, chat: general, agent: a}]\n", 3, "a Discord id is a number"},
		{minimal + "routes: [{connector: discord, chat: [1, 'https://discord.com/channels/1/2'], agent: a}]\n", 3, "number"},
		{minimal + "people: {ada: {slack: 'U1, U2'}}\n", 3, "as a list"},
		{minimal + "people: {ada: {slack: '${ID}'}}\n", 3, "variable"},
		{minimal + "people: {ada: {email: '*@x.org'}}\n", 3, "mail address"},

		{minimal + "routes: [{agent: b}]\n", 3, `unknown agent "b"`},
		{minimal + "routes: [{direct: true}]\n", 3, "has no agent"},
		{minimal + "routes: [{agnet: a}]\n", 3, `did you mean "agent"?`},
		{minimal + "routes:\n  - agents:\n      - a\n      - b\n", 6, `unknown agent "b"`},
		{minimal + "routes: [{agents: []}]\n", 3, "is empty"},
		{minimal + "routes: [{agents: [a, a]}]\n", 3, `names "a" twice`},
		{minimal + "routes: [{agent: a, agents: [a]}]\n", 3, "both `agent` and `agents`"},
		{minimal + "routes: [{agent: [a, b]}]\n", 3, "write `agents` in place of `agent`"},
		{minimal + "routes: [{people: ada, agent: a}]\n", 3, `unknown person "ada"`},
		{minimal + "routes: [{people: [], agent: a}]\n", 3, "is empty"},
		{minimal + "routes:\n  - chat: #general\n    anyone: true\n    agent: a\n", 4, "starts with #"},
		{minimal + "routes: [{connector: slak, agent: a}]\n", 3, `did you mean "slack"?`},
		{minimal + "routes: [{anyone: maybe, agent: a}]\n", 3, "true or false"},
		{minimal + "people: {p: {}}\nroutes: [{people: p, anyone: true, agent: a}]\n", 4, "both"},

		{minimal + "connectors: {telegram: }\n", 3, "has no token"},
		{minimal + "connectors: {telegram: {token: $TOKEN}}\n", 3, "without braces"},
		{minimal + "connectors: {email: {address: a, imap: b, smtp: c, password: d}}\n", 3, "authserv_id"},
		{minimal + "connectors: {http: {listen: 8080}}\n", 3, "host and a port"},
		{minimal + "connectors: {http: {tokens: {ada: t}}}\n", 3, `unknown person "ada"`},
		{minimal + "people: {p: {}, q: {}}\nconnectors: {http: {tokens: {p: t, q: t}}}\n", 4, "same token"},
		{minimal + "env: {A: '${B'}\n", 3, "malformed"},
		{minimal + "env: {A=B: c}\n", 3, "name of a variable"},

		{minimal + "bridge: {inbound: {prefix: p}}\n", 3, "exactly one"},
		{minimal + "bridge: {inbound: {prefix: '', reply: r}}\n", 3, "is empty"},
		{minimal + "bridge:\n  inbound:\n    - prefix: !ping\n      reply: r\n", 5, "tag"},
		{minimal + "bridge: {inbound: {prefix: p, run: python3 x.py}}\n", 3, "[python3, x.py]"},

		{minimal + "schedules: {s: {cron: '* * *', " + job + "}}\n", 3, "cron is invalid"},
		{minimal + "schedules: {s: {cron: '0 0 30 2 *', " + job + "}}\n", 3, "never comes"},
		{minimal + "schedules: {s: {cron: 'TZ=UTC 0 0 * * *', " + job + "}}\n", 3, "`timezone`"},
		{minimal + "schedules: {s: {cron: '@daily', timezone: Berlin, " + job + "}}\n", 3, "IANA"},
		{minimal + "schedules: {s: {cron: '@daily', " + job + ", deliver: {connector: slack, chat: C1}}}\n",
			3, "not configured"},
		{minimal + "triggers: {t: {secret: s, " + job + ", deliver: {connector: http, chat: c}}}\n",
			3, `delivered to "http"`},
		{minimal + "schedules: {s: {cron: '@daily', when: sh x.sh, " + job + "}}\n", 3, "[sh, x.sh]"},
		{minimal + "schedules: {s: {cron: '@daily', sandbox: {}, " + job + "}}\n", 3, "under `when`"},
		{minimal + "schedules: {s: {cron: '@daily', " + job + ",\n  resume: true}}\n", 4, "no `deliver`"},
		{minimal + "triggers: {t: {secret: s, resume: true, " + job + "}}\n", 3, "triggers.t has `resume`"},
		{minimal + "triggers: {t: {secret: s, cooldown: 10, " + job + "}}\n", 3, "with its unit"},
		{minimal + "timezone: CEST\n", 3, `timezone is "CEST"`},
		{minimal + "people: {ada: {timezone: Local}}\n", 3, "people.ada.timezone"},
		{minimal + "transcribe: true\n", 3, "for a program"},
		{minimal + "transcribe:\n", 3, "exactly one of `run` and `url`"},
		{minimal + "transcribe: {run: [x], url: 'http://h', model: m}\n", 3, "exactly one of `run` and `url`"},
		{minimal + "transcribe: {rnu: [x]}\n", 3, `did you mean "run"?`},
		{minimal + "transcribe:\n  run: [x]\n  key: k\n", 5, "calls no server"},
		{minimal + "transcribe: {url: 'http://h'}\n", 3, "has no model"},
		{minimal + "transcribe: {url: 'h:80', model: m}\n", 3, "not an HTTP address"},
		{minimal + "transcribe: {url: '${URL}', model: m}\n", 3, "cannot use a variable"},
		{minimal + "transcribe: {url: 'http://u:p@h', model: m}\n", 3, "password"},
		{minimal + "transcribe: {url: 'http://h', model: m, sandbox: {}}\n", 3, "starts no program"},
		{minimal + "triggers: {t: {" + job + "}}\n", 3, "has no secret"},
		{minimal + "triggers: {a/b: {secret: s, " + job + "}}\n", 3, "cannot be a name"},

		{minimal + "limits:\n  concurrency: 2\n  reserved: 2\n", 5, "less than"},
		{minimal + "limits: {concurrency: 0}\n", 3, "from 1"},
		{"name: n\nagents: {a: {concurrency: 0}}\n", 2, `agents.a.concurrency is "0"`},
		{"name: n\nagents: {a: {concurrency: one}}\n", 2, "write a whole number from 1"},
		{minimal + "limits: {turn_timeout: 30}\n", 3, "unit"},
		{minimal + "executor: {kind: one-shot}\n", 3, `did you mean "oneshot"?`},

		{minimal + "record: false\n", 3, "always on"},
		{minimal + "record: {text: never}\n", 3, "true or false"},
		{minimal + "retention: {record: 90}\n", 3, "such as 90d"},
		{minimal + "retention: {sessions: 0d}\n", 3, "above zero"},
		{minimal + "retention: {record: 6m}\n", 3, "minutes, not months"},
		{minimal + "executor: {sandbox: on}\n", 3, "off, auto or required"},
		{"name: n\nagents: {a: {sandbox: required}}\n", 2, "executor: {sandbox: auto}"},
		{"name: n\nagents: {a: {sandbox: {write: './data/**'}}}\n", 2, "not a path"},
		{"name: n\nagents: {a: {sandbox: {read: '${HOME}/x'}}}\n", 2, "cannot use a variable"},
		{"name: n\nagents: {a: {sandbox: {read: ~ada/x}}}\n", 2, "~/"},
		{"name: n\nagents: {a: {sandbox: {network: 'https://x.org/'}}}\n", 2, "not a host"},
		{"name: n\nagents: {a: {sandbox: {network: 'x.org:65536'}}}\n", 2, "not a host"},
		{"name: n\nagents: {a: {sandbox: {network: 10.0.0.0/8}}}\n", 2, "not a host"},
		{"name: n\nagents: {a: {sandbox: {network: '*.x.org'}}}\n", 2, "list each host"},
		{"name: n\nagents: {a: {env: {A: $TOKEN}}}\n", 2, "without braces"},
		{"name: n\nagents: {a: {budget: {turn_usd: -1}}}\n", 2, "US dollars"},
		{minimal + "bridge: {inbound: {prefix: p, reply: r, sandbox: {}}}\n", 3, "starts no program"},

		{minimal + "people: {ada: {}}\ngroups: {Ada: []}\n", 4, `has the name of the person "ada"`},
		{minimal + "people: {ada: {}}\ngroups: {ada: [ada]}\n", 4, `has the name of the person "ada"`},
		{minimal + "groups:\n  g:\n    - ada\n", 5, `unknown person "ada"`},
		{minimal + "groups: {g: [h], h: []}\n", 3, `cannot hold the group "h"`},
		{minimal + "groups: {g: [operator]}\n", 3, "cannot be in a group"},
		{minimal + "groups: {operator: []}\n", 3, "terminal"},
		{minimal + "groups: {on call: []}\n", 3, "cannot be a name"},
		{minimal + "groups: {g: []}\nroutes: [{people: h, agent: a}]\n", 4, "under `people` or `groups`"},
		{minimal + "groups: {g: []}\nroutes: [{people: g, anyone: true, agent: a}]\n", 4, "both"},
		{minimal + "groups: {g: []}\nconnectors: {http: {tokens: {g: t}}}\n", 4, "cannot have a token"},
		{minimal + "admins: [ada]\n", 3, `unknown admin "ada"`},
		{minimal + "admins: [operator]\n", 3, "direct messages"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, err := Parse(FileName, []byte(c.text))
			problems, _ := errors.AsType[Problems](err)
			if len(problems) != 1 || problems[0].Line != c.line || problems[0].Fix == "" ||
				!strings.Contains(err.Error(), c.want) {
				t.Errorf("want one problem on line %d with a fix, got:\n%v", c.line, err)
			}
		})
	}
}

func TestEveryProblemIsReportedInOrder(t *testing.T) {
	t.Parallel()
	_, err := Parse("ws/openstation.yaml", []byte("name: n\nagents: {a: {role: r}}\npoeple:\n"))
	want := `ws/openstation.yaml:2: unknown role "r"
  fix: add "r" under ` + "`roles`" + `
ws/openstation.yaml:3: unknown key "poeple" in the manifest
  fix: did you mean "people"?`
	if err == nil || err.Error() != want {
		t.Errorf("got:\n%v\nwant:\n%s", err, want)
	}
}

func TestLoadNoticesTheOtherExtension(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "openstation.yml"), []byte(minimal), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Load(dir); err == nil || !strings.Contains(err.Error(), "rename openstation.yml") {
		t.Errorf("Load: %v", err)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		sample(f), minimal, "a: &a {<<: *a}", "? [a]\n: b", "\xff\xfea", "agents: {a: {allow: [[], {}, ~]}}",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Parse(FileName, data)
		if problems, _ := errors.AsType[Problems](err); err != nil && len(problems) == 0 {
			t.Fatalf("the error is not Problems: %v", err)
		}
		if err == nil && (CheckName(m.Name) != nil || len(m.Agents) == 0) {
			t.Fatalf("accepted %+v", m)
		}
	})
}
