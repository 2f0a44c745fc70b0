package executor

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"

	"github.com/openstation-dev/openstation/internal/gate"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/services/executor/internal/claude"
	"github.com/openstation-dev/openstation/services/executor/internal/proctree"
	"github.com/openstation-dev/openstation/services/executor/internal/sandbox"
	"github.com/openstation-dev/openstation/services/executor/internal/session"
)

// A programRunner runs the programs that the manifest names: inbound handlers, the schedules' `when`
// programs, and the transcriber.
type programRunner struct {
	planner    *planner
	cache      *session.Cache
	supervisor *proctree.Supervisor
}

// A programRun describes one run of a program.
type programRun struct {
	manifest *manifest.Manifest
	program  manifest.Program
	// extraArgs follow the program's own arguments.
	extraArgs []string
	// dir is the program's own folder in the sandbox. If it is "", the program gets an empty one.
	dir string
	// inheritsCredential gives the program Claude's credential, but only if the sandbox is off.
	inheritsCredential bool
	// writeInput must close stdin, and must not block.
	writeInput func(stdin io.WriteCloser)
	maxOutput  int
	log        *slog.Logger
}

// run returns what a program printed. If ctx ends first, run stops the program and returns the cause.
func (r *programRunner) run(ctx context.Context, run programRun) (string, error) {
	process, stop, err := r.start(run)
	if err != nil {
		return "", err
	}
	defer stop()
	unregister := context.AfterFunc(ctx, process.Stop)
	defer unregister()
	run.writeInput(process.Stdin)

	// Reading fails only once the program has ended, which Wait reports.
	output, _ := io.ReadAll(io.LimitReader(process.Stdout, int64(run.maxOutput)+1))
	if len(output) > run.maxOutput {
		return "", fmt.Errorf("the program printed over %d MiB", run.maxOutput>>20)
	}
	// A program that is stopped may still exit with status 0, after a part of its output.
	if err := causeOr(ctx, process.Wait()); err != nil {
		return "", err
	}
	return string(output), nil
}

// start starts a program, in its sandbox if that is on. Stop ends the program and its children.
func (r *programRunner) start(run programRun) (_ *proctree.Process, stop func(), _ error) {
	pl, m, argv := r.planner, run.manifest, run.program.Argv
	env, err := pl.childEnviron(m, "")
	if err != nil {
		return nil, nil, err
	}
	command := proctree.Command{Args: slices.Concat(argv[1:], run.extraArgs), Dir: pl.env.Root, Env: env}
	if command.Path, err = proctree.LookPath(argv[0], pl.env.Root, env); err != nil {
		return nil, nil, err
	}
	if m.Executor.Sandbox.On() || !run.inheritsCredential {
		command.Env = claude.WithoutCredential(env)
	}
	if !m.Executor.Sandbox.On() {
		process, err := r.supervisor.Start(command)
		return process, func() { process.Stop() }, err
	}
	profiles := newProfiles(gate.Load(pl.env.Root, m), pl.env.Environ, pl.options)
	return r.startConfined(run, command, profiles.Program(run.program, env, sandbox.Needs{}))
}

func (r *programRunner) startConfined(
	run programRun, command proctree.Command, profile *sandbox.Profile,
) (_ *proctree.Process, stop func(), err error) {
	if err := r.planner.prepareProfile(run.manifest, profile); err != nil {
		return nil, nil, err
	}
	dir, removeDir := run.dir, func() {}
	if dir == "" {
		if dir, removeDir, err = r.cache.ScratchDir(); err != nil {
			return nil, nil, err
		}
	}
	launch := sandbox.Launch{Dir: dir, Refused: logRefusals(run.log, r.planner.env.Secrets.Hide), Log: run.log}
	confined, err := profile.Start(r.supervisor, command, launch)
	if err != nil {
		removeDir()
		return nil, nil, err
	}
	return confined.Process, func() {
		confined.Stop()
		confined.ReportRefusals(confined.Stderr())
		removeDir()
	}, nil
}
