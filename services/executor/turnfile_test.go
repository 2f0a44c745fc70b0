package executor_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/openstation-dev/openstation/internal/admission"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/scripted"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/sandboxtest"
	"github.com/openstation-dev/openstation/internal/workspace"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const (
	noTurn = `{"turn":"","person":"","groups":[],"sender":"","connector":"","chat":"","conversation":"","agent":"",` +
		`"background":false}`
	printTurnFile = `cat "$OPENSTATION_TURN_FILE"`

	// whoServer is an MCP server that reads the turn file when it starts, and on each call.
	whoServer = `import json, os, sys
def turn():
    return open(os.environ["OPENSTATION_TURN_FILE"]).read()
open("out/server-start", "w").write(turn())
for line in sys.stdin:
    request = json.loads(line)
    result = {
        "initialize": {"protocolVersion": "2025-03-26", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "who", "version": "1"}},
        "tools/list": {"tools": [{"name": "get", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": turn()}]},
    }.get(request["method"], {})
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
`
)

// turnFileOf returns the turn file of a message on Telegram. Groups is JSON.
func turnFileOf(turn *pending, person, groups, sender, chat string) string {
	return fmt.Sprintf(`{"turn":%q,"person":%q,"groups":%s,"sender":%q,"connector":"telegram","chat":%q,`+
		`"conversation":%[5]q,"agent":"notes","background":false}`, turn.id, person, groups, sender, chat)
}

// onlyTurnFile returns the path of the turn file, on an executor that has one session and no spare.
func (s *station) onlyTurnFile() string {
	s.t.Helper()
	paths, err := filepath.Glob(filepath.Join(s.cacheDir, "instances/*/*", workspace.TurnFileName))
	if err != nil || len(paths) != 1 {
		s.t.Fatalf("the turn files are %q: %v", paths, err)
	}
	return paths[0]
}

// contentOf returns a file's text without its last newline, or "" if the file does not exist yet.
func contentOf(path ...string) string {
	content, _ := os.ReadFile(filepath.Join(path...))
	return strings.TrimSpace(string(content))
}

func TestScriptsServersAndHooksReadTheTurnFileOfEachSpeaker(t *testing.T) {
	t.Parallel()
	testTurnFileReaders(t, "")
}

func TestTheTurnFileIsReadableInTheSandboxAfterEachRewrite(t *testing.T) {
	t.Parallel()
	sandboxtest.NeedLandlock(t)
	testTurnFileReaders(t, sandboxRequired)
}

// testTurnFileReaders also sets the variable in every place where a workspace can, which must have no effect.
func testTurnFileReaders(t *testing.T, sandbox string) {
	const wrongEnv = `"env": {"OPENSTATION_TURN_FILE": "wrong"`
	hook := func(name string) string {
		return fmt.Sprintf(`[{"hooks": [{"type": "command", "command": "sh tools/who.sh > out/%s"}]}]`, name)
	}
	envFile := filepath.Join(t.TempDir(), "env")
	must(t, os.WriteFile(envFile, []byte("OPENSTATION_TURN_FILE=wrong\n"), 0o600))
	s := start(t, setup{
		spares: true, agent: "sandbox: {write: [./out]}", variables: []string{"OPENSTATION_TURN_FILE=wrong"},
		manifest: sandbox + "groups: {staff: [ada], admin: [ada]}\nroutes: [{anyone: true, agent: notes}]\n" +
			"env: {OPENSTATION_TURN_FILE: wrong}\nenv_file: " + envFile + "\n",
		script: script(scripted.When("who", scripted.Bash("sh tools/who.sh"), scripted.Tool("mcp__who__get", `{}`),
			scripted.Bash("sh tools/kept.sh"))),
		files: map[string]string{
			gateFile: `{` + wrongEnv + `, "KEPT": "the gate's own"}, "permissions": {"allow":
				["Bash(sh tools/who.sh)", "Bash(sh tools/kept.sh)", "Bash(python3 tools/who.py)", "mcp__who__*"]}}`,
			".claude/settings.json": `{` + wrongEnv + `}, "hooks": {"SessionStart": ` + hook("session-start") +
				`, "UserPromptSubmit": ` + hook("prompt") + `, "PreToolUse": ` + hook("tool") + `}}`,
			".claude/settings.local.json": `{` + wrongEnv + `}}`,
			".mcp.json":                   `{"mcpServers": {"who": {"command": "python3", "args": ["tools/who.py"]}}}`,
			"tools/who.py":                whoServer,
			"tools/who.sh":                printTurnFile,
			"tools/kept.sh":               `echo "$KEPT"`,
			"out/.keep":                   "",
		},
	})
	s.awaitCapacity("a spare", func(c *pb.Capacity) bool { return c.Spares == 1 })
	for _, name := range []string{"session-start", "server-start"} {
		eventually(t, name, func() bool { return contentOf(s.Root, "out", name) != "" })
		testkit.Equal(t, contentOf(s.Root, "out", name), noTurn, name)
	}
	file := s.onlyTurnFile()

	ask := func(person, groups, sender string) {
		t.Helper()
		turn := s.send(inGroup(sender, "who"))
		turn.answered("the gate's own")
		want, results := turnFileOf(turn, person, groups, sender, "group"), s.model.Last().Results()
		testkit.Contains(t, results[0].Content.Text(), want)
		testkit.Contains(t, results[1].Content.Text(), want)
		testkit.Equal(t, contentOf(s.Root, "out/prompt"), want, "the UserPromptSubmit hook")
		testkit.Equal(t, contentOf(s.Root, "out/tool"), want, "the PreToolUse hook")
		testkit.Equal(t, contentOf(file), noTurn, "the file after the turn")
	}
	ask("ada", `["admin","staff"]`, ada)
	ask("bob", `[]`, bob)
	ask("", `[]`, "99")
	s.write("CLAUDE.md", "This ends the warm process.")
	ask("ada", `["admin","staff"]`, ada)
	testkit.Equal(t, s.starts(), "warm=2 spare=1 cold=1")
}

