package cli

import (
	"github.com/spf13/cobra"

	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/station"
	repl "github.com/openstation-dev/openstation/services/connector-repl"
)

func (a *app) devCommand() *cobra.Command {
	flags := chatFlags{conversation: "dev"}
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Talk to an agent in the terminal",
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := service.UntilSignal()
			defer stop()
			if flags.Offline {
				cmd.PrintErrln(offlineNotice)
			}
			return a.withChat(ctx, cmd.ErrOrStderr(), flags, func(chat repl.Chat, _ *station.Station) error {
				return chat.Pipe(ctx, cmd.InOrStdin(), cmd.OutOrStdout())
			})
		},
	}
	a.addChatFlags(cmd, &flags)
	return cmd
}
