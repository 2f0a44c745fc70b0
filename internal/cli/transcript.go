package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/openstation-dev/openstation/internal/cli/recordtext"
	"github.com/openstation-dev/openstation/internal/record/query"
)

func (a *app) transcriptCommand() *cobra.Command {
	var flags recordFlags
	cmd := &cobra.Command{
		Use:   "transcript ID",
		Short: "Show a conversation as people saw it, with its tool calls",
		Long: "Shows a conversation as people saw it, with its tool calls.\n\n" +
			"ID is an id that `conversations` lists, or the reference of one of the conversation's messages.",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			prefix, err := prefixArgument(cmd, args, "an id that `openstation conversations` lists")
			if err != nil {
				return err
			}
			return a.withRecord(cmd, flags, func(r query.Reader) error {
				transcript, err := findTranscript(cmd.Context(), r, prefix)
				if err != nil {
					return explainLookup(err, "conversation", prefix, "`openstation conversations` lists those that it has")
				}
				if flags.asJSON {
					return printJSON(cmd.OutOrStdout(), transcript, jsonIndent)
				}
				return recordtext.Transcript(cmd.OutOrStdout(), transcript)
			})
		},
	}
	flags.addTo(cmd, "print JSON")
	return cmd
}

// findTranscript takes the prefix as a conversation's id, or else as the id of one of its turns.
func findTranscript(ctx context.Context, r query.Reader, prefix query.Prefix) (*query.Transcript, error) {
	transcript, err := r.Transcript(ctx, prefix)
	if !errors.Is(err, query.ErrNotFound) {
		return transcript, err
	}
	turn, err := r.Turn(ctx, prefix)
	if _, ambiguous := errors.AsType[*query.AmbiguousError](err); ambiguous || err == nil && turn.Conversation == "" {
		return nil, query.ErrNotFound
	} else if err != nil {
		return nil, err
	}
	return r.Transcript(ctx, query.Prefix(turn.Conversation))
}
