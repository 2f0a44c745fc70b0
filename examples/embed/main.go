// Command embed asks a workspace's agent one question from Go, and grants it
// one command beyond its gate.
//
//	go run ./examples/embed examples/notes-agent "Which commit is this?"
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"

	"github.com/openstation-dev/openstation"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: embed WORKSPACE QUESTION")
		os.Exit(2)
	}
	if err := ask(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func ask(workspace, question string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	st, err := openstation.Wire(ctx, openstation.Options{
		Workspace:    workspace,
		ToolSurfaces: []openstation.ToolSurface{openstation.CLIToolSurface{Command: "git describe"}},
	})
	if err != nil {
		return err
	}
	defer st.Close()

	answer, err := st.Ask(ctx, openstation.Message{Text: question})
	if err != nil {
		return err
	}
	if !answer.Answered() {
		return fmt.Errorf("%s: %s", answer.Outcome, answer.Text)
	}
	fmt.Println(answer.Text)
	return nil
}
