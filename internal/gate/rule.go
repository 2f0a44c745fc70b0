package gate

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/internal/manifest"
)

// Effect is the list that a rule is in.
type Effect string

// The effects.
const (
	Allow Effect = "allow"
	Ask   Effect = "ask"
	Deny  Effect = "deny"
)

// Place is where something was written.
type Place struct {
	File string
	Line int
}

// Problem returns a problem at this place.
func (p Place) Problem(message, fix string) manifest.Problem {
	return manifest.Problem{File: p.File, Line: p.Line, Message: message, Fix: fix}
}

// PlaceIn returns the place of a key in the manifest.
func PlaceIn(m *manifest.Manifest, path ...string) Place {
	problem := m.Problem("", "", path...)
	return Place{problem.File, problem.Line}
}

// Rule is a permission rule: Tool, or Tool(pattern).
type Rule struct {
	Place
	Effect  Effect
	Text    string
	Tool    string
	Pattern string
	// InAskList is set for a rule of an agent's `ask` key, and not for an ask rule of a settings file.
	InAskList bool
}

// Permits reports whether the rule lets calls run, at once or after an approval. The calls of both kinds
// need the same tools, locks, sandbox paths and warnings.
func (r Rule) Permits() bool { return r.Effect == Allow || r.InAskList }

// OnWrites reports whether the rule is one that Claude checks writes against.
func (r Rule) OnWrites() bool { return r.Tool == "Edit" || r.Text == "Write" }

// withPattern returns the rule with another pattern.
func (r Rule) withPattern(pattern string) Rule {
	r.Pattern, r.Text = pattern, r.Tool+"("+pattern+")"
	return r
}

var (
	toolName     = lazy.Compile(`^(mcp__[\w.*-]+|[A-Z*][\w*]*)$`)
	oneMCPServer = lazy.Compile(`^mcp__[^*]+__`)
	unescaper    = strings.NewReplacer(`\(`, "(", `\)`, ")", `\\`, `\`)
	secondRule   = lazy.Compile(`\),? +[A-Z]\w+\(`)
)

func newRule(effect Effect, text string, at Place) Rule {
	tool, pattern, _ := strings.Cut(text, "(")
	return Rule{Place: at, Effect: effect, Text: text, Tool: tool, Pattern: strings.TrimSuffix(pattern, ")")}
}

// Malformed says why Claude would drop the rule or never match it with a tool,
// and how to fix that. why is "" for a sound rule.
func (r Rule) Malformed() (why, fix string) {
	hasPattern := r.Text != r.Tool
	switch {
	case !toolName.MatchString(r.Tool):
		if tool, ok := manifest.Nearest(r.Tool, KnownTools()); ok {
			return "does not start with a tool's name", fmt.Sprintf("did you mean %q?", tool+strings.TrimPrefix(r.Text, r.Tool))
		}
		return "does not start with a tool's name", "write Tool or Tool(pattern), one rule to an item, each in quotes"
	case hasPattern && (!strings.HasSuffix(r.Text, ")") || EndsInEscape(r.Pattern)):
		return "does not end with its closing bracket", "write Tool(pattern), and put a rule that has a comma in quotes"
	case secondRule.MatchString(r.Pattern) && !strings.ContainsAny(r.Pattern, `'"`):
		return "is several rules in one", "make each an item of the list"
	case strings.ContainsFunc(r.Text, func(c rune) bool { return c != '\n' && c != '\t' && unicode.IsControl(c) }):
		return "has a control character", "remove it"
	case hasPattern && (r.Pattern == "" || r.Pattern == ":*"):
		return "has an empty pattern", "say what it matches, or write " + r.Tool + " alone for every call"
	case r.IsMCP() && hasPattern:
		return "has a pattern, which MCP rules cannot", "write " + r.Tool + " alone"
	case r.Permits() && strings.Contains(r.Tool, "*") && !oneMCPServer.MatchString(r.Tool):
		return "has a wildcard where only a deny rule may", "name the tool, or one server's tools with mcp__<server>__*"
	case r.OnFiles() && strings.Contains(r.Pattern, ":*"):
		return "uses :*, which is for commands", "match files with * and **, as in " + r.Tool + "(./dir/**)"
	case r.Tool == "WebFetch" && hasPattern &&
		(!strings.HasPrefix(r.Pattern, "domain:") || strings.Contains(r.Pattern, "://")):
		return "does not name a domain", "write WebFetch(domain:example.com)"
	case r.Tool == "WebSearch" && strings.ContainsAny(r.Pattern, "*?"):
		return "has a wildcard, which WebSearch rules cannot", "write WebSearch alone"
	}
	return "", ""
}

