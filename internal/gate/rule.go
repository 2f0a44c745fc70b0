package gate

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/openstation-dev/openstation/internal/manifest"
)

// effect is the list that a rule is in.
type effect string

const (
	allow effect = "allow"
	ask   effect = "ask"
	deny  effect = "deny"
)

// place is where something was written.
type place struct {
	file string
	line int
}

func (p place) problem(message, fix string) manifest.Problem {
	return manifest.Problem{File: p.file, Line: p.line, Message: message, Fix: fix}
}

func placeIn(m *manifest.Manifest, path ...string) place {
	problem := m.Problem("", "", path...)
	return place{problem.File, problem.Line}
}

// rule is a permission rule: Tool, or Tool(pattern).
type rule struct {
	place
	effect  effect
	text    string
	tool    string
	pattern string
}

var (
	toolName     = regexp.MustCompile(`^(mcp__[\w.*-]+|[A-Z*][\w*]*)$`)
	oneMCPServer = regexp.MustCompile(`^mcp__[^*]+__`)
	unescaper    = strings.NewReplacer(`\(`, "(", `\)`, ")", `\\`, `\`)
	secondRule   = regexp.MustCompile(`\),? +[A-Z]\w+\(`)
)

func newRule(effect effect, text string, at place) rule {
	tool, pattern, _ := strings.Cut(text, "(")
	return rule{place: at, effect: effect, text: text, tool: tool, pattern: strings.TrimSuffix(pattern, ")")}
}

// malformed says why Claude would drop the rule or never match it with a tool,
// and how to fix that. why is "" for a sound rule.
func (r rule) malformed() (why, fix string) {
	hasPattern := r.text != r.tool
	switch {
	case !toolName.MatchString(r.tool):
		if tool, ok := manifest.Nearest(r.tool, knownTools()); ok {
			return "does not start with a tool's name", fmt.Sprintf("did you mean %q?", tool+strings.TrimPrefix(r.text, r.tool))
		}
		return "does not start with a tool's name", "write Tool or Tool(pattern), one rule to an item, each in quotes"
	case hasPattern && (!strings.HasSuffix(r.text, ")") || endsInEscape(r.pattern)):
		return "does not end with its closing bracket", "write Tool(pattern), and put a rule that has a comma in quotes"
	case secondRule.MatchString(r.pattern) && !strings.ContainsAny(r.pattern, `'"`):
		return "is several rules in one", "make each an item of the list"
	case strings.ContainsFunc(r.text, func(c rune) bool { return c != '\n' && c != '\t' && unicode.IsControl(c) }):
		return "has a control character", "remove it"
	case hasPattern && (r.pattern == "" || r.pattern == ":*"):
		return "has an empty pattern", "say what it matches, or write " + r.tool + " alone for every call"
	case r.isMCP() && hasPattern:
		return "has a pattern, which MCP rules cannot", "write " + r.tool + " alone"
	case r.effect == allow && strings.Contains(r.tool, "*") && !oneMCPServer.MatchString(r.tool):
		return "has a wildcard where only a deny rule may", "name the tool, or one server's tools with mcp__<server>__*"
	case r.onFiles() && strings.Contains(r.pattern, ":*"):
		return "uses :*, which is for commands", "match files with * and **, as in " + r.tool + "(./dir/**)"
	case r.tool == "WebFetch" && hasPattern && (!strings.HasPrefix(r.pattern, "domain:") || strings.Contains(r.pattern, "://")):
		return "does not name a domain", "write WebFetch(domain:example.com)"
	case r.tool == "WebSearch" && strings.ContainsAny(r.pattern, "*?"):
		return "has a wildcard, which WebSearch rules cannot", "write WebSearch alone"
	}
	return "", ""
}