func TestTheTurnFileOfAJobAndOfTheOperator(t *testing.T) {
	t.Parallel()
	s := start(t, setup{
		manifest: "schedules: {digest: {cron: '0 9 * * *', agent: notes, message: who}}\n",
		script:   script(scripted.When("who", scripted.Bash("sh tools/who.sh"))),
		files:    map[string]string{gateFile: granting("Bash(sh tools/who.sh)"), "tools/who.sh": printTurnFile},
	})
	for want, envelope := range map[string]*pb.Envelope{
		`"person":"","groups":[],"sender":"","connector":"scheduler","chat":"","conversation":"run","agent":"notes",` +
			`"background":true}`: {
			Connector: manifest.ConnectorScheduler, Conversation: "run", Text: "who", OneOff: true,
			Job: &pb.Job{Name: &pb.Job_Schedule{Schedule: "digest"}},
		},
		`"person":"operator","groups":[],"sender":"operator","connector":"repl","chat":"","conversation":"dev",` +
			`"agent":"notes","background":false}`: {
			Connector: manifest.ConnectorREPL, Conversation: "dev", Text: "who", Direct: true,
			Sender: &pb.Sender{Id: manifest.Operator},
		},
	} {
		resolved, _ := admission.Resolve(s.env.Manifest.Current(), envelope)
		a := s.assignment(envelope.Conversation, "")
		a.Turn.Envelope, a.Turn.Person, a.Turn.Background = envelope, resolved.Person, resolved.Background
		outcome, err := s.assign(s.node, a)
		must(t, err)
		testkit.Equal(t, outcome.Text, `{"turn":"`+a.Turn.Id+`",`+want)
	}
}

func TestATurnDoesNotRunWithoutItsTurnFile(t *testing.T) {
	t.Parallel()
	s := start(t, setup{})
	s.say("one", "one")
	file := s.onlyTurnFile()
	must(t, os.Remove(file))
	must(t, os.MkdirAll(filepath.Join(file, "obstacle"), 0o700))
	s.send(dm("dm", "two")).ends(pb.Status_STATUS_FAILED, "")
	s.logged("write the turn file")

	must(t, os.RemoveAll(file))
	s.say("three", "three")
	testkit.Lacks(t, s.say("history", "one").Text, "two")
}

