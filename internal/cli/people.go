package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/openstation-dev/openstation/internal/cli/people"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/record/query"
)

func (a *app) peopleCommand() *cobra.Command {
	var flags recordFlags
	cmd := &cobra.Command{
		Use:   "people",
		Short: "List people and the strangers who asked for access, or add or remove a person",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return noSuchCommand(cmd, args)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			// The manifest is loaded here because withRecord would take an invalid one for an empty one.
			_, m, err := a.load()
			if err != nil {
				return err
			}
			return a.withRecord(cmd, flags, func(r query.Reader) error {
				list, err := people.Read(cmd.Context(), r, m, time.Now())
				if err != nil {
					return err
				}
				return printAs(cmd.OutOrStdout(), list, flags.asJSON)
			})
		},
	}
	flags.addTo(cmd, "print JSON")
	cmd.AddCommand(a.peopleAddCommand(), a.peopleRemoveCommand())
	return cmd
}

func (a *app) peopleAddCommand() *cobra.Command {
	var asJSON bool
	var addition manifest.Addition
	ids := map[string]*[]string{}
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "List a person in the manifest, or give a listed person another channel or group",
		Example: "  openstation people add ada --telegram 1001 --group oncall\n" +
			"  openstation people add ada --email ada@example.com",
		Args: onePerson, ValidArgsFunction: a.completeArgument(personNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			addition.Name, addition.IDs = args[0], map[string][]string{}
			for connector, given := range ids {
				if len(*given) > 0 {
					addition.IDs[connector] = *given
				}
			}
			if len(addition.IDs)+len(addition.Groups) == 0 && addition.TokenVariable == "" {
				return usagef("give the person's id on a channel, as in `openstation people add NAME --telegram 1001`")
			}
			return a.editPeople(cmd, asJSON, func(root string) (*people.Result, error) { return people.Add(root, addition) })
		},
	}
	for _, spec := range manifest.ConnectorSpecs() {
		if spec.HasIDs() {
			ids[spec.Name] = cmd.Flags().StringArray(spec.Name, nil, "their `ID` on "+spec.Name)
		}
	}
	cmd.Flags().StringVar(&addition.TokenVariable, manifest.ConnectorHTTP, "",
		"the name of the `VARIABLE` that holds their HTTP token")
	cmd.Flags().StringArrayVar(&addition.Groups, "group", nil, "put them in an existing `GROUP`")
	cmd.Flags().BoolVar(&addition.AnotherID, "another-id", false, "add an id although they have one on that channel")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func (a *app) peopleRemoveCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "remove NAME",
		Short: "Take a person out of the manifest, with their groups, routes, approvals and token",
		Args:  onePerson, ValidArgsFunction: a.completeArgument(personNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.editPeople(cmd, asJSON, func(root string) (*people.Result, error) { return people.Remove(root, args[0]) })
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func (a *app) editPeople(cmd *cobra.Command, asJSON bool, edit func(root string) (*people.Result, error)) error {
	root, err := a.root()
	if err != nil {
		return err
	}
	result, err := edit(root)
	if err != nil {
		return err
	}
	return printAs(cmd.OutOrStdout(), result, asJSON)
}

func onePerson(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return usagef("people %s takes one name, in quotes if it has spaces", cmd.Name())
	}
	return nil
}
