package review

import (
	"strings"
	"testing"
)

func TestReviewFollowsTheOrderOfRoutes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ routes, answersB, warning string }{
		{"{agent: a}, {people: ada, agent: b}", "", "route 2, to agent b, is never reached: route 1 "},
		{"{people: ada, agent: a}, {people: bob, agent: a}, {agent: b}", "", "route 1 or 2 "},
		{"{connector: telegram, agent: a}, {people: ada, agent: b}", "", "route 2, to agent b"},
		{`{chat: "-1", agent: a}, {chat: "-1:12", agent: b}`, "", "route 2, to agent b"},
		{"{anyone: true, agent: a}, {anyone: true, direct: true, agent: b}", "", "route 2, to agent b"},
		{`{chat: "-1:12", agent: a}, {chat: "-1", agent: b}`, "everyone under people in -1 (unless route 1 matches first)",
			""},
		{"{people: ada, agent: a}, {agent: b}", "bob", ""},
		{"{people: ada, agent: a}, {direct: true, agent: a}, {agent: b}", "bob (unless route 2 matches first)", ""},
		{"{direct: true, agent: a}, {people: ada, agent: b}", "ada (unless route 1 matches first)", ""},
		{"{agent: a}, {anyone: true, agent: b}", "ANYONE (unless route 1 matches first)", ""},
		{"{people: ada, agent: b}, {agent: a}", "ada", ""},
		{"{people: ada, agents: [b, a]}, {agents: [a, b]}", "ada; bob, by choosing it", ""},
		{"{agent: a}, {people: ada, agents: [a, b]}", "", "route 2, to agents a, b, is never reached"},
		{"{people: both, agent: b}", "ada, bob", ""},
		{"{people: none, agent: b}", "", `the group "none" is empty`},
	} {
		report := generated(t,
			"agents: {a: {allow: []}, b: {allow: []}}\npeople: {ada: {telegram: 1}, bob: {slack: U1}}\n"+
				"groups: {both: [ada, bob], none: []}\nroutes: ["+c.routes+"]",
			nil).review()
		if got := strings.Join(report.Agents[1].ReachedBy[1:], "; "); got != c.answersB {
			t.Errorf("with %s, b answers %q, want %q", c.routes, got, c.answersB)
		}
		if got := report.Warnings.Error(); !strings.Contains(got, c.warning) || (got == "") != (c.warning == "") {
			t.Errorf("with %s, the warnings are %q, want %q", c.routes, got, c.warning)
		}
	}
}

func TestEveryAgentOfAnOpenRouteIsCheckedForSideEffects(t *testing.T) {
	t.Parallel()
	report := generated(t, `agents: {a: {allow: []}, b: {allow: "Edit(./out/**)"}}
routes: [{anyone: true, agents: [a, b]}]`, nil).review()
	if len(report.Warnings) != 1 || !strings.Contains(report.Warnings.Error(), "anyone can reach agent b") {
		t.Errorf("the warnings are %v", report.Warnings)
	}
}