func endsInEscape(text string) bool {
	return (len(text)-len(strings.TrimRight(text, `\`)))%2 == 1
}

// knownTools returns the built-in tools that an agent can have. Agent is another
// name for Task.
func knownTools() []string {
	return []string{"Bash", "Read", "Edit", "Write", "Glob", "Grep", "NotebookEdit", "WebFetch", "WebSearch", "Skill", "Task", "Agent"}
}

func (r rule) isMCP() bool { return strings.HasPrefix(r.tool, "mcp__") }

func (r rule) onFiles() bool {
	return slices.Contains([]string{"Read", "Edit", "Write", "Glob", "NotebookEdit"}, r.tool)
}

// names reports whether the rule is about the tool.
func (r rule) names(tool string) bool {
	matched, _ := path.Match(r.tool, tool)
	return matched || r.tool == "Agent" && tool == "Task"
}

// whole reports whether the rule covers every call of its tool.
func (r rule) whole() bool { return r.pattern == "" || r.pattern == "*" }

// command returns the command line that a Bash rule names, and whether more
// arguments may follow it.
func (r rule) command() (line string, open bool) {
	line = unescaper.Replace(r.pattern)
	for _, wildcard := range []string{":*", " *"} {
		if prefix, ok := strings.CutSuffix(line, wildcard); ok {
			return prefix, true
		}
	}
	return line, false
}

type rules []rule

// declaredRules returns the rules of an agent's role, then its own, each once.
func declaredRules(m *manifest.Manifest, name string) rules {
	agent := m.Agents[name]
	var declared rules
	add := func(effect effect, texts []string, section, owner string) {
		for _, text := range texts {
			if r := newRule(effect, text, placeIn(m, section, owner, string(effect), text)); !declared.has(r) {
				declared = append(declared, r)
			}
		}
	}
	add(allow, m.Roles[agent.Role].Allow, "roles", agent.Role)
	add(allow, agent.Allow, "agents", name)
	add(deny, m.Roles[agent.Role].Deny, "roles", agent.Role)
	add(deny, agent.Deny, "agents", name)
	return declared
}

func newRules(effect effect, texts []string, at place) rules {
	list := make(rules, len(texts))
	for i, text := range texts {
		list[i] = newRule(effect, text, at)
	}
	return list
}

func (rs rules) has(r rule) bool {
	return slices.ContainsFunc(rs, func(other rule) bool { return other.effect == r.effect && other.text == r.text })
}

func (rs rules) where(keep func(rule) bool) rules {
	return slices.DeleteFunc(slices.Clone(rs), func(r rule) bool { return !keep(r) })
}

func (rs rules) with(effect effect) rules {
	return rs.where(func(r rule) bool { return r.effect == effect })
}

// texts returns each rule once, in order. It is never nil.
func (rs rules) texts() []string {
	texts := []string{}
	for _, r := range rs {
		if !slices.Contains(texts, r.text) {
			texts = append(texts, r.text)
		}
	}
	return texts
}

// grant reports whether the rules allow some call of the tool.
func (rs rules) grant(tool string) bool {
	return !rs.forbid(tool) && slices.ContainsFunc(rs, func(r rule) bool { return r.effect == allow && r.names(tool) })
}

// grantAll reports whether a rule allows every call of the tool.
func (rs rules) grantAll(tool string) bool {
	return slices.ContainsFunc(rs, func(r rule) bool { return r.effect == allow && r.names(tool) && r.whole() })
}

// forbid reports whether the rules deny every call of the tool.
func (rs rules) forbid(tool string) bool {
	return slices.ContainsFunc(rs, func(r rule) bool { return r.effect == deny && r.names(tool) && r.whole() })
}

// overrule reports whether a deny rule plainly cancels the grant.
func (rs rules) overrule(grant rule) bool {
	return slices.ContainsFunc(rs.with(deny), func(r rule) bool {
		if !r.names(grant.tool) {
			return false
		}
		prefix, open := r.command()
		line, _ := grant.command()
		return r.whole() || r.pattern == grant.pattern || r.tool == "Bash" && open && strings.HasPrefix(line+" ", prefix+" ")
	})
}

func (rs rules) problems() manifest.Problems {
	var problems manifest.Problems
	for _, r := range rs {
		if why, fix := r.malformed(); why != "" {
			problems = append(problems, r.problem(fmt.Sprintf("invalid rule: %q %s, so Claude would ignore it", r.text, why), fix))
		}
	}
	return problems
}

// difference returns the rules of a that b lacks, as "allow Rule" or "deny Rule".
func difference(a, b rules) []string {
	var texts []string
	for _, r := range a {
		if !b.has(r) {
			texts = append(texts, string(r.effect)+" "+r.text)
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
