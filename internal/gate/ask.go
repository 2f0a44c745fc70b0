package gate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/manifest"
)

// askList returns the rules of an agent's `ask` key. They go straight into the snapshot, and are never
// written to a gate, so they work with a hand-written gate too.
func askList(m *manifest.Manifest, agent string) (list Rules) {
	for _, text := range m.Agents[agent].Ask {
		r := newRule(Ask, text, PlaceIn(m, "agents", agent, "ask", text))
		r.InAskList = true
		if !list.has(r) {
			list = append(list, r)
		}
	}
	return list
}

// askListProblems reports the rules that are malformed, and those that Claude would not enforce.
func askListProblems(m *manifest.Manifest, agent string) manifest.Problems {
	list := askList(m, agent)
	if problems := list.problems(); len(problems) > 0 {
		return problems
	}
	var problems manifest.Problems
	for _, r := range list {
		if why, fix := r.unenforcedAsk(); why != "" {
			problems = append(problems, r.Problem(fmt.Sprintf("invalid rule: %q cannot be under `ask`: %s", r.Text, why), fix))
		}
	}
	return problems
}

// unenforcedAsk says why Claude would run the calls of an ask rule with no request, and how to fix that.
// why is "" for a rule that Claude enforces.
func (r Rule) unenforcedAsk() (why, fix string) {
	switch {
	case slices.ContainsFunc([]string{"Read", "Glob", "Grep"}, r.Names):
		return "commands such as cat read the workspace without asking",
			"remove the rule, or keep the files outside the workspace and ask about a script that reads them"
	case r.Names("Skill") && r.Text != r.Tool:
		return "Claude would use the skill without asking",
			"write Skill alone to ask about every skill, or ask about the commands that the skill runs"
	case r.Names("Task") && r.Text != r.Tool:
		return "Claude would start the subagent without asking",
			"write " + r.Tool + " alone to ask about every subagent, or ask about the calls that the subagent makes"
	}
	return "", ""
}

// MayAsk reports whether a call that Claude did not allow may be put to the agent's approvers. That is
// every call if the agent has no ask list. Otherwise it is a call that the list covers and that no deny
// rule does, and an input that cannot be analysed is not covered.
func (p *Policy) MayAsk(tool string, input json.RawMessage) bool {
	if !p.hasAskList {
		return true
	}
	if tool == "Agent" {
		tool = "Task"
	}
	isWholeTool := func(r Rule) bool { return r.coversTool(tool) }
	if slices.ContainsFunc(p.denies, isWholeTool) {
		return false
	}
	asksAll := slices.ContainsFunc(p.askList, isWholeTool)
	switch tool {
	case "Bash":
		line := textField(input, "command")
		return !p.deniesLine(line) && (asksAll || p.mayAskLine(line))
	case "Skill":
		return asksAll && !p.deniesNamed(tool, strings.TrimPrefix(textField(input, "skill"), "/"))
	case "Task":
		return asksAll && !p.deniesNamed(tool, cmp.Or(textField(input, "subagent_type"), "general-purpose"))
	case "Edit", "Write":
		return p.mayAskWrite(textField(input, "file_path"), asksAll)
	case "NotebookEdit":
		return p.mayAskWrite(textField(input, "notebook_path"), asksAll)
	case "WebFetch":
		host := hostOf(textField(input, "url"))
		coversHost := func(r Rule) bool { return r.coversHost(host) }
		return host != "" && !slices.ContainsFunc(p.denies, coversHost) &&
			(asksAll || slices.ContainsFunc(p.askList, coversHost))
	case "WebSearch":
		return asksAll || p.askList.has(newRule(Ask, "WebSearch("+textField(input, "query")+")", Place{}))
	}
	return asksAll
}

// textField returns a string field of a call's input, or "". It does not decode into a struct, because that
// would also accept the key in another case, which the tool ignores.
func textField(input json.RawMessage, key string) (text string) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(input, &fields) != nil || json.Unmarshal(fields[key], &text) != nil {
		return ""
	}
	return text
}

// coversTool reports whether the rule covers every call of the tool.
func (r Rule) coversTool(tool string) bool {
	isWholeServer := r.IsMCP() && strings.Count(r.Tool, "__") == 1 && strings.HasPrefix(tool, r.Tool+"__")
	return isWholeServer || r.Names(tool) && r.CoversAllCalls()
}

// deniesNamed reports whether a deny rule names the skill or subagent. Claude asks even about a denied
// subagent when the whole tool is under ask.
func (p *Policy) deniesNamed(tool, name string) bool {
	return slices.ContainsFunc(p.denies, func(r Rule) bool { return r.Names(tool) && r.matchesText(name) })
}

func (p *Policy) mayAskWrite(name string, asksAll bool) bool {
	paths, ok := p.writtenPaths(name)
	return ok && (asksAll || p.askList.permitWrite(p.root, paths))
}

// writtenPaths returns the absolute path that a write names, and the path that it leads to through links.
// It returns false if the file is closed to writes, or if the name does not say clearly which file it is.
func (p *Policy) writtenPaths(name string) (paths []string, ok bool) {
	if name == "" || strings.HasPrefix(name, "~") || slices.Contains(strings.Split(name, "/"), "..") {
		return nil, false
	}
	path := joinPath(p.root, name)
	target, ok := disk{}.linkTarget(path)
	paths = []string{path, target}
	return paths, ok && !slices.ContainsFunc(paths, p.closedToWrites)
}

// permitWrite reports whether each of the absolute paths is matched by the pattern of an anchored Edit rule.
func (rs Rules) permitWrite(root string, paths []string) bool {
	return !slices.ContainsFunc(paths, func(path string) bool {
		return !slices.ContainsFunc(rs, func(r Rule) bool {
			return r.Tool == "Edit" && !r.CoversAllCalls() && r.surelyCovers(root, path)
		})
	})
}

// hostOf returns a URL's host in lower case. It returns "" for a URL with a user name or a backslash,
// because parsers disagree about the host of such a URL.
func hostOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || parsed.User != nil || strings.Contains(address, `\`) {
		return ""
	}
	return strings.TrimSuffix(strings.ToLower(parsed.Hostname()), ".")
}

// coversHost reports whether a WebFetch rule names the host. A leading *. stands for any subdomain, and
// another * for a part of one label.
func (r Rule) coversHost(host string) bool {
	domain, named := strings.CutPrefix(strings.ToLower(r.Pattern), "domain:")
	if r.Tool != "WebFetch" || !named {
		return false
	}
	pattern := "^"
	if parent, isWild := strings.CutPrefix(domain, "*."); isWild {
		pattern, domain = `^.+\.`, parent
	}
	pattern += strings.ReplaceAll(regexp.QuoteMeta(domain), `\*`, `[^.]*`) + "$"
	matched, _ := regexp.MatchString(pattern, host) // A pattern that is not UTF-8 matches nothing.
	return matched || domain == "*"
}
