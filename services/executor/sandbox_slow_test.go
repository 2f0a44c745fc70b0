//go:build slow

package executor_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/openstation-dev/openstation/internal/scripted"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/claudetest"
	"github.com/openstation-dev/openstation/internal/testkit/sandboxtest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/executor"
)

// runsMessages is a model that runs each other message as a shell command, and answers with the output.
func runsMessages(rules ...scripted.Rule) *scripted.Script {
	return script(append(rules, scripted.Otherwise(scripted.Bash(scripted.Text)))...)
}

func (s *station) read(name string) string {
	s.t.Helper()
	content, err := os.ReadFile(filepath.Join(s.Root, name))
	must(s.t, err)
	return string(content)
}

func TestPythonGitSQLiteAndTheFileToolsWorkInTheSandbox(t *testing.T) {
	t.Parallel()
	sandboxtest.NeedLandlock(t)
	note, todo := scripted.Workspace+"/notes/new/a.md", scripted.Workspace+"/todo.md"
	s := start(t, setup{
		manifest: sandboxRequired, agent: "sandbox: {write: [./data]}",
		files: map[string]string{
			gateFile: granting("Bash(python3 tools/count.py)", "Bash(sh tools/commit.sh)",
				"Edit(./notes/**)", "Edit(/todo.md)", "Edit(/new.md)"),
			"todo.md": "milk\n",
			"tools/count.py": `import shutil, sqlite3, subprocess, tempfile
db = sqlite3.connect("data/visits.db")
db.executescript("pragma journal_mode=wal; create table if not exists visits(n); insert into visits values (1)")
with tempfile.NamedTemporaryFile(delete=False) as draft:
    subprocess.run(["echo", "a report"], stdout=draft, stderr=subprocess.DEVNULL, check=True)
shutil.move(draft.name, "data/report.txt")
print("visits:", db.execute("select count(*) from visits").fetchone()[0])
`,
			"tools/commit.sh": `set -e
git config --global user.name Ada; git config --global user.email ada@example.com
git init -q data/repo; cd data/repo; echo text >file; git add file; git commit -qm "Add a file"
git clone -q . "$TMPDIR/clone"; git -C "$TMPDIR/clone" log --format='%an: %s'
`,
		},
		script: runsMessages(
			scripted.When("take notes", scripted.Write(note, "first"), scripted.Read(todo),
				scripted.Tool("Edit", `{"file_path": "`+todo+`", "old_string": "milk", "new_string": "bread"}`),
				scripted.Write(scripted.Workspace+"/new.md", "second"),
				scripted.Tool("Grep", `{"pattern": "first", "path": "notes"}`)),
			scripted.When("send it", scripted.Say("Here.\n\n```send-files\ndata/report.txt\n```")),
		),
	})
	s.say("python3 tools/count.py", "visits: 1")
	s.say("python3 tools/count.py", "visits: 2")
	s.say("sh tools/commit.sh", "Ada: Add a file")
	s.say("take notes", "notes/new/a.md")
	testkit.Equal(t, []string{s.read("notes/new/a.md"), s.read("todo.md"), s.read("new.md")},
		[]string{"first", "bread\n", "second"})
	testkit.Equal(t, len(s.say("send it", "Here.").Files), 1, "the reply's files")
	testkit.Equal(t, s.starts(), "warm=4 spare=0 cold=1")
	testkit.Equal(t, s.model.Last().APIKey, scripted.APIKey)
	testkit.Lacks(t, s.Log(), "the sandbox refused", "the sandbox may have caused")
}

func TestAttachmentsAndHistoryFollowAConversationBetweenSandboxes(t *testing.T) {
	t.Parallel()
	sandboxtest.NeedLandlock(t)
	eachKind(t, func(t *testing.T, options executor.Options) {
		s := start(t, setup{
			manifest: sandboxRequired, options: options, spares: true,
			script: runsMessages(scripted.When("keep this", scripted.Say("Kept."))),
			files:  map[string]string{gateFile: granting("Bash(sh tools/show.sh)"), "tools/show.sh": `cat "$(cat path)"`},
		})
		s.send(s.withFile("dm", "mine.txt", "my words")).answered("Kept.")
		s.say("cat "+s.cached("mine.txt"), "my words")

		s.replaceExecutor()
		s.say("echo resumed", "resumed")
		testkit.Contains(t, s.model.Last().UserTexts()[0], "mine.txt")
		s.write("path", s.cached("mine.txt"))
		s.say("sh tools/show.sh", "my words")
		s.send(dm("other", "sh tools/show.sh")).answered("Permission denied")
	})
}

