// Package cli is the openstation command.
package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/openstation-dev/openstation/internal/environ"
)

// An app is one run of the command.
type app struct {
	environ environ.Env
	// workspaces are the words before the command's name.
	workspaces []string
}

// Main runs the command and returns its exit status.
func Main(args, variables []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{environ: environ.FromList(variables)}
	root := &cobra.Command{Use: "openstation", SilenceUsage: true, SilenceErrors: true}
	root.AddCommand(a.serveCommand())
	for len(args) > 1 && args[0] != "serve" {
		a.workspaces, args = append(a.workspaces, args[0]), args[1:]
	}
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	if err := root.Execute(); err != nil {
		fmt.Fprintln(stderr, "openstation:", err)
		return 1
	}
	return 0
}
