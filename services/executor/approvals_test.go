package executor_test

import (
	"strings"
	"testing"

	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/scripted"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/claudetest"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/executor"
)

// The positions of an approval's buttons.
const allowOnce, allowSession, deny = 0, 1, 2

// withApprover has a model that runs each message as a shell command.
func withApprover(options executor.Options, rules ...scripted.Rule) setup {
	return setup{
		options: options,
		agent:   "approvers: [ada]",
		files:   map[string]string{gateFile: `{"permissions": {"deny": ["Bash(rm:*)"]}}`},
		script:  script(append(rules, scripted.Otherwise(scripted.Bash(scripted.Text)))...),
	}
}

func (p *pending) approvalAfter(previous *pb.Approval) *pb.Approval {
	p.t.Helper()
	return p.await("an approval",
		func(p *pb.Progress) bool { return p.Approval != nil && p.Approval.Id != previous.GetId() }).Approval
}

// endsUnasked wants the turn answered, with no request put to anybody.
func (p *pending) endsUnasked(text string) *pb.Outcome {
	p.t.Helper()
	for {
		if progress := servicetest.Receive(p.t, "the turn to end", p.progress); progress == nil {
			return p.answered(text)
		} else if progress.Approval != nil {
			p.t.Fatalf("an approver was asked: %s", progress.Approval.Text)
		}
	}
}

func TestOnlyAnApproversAnswerToThatRequestCounts(t *testing.T) {
	t.Parallel()
	testApprovers(t, executor.Options{Kind: manifest.Resident})
}

func testApprovers(t *testing.T, options executor.Options) {
	s := start(t, withApprover(options,
		scripted.When("four", scripted.Bash("touch a"), scripted.Bash("touch b"), scripted.Bash("mkdir c"),
			scripted.Bash("rm b")),
		scripted.When("again", scripted.Tool("Bash", `{"description": "new words", "command": "mkdir c"}`),
			scripted.Bash("touch b")),
	))
	press := func(sender string, approval *pb.Approval, button int) *pending {
		return s.send(inGroup(sender, approval.Buttons[button].Id))
	}
	turn := s.send(inGroup(bob, "four calls"))
	a := turn.approvalAfter(nil)
	testkit.Contains(t, a.Text, "`Bash`", "```\ntouch a\n```")
	press(bob, a, allowOnce).ends(pb.Status_STATUS_FORBIDDEN, "")
	s.send(dm("elsewhere", a.Buttons[allowOnce].Id)).ends(pb.Status_STATUS_FORBIDDEN, "")
	press(ada, a, deny).answered("")

	b := turn.approvalAfter(a)
	press(ada, a, allowOnce).ends(pb.Status_STATUS_REJECTED, "no longer open")
	testkit.Equal(t, s.exists("a") || s.exists("b"), false)
	press(ada, b, allowOnce).answered("")
	press(ada, turn.approvalAfter(b), allowSession).answered("")
	testkit.Equal(t, callsOf(turn.answered("")),
		"Bash(touch a) refused=true; Bash(touch b) refused=false; Bash(mkdir c) refused=false; Bash(rm b) refused=true")
	testkit.Equal(t, !s.exists("a") && s.exists("b") && s.exists("c"), true)
	s.logged("approval decided", turn.id, "touch a", "decision=deny", "by=ada")
	s.logged("tool call refused", turn.id, "touch a", `allow_with=""`)
	s.logged("approval decided", turn.id, "mkdir c", "decision=allow_session", "by=ada")

	// The grant moves with the session, and covers that call alone.
	s.replaceExecutor()
	turn = s.send(inGroup(bob, "again"))
	testkit.Contains(t, turn.approvalAfter(nil).Text, "touch b")
	s.send(inGroup(ada, "/stop")).answered("")
	testkit.Contains(t, callsOf(turn.ends(pb.Status_STATUS_STOPPED, "")), "Bash(mkdir c) refused=false")

	s.send(inGroup(ada, "/new")).answered("")
	testkit.Contains(t, s.send(inGroup(bob, "again")).approvalAfter(nil).Text, "mkdir c")
	s.send(inGroup(ada, "/stop")).answered("")
}