func TestStopEndsAConfinedToolAndKeepsTheHistory(t *testing.T) {
	t.Parallel()
	sandboxtest.NeedLandlock(t)
	s := start(t, setup{
		manifest: sandboxRequired, agent: "sandbox: {write: [./run]}", script: runsMessages(),
		files: map[string]string{
			gateFile:        granting("Bash(sh tools/work.sh)"),
			"tools/work.sh": "trap '' TERM; cd run; (nohup sleep 300 & printf '%s\\n' $! $$ >new); mv new pids; sleep 300",
		},
	})
	turn := s.send(dm("dm", "sh tools/work.sh"))
	pids := awaitPIDs(t, filepath.Join(s.Root, "run", "pids"))
	s.say("/stop", "")
	turn.ends(pb.Status_STATUS_STOPPED, "")
	awaitGone(t, pids...)
	s.say("echo again", "again")
	testkit.Contains(t, s.model.Last().UserTexts()[1], "sh tools/work.sh")
}

func TestAnApprovedCallRunsWithinTheSandbox(t *testing.T) {
	t.Parallel()
	sandboxtest.NeedLandlock(t)
	s := start(t, setup{
		manifest: sandboxRequired, agent: "approvers: [ada], sandbox: {write: [./data]}", script: runsMessages(),
		files: map[string]string{"docs/page.md": ""},
	})
	answers := map[string]int{"touch data/yes": allowOnce, "touch data/no": deny, "touch docs/new": allowOnce}
	for line, button := range answers {
		turn := s.send(dm("dm", line))
		s.say(turn.approvalAfter(nil).Buttons[button].Id, "")
		turn.answered("")
	}
	testkit.Equal(t, []bool{s.exists("data/yes"), s.exists("data/no"), s.exists("docs/new")}, []bool{true, false, false})
	s.logged("the sandbox refused a path", "docs/new", "agents.notes.sandbox.write: [./docs]")
}

func TestAToolsTokenWorksOnlyDuringItsOwnTurnAndOnTheModelsPaths(t *testing.T) {
	t.Parallel()
	sandboxtest.NeedLandlock(t)
	const key = "dummy-credential"
	for name, c := range map[string]struct {
		variable string
		abi      int
	}{
		"an API key":        {"ANTHROPIC_API_KEY", 3},
		"a gateway's token": {"ANTHROPIC_AUTH_TOKEN", 3},
		"no Landlock":       {"ANTHROPIC_API_KEY", 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			finish := make(chan struct{})
			s := start(t, setup{
				manifest: sandboxAuto, options: executor.Options{}.WithLandlockABI(c.abi),
				variables: []string{"ANTHROPIC_API_KEY=", c.variable + "=" + key, "COPY=" + key},
				files:     map[string]string{gateFile: granting("Bash(sh tools/env.sh)"), "tools/env.sh": "env"},
				script: runsMessages(scripted.When("hold", scripted.Step{Say: "Done.", Until: finish}),
					scripted.When("from a tool", scripted.Say("Hello."))),
			})
			// The model gets the output as it is, which a reply would not show.
			loginOf := func(conversation string) (url, token string) {
				s.send(dm(conversation, "sh tools/env.sh")).answered("")
				env := s.model.Last().Results()[0].Content.Text()
				testkit.Lacks(t, env, key)
				value := func(name string) string {
					return regexp.MustCompile(`(?m)^` + name + `=(.+)$`).FindStringSubmatch(env)[1]
				}
				return value("ANTHROPIC_BASE_URL"), value(c.variable)
			}
			url, token := loginOf("dm")
			otherURL, otherToken := loginOf("other")
			testkit.Equal(t, callModel(t, url+"/v1/messages", token), http.StatusForbidden, "between turns")

			turn := s.send(dm("dm", "hold"))
			claudetest.Await(t, s.model, "hold")
			testkit.Equal(t, callModel(t, url+"/v1/messages", token), http.StatusOK, "during the turn")
			testkit.Equal(t, claudetest.Await(t, s.model, "from a tool").APIKey, key)
			testkit.Equal(t, callModel(t, url+"/v1/files", token), http.StatusForbidden, "on another path")
			testkit.Equal(t, callModel(t, url+"/v1/messages", otherToken), http.StatusUnauthorized, "with another's token")
			testkit.Equal(t, callModel(t, otherURL+"/v1/messages", otherToken), http.StatusForbidden, "during another's turn")
			close(finish)
			turn.answered("Done.")
			testkit.Equal(t, callModel(t, url+"/v1/messages", token), http.StatusForbidden, "after the turn")
		})
	}
}

func callModel(t *testing.T, url, token string) (status int) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url,
		strings.NewReader(`{"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "from a tool"}]}`))
	must(t, err)
	request.Header.Set("X-Api-Key", token)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}

