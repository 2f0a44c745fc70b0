package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/openstation-dev/openstation/internal/gate"
	"github.com/openstation-dev/openstation/internal/report"
	"github.com/openstation-dev/openstation/internal/service"
)

func (a *app) statusCommand() *cobra.Command {
	var asJSON, check bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what is wrong, the live services, running and waiting turns, and storage",
		RunE: func(cmd *cobra.Command, _ []string) error {
			var status *report.Status
			err := printReport(a, cmd, asJSON, func(ctx context.Context, env *service.Runtime) (*report.Status, error) {
				status = report.ReadStatus(ctx, env.Bus, env.Workspace)
				status.CheckFiles(env.Root, gate.Check)
				return status, nil
			})
			if err == nil && check && !status.Healthy() {
				return errors.New("workspace " + status.Workspace + " is not healthy")
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&check, "check", false, "exit with 1 if anything is wrong")
	return cmd
}
