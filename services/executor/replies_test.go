package executor_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/scripted"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/testkit"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/executor"
)

func (s *station) content(file *pb.File) string {
	s.t.Helper()
	content, err := s.chat.Files.Read(s.t.Context(), file)
	must(s.t, err)
	return string(content)
}

func TestBlocksBecomeButtonsAndFiles(t *testing.T) {
	t.Parallel()
	s := start(t, setup{files: map[string]string{
		gateFile: `{"permissions": {"deny": ["Read(./private/**)"]}}`, "report.txt": "figures", "private/pay.txt": "x",
	}})
	turn := s.send(dm("dm", "Here.\n```send-buttons\nob:1|Yes\n/new|No\n```\n"+
		"```send-files\nreport.txt\nprivate/pay.txt\n```"))
	outcome := turn.answered("Here.")
	testkit.Equal(t, fmt.Sprint(len(outcome.Buttons), len(outcome.Files)), "1 1")
	testkit.Equal(t, s.content(outcome.Files[0]), "figures")
	testkit.Contains(t, outcome.Text, "pay")
	testkit.Lacks(t, outcome.Text, "send-")
	s.logged("bridge: refused 1 button(s): /new", turn.id)
	s.logged("bridge: refused 1 file(s): private/pay.txt", turn.id)
}

func TestATriggersBodyIsMarkedAsUntrusted(t *testing.T) {
	t.Parallel()
	blank := scripted.Say(" ") // Claude asks once more after a blank answer.
	s := start(t, setup{agent: "approvers: [ada]", script: script(
		scripted.When(`"red"`, scripted.Bash("touch made"), blank, blank), scripted.Otherwise(blank, blank))})
	a := s.assignment("hook", `{"build": "red"}`)
	a.Turn.Background, a.Turn.Envelope.Direct = true, false
	a.Turn.Envelope.Job = &pb.Job{Name: &pb.Job_Trigger{Trigger: "ci"}, Preamble: "A build finished."}
	outcome, err := s.assign(s.node, a)
	must(t, err)
	texts := s.model.Requests()[0].UserTexts()
	testkit.Equal(t, len(texts), 2)
	testkit.Contains(t, texts[0], "A build finished.", "untrusted data")
	testkit.Lacks(t, texts[0], "speaker")
	testkit.Equal(t, texts[1], `{"build": "red"}`)

	// Nobody is asked, and nobody is told that there was nothing to say.
	testkit.Equal(t, callsOf(outcome), "Bash(touch made) refused=true")
	testkit.Equal(t, fmt.Sprint(outcome.Status, outcome.Text), "STATUS_ANSWERED")
	s.say("a person is told", "nothing to say")
}

func TestInboundHandlersAnswerOrPassInOrder(t *testing.T) {
	t.Parallel()
	bin := t.TempDir()
	must(t, os.WriteFile(filepath.Join(bin, "only-on-its-path"), []byte("#!/bin/sh\ncat\n"), 0o700))
	s := start(t, setup{
		manifest: fmt.Sprintf(`env: {PATH: "%s:${PATH}"}
bridge:
  inbound:
    - {prefix: [pass, fixed, json], run: [sh, -c, "echo >>passed; echo"]}
    - {prefix: fixed, reply: pong}
    - {prefix: json, run: [only-on-its-path]}
    - {prefix: fail, run: [sh, -c, "echo partial; echo the cause >&2; exit 3"]}
    - {prefix: absent, run: [no-such-program]}
    - {prefix: flood, run: ["yes"]}
    - {prefix: long, run: [sh, -c, 'printf "\377"; yes é | head -200000']}
    - {prefix: leave, run: [sh, -c, "sleep 300 & echo $! >left; echo ${TELEGRAM_BOT_TOKEN:-unset}"]}
    - {prefix: hang, run: [sh, -c, "echo $$ >hung; exec sleep 300"]}
`, bin)})
	s.say("pass it on", "echo: pass it on")
	testkit.Equal(t, s.say("fixed", "").Text, "pong")
	var input map[string]string
	must(t, json.Unmarshal([]byte(s.say("json", "").Text), &input))
	testkit.Equal(t, fmt.Sprint(input), "map[agent:notes connector:telegram conversation:dm person:ada text:json]")
	passed, _ := os.ReadFile(filepath.Join(s.Root, "passed"))
	testkit.Equal(t, len(passed), 3)

	for _, text := range []string{"fail", "absent", "flood"} {
		testkit.Lacks(t, s.send(dm("dm", text)).ends(pb.Status_STATUS_FAILED, "command").Text, "partial", "the cause")
	}
	s.logged("turn failed", "exit status 3: the cause")

	long := s.say("long", "attached file")
	testkit.Equal(t, utf8.ValidString(long.Text) && len(long.Text) < 256<<10, true)
	testkit.Equal(t, strings.Count(s.content(long.Files[0]), "é"), 200000)

	testkit.Equal(t, s.say("leave", "").Text, "unset")
	awaitGone(t, awaitPIDs(t, filepath.Join(s.Root, "left"))...)

	turn := s.send(dm("dm", "hang"))
	pids := awaitPIDs(t, filepath.Join(s.Root, "hung"))
	must(t, rpc.Stop.Broadcast(s.env.Bus, &pb.Stop{Turn: turn.id}))
	turn.ends(pb.Status_STATUS_STOPPED, "")
	awaitGone(t, pids...)
	testkit.Equal(t, s.starts(), "warm=0 spare=0 cold=1")
}

func TestAnInboundHandlerCannotSendAFileThatIsDeniedToTheAgent(t *testing.T) {
	t.Parallel()
	const block = "```send-files\nreport.txt\nprivate/pay.txt\nnats.key\n```"
	s := prepare(t, setup{
		manifest: fmt.Sprintf("bridge: {inbound: [{prefix: files, reply: %q}]}", block),
		files: map[string]string{
			gateFile:     `{"permissions": {"deny": ["Read(./private/**)"]}}`,
			"report.txt": "figures", "private/pay.txt": "x", "nats.key": "x",
		},
	})
	s.startRouting()
	options := executor.Options{CacheDir: filepath.Join(t.TempDir(), "state", "test", "executor"), NoSpares: true}
	s.Start(service.Executor, func(ctx context.Context, env *service.Runtime) error {
		env.Environ = env.Environ.With(bus.EnvKey, filepath.Join(env.Root, "nats.key"))
		return executor.Run(ctx, env, options)
	})
	s.openChat()
	for _, text := range []string{"The agent repeats this.\n" + block, "files"} {
		var names []string
		for _, file := range s.say(text, "").Files {
			names = append(names, file.Name)
		}
		testkit.Equal(t, fmt.Sprint(names), "[report.txt]", text)
	}
}

func TestAnInboundHandlerTimesOut(t *testing.T) {
	t.Parallel()
	s := start(t, setup{
		options:  executor.Options{}.WithHandlerTimeout(100 * time.Millisecond),
		manifest: `bridge: {inbound: [{prefix: hang, run: [sleep, "300"]}]}`,
	})
	s.send(dm("dm", "hang")).ends(pb.Status_STATUS_TIMED_OUT, "")
}