// fetchScript fetches each URL in the file urls, both as HTTP_PROXY says and directly.
const fetchScript = `import urllib.request as http
for name, url in map(str.split, open("urls")):
    for way, proxies in (("proxy", None), ("direct", {})):
        try:
            http.build_opener(http.ProxyHandler(proxies)).open(url)
            print(name, way, "reached")
        except OSError:
            print(name, way, "refused")
`

func TestNetworkLimitsScriptsAndHandlersToTheListedHosts(t *testing.T) {
	t.Parallel()
	sandboxtest.NeedLandlockABI(t, 4)
	for name, c := range map[string]struct {
		keys, want string
		requests   int32 // to the server that is never listed
	}{
		"no list": {
			"{}", "listed proxy reached, listed direct reached, other proxy reached, other direct reached", 4,
		},
		"a list": {
			"{network: ['LISTED']}",
			"listed proxy reached, listed direct refused, other proxy refused, other direct refused", 0,
		},
		"an empty list": {
			"{network: []}", "listed proxy refused, listed direct refused, other proxy refused, other direct refused", 0,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var requests atomic.Int32
			listed := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
			other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
			t.Cleanup(listed.Close)
			t.Cleanup(other.Close)
			keys := "sandbox: " + strings.Replace(c.keys, "LISTED", listed.Listener.Addr().String(), 1)
			s := start(t, setup{
				manifest: sandboxRequired +
					"bridge: {inbound: [{prefix: handler, run: [python3, tools/fetch.py], " + keys + "}]}\n",
				agent: keys, script: runsMessages(),
				files: map[string]string{
					gateFile: granting("Bash(python3 tools/fetch.py)"), "tools/fetch.py": fetchScript,
					"urls": fmt.Sprintf("listed %s\nother %s\n", listed.URL, other.URL),
				},
			})
			for _, message := range []string{"python3 tools/fetch.py", "handler"} {
				testkit.Equal(t, strings.ReplaceAll(s.say(message, "").Text, "\n", ", "), c.want, message)
			}
			testkit.Equal(t, requests.Load(), c.requests)
			if name == "a list" {
				for _, key := range []string{"agents.notes", "bridge.inbound.0"} {
					s.logged("the sandbox refused a host", fmt.Sprintf("%s.sandbox.network: [%s]", key, other.Listener.Addr()))
				}
			}
		})
	}
}

func TestTheLogNamesARefusedPathAndAKeyThatAllowsIt(t *testing.T) {
	t.Parallel()
	sandboxtest.NeedLandlock(t)
	kinds := []string{"script", "hook", "server", "handler"}
	outside := claudetest.Workspace(t,
		map[string]string{"script": "for the script", "hook": "", "server": "", "handler": "for the handler"})
	given := setup{
		manifest: sandboxRequired + "bridge: {inbound: [{prefix: handler, run: [sh, tools/read.sh, handler]}]}\n",
		script:   runsMessages(),
		files: map[string]string{
			gateFile: granting("Bash(sh tools/read.sh script)"), "tools/read.sh": `cat "` + outside + `/$1"`,
			".mcp.json": `{"mcpServers": {"m": {"command": "sh", "args": ["tools/read.sh", "server"]}}}`,
			".claude/settings.json": `{"hooks": {"UserPromptSubmit": [{"hooks": ` +
				`[{"type": "command", "command": "sh tools/read.sh hook"}]}]}}`,
		},
	}
	s := start(t, given)
	s.say("sh tools/read.sh script", "Permission denied")
	s.send(dm("dm", "handler")).ends(pb.Status_STATUS_FAILED, "")
	for _, kind := range kinds {
		key, path := "agents.notes", filepath.Join(outside, kind)
		if kind == "handler" {
			key = "bridge.inbound.0"
		}
		eventually(t, "the refusal of the "+kind, func() bool { return strings.Contains(s.Log(), "path="+path) })
		s.logged("the sandbox refused a path", "path="+path, key+".sandbox.read: ["+path+"]")
	}

	given.agent = "sandbox: {read: ['" + outside + "/script']}"
	given.manifest = strings.Replace(given.manifest, "handler]}", "handler], sandbox: {read: ['"+outside+"/handler']}}", 1)
	s = start(t, given)
	s.say("sh tools/read.sh script", "for the script")
	s.say("handler", "for the handler")
}

