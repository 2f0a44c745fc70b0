package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/openstation-dev/openstation/internal/gate"
)

func (a *app) gatesCommand() *cobra.Command {
	gates := &cobra.Command{
		Use:   "gates",
		Short: "Generate the gates from the manifest, or check them against it",
		Long:  "An agent's gate, .claude/settings.<agent>.json, holds the rules that Claude enforces for it.",
	}
	gates.AddCommand(a.gatesWriteCommand(), a.gatesCheckCommand())
	return gates
}

func (a *app) gatesWriteCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "write",
		Short: "Generate each agent's gate from its role and rules, and show what changed",
		RunE: func(cmd *cobra.Command, _ []string) error {
			root, m, err := a.load()
			if err != nil {
				return err
			}
			changes, err := gate.Write(root, m, force)
			for _, change := range changes {
				fmt.Fprintln(cmd.OutOrStdout(), change)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "replace gates that were written by hand")
	return cmd
}

func (a *app) gatesCheckCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check",
		Short: "Fail if a gate is missing, invalid or behind the manifest",
		RunE: func(cmd *cobra.Command, _ []string) error {
			root, m, err := a.load()
			if err != nil {
				return err
			}
			if err := gate.Check(root, m); err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), "Every gate is valid and up to date.")
			return nil
		},
	}
}
