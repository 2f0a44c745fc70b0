package cli

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/openstation-dev/openstation/internal/manifest"
)

// completeWorkspace offers the workspaces under ~/openstation beside the commands.
func (a *app) completeWorkspace(_ *cobra.Command, _ []string, typed string) (
	[]cobra.Completion, cobra.ShellCompDirective,
) {
	var names []cobra.Completion
	home := filepath.Join(a.environ.Get("HOME"), "openstation")
	entries, _ := os.ReadDir(home) // The folder may not exist.
	for _, entry := range entries {
		_, err := os.Stat(filepath.Join(home, entry.Name(), manifest.FileName))
		if err == nil && len(a.workspaces) == 0 && strings.HasPrefix(entry.Name(), typed) {
			names = append(names, cobra.CompletionWithDesc(entry.Name(), "Workspace"))
		}
	}
	return names, cobra.ShellCompDirectiveDefault
}

// completeFlag offers names from the manifest as the values of a flag.
func (a *app) completeFlag(cmd *cobra.Command, flag string, names func(*manifest.Manifest) []string) {
	complete := func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return a.completeArgument(names)(cmd, nil, "")
	}
	_ = cmd.RegisterFlagCompletionFunc(flag, complete) // It fails only for a flag that does not exist.
}

// completeArgument offers names from the manifest as a command's only argument.
func (a *app) completeArgument(names func(*manifest.Manifest) []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		_, m, err := a.load()
		if err != nil || len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return names(m), cobra.ShellCompDirectiveNoFileComp
	}
}