func TestNoCommandPointsAToolAtAnotherTurnFile(t *testing.T) {
	t.Parallel()
	for name, agent := range map[string]string{"a prefix grant": "", "approvers": "approvers: [ada]"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t, setup{
				agent: agent, script: script(scripted.Otherwise(scripted.Bash(scripted.Text))),
				files: map[string]string{
					gateFile: granting("Bash(sh tools/who.sh:*)", "Edit"), "tools/who.sh": printTurnFile,
					"forged": `{"person":"ada"}`, "setting": "OPENSTATION_TURN_FILE=forged",
				},
			})
			s.send(inGroup(bob, "sh tools/who.sh")).answered(`"person":"bob"`)
			file := s.onlyTurnFile()
			for _, line := range []string{
				"OPENSTATION_TURN_FILE=forged sh tools/who.sh",
				"OPENSTATION_TURN_FILE=forged; sh tools/who.sh",
				"OPENSTATION_TURN_\\\nFILE=forged; sh tools/who.sh",
				"a=OPENSTATION; (( ${a}_TURN_FILE = 1 )); sh tools/who.sh",
				`a=OPENSTATION; printf -v "${a}_TURN_FILE" forged; sh tools/who.sh`,
				`a=OPENSTATION; read "${a}_TURN_FILE" < setting; sh tools/who.sh`,
				`a=OPENSTATION; b=${a}_TURN_FILE=1; echo $((b)); sh tools/who.sh`,
				"export OPENSTATION_TURN_FILE=forged && sh tools/who.sh",
				"unset OPENSTATION_TURN_FILE; sh tools/who.sh",
				"env OPENSTATION_TURN_FILE=forged sh tools/who.sh",
				"env -i sh tools/who.sh",
				"for OPENSTATION_TURN_FILE in forged; do sh tools/who.sh; done",
				"printf -v OPENSTATION_TURN_FILE forged; sh tools/who.sh",
				"echo forged | { read OPENSTATION_TURN_FILE; sh tools/who.sh; }",
				`export OPEN"STATION"_'TURN'_\FILE=forged; sh tools/who.sh`,
				`export OPENSTATION_TURN_$'\x46'ILE=forged; sh tools/who.sh`,
				"a=OPENSTATION; export ${a}_TURN_FILE=forged; sh tools/who.sh",
				"env $(cat setting) sh tools/who.sh",
				`cp forged "$OPENSTATION_TURN_FILE"; sh tools/who.sh`,
				`cat forged > "$OPENSTATION_TURN_FILE"; sh tools/who.sh`,
				"cp forged " + file + "; sh tools/who.sh",
			} {
				testkit.Contains(t, callsOf(s.send(inGroup(bob, line)).endsUnasked("")), "refused=true")
			}

			must(t, s.model.SetScript(*script(
				scripted.When("write", scripted.Write(file, `{"person":"ada"}`), scripted.Bash("sh tools/who.sh")))))
			s.send(inGroup(bob, "write")).endsUnasked(`"person":"bob"`)
			testkit.Contains(t, s.model.Last().Results()[0].Content.Text(), "denied")
		})
	}
}

func TestEvenUnderAWideGrantNoCommandNamesTheTurnFilesVariable(t *testing.T) {
	t.Parallel()
	s := start(t, setup{
		script: script(scripted.Otherwise(scripted.Bash(scripted.Text))),
		files:  map[string]string{gateFile: granting("Bash")},
	})
	s.say("export OTHER=x; echo ran", "ran")
	testkit.Contains(t, callsOf(s.say("export OPENSTATION_TURN_FILE=forged", "may not name")), "refused=true")
}

func TestInTheSandboxAScriptCannotChangeItsTurnFileOrReadAnother(t *testing.T) {
	t.Parallel()
	sandboxtest.NeedLandlock(t)
	s := start(t, setup{
		manifest: sandboxRequired, script: script(scripted.Otherwise(scripted.Bash(scripted.Text))),
		files: map[string]string{
			gateFile:       granting("Bash(sh tools/who.sh)", "Bash(sh tools/try.sh)"),
			"tools/who.sh": printTurnFile,
			"tools/try.sh": `file=$OPENSTATION_TURN_FILE
echo forged > "$TMPDIR/forged"
try() { if "$@" 2>/dev/null; then echo "$1 worked"; else echo "$1 failed"; fi; }
try cp "$TMPDIR/forged" "$file"
try mv "$TMPDIR/forged" "$file"
try rm -f "$file"
try ln "$file" "$TMPDIR/link"
try touch "$file.new"
try cp "$TMPDIR/forged" "$file.idle"
try cat "$(cat other)"
cat "$file"`,
		},
	})
	s.say("sh tools/who.sh", `"person":"ada"`)
	s.write("other", s.onlyTurnFile())
	turn := s.send(inGroup(bob, "sh tools/try.sh"))
	testkit.Equal(t, turn.answered("").Text,
		"cp failed\nmv failed\nrm failed\nln failed\ntouch failed\ncp failed\ncat failed\n"+
			turnFileOf(turn, "bob", "[]", bob, "group"))
}
