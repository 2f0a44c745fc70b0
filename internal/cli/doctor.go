package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/openstation-dev/openstation/internal/cli/doctor"
	"github.com/openstation-dev/openstation/internal/service/diagnosis"
)

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Find what would keep the workspace from running here",
		Long: "Examines claude, its credentials, the variables, the programs that grants and inbound handlers\n" +
			"run, the gates, the sandbox, the state folder, NATS, the stores, the running services, each\n" +
			"connector's login and the console's address. Every failure comes with its fix. It runs no turn\n" +
			"and sends no message.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			root, err := a.root()
			if err != nil {
				return err
			}
			findings := doctor.Run(cmd.Context(), root, a.environ, connectorChecks())
			if failures := diagnosis.Print(cmd.OutOrStdout(), findings); failures > 0 {
				return fmt.Errorf("%d of %d checks failed", failures, len(findings))
			}
			return nil
		},
	}
}