func TestSomeCallsAreDeniedWithoutAsking(t *testing.T) {
	t.Parallel()
	s := start(t, withApprover(executor.Options{Kind: manifest.Resident}))
	unattended := inGroup(ada, "touch made")
	unattended.Attended = false
	s.send(unattended).endsUnasked("nobody is there to ask")

	stranger := dm("bob's", "touch made")
	stranger.Sender.Id = bob
	s.send(stranger).endsUnasked("no approver is in this conversation")

	s.send(inGroup(ada, "touch made "+strings.Repeat("x", 20_000))).endsUnasked("denied")
	for _, line := range []string{
		"cat " + s.journal,
		"ls " + s.cacheDir,
		"echo '{}' > " + gateFile,
		"sort -o " + gateFile + " " + gateFile,
		"tar -cf " + manifest.FileName + " .",
		"tar -cf made " + s.cacheDir,
		`python3 -c "open('` + gateFile + `', 'w')"`,
	} {
		testkit.Contains(t, callsOf(s.send(inGroup(ada, line)).endsUnasked("")), "refused=true")
	}
	testkit.Equal(t, s.exists("made"), false)
}

func TestACompoundCommandIsJudgedByItsWorstPart(t *testing.T) {
	t.Parallel()
	setup := withApprover(executor.Options{Kind: manifest.Resident})
	setup.files[".git/hooks/sample"] = ""
	s := start(t, setup)
	outside := claudetest.Workspace(t, map[string]string{"secret": "text"}) + "/secret"
	for _, line := range []string{
		"echo hi > .git/hooks/pre-commit",
		"touch x; echo hi > .git/hooks/pre-commit",
		"touch x | tee .git/hooks/pre-commit",
		"touch x | cat " + outside,
		// For these, claude reports only that it cannot analyse the line.
		"(touch x; echo hi > .git/hooks/pre-commit)",
		"python3 -c 'open(\"x\", \"w\")'; echo hi > .git/hooks/pre-commit",
		"touch $(echo x); cp .git/hooks/sample .git/hooks/pre-commit",
		"touch x; cd .git && touch hooks/pre-commit",
		"(touch x; cat " + outside + ")",
	} {
		testkit.Contains(t, callsOf(s.send(inGroup(ada, line)).endsUnasked("closed to agents")), "refused=true")
	}
	testkit.Equal(t, s.exists("x") || s.exists(".git/hooks/pre-commit"), false)

	for line, opaque := range map[string]bool{
		"touch y; cat .git/hooks/sample > z": false, "touch y; python3 -c 'print(1)' > z": true,
	} {
		turn := s.send(inGroup(ada, line))
		request := turn.approvalAfter(nil)
		testkit.Equal(t, strings.Contains(request.Text, "cannot be checked"), opaque)
		s.send(inGroup(ada, request.Buttons[allowOnce].Id)).answered("")
		testkit.Contains(t, callsOf(turn.answered("")), "refused=false")
	}
	testkit.Equal(t, s.exists("y") && s.exists("z"), true)
}

func TestACommandThatClaudeCannotCheckIsAskedWithAWarning(t *testing.T) {
	t.Parallel()
	s := start(t, withApprover(executor.Options{Kind: manifest.Resident}))
	turn := s.send(inGroup(ada, `python3 -c "open('docs.claude.com', 'w')"`))
	request := turn.approvalAfter(nil)
	testkit.Contains(t, request.Text, "python3 -c", "cannot be checked")
	s.send(inGroup(ada, request.Buttons[allowOnce].Id)).answered("")
	turn.answered("")
	testkit.Equal(t, s.exists("docs.claude.com"), true)
}

func TestSilenceIsADenial(t *testing.T) {
	t.Parallel()
	given := withApprover(executor.Options{},
		scripted.When("hidden", scripted.Write(scripted.Workspace+"/made", "a\u202eb\u200b")))
	given.agent += ", approval: {timeout: 2s}"
	s := start(t, given)
	turn := s.send(dm("dm", "hidden"))
	testkit.Contains(t, turn.approvalAfter(nil).Text, "`Write`", `"content": "a\u202eb\u200b"`)
	turn.answered("no approver answered in time")
	testkit.Equal(t, s.exists("made"), false)
	s.logged("approval decided", "decision=deny", "by=platform")
}
