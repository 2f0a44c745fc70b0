package proctree

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/openstation-dev/openstation/internal/workspace"
)

const (
	// grace is the time between SIGTERM and SIGKILL.
	grace = 500 * time.Millisecond
	// pipeTimeout bounds the wait for a pipe that an escaped process holds open.
	pipeTimeout = time.Second
	stderrKept  = 4 << 10
)

// A Command says what to run. No shell is involved.
type Command struct {
	Path string
	Args []string
	Dir  string
	Env  workspace.Env
}

// A Process is the root of a running tree. The caller of Start must Stop it,
// even after it has exited.
type Process struct {
	// Stdin and Stdout are closed soon after the process exits.
	Stdin  io.WriteCloser
	Stdout io.Reader
	// Stop ends the whole tree, by SIGTERM and then SIGKILL, and returns when
	// it is gone. It may be called more than once.
	Stop func()

	exited chan struct{}
	done   chan struct{}
	err    error
	stderr tail
	unread int64
}

// Start runs a command in a session of its own, so that the terminal's signals do not reach it.
func (s *Supervisor) Start(c Command) (*Process, error) {
	inR, inW, inErr := os.Pipe()
	outR, outW, outErr := os.Pipe()
	errR, errW, errErr := os.Pipe()
	defer closeAll(outW, errW)

	mark := fmt.Sprintf("%s.%d", s.id, s.trees.Add(1))
	cmd := &exec.Cmd{
		Path: c.Path, Args: append([]string{c.Path}, c.Args...), Dir: c.Dir,
		Env:   c.Env.With("PWD", c.Dir).With(markVariable, mark).List(),
		Stdin: inR, Stdout: outW, Stderr: errW, SysProcAttr: attributes(),
	}
	err := errors.Join(inErr, outErr, errErr)
	if err == nil {
		err = s.spawn(cmd)
	}
	if err != nil {
		closeAll(inR, inW, outR, errR)
		return nil, err
	}

	p := &Process{Stdin: inW, Stdout: outR, exited: make(chan struct{}), done: make(chan struct{})}
	var reading sync.WaitGroup
	reading.Go(func() { p.stderr.readAll(errR) })
	go func() {
		defer close(p.done)
		p.err = cmd.Wait()
		close(p.exited)
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		s.index.killAll(mark)

		deadline := time.Now().Add(pipeTimeout)
		_, _ = outR.SetReadDeadline(deadline), errR.SetReadDeadline(deadline)
		closeAll(inW)
		p.unread, _ = io.Copy(io.Discard, inR)
		reading.Wait()
		closeAll(inR, errR)
	}()
	p.Stop = sync.OnceFunc(func() {
		if !p.Exited() {
			// The members are listed first, because children without the mark
			// cannot be found once the root has exited.
			members := s.index.members(mark)
			_ = cmd.Process.Signal(syscall.SIGTERM)
			select {
			case <-p.exited:
			case <-time.After(grace):
				_ = cmd.Process.Kill()
			}
			kill(members)
		}
		closeAll(outR)
		<-p.done
	})
	return p, nil
}

// Exited reports whether the root process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Done is closed when the root has ended, and the rest of the tree with it.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for Done. It returns nil after exit status 0, and otherwise an
// error with the end of the process's stderr.
func (p *Process) Wait() error {
	if stderr := p.Stderr(); p.err != nil && stderr != "" {
		return fmt.Errorf("%w: %s", p.err, stderr)
	}
	return p.err
}

// Stderr waits for Done, and returns the end of the process's stderr.
func (p *Process) Stderr() string {
	<-p.done
	return strings.TrimSpace(strings.ToValidUTF8(string(p.stderr), ""))
}

// Unread waits for Done, and returns how many of the bytes written to Stdin
// were never read.
func (p *Process) Unread() int64 {
	<-p.done
	return p.unread
}

// LookPath finds a program as a shell would in dir with that environment. This
// process's own PATH plays no part.
func LookPath(name, dir string, env workspace.Env) (string, error) {
	folders := filepath.SplitList(env.Get("PATH"))
	if strings.Contains(name, "/") {
		folders, name = []string{filepath.Dir(name)}, filepath.Base(name)
	}
	for _, folder := range folders {
		if !filepath.IsAbs(folder) {
			folder = filepath.Join(dir, folder)
		}
		if path, err := filepath.Abs(filepath.Join(folder, name)); err == nil {
			if _, err := exec.LookPath(path); err == nil {
				return path, nil
			}
		}
	}
	return "", fmt.Errorf("there is no executable %q in %q", name, strings.Join(folders, ":"))
}

// tail keeps the end of what it has read.
type tail []byte

// readAll reads until the first error. Its buffer is small, because each running process has one.
func (t *tail) readAll(file *os.File) {
	block := make([]byte, stderrKept)
	for {
		n, err := file.Read(block)
		*t = append(*t, block[:n]...)
		*t = (*t)[max(0, len(*t)-stderrKept):]
		if err != nil {
			return
		}
	}
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
