package executor_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/openstation-dev/openstation/internal/scripted"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/claudetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// mountSmallDisk puts the executor's sessions on a file system of their own. It returns functions
// that fill and free it. The executor must have no session yet.
func (s *station) mountSmallDisk() (fill, free func()) {
	t, dir := s.t, filepath.Join(s.cacheDir, "instances", s.env.Instance)
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=8m"); err != nil {
		if os.Getenv("CI") == "true" && os.Geteuid() == 0 {
			t.Fatalf("mount a tmpfs: %v", err)
		}
		t.Skipf("this user cannot mount a tmpfs: %v", err)
	}
	t.Cleanup(func() { must(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	filler := filepath.Join(dir, "filler")
	fill = func() {
		if err := os.WriteFile(filler, make([]byte, 9<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("filling the disk gave %v", err)
		}
	}
	return fill, func() { must(t, os.Remove(filler)) }
}

func TestOnAFullDiskATurnIsSavedWholeOrTheUserIsTold(t *testing.T) {
	t.Parallel()
	const unsaved = "I could not save this exchange"
	// A full disk still takes what fits in a file's last page, and this is longer than any page.
	long := strings.Repeat(" word", 20_000)
	s := start(t, setup{files: waitingTool, script: script(
		scripted.When("answer", scripted.Say("Answered.")),
		scripted.When("use a tool", scripted.Bash("tools/wait"), scripted.Say("Finished.")),
		scripted.When("think", scripted.Step{Say: "Thinking.", Until: make(chan struct{})}),
	)})
	fill, free := s.mountSmallDisk()
	s.say("one", "")

	fill()
	testkit.Contains(t, s.say("answer"+long, "Answered.").Text, unsaved)
	s.logged("could not store the transcript", "no space left on device")
	free()
	testkit.Equal(t, s.say("two", "").Text, "echo: two")

	// Here the disk has room again before the turn ends, so the transcript has a gap in its middle.
	fill()
	turn := s.send(dm("dm", "use a tool"+long))
	turn.await("the tool", usesTool)
	s.awaitTornTranscript()
	free()
	s.write("go", "")
	want := "one|two|three|four"
	if !strings.Contains(turn.answered("Finished.").Text, unsaved) {
		// The room came back so soon that claude's write succeeded, so the turn must have been kept.
		want = "one|two|use a tool" + long + "|three|four"
	}
	testkit.Equal(t, s.say("three", "").Text, "echo: three")

	// A turn that does not finish has no reply whose line could be looked for.
	fill()
	turn = s.send(dm("dm", "think"+long))
	turn.await("the text", func(p *pb.Progress) bool { return p.Text != "" })
	s.say("/stop", "")
	turn.ends(pb.Status_STATUS_STOPPED, unsaved)
	free()

	s.replaceExecutor()
	testkit.Equal(t, s.say("four", "").Text, "echo: four")
	testkit.Equal(t, strings.Join(s.model.Last().UserTexts(), "|"), toldAda+"|"+want)
}

func TestAnExecutorIsUnreadyWhileItsDiskIsFull(t *testing.T) {
	t.Parallel()
	s := start(t, setup{variables: []string{"OPENSTATION_CLAUDE=" + claudetest.Fake(t)}})
	fill, free := s.mountSmallDisk()
	fill()
	eventually(t, "the executor to report its disk", func() bool {
		p := s.executorPresence()
		return strings.HasSuffix(p.GetProblem(), "is full") && p.Capacity.DiskFull
	})
	free()
	eventually(t, "the executor to be ready", func() bool {
		p := s.executorPresence()
		return p != nil && p.Problem == "" && !p.Capacity.DiskFull
	})
}

// awaitTornTranscript waits until claude has filled the transcript's last page.
func (s *station) awaitTornTranscript() {
	eventually(s.t, "a torn line", func() bool {
		transcripts, _ := filepath.Glob(filepath.Join(s.cacheDir, "instances/*/*/config/projects/*/*.jsonl"))
		info, err := os.Stat(transcripts[0])
		return err == nil && info.Size()%int64(os.Getpagesize()) == 0
	})
}
