package review

import (
	"strings"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/internal/testkit"
)

const oncall = `
people: {ada: {slack: U1}, bob: {slack: U2}}
connectors: {slack: {bot_token: "${B}", app_token: "${A}"}}`

func TestReviewPrintsWhatIsAskedAndOfWhom(t *testing.T) {
	t.Parallel()
	for keys, want := range map[string]string{
		`ask: ["Bash(sh tools/a.sh:*)"], approval: {self: false, remember: false, timeout: 1d, direct: true,
  deliver: {connector: slack, chat: C042}}`: `
  must ask to  Bash(sh tools/a.sh:*)  run it, with any arguments      openstation.yaml:2
  the rest     is refused and logged
  approval     needs 1 of ada, bob; the requester's own answer does not count
               is requested in the conversation; by DM to ada on slack, bob on slack; in C042 on slack
               times out after 24h; a call is allowed only once
`,
		`approval: {needed: 2}`: `
  the rest     needs approval
  approval     needs 2 of ada, bob; an approver may allow their own request
               is requested in the conversation
               times out after 5m; a call can be allowed for the session
`,
	} {
		var out strings.Builder
		generated(t, "agents: {a: {allow: [], approvers: [ada, bob], "+keys+"}}"+oncall, files{"tools/a.sh": ""}).
			review().Print(&out)
		testkit.Contains(t, out.String(), want)
	}
	for text, d := range map[string]time.Duration{
		"2s": 2 * time.Second, "1h30m": 90 * time.Minute, "10m": 10 * time.Minute,
	} {
		testkit.Equal(t, shortDuration(d), text)
	}
}

func TestReviewNamesTheConsoleOnceAmongThePlacesOfARequest(t *testing.T) {
	t.Parallel()
	const agents = "agents: {a: {allow: [], approvers: [ada], approval: {direct: true}}}"
	report := generated(t, agents+oncall+"\nconsole: {listen: \"127.0.0.1:8090\"}", nil).review()
	testkit.Equal(t, report.Agents[0].Approval[1],
		"is requested in the conversation; in the console; by DM to ada on slack")
}

func TestReviewRejectsAnApprovalRuleThatNobodyCouldSatisfy(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "agents: {a: {allow: [], approvers: ada, approval: {needed: 2}}}"+oncall, nil)
	_, err := Run(f.Root, f.Manifest)
	if err == nil {
		t.Fatal("the workspace passed")
	}
	testkit.Contains(t, err.Error(), "`needed` is 2", "has no gate")
}

func TestAskRulesGetWarnings(t *testing.T) {
	t.Parallel()
	for keys, want := range map[string]string{
		`allow: ["Bash(sh tools/b.sh:*)", "Edit(./out/**)"], ask: ["Bash(sh tools/a.sh:*)", "Edit(./prod/**)"]`: "",
		`allow: ["Edit(./out/**)"], deny: [Bash], ask: ["Edit(./out/prod/**)"]`:                                 "",

		`allow: [], ask: ["Bash(sh tools/gone.sh)"]`:                 "runs tools/gone.sh, which does not exist",
		`allow: [], ask: ["Bash(sh root.sh)"]`:                       "only the file is locked",
		`allow: [], ask: ["Bash(python3:*)"]`:                        "any code through python3, once an approver allows",
		`allow: [], ask: ["Write(./out/**)"]`:                        "matches nothing",
		`allow: [], ask: [mcp__crm__delete]`:                         "has no server crm",
		`allow: [], ask: ["Bash(sh tools/a.sh)", "Edit(./tools/a)"]`: "no agent may edit tools",
		`allow: ["Edit(./tests/**)"], ask: ["Bash(pytest)"]`:         "lets the agent run any code",
		`allow: ["Bash(pytest)"], ask: ["Edit(./tests/**)"]`:         "lets the agent run any code",
		`allow: ["Bash(ops:*)"], ask: ["Bash(ops failover:*)"]`:      "in another way, which Bash(ops:*) allows",
		`allow: ["Edit(./out/**)"], ask: ["Edit(./out/prod/**)"]`:    "shell redirect, which Edit(./out/**) allows",
	} {
		warnings := generated(t, "agents: {a: {approvers: operator, "+keys+"}}",
			files{"tools/a.sh": "", "tools/b.sh": "", "root.sh": ""}).review().Warnings
		testkit.Equal(t, len(warnings), min(len(want), 1), keys+"\n"+warnings.Error())
		testkit.Contains(t, warnings.Error(), want)
	}
}

func TestAnAskRuleOfASettingsFileIsShownAsRefusedBesideAnAskList(t *testing.T) {
	t.Parallel()
	report := newFixture(t, "agents: {a: {approvers: operator, ask: [Task]}}",
		files{gateA: `{"permissions": {"ask": ["Bash(ops:*)"]}}`}).review()
	testkit.Equal(t, report.Agents[0].Asks, []Entry{{"Task", "start subagents", "openstation.yaml:2"}})
	testkit.Equal(t, report.Agents[0].MayNot[0].Subject, "Bash(ops:*)")
	testkit.Contains(t, report.Warnings.Error(), "Bash(ops:*) is not under `ask` of agent a")
}
