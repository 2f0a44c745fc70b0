package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/openstation-dev/openstation/internal/version"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "openstation", version.String())
			return err
		},
	}
}
