package cli

import (
	"github.com/spf13/cobra"

	"github.com/openstation-dev/openstation/internal/cli/recordtext"
	"github.com/openstation-dev/openstation/internal/record/query"
)

func (a *app) whyCommand() *cobra.Command {
	var flags recordFlags
	cmd := &cobra.Command{
		Use:   "why REF",
		Short: "Show what happened to one message",
		Long: "Shows what happened to one message, from its arrival to the delivery of its reply.\n\n" +
			"REF is the reference in a notice, the turn id in a log line, or the start of either.",
		Example:           "  openstation why 3f9a1c07",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			prefix, err := prefixArgument(cmd, args, "the reference in a notice, or the turn id in a log line")
			if err != nil {
				return err
			}
			return a.withRecord(cmd, flags, func(r query.Reader) error {
				turn, err := r.Turn(cmd.Context(), prefix)
				if err != nil {
					return explainLookup(err, "message", prefix,
						"it may be older than retention.record, from a sender who was not admitted, or in another workspace")
				}
				if flags.asJSON {
					return printJSON(cmd.OutOrStdout(), turn, jsonIndent)
				}
				return recordtext.Timeline(cmd.OutOrStdout(), turn)
			})
		},
	}
	flags.addTo(cmd, "print JSON")
	return cmd
}
