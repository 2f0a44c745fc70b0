package cli

import (
	"github.com/spf13/cobra"

	"github.com/openstation-dev/openstation/internal/overview"
)

func (a *app) statusCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the live services, running and waiting turns, and warm processes",
		RunE:  func(cmd *cobra.Command, _ []string) error { return printReport(a, cmd, asJSON, overview.ReadStatus) },
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