func TestALoginThatIsNotProxiedStillWorksAndIsConfined(t *testing.T) {
	t.Parallel()
	sandboxtest.NeedLandlock(t)
	for name, l := range map[string]login{
		"token":   {variables: []string{"CLAUDE_CODE_OAUTH_TOKEN=" + loginSecret}},
		"helper":  {settings: `{"apiKeyHelper": "cat ~/key"}`, home: map[string]string{"key": loginSecret}},
		"bedrock": {provider: claudetest.Bedrock},
		"vertex":  {provider: claudetest.Vertex},
		"subscription": {home: map[string]string{".claude/.credentials.json": `{"claudeAiOauth": {"accessToken": "` +
			loginSecret + `", "expiresAt": 32503680000000, "scopes": ["user:inference"]}}`}},
		"console": {home: map[string]string{".claude.json": `{"primaryApiKey": "` + loginSecret + `"}`}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			home, model := claudetest.Workspace(t, l.home), claudetest.Model(t, *runsMessages())
			must(t, os.WriteFile(filepath.Join(home, "diary"), []byte("private"), 0o600))
			variables := slices.Concat([]string{"ANTHROPIC_API_KEY=", "HOME=" + home, "ANTHROPIC_BASE_URL=" + model.URL},
				l.variables, claudetest.LoopbackOnly(t))
			if l.provider != nil {
				variables = append(variables, l.provider(t, model)...)
			}
			files := map[string]string{gateFile: granting("Bash(sh tools/read.sh)"), "tools/read.sh": "cat " + home + "/diary"}
			if l.settings != "" {
				files[".claude/settings.json"] = l.settings
			}
			s := start(t, setup{
				manifest: sandboxAuto, agent: "sandbox: {read: [~/key]}", script: script(), variables: variables, files: files,
			})
			s.say("sh tools/read.sh", "Permission denied")
			s.logged("the sandbox has a gap", "tools can read Claude's credential")
			if l.provider == nil {
				testkit.Equal(t, model.Last().APIKey, loginSecret)
			}
		})
	}
}

// socketScript uses the test's own Unix socket and UDP port, which the file addresses names.
const socketScript = `from socket import *
path, port = open("addresses").read().split()
for name, family, kind, address in (
    ("unix", AF_UNIX, SOCK_STREAM, path), ("udp", AF_INET, SOCK_DGRAM, ("127.0.0.1", int(port)))
):
    try:
        client = socket(family, kind)
        client.connect(address)
        client.send(b"hello")
        print(name, "reached")
    except PermissionError:
        print(name, "refused")
`

func TestANewKernelLimitsUnixSocketsAndUDP(t *testing.T) {
	t.Parallel()
	sandboxtest.NeedLandlockABI(t, 10)
	dir, err := os.MkdirTemp("", "socket") // The test's own folder is too long for the path of a socket.
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	var listen net.ListenConfig
	unix, err := listen.Listen(t.Context(), "unix", filepath.Join(dir, "s"))
	must(t, err)
	defer unix.Close()
	udp, err := listen.ListenPacket(t.Context(), "udp", "127.0.0.1:0")
	must(t, err)
	defer udp.Close()
	_, port, err := net.SplitHostPort(udp.LocalAddr().String())
	must(t, err)

	for keys, want := range map[string]string{
		"{}":                                    "unix refused\nudp reached",
		"{write: ['" + dir + "'], network: []}": "unix reached\nudp refused",
	} {
		s := start(t, setup{
			manifest: sandboxRequired, agent: "sandbox: " + keys, script: runsMessages(),
			files: map[string]string{
				gateFile: granting("Bash(python3 tools/sockets.py)"), "tools/sockets.py": socketScript,
				"addresses": unix.Addr().String() + " " + port,
			},
		})
		s.say("python3 tools/sockets.py", want)
	}
}

func TestAServersRefusalIsLoggedEvenIfTheExecutorStopsAtOnce(t *testing.T) {
	t.Parallel()
	sandboxtest.NeedLandlock(t)
	path := filepath.Join(claudetest.Workspace(t, map[string]string{"data": ""}), "data")
	s := start(t, setup{
		manifest: sandboxRequired, script: script(scripted.Otherwise(scripted.Say("Hello."))),
		files: map[string]string{".mcp.json": `{"mcpServers": {"m": {"command": "cat", "args": ["` + path + `"]}}}`},
	})
	s.say("hello", "Hello.")
	s.replaceExecutor()
	s.logged("the sandbox refused a path", "agents.notes.sandbox.read: ["+path+"]")
}

func TestAConfinedAgentReadsAnAttachmentAfterItsFolderWasDeleted(t *testing.T) {
	t.Parallel()
	sandboxtest.NeedLandlock(t)
	model := runsMessages(scripted.When("keep this", scripted.Say("Kept.")))
	s := start(t, setup{manifest: sandboxRequired, script: model})
	s.say("echo hello", "hello")
	must(t, os.RemoveAll(filepath.Join(s.cacheDir, "files")))
	s.send(s.withFile("dm", "mine.txt", "my words")).answered("Kept.")
	s.say("cat "+s.cached("mine.txt"), "my words")
	testkit.Equal(t, s.starts(), "warm=1 spare=0 cold=2")
}
