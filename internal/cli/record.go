package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/openstation-dev/openstation/internal/cli/escape"
	"github.com/openstation-dev/openstation/internal/cli/recordtext"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/record/query"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/store"
)

// recordFlags are the flags of every command that reads the record.
type recordFlags struct{ asJSON, offline bool }

func (f *recordFlags) addTo(cmd *cobra.Command, jsonUsage string) {
	cmd.Flags().BoolVar(&f.asJSON, "json", false, jsonUsage)
	cmd.Flags().BoolVar(&f.offline, "offline", false, "read the record of the turns that ran with --offline")
}

// withRecord opens the workspace's record, and starts no service. Only the opening has a timeout, because a
// long list can wait for a pager.
func (a *app) withRecord(cmd *cobra.Command, flags recordFlags, read func(query.Reader) error) error {
	return a.withConnection(cmd, flags.offline, func(ctx context.Context, env *service.Runtime) error {
		stores, err := store.Open(ctx, env.Bus)
		if err != nil {
			return err
		}
		return read(query.NewReader(stores.Events))
	})
}

// printRows prints the rows that list gives, in a table or as one JSON object a line. It returns how many
// there were.
func printRows[Row any](
	w io.Writer, asJSON bool, newTable func(io.Writer) *recordtext.Table[Row], list func(each func(Row) error) error,
) (rows int, err error) {
	out := bufio.NewWriter(w)
	table := newTable(out)
	err = list(func(row Row) error {
		if rows++; asJSON {
			return printJSON(out, row, "")
		}
		return table.Add(row)
	})
	return rows, errors.Join(err, table.Flush(), out.Flush())
}

// reportNoRows tells a person that a list is empty. It also points out a name that may be mistyped. Such a
// name is no error, because the record keeps the people and agents that the manifest no longer has.
func (a *app) reportNoRows(cmd *cobra.Command, flags recordFlags, what, person, agent string) {
	if !flags.asJSON {
		fmt.Fprintf(cmd.OutOrStdout(), "The record has no %s.\n", what)
	}
	_, m, err := a.load()
	if err != nil {
		return // The record can be read while the manifest is rejected.
	}
	suggest := func(kind, name string, known []string) {
		if name == "" || slices.Contains(known, name) {
			return
		}
		hint := "."
		if nearest, ok := manifest.Nearest(name, known); ok {
			hint = fmt.Sprintf(": did you mean %q?", nearest)
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "The manifest has no %s %q%s\n", kind, name, hint)
	}
	if _, isGroup := m.Groups[person]; isGroup {
		fmt.Fprintf(cmd.ErrOrStderr(), "%q is a group, and --person takes one person.\n", person)
	} else {
		suggest("person", person, append(personNames(m), manifest.Operator))
	}
	suggest("agent", agent, m.AgentNames())
}

func personNames(m *manifest.Manifest) []string { return slices.Sorted(maps.Keys(m.People)) }

func (a *app) addPersonFlag(cmd *cobra.Command, person *string, usage string) {
	cmd.Flags().StringVar(person, "person", "", usage)
	a.completeFlag(cmd, "person", personNames)
}

// rejectEmptyFlags fails if one of the flags was given an empty value. A script's unset variable would
// otherwise select everything.
func rejectEmptyFlags(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return usagef("--%s is empty: give it a value, or leave it out", name)
		}
	}
	return nil
}

// prefixArgument reads the id that a command is given. The shell splits an unquoted "ref 3f9a1c07" in two.
func prefixArgument(cmd *cobra.Command, args []string, needs string) (query.Prefix, error) {
	if len(args) == 0 {
		return "", usagef("%s needs %s", cmd.Name(), needs)
	}
	prefix, err := query.ParsePrefix(strings.Join(args, " "))
	if err != nil {
		return "", usageError{err}
	}
	return prefix, nil
}

// maxListedMatches is how many ids the error for an ambiguous prefix lists.
const maxListedMatches = 10

// explainLookup rewrites the error for a prefix that matches no id or several. It leaves other errors alone.
func explainLookup(err error, what string, prefix query.Prefix, advice string) error {
	if errors.Is(err, query.ErrNotFound) {
		return fmt.Errorf("the record has no %s whose id starts with %s: %s", what, prefix, advice)
	}
	ambiguous, ok := errors.AsType[*query.AmbiguousError](err)
	if !ok {
		return err
	}
	times := ambiguous.Matches
	newestFirst := slices.SortedFunc(maps.Keys(times), func(a, b string) int { return times[b].Compare(times[a]) })
	var list strings.Builder
	for _, match := range newestFirst[:min(len(times), maxListedMatches)] {
		fmt.Fprintf(&list, "\n  %s  %s UTC", escape.Line(match), times[match].Format(time.DateTime))
	}
	return fmt.Errorf("%d %ss have an id that starts with %s, so give more of it:%s", len(times), what, prefix, &list)
}
