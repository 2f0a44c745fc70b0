// Command demo shows the web console on a copy of the notes example, against the scripted model. `make demo`
// runs it. It needs no account, and it leaves nothing behind.
package main

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/gate"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/scripted"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/station"
	"github.com/openstation-dev/openstation/internal/workspace"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/console"
	"github.com/openstation-dev/openstation/services/scheduler"
)

//go:embed openstation.yaml
var demoManifest []byte

// visitor is the admin and approver as whom the links sign in.
const visitor = "ada"

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "Usage: demo examples/notes-agent")
		os.Exit(2)
	}
	ctx, stop := service.UntilSignal()
	err := run(ctx, os.Args[1])
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, example string) (err error) {
	scratch, err := os.MkdirTemp("", "openstation-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	root, err := copyExample(example, scratch)
	if err != nil {
		return fmt.Errorf("copy the example: %w", err)
	}
	model, err := startModel(root)
	if err != nil {
		return err
	}
	defer model.Close()

	variables := workspace.NewEnv(os.Environ()).Without(bus.EnvURL).
		With(workspace.EnvStateDir, filepath.Join(scratch, "state")).With(service.EnvDrain, "0s")
	process, err := service.NewLoggingProcess(ctx, "openstation-demo", variables, os.Stderr, slog.LevelError)
	if err != nil {
		return err
	}
	defer process.Close()
	s, err := station.Open(process, root, station.Options{Model: model})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Shutdown()) }()

	fmt.Println("Starting a copy of the notes example. The model is scripted, but the gate and the tools are real.")
	if err := s.StartPipeline(ctx); err != nil {
		return err
	}
	if err := errors.Join(
		s.StartConnector(ctx, manifest.ConnectorScheduler, scheduler.Run),
		s.StartConnector(ctx, manifest.ConnectorConsole, console.Run),
	); err != nil {
		return err
	}
	if err := play(ctx, s); err != nil {
		return err
	}
	return printLinks(ctx, s)
}

// copyExample returns the folder of a copy that has the demo's manifest, and the gate that follows from it.
func copyExample(example, scratch string) (root string, err error) {
	if scratch, err = filepath.EvalSymlinks(scratch); err != nil {
		return "", err
	}
	root = filepath.Join(scratch, "notes")
	if err := os.CopyFS(root, os.DirFS(example)); err != nil {
		return "", err
	}
	if err := os.WriteFile(filepath.Join(root, manifest.FileName), demoManifest, 0o600); err != nil {
		return "", err
	}
	m, err := manifest.Load(root)
	if err != nil {
		return "", err
	}
	_, err = gate.Write(root, m, true)
	return root, err
}

// startModel adds a call that needs approval to the example's offline script.
func startModel(root string) (*scripted.Server, error) {
	script, err := scripted.LoadOffline(root)
	if err != nil {
		return nil, err
	}
	copyNote := scripted.When("copy of the welcome note",
		scripted.Bash("cp okf/issues/welcome.md okf/issues/welcome-copy.md"),
		scripted.Say("I asked to run `cp`, and Claude Code answered:\n\n> "+scripted.Result))
	script.Rules = append([]scripted.Rule{copyNote}, script.Rules...)
	return scripted.Start(script, scripted.Options{})
}

// printLinks prints a sign-in link, and another for each line of input, until ctx ends.
func printLinks(ctx context.Context, s *station.Station) error {
	// A link that the bridge asks for is the person's own, as after /login. It can therefore approve.
	bridge, err := s.Connect(ctx, service.Bridge)
	if err != nil {
		return err
	}
	enter := make(chan struct{})
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			enter <- struct{}{}
		}
	}()
	for {
		link, err := rpc.SignInLink.Call(ctx, bridge.Bus, id.Random(), &pb.SignInRequest{Person: visitor}, nil)
		if err != nil {
			return err
		}
		fmt.Printf("\nOpen this link to sign in as %s, who is an admin and an approver:\n\n  %s\n\n", visitor, link.Url)
		fmt.Println("It works once, for five minutes. Enter prints another. Ctrl-C ends the demo and deletes its files.")
		select {
		case <-enter:
		case err := <-s.Failed():
			return err
		case <-ctx.Done():
			return nil
		}
	}
}
