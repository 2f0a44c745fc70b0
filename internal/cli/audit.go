package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/openstation-dev/openstation/internal/cli/recordtext"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/record/query"
)

func (a *app) auditCommand() *cobra.Command {
	var flags recordFlags
	var filter query.Filter
	var since, until string
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "List the tool calls, with who asked and who approved",
		Long: "Lists the tool calls, oldest first, with who asked and who approved.\n\n" +
			"T is " + timeForms + ".\nDates and times are in UTC unless they have an offset.",
		Example: "  openstation audit --since 7d --agent ops\n" +
			"  openstation audit --since 2027-03-02 --until 2027-03-02 --json",
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := rejectEmptyFlags(cmd, "since", "until", "person", "agent"); err != nil {
				return err
			}
			if filter.Period, err = parsePeriod(since, until, time.Now()); err != nil {
				return err
			}
			return a.withRecord(cmd, flags, func(r query.Reader) error {
				rows, err := printRows(cmd.OutOrStdout(), flags.asJSON, recordtext.AuditTable,
					func(each func(query.AuditLine) error) error { return r.Audit(cmd.Context(), filter, each) })
				if err == nil && rows == 0 {
					a.reportNoRows(cmd, flags, "matching tool call", filter.Person, filter.Agent)
				}
				return err
			})
		},
	}
	flags.addTo(cmd, "print one JSON object a line")
	cmd.Flags().StringVar(&since, "since", "", "only the calls from `T` on")
	cmd.Flags().StringVar(&until, "until", "", "only the calls before `T`; a date includes its whole day")
	a.addPersonFlag(cmd, &filter.Person, "only the calls in turns of the person `NAME`")
	cmd.Flags().StringVar(&filter.Agent, "agent", "", "only the calls of the agent `NAME`")
	a.completeFlag(cmd, "agent", (*manifest.Manifest).AgentNames)
	return cmd
}
