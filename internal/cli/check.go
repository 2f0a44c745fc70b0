package cli

import (
	"github.com/spf13/cobra"

	"github.com/openstation-dev/openstation/services/executor"
)

func (a *app) checkCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check",
		Short: "Validate the manifest and the gates, and show what each agent may do",
		Long: "Validates the manifest and the gates, and lists every problem with its file, line and fix.\n" +
			"With none, it shows what each agent may really do and what its scripts can reach, and warns of\n" +
			"rules that are too wide or match nothing. It needs no secrets and no network, and writes nothing.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			root, m, err := a.load()
			if err != nil {
				return err
			}
			report, err := executor.Review(root, m, a.environ)
			if err != nil {
				return err
			}
			report.Print(cmd.OutOrStdout())
			return nil
		},
	}
}
