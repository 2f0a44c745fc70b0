package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

func (a *app) consoleCommand() *cobra.Command {
	var person string
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Print a link that signs you in to the web console",
		Long: "Prints a link that signs the operator in to the running console. It works once, for five minutes.\n" +
			"With --as, the session shows what that person sees. It cannot answer approval requests, and what\n" +
			"it does is recorded as the operator's.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("as") && person == "" {
				return usagef("--as needs a person's name")
			}
			return a.withConnection(cmd, false, func(ctx context.Context, env *service.Runtime) error {
				link, err := signInLink(ctx, env, cmp.Or(person, manifest.Operator))
				if err != nil {
					return err
				}
				fmt.Fprintln(cmd.ErrOrStderr(), "Open this link within five minutes. It works once.")
				_, err = fmt.Fprintln(cmd.OutOrStdout(), link)
				return err
			})
		},
	}
	cmd.Flags().StringVar(&person, "as", "", "view the console as this `PERSON`")
	a.completeFlag(cmd, "as", personNames)
	return cmd
}

func signInLink(ctx context.Context, env *service.Runtime, person string) (string, error) {
	link, err := rpc.SignInLink.Call(ctx, env.Bus, id.Random(), &pb.SignInRequest{Person: person}, nil)
	switch {
	case errors.Is(err, rpc.ErrNoResponder) && env.Manifest.Rejection() != nil:
		return "", env.Manifest.Rejection()
	case errors.Is(err, rpc.ErrNoResponder) && env.Manifest.Current().Console == nil:
		return "", errors.New("this workspace has no console: add `console: {}` to " + manifest.FileName +
			", and start `openstation serve`")
	case errors.Is(err, rpc.ErrNoResponder):
		return "", errors.New("the console is not running: start `openstation serve`, or see `openstation status`")
	case err != nil:
		return "", fmt.Errorf("ask the console for a link: %w", err)
	case link.Refusal != "":
		return "", errors.New(link.Refusal)
	}
	return link.Url, nil
}