// EndsInEscape reports whether text ends in a backslash that escapes what follows.
func EndsInEscape(text string) bool {
	return (len(text)-len(strings.TrimRight(text, `\`)))%2 == 1
}

// KnownTools returns the built-in tools that an agent can have. Agent is another
// name for Task.
func KnownTools() []string {
	return []string{
		"Bash", "Read", "Edit", "Write", "Glob", "Grep", "NotebookEdit", "WebFetch", "WebSearch", "Skill", "Task", "Agent",
	}
}

// IsMCP reports whether the rule is about MCP tools.
func (r Rule) IsMCP() bool { return strings.HasPrefix(r.Tool, "mcp__") }

// OnFiles reports whether the rule's pattern is a file path.
func (r Rule) OnFiles() bool {
	return slices.Contains([]string{"Read", "Edit", "Write", "Glob", "NotebookEdit"}, r.Tool)
}

// Names reports whether the rule is about the tool.
func (r Rule) Names(tool string) bool {
	matched, _ := path.Match(r.Tool, tool)
	return matched || r.Tool == "Agent" && tool == "Task"
}

// CoversAllCalls reports whether the rule covers every call of its tool.
func (r Rule) CoversAllCalls() bool { return r.Pattern == "" || r.Pattern == "*" }

// Command returns the command line that a Bash rule names, and whether more
// arguments may follow it.
func (r Rule) Command() (line string, open bool) {
	line = unescaper.Replace(r.Pattern)
	for _, wildcard := range []string{":*", " *"} {
		if prefix, ok := strings.CutSuffix(line, wildcard); ok {
			return prefix, true
		}
	}
	return line, false
}

// Rules is a list of rules of any effect.
type Rules []Rule

// declaredRules returns the rules of an agent's role, then its own, each once.
func declaredRules(m *manifest.Manifest, name string) Rules {
	agent := m.Agents[name]
	var declared Rules
	add := func(effect Effect, texts []string, section, owner string) {
		for _, text := range texts {
			if r := newRule(effect, text, PlaceIn(m, section, owner, string(effect), text)); !declared.has(r) {
				declared = append(declared, r)
			}
		}
	}
	add(Allow, m.Roles[agent.Role].Allow, "roles", agent.Role)
	add(Allow, agent.Allow, "agents", name)
	add(Deny, m.Roles[agent.Role].Deny, "roles", agent.Role)
	add(Deny, agent.Deny, "agents", name)
	return declared
}

func newRules(effect Effect, texts []string, at Place) Rules {
	list := make(Rules, len(texts))
	for i, text := range texts {
		list[i] = newRule(effect, text, at)
	}
	return list
}

func (rs Rules) has(r Rule) bool {
	return slices.ContainsFunc(rs, func(other Rule) bool { return other.Effect == r.Effect && other.Text == r.Text })
}

// Where returns the rules for which keep returns true.
func (rs Rules) Where(keep func(Rule) bool) Rules {
	return slices.DeleteFunc(slices.Clone(rs), func(r Rule) bool { return !keep(r) })
}

// With returns the rules that have the effect.
func (rs Rules) With(effect Effect) Rules {
	return rs.Where(func(r Rule) bool { return r.Effect == effect })
}

// Texts returns each rule once, in order. It is never nil.
func (rs Rules) Texts() []string {
	texts := []string{}
	for _, r := range rs {
		if !slices.Contains(texts, r.Text) {
			texts = append(texts, r.Text)
		}
	}
	return texts
}

// grant reports whether the rules permit some call of the tool.
func (rs Rules) grant(tool string) bool {
	return !rs.Forbid(tool) && slices.ContainsFunc(rs, func(r Rule) bool { return r.Permits() && r.Names(tool) })
}

// grantAll reports whether a rule allows every call of the tool.
func (rs Rules) grantAll(tool string) bool {
	return slices.ContainsFunc(rs, func(r Rule) bool { return r.Effect == Allow && r.Names(tool) && r.CoversAllCalls() })
}

// Forbid reports whether the rules deny every call of the tool.
func (rs Rules) Forbid(tool string) bool {
	return slices.ContainsFunc(rs, func(r Rule) bool { return r.Effect == Deny && r.Names(tool) && r.CoversAllCalls() })
}

// Overrule reports whether a deny rule plainly cancels the grant.
func (rs Rules) Overrule(grant Rule) bool {
	return slices.ContainsFunc(rs.With(Deny), func(r Rule) bool {
		if !r.Names(grant.Tool) {
			return false
		}
		prefix, open := r.Command()
		line, _ := grant.Command()
		return r.CoversAllCalls() || r.Pattern == grant.Pattern ||
			r.Tool == "Bash" && open && strings.HasPrefix(line+" ", prefix+" ")
	})
}

func (rs Rules) problems() manifest.Problems {
	var problems manifest.Problems
	for _, r := range rs {
		if why, fix := r.Malformed(); why != "" {
			problems = append(problems,
				r.Problem(fmt.Sprintf("invalid rule: %q %s, so Claude would ignore it", r.Text, why), fix))
		}
	}
	return problems
}

// difference returns the rules of a that b lacks, as "allow Rule" or "deny Rule".
func difference(a, b Rules) []string {
	var texts []string
	for _, r := range a {
		if !b.has(r) {
			texts = append(texts, string(r.Effect)+" "+r.Text)
		}
	}
	return texts
}

func summary(lacking, surplus []string) string {
	var parts []string
	if len(lacking) > 0 {
		parts = append(parts, "it lacks "+strings.Join(lacking, ", "))
	}
	if len(surplus) > 0 {
		parts = append(parts, "it still has "+strings.Join(surplus, ", "))
	}
	return strings.Join(parts, "; ")
}
