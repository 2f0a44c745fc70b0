package manifest

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"
)

func decodeManifest(root value) *Manifest {
	m := &Manifest{
		Timezone: time.UTC,
		Limits: Limits{
			Concurrency: 3, Reserved: 1, Waiting: 32, TurnTimeout: 30 * time.Minute, MessagesPerMinute: 60,
		},
		Executor:  Executor{Kind: Resident, MaxWarm: 8, Spares: 1, IdleTimeout: 15 * time.Minute, Sandbox: SandboxOff},
		Record:    Record{Text: true},
		Retention: Retention{Record: 90 * day},
	}
	var people *value
	root.fields(keys{
		"name": func(v value) {
			m.Name = v.word()
			if m.Name != "" {
				v.checkName(m.Name)
			}
		},
		"env":      into(&m.Env, mapOf(decodeVariable)),
		"env_file": into(&m.EnvFile, value.word),
		"timezone": into(&m.Timezone, value.timezone),
		"roles":    into(&m.Roles, mapOf(decodeRole)),
		"agents": func(v value) {
			m.Agents = mapOf(decodeAgent)(v)
			if entries := v.entries(); len(entries) > 0 {
				m.firstAgent = entries[0].key()
			} else if v.isMapping() {
				v.fail("names no agent", "add one, such as `notes: {allow: []}`")
			}
		},
		"people":     func(v value) { people = &v },
		"groups":     into(&m.Groups, mapOf(decodeGroup)),
		"admins":     into(&m.WrittenAdmins, listOf(value.word)),
		"routes":     into(&m.Routes, sliceOf(decodeRoute)),
		"connectors": into(&m.Connectors, decodeConnectors),
		"bridge": func(v value) {
			v.fields(keys{"inbound": into(&m.InboundHandlers, sliceOf(decodeInboundHandler))})
		},
		"schedules":  into(&m.Schedules, mapOf(decodeSchedule)),
		"triggers":   into(&m.Triggers, mapOf(decodeTrigger)),
		"transcribe": into(&m.Transcribe, decodeTranscribe),
		"console":    into(&m.Console, decodeConsole),
		"limits":     m.Limits.decode,
		"executor":   m.Executor.decode,
		"record":     m.Record.decode,
		"retention":  m.Retention.decode,
	}, "name", "agents")
	// People are read last, because they may have ids on an ignored connector.
	if people != nil {
		m.People = mapOf(decodePerson)(*people)
	}

	m.expandGroups()
	m.defaultScheduleTimezones()
	m.Limits.AgentConcurrency = agentConcurrency(m.Agents)
	if m.Executor.Slots == 0 {
		m.Executor.Slots = m.Limits.Concurrency
	}
	if len(m.Triggers) > 0 && m.Connectors[ConnectorHTTP] == nil {
		if m.Connectors == nil {
			m.Connectors = Connectors{}
		}
		m.Connectors[ConnectorHTTP] = SpecOf(ConnectorHTTP).defaults()
	}
	return m
}

// claudeSettingFix says where to write a key that is one of Claude's settings
// and not the manifest's. It returns "" for any other key.
func claudeSettingFix(key string) string {
	switch key {
	case "permissions":
		return "give the agent a role or `allow` and `deny` rules, or write .claude/settings.<agent>.json by hand"
	case "prompt", "system_prompt":
		return "write the prompt in CLAUDE.md, or in .claude/agents/<agent>.md and name that file under `definition`"
	case "model":
		return "set `model` in the frontmatter of .claude/agents/<agent>.md, or in .claude/settings.json"
	case "tools":
		return "set `tools` in the frontmatter of .claude/agents/<agent>.md, and grant them here with `allow`"
	case "mcp", "mcp_servers", "mcpServers":
		return "declare servers in .mcp.json, and grant them here with `allow: [mcp__<server>__*]`"
	}
	return ""
}

func mapOf[T any](decode func(value) T) func(value) map[string]T {
	return func(v value) map[string]T {
		decoded := map[string]T{}
		for _, entry := range v.entries() {
			decoded[entry.key()] = decode(entry)
		}
		return decoded
	}
}

func sliceOf[T any](decode func(value) T) func(value) []T {
	return func(v value) []T {
		var decoded []T
		for _, item := range v.items() {
			decoded = append(decoded, decode(item))
		}
		return decoded
	}
}

func decodeVariable(v value) Template {
	if !variableName.MatchString(v.key()) {
		v.report(fmt.Sprintf("%q is not the name of a variable", v.key()), "use letters, digits and _")
	}
	text, _ := v.scalar()
	return v.checkTemplate(text)
}

func decodeRole(v value) (r Rules) {
	v.fields(keys{"allow": into(&r.Allow, listOf(value.word)), "deny": into(&r.Deny, listOf(value.word))})
	return r
}

