package manifest

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// approvalTeam returns a manifest whose agent has these keys on line 3. Only dee cannot get a direct message.
func approvalTeam(keys, rest string) string {
	return "name: n\nagents:\n  a: {" + keys + `}
people: {ada: {slack: U1}, bob: {slack: U2}, cy: {telegram: 3}, dee: {email: dee@example.com}}
groups: {oncall: [ada, bob]}
connectors: {slack: {bot_token: "${B}", app_token: "${A}"}, telegram: {token: "${T}"}}
` + rest
}

func TestApprovalKeys(t *testing.T) {
	t.Parallel()
	agent := mustParse(t, approvalTeam(`approvers: oncall, ask: "Bash(x:*)", approval: {self: false, remember: false, `+
		`needed: 2, timeout: 2d, direct: true, deliver: {connector: slack, chat: C042}}`, "")).Agents["a"]
	want := Approval{Needed: 2, Timeout: 48 * time.Hour, Direct: true, Deliver: &Destination{"slack", "C042"}}
	if d := cmp.Diff(want, agent.Approval) + cmp.Diff([]string{"Bash(x:*)"}, agent.Ask); d != "" {
		t.Error(d)
	}
	for text, timeout := range map[string]time.Duration{"2s": 2 * time.Second, "72h": MaxApprovalTimeout} {
		agent := mustParse(t, approvalTeam("approvers: ada, approval: {timeout: "+text+"}", "")).Agents["a"]
		if agent.Approval != (Approval{Self: true, Remember: true, Needed: 1, Timeout: timeout}) || agent.Ask != nil {
			t.Errorf("with the timeout %s: %+v", text, agent)
		}
	}
}

// expectOne checks that there is one problem, on the agent's line, with a fix and the wanted text.
func expectOne(t *testing.T, problems Problems, want string) {
	t.Helper()
	if len(problems) != 1 || problems[0].Line != 3 || problems[0].Fix == "" || !strings.Contains(problems.Error(), want) {
		t.Errorf("want one problem on line 3 with %q, got:\n%v", want, problems)
	}
}

func TestInvalidApprovalKeys(t *testing.T) {
	t.Parallel()
	for keys, want := range map[string]string{
		"ask: []":                 "has `ask` but no `approvers`",
		"approval: {self: false}": "has `approval` but no `approvers`",
		"approvers: ada, approval: {timeout: 73h}":                                     "up to 72h",
		"approvers: ada, approval: {timeout: 0s}":                                      "above zero",
		"approvers: ada, approval: {timeout: 5}":                                       "with its unit",
		"approvers: ada, approval: {needed: 0}":                                        "from 1",
		"approvers: ada, approval: {selff: no}":                                        `did you mean "self"?`,
		"approvers: ada, approval: {deliver: {connector: slack}}":                      "has no chat",
		"approvers: ada, approval: {deliver: {connector: http, chat: x}}":              "a request cannot be delivered",
		"approvers: ada, approval: {deliver: {connector: email, chat: a@example.com}}": "email, which is not configured",
	} {
		_, err := Parse(FileName, []byte(approvalTeam(keys, "")))
		problems, _ := errors.AsType[Problems](err)
		expectOne(t, problems, want)
	}
}

const (
	onlyAda  = "routes: [{people: ada, agent: a}]\n"
	adasDM   = "routes: [{people: ada, direct: true, agent: a}]\n"
	channel  = "routes: [{people: oncall, connector: slack, chat: C042, agent: a}]\n"
	dailyJob = "schedules: {daily: {cron: '@daily', agent: a, message: m}}\n"
)

