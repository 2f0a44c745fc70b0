package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/internal/testkit/claudetest"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

// saveLaunch is a script that saves its arguments and environment beside itself, and then becomes claude.
const saveLaunch = `#!/bin/sh
if [ "$1" = -p ]; then
	printf '%%s\n' "$@" >"$0.args"
	env >"$0.env"
fi
exec '%s' "$@"
`

// A launch is how the executor started claude. A baseline repeats it, so that its flags, settings and tools
// cannot differ from OpenStation's.
type launch struct {
	b         *testing.B
	dir       string
	args, env []string
	settings  []byte
}

// serveClaude runs serve with the real claude and the default settings. It returns once a spare is ready.
func serveClaude(b *testing.B) (*station, launch) {
	b.Helper()
	s := newStation(b, defaultCap, "")
	files := map[string]string{"claude": fmt.Sprintf(saveLaunch, claudetest.Binary(b))}
	script := filepath.Join(claudetest.Workspace(b, files), "claude")
	s.Setenv("OPENSTATION_CLAUDE", script)
	s.process = s.Serve()
	s.awaitSpare()

	read := func(file string) []byte {
		content, err := os.ReadFile(file)
		servicetest.Must(b, err)
		return content
	}
	lines := func(file string) []string { return strings.Split(strings.TrimSuffix(string(read(file)), "\n"), "\n") }
	l := launch{b: b, dir: s.Dir, args: lines(script + ".args"), env: lines(script + ".env")}
	if slices.Contains(l.args, "--mcp-config") {
		b.Fatal("the agent has tools of an MCP server, which a bare claude would lack")
	}
	l.settings = read(*l.flag("--settings"))
	return s, l
}

// flag returns the place of a flag's value.
func (l launch) flag(name string) *string {
	i := slices.Index(l.args, name)
	if i < 0 {
		l.b.Fatalf("the executor did not pass %s: %q", name, l.args)
	}
	return &l.args[i+1]
}

// A bareClaude is a running claude that is driven over its pipes, with nothing in between.
type bareClaude struct {
	b      *testing.B
	stdin  io.Writer
	stdout *json.Decoder
	stop   func()
	turns  int
}

// start runs claude with folders of its own.
func (l launch) start() *bareClaude {
	b := l.b
	b.Helper()
	l.args = slices.Clone(l.args)
	settings := filepath.Join(b.TempDir(), "settings.json")
	servicetest.Must(b, os.WriteFile(settings, l.settings, 0o600))
	*l.flag("--settings"), *l.flag("--add-dir") = settings, b.TempDir()

	cmd := exec.CommandContext(b.Context(), claudetest.Binary(b), l.args...)
	cmd.Dir = l.dir
	cmd.Env = append(slices.Clone(l.env), "CLAUDE_CONFIG_DIR="+b.TempDir(), "CLAUDE_CODE_TMPDIR="+b.TempDir())
	stdin, err := cmd.StdinPipe()
	servicetest.Must(b, err)
	stdout, err := cmd.StdoutPipe()
	servicetest.Must(b, err)
	servicetest.Must(b, cmd.Start())
	stop := sync.OnceFunc(func() {
		_ = stdin.Close() // Claude exits at the end of its input.
		_ = cmd.Wait()
	})
	b.Cleanup(stop)
	return &bareClaude{b: b, stdin: stdin, stdout: json.NewDecoder(stdout), stop: stop}
}

// timeFirstTurn returns the milliseconds from starting claude to its first answer.
func (l launch) timeFirstTurn() float64 {
	began := time.Now()
	p := l.start()
	defer p.stop()
	p.time("hello")
	return milliseconds(time.Since(began))
}

// time takes a turn, and returns its milliseconds.
func (p *bareClaude) time(words string) float64 {
	p.b.Helper()
	text := numbered(words, p.turns)
	p.turns++
	began := time.Now()
	reply, err := p.ask(text)
	took := time.Since(began)
	servicetest.Must(p.b, errors.Join(err, checkEcho(text, reply)))
	return milliseconds(took)
}

func (p *bareClaude) ask(text string) (reply string, err error) {
	quoted, err := json.Marshal(text)
	if err != nil {
		return "", err
	}
	_, err = fmt.Fprintf(p.stdin, `{"type":"user","client_composed":true,"message":{"role":"user","content":%s}}`+"\n",
		quoted)
	for err == nil {
		var line struct{ Type, Result string }
		if err = p.stdout.Decode(&line); line.Type == "result" {
			return line.Result, err
		}
	}
	return "", err
}