func decodeAgent(v value) (a Agent) {
	v.checkName(v.key())
	if strings.EqualFold(v.key(), "local") {
		v.report(`an agent cannot be named "local": .claude/settings.local.json is Claude's own file`,
			"rename the agent")
	}
	a.Approval = defaultApproval()
	v.fields(keys{
		"definition":  into(&a.Definition, value.workspacePath),
		"role":        into(&a.Role, value.word),
		"allow":       into(&a.Allow, listOf(value.word)),
		"deny":        into(&a.Deny, listOf(value.word)),
		"ask":         into(&a.Ask, listOf(value.word)),
		"approval":    a.Approval.decode,
		"approvers":   into(&a.WrittenApprovers, listOf(value.word)),
		"env":         into(&a.Env, mapOf(decodeVariable)),
		"sandbox":     into(&a.Sandbox, decodeSandbox),
		"budget":      into(&a.Budget, decodeBudget),
		"when_busy":   into(&a.WhenBusy, value.whenBusy),
		"concurrency": atLeast(1, &a.Concurrency),
	})
	return a
}

func (v value) workspacePath() string {
	path := v.word()
	if path != "" && !filepath.IsLocal(path) {
		v.fail("is outside the workspace", "give a path from the workspace's root, such as .claude/agents/notes.md")
	}
	return filepath.Clean(path)
}

func decodeBudget(v value) (b Budget) {
	v.fields(keys{
		"daily_usd":   into(&b.DailyUSD, value.dollars),
		"monthly_usd": into(&b.MonthlyUSD, value.dollars),
		"turn_usd":    into(&b.TurnUSD, value.dollars),
	})
	return b
}

func decodePerson(v value) (p Person) {
	v.checkPersonName(v.key())
	p.IDs = map[string][]string{}
	known := keys{"budget": into(&p.Budget, decodeBudget), "timezone": into(&p.Timezone, value.timezone)}
	for _, spec := range ConnectorSpecs() {
		if spec.readID != nil {
			known[spec.Name] = func(v value) { p.IDs[spec.Name] = listOf(spec.readID)(v) }
		}
	}
	v.fields(known)
	return p
}

func decodeRoute(v value) (r Route) {
	var chats, one, several *value
	problems := len(v.decoder.problems)
	v.fields(keys{
		"people":    into(&r.WrittenPeople, someOf(value.word)),
		"connector": into(&r.Connectors, someOf(value.word)),
		"chat":      func(v value) { chats = &v },
		"direct":    into(&r.Direct, value.boolean),
		"anyone":    into(&r.Anyone, value.boolean),
		"agent":     func(v value) { one = &v },
		"agents":    func(v value) { several = &v },
	})
	if chats != nil {
		readChat := value.id
		// Only Discord's ids are checked, so that the routes which the first release accepted still load.
		if slices.Equal(r.Connectors, []string{ConnectorDiscord}) {
			readChat = value.discordID
		}
		r.Chats = someOf(readChat)(*chats)
	}
	switch {
	case one != nil && several != nil:
		v.fail("has both `agent` and `agents`", "keep only `agents`, and put the default agent first")
	case several != nil:
		r.Agents = several.routeAgents()
	case one != nil && one.node.Kind == yaml.SequenceNode:
		one.fail("must be a single agent", "write `agents` in place of `agent` to offer several")
	case one != nil:
		r.Agents = []string{one.word()}
	case len(v.decoder.problems) == problems: // A misspelt key is not also reported as missing.
		v.fail("has no agent", "add `agent:`")
	}
	if len(r.Agents) > 0 {
		r.Agent = r.Agents[0]
	}
	if r.Anyone && r.WrittenPeople != nil {
		v.fail("has both `people` and `anyone: true`",
			"keep `people` to admit only them, or `anyone` to admit everybody")
	}
	return r
}

func (v value) routeAgents() []string {
	agents := someOf(value.word)(v)
	for i, agent := range agents {
		if slices.Index(agents, agent) < i {
			v.fail(fmt.Sprintf("names %q twice", agent), "remove one")
			break
		}
	}
	return agents
}

func decodeInboundHandler(v value) (h InboundHandler) {
	actions := 0
	var sandbox *value
	v.fields(keys{
		"prefix": into(&h.Prefixes, someOf(value.text)),
		"reply": func(v value) {
			actions++
			h.Reply = v.text()
		},
		"run": func(v value) {
			actions++
			h.Run = v.command()
		},
		"sandbox": func(v value) {
			sandbox = &v
			h.Sandbox = decodeSandbox(v)
		},
	}, "prefix")
	if sandbox != nil && h.Reply != "" && actions == 1 {
		sandbox.fail("has no effect, because a fixed `reply` starts no program", "remove `sandbox`")
	}
	if actions != 1 {
		v.fail("needs exactly one of `reply` and `run`", "give `reply` a fixed text, or `run` a command")
	}
	return h
}

func (v value) command() []string {
	var argv []string
	for _, item := range v.items() {
		argument, _ := item.scalar()
		argv = append(argv, argument)
	}
	if len(argv) == 0 || argv[0] == "" {
		v.fail("names no program", "write the program and its arguments as a list: [python3, tools/press.py]")
	} else if words := strings.Fields(argv[0]); len(argv) == 1 && len(words) > 1 {
		v.fail("is one string, but no shell splits it", "write it as a list: ["+strings.Join(words, ", ")+"]")
	}
	return argv
}
