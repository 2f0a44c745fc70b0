package proctree_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	"github.com/openstation-dev/openstation/internal/workspace"
	"github.com/openstation-dev/openstation/services/executor/internal/proctree"
)

// family prints the pids of a shell that ignores SIGTERM, of a daemon that has
// left its session and lost its parent, and of a child with no environment in a
// session of its own. Each is printed once its process is in that state.
const family = `trap '' TERM; echo $$
detach='import os, sys; os.setsid(); os.execve("/bin/sh", ["sh", "-c", "echo $$; exec sleep 300"], eval(sys.argv[1]))'
(python3 -c "$detach" os.environ &)
python3 -c "$detach" "$1" &
read -r line`

func newSupervisor(t *testing.T) *proctree.Supervisor {
	supervisor, err := proctree.NewSupervisor()
	servicetest.Must(t, err)
	t.Cleanup(func() { servicetest.Must(t, supervisor.Close()) })
	return supervisor
}

func shell(t *testing.T, supervisor *proctree.Supervisor, script string, args ...string) *proctree.Process {
	env := workspace.NewEnv([]string{"PATH=" + os.Getenv("PATH")})
	p, err := supervisor.Start(proctree.Command{
		Path: "/bin/sh", Args: append([]string{"-c", script, "sh"}, args...), Dir: "/", Env: env,
	})
	servicetest.Must(t, err)
	t.Cleanup(p.Stop)
	return p
}

func readPIDs(t *testing.T, output io.Reader) (pids []string) {
	for lines := bufio.NewScanner(output); len(pids) < 3; pids = append(pids, lines.Text()) {
		if !lines.Scan() {
			t.Fatalf("the output ended after %q", pids)
		}
	}
	return pids
}

func alive(pid string) bool {
	state, _ := exec.Command("ps", "-o", "stat=", "-p", pid).Output()
	return len(state) > 0 && !strings.Contains(string(state), "Z")
}

func awaitGone(t *testing.T, pids []string) {
	for _, pid := range pids {
		servicetest.Eventually(t, "the end of process "+pid, func() bool { return !alive(pid) })
	}
}

func TestStopEndsOneWholeTreeAndNoOther(t *testing.T) {
	t.Parallel()
	supervisor := newSupervisor(t)
	stopped, other := shell(t, supervisor, family, "{}"), shell(t, supervisor, family, "{}")
	pids, others := readPIDs(t, stopped.Stdout), readPIDs(t, other.Stdout)
	stopped.Stop()
	awaitGone(t, pids)
	for _, pid := range others {
		if !alive(pid) {
			t.Errorf("process %s of another tree was ended", pid)
		}
	}
}

func TestATreeEndsWithItsRoot(t *testing.T) {
	t.Parallel()
	p := shell(t, newSupervisor(t), family, "os.environ")
	pids := readPIDs(t, p.Stdout)
	fmt.Fprint(p.Stdin, "read\nnot read")
	servicetest.Must(t, p.Wait())
	awaitGone(t, pids)
	if got := p.Unread(); got != int64(len("not read")) {
		t.Errorf("%d bytes were unread", got)
	}
}

func TestATreeEndsWhenItsSupervisorIsKilled(t *testing.T) {
	t.Parallel()
	const victim = "PROCTREE_TEST_VICTIM"
	if os.Getenv(victim) != "" {
		_, _ = io.Copy(os.Stdout, shell(t, newSupervisor(t), family+"; sleep 300", "os.environ").Stdout)
		return
	}
	supervisor := exec.Command(os.Args[0], "-test.run", t.Name())
	supervisor.Env = []string{victim + "=1", "PATH=" + os.Getenv("PATH")}
	output, err := supervisor.StdoutPipe()
	servicetest.Must(t, err)
	servicetest.Must(t, supervisor.Start())
	pids := readPIDs(t, output)
	servicetest.Must(t, supervisor.Process.Kill())
	_ = supervisor.Wait() // It reports the signal.
	awaitGone(t, pids)
}

func TestOnlyTheEndOfALongStderrIsKept(t *testing.T) {
	t.Parallel()
	p := shell(t, newSupervisor(t), `printf 'start%020000dend' 0 >&2`)
	if got := p.Stderr(); got != strings.Repeat("0", 4<<10-len("end"))+"end" {
		t.Errorf("kept %d bytes, which end in %q", len(got), got[max(0, len(got)-10):])
	}
}