func TestApprovalRulesThatNobodyCouldSatisfy(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ keys, rest, want string }{
		{"approvers: [], ask: []", "", "it has no approver"},
		{"approvers: [oncall, ada], approval: {needed: 3}", "", "`needed` is 3, and its approvers are only ada, bob"},
		{"approvers: ada, approval: {self: false, direct: true}", onlyAda, "too few other approvers"},
		{"approvers: oncall, approval: {self: false, needed: 2}", channel, "too few other approvers"},
		{"approvers: operator, approval: {self: false}", "", "are in the conversations"},
		{"approvers: dee, approval: {direct: true}", onlyAda, "can get a direct message"},
		{"approvers: cy, approval: {deliver: {connector: slack, chat: C042}}", onlyAda, "chat under `deliver`"},
		{"approvers: oncall, approval: {self: false, deliver: {connector: slack, chat: U1}}", adasDM, "under `deliver`"},
		{"approvers: oncall, approval: {self: false}", adasDM + dailyJob, "add `direct: true` or `deliver`"},
		{"approvers: cy, ask: []", channel, "are in the conversations"},
	} {
		m := mustParse(t, approvalTeam(c.keys, c.rest))
		expectOne(t, m.UnsatisfiableApprovals(), c.want)
	}
	terminalOnly := "name: n\nagents:\n  a: {approvers: operator, approval: {self: false}}"
	expectOne(t, mustParse(t, terminalOnly).UnsatisfiableApprovals(), "too few other approvers")
}

func TestApprovalWarnings(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ keys, rest, want string }{
		{"approvers: []", dailyJob, ""},
		{"approvers: dee", dailyJob, ""},
		{"approvers: dee, approval: {self: false}", adasDM + dailyJob + "console: {}", ""},
		{"approvers: dee, approval: {direct: true}", adasDM + "console: {}", ""},
		{"approvers: oncall, approval: {self: false}", channel, ""},
		{"approvers: oncall, approval: {needed: 2, direct: true}", dailyJob, ""},
		{"approvers: oncall, approval: {self: false, deliver: {connector: slack, chat: C042}}", dailyJob, ""},
		{"approvers: oncall, approval: {self: false}", onlyAda, "for ada outside a group chat"},
		{"approvers: oncall, approval: {self: false}", channel + dailyJob, "for schedule daily, because"},
		{"approvers: ada, approval: {self: false, direct: true}", onlyAda + dailyJob, "for ada, because `self: false`"},
		{"approvers: [ada, dee], approval: {direct: true}", "", `the approver "dee" has no id`},
		{"approvers: operator, ask: []", adasDM, "for ada outside a group chat"},
		{
			"approvers: cy, ask: []", "routes: [{people: cy, agent: a}, {connector: slack, chat: C1, anyone: true, agent: a}]",
			"for ada, an unlisted sender, bob, dee in some group chats",
		},
	} {
		m := mustParse(t, approvalTeam(c.keys, c.rest))
		if problems := m.UnsatisfiableApprovals(); len(problems) > 0 {
			t.Errorf("%s: %v", c.keys, problems)
		}
		if warnings := m.Warnings(); c.want != "" {
			expectOne(t, warnings, c.want)
		} else if len(warnings) > 0 {
			t.Errorf("%s: %v", c.keys, warnings)
		}
	}
}

func TestRemovingAnApproverTakesEffectEvenIfTooFewAreLeft(t *testing.T) {
	t.Parallel()
	for keys, left := range map[string]string{
		"approvers: oncall, approval: {needed: 2, direct: true}": "ada",
		"approvers: [bob], ask: [Task]":                          "",
		"approvers: bob, ask: [Task]":                            "",
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, FileName), []byte(approvalTeam(keys, "")), 0o600); err != nil {
			t.Fatal(err)
		}
		edit, err := RemovePerson(dir, "bob")
		if err != nil {
			t.Fatalf("%s: %v", keys, err)
		}
		if got := strings.Join(edit.After.Agents["a"].Approvers, " "); got != left {
			t.Errorf("%s: the approvers are %q", keys, got)
		}
		expectOne(t, edit.After.UnsatisfiableApprovals(), "no request of agent a could be approved")
	}

	text := approvalTeam("approvers: oncall, approval: {needed: 2, direct: true}", "")
	for removed, rest := range map[string]string{", bob]": "]", " bob: {slack: U2},": ""} {
		source, save, _ := open(t, text)
		save(strings.Replace(text, removed, rest, 1))
		if a := source.Current().Agents["a"]; strings.Join(a.Approvers, " ") != "ada" || a.Approval.Needed != 2 {
			t.Errorf("without %q the agent is %+v", removed, a)
		}
	}
}
