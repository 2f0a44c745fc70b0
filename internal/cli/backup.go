package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/cli/backup"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/station"
	"github.com/openstation-dev/openstation/internal/workspace"
)

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the workspace's stored data to a new archive",
		Long: "Saves all that the workspace has stored in NATS, but not the workspace's own files.\n" +
			"Services may be running. FILE must be new, and outside the workspace.",
		Args: oneFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withStores(cmd, station.Options{AllowRejected: true},
				func(ctx context.Context, s *station.Station, b *bus.Bus) error {
					if workspace.Contains(s.Root, args[0]) {
						return fmt.Errorf("%s is inside the workspace, where agents could read every conversation: "+
							"choose a place outside", args[0])
					}
					if s.Manifest.Rejection() != nil {
						fmt.Fprintf(cmd.ErrOrStderr(),
							"The manifest is rejected, and `openstation check` says why. Saving the data of %s.\n", s.Namespace)
					}
					contents, err := backup.Write(ctx, b, args[0])
					if err != nil {
						return err
					}
					_, err = fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s: %s.\n", args[0], contents)
					return err
				})
		},
	}
}

func (a *app) restoreCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Load an archive that backup wrote",
		Long:  "Checks the whole archive, and then makes it the workspace's stored data.\nStop every service first.",
		Args:  oneFile,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withStores(cmd, station.Options{}, func(ctx context.Context, s *station.Station, b *bus.Bus) error {
				restored, err := backup.Restore(ctx, b, args[0], backup.RestoreOptions{Force: force, Scratch: s.StateDir})
				if errors.Is(err, backup.ErrNotEmpty) {
					return fmt.Errorf("%w: to replace all of it, add --force", err)
				} else if err != nil {
					return err
				}
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "Restored %s.\n", restored.Contents)
				if err == nil && restored.EndedTurns > 0 {
					_, err = fmt.Fprintf(cmd.OutOrStdout(),
						"Ended %s that waited for approval, because an approved call may have run since the backup.\n",
						quantity(restored.EndedTurns, "turn"))
				}
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "replace the data that is there")
	return cmd
}

func oneFile(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return usagef("%s takes the path of one archive", cmd.Name())
	}
	return nil
}

// withStores connects to the workspace's server while use runs, and starts no service. A signal
// cancels use's context, so that use can clean up.
func (a *app) withStores(
	cmd *cobra.Command, o station.Options, use func(context.Context, *station.Station, *bus.Bus) error,
) error {
	ctx, stop := service.UntilSignal()
	defer stop()
	return a.withStation(ctx, cmd.ErrOrStderr(), o, func(s *station.Station) error {
		env, err := a.connect(ctx, s)
		if err != nil {
			return err
		}
		return use(ctx, s, env.Bus)
	})
}
