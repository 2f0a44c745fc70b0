package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/openstation-dev/openstation/internal/admission"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/chat/reply"
	"github.com/openstation-dev/openstation/internal/cli/escape"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/jobs"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/station"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/executor"
)

func (a *app) runCommand() *cobra.Command {
	var body string
	var noDeliver bool
	cmd := &cobra.Command{
		Use:   "run [flags] NAME",
		Short: "Run a schedule or a trigger now, and print its reply",
		Long: "Runs a job as the scheduler would, prints its reply, and sends it to the job's chat.\n" +
			"The schedule's next run and the trigger's cooldown do not change. Ctrl-C stops the turn.\n" +
			"If a schedule and a trigger share a name, write schedule:NAME or trigger:NAME.\n" +
			"The exit status is 0 only if the run was answered, and any reply for a chat was sent.",
		Example: "  openstation run digest --no-deliver\n" +
			"  openstation run ci --body - < payload.json",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return usagef("run takes the name of one schedule or trigger; `openstation jobs` lists them")
			}
			return nil
		},
		ValidArgsFunction: a.completeArgument(jobs.Names),
		RunE: func(cmd *cobra.Command, args []string) error {
			_, m, err := a.load()
			if err != nil {
				return err
			}
			job, err := jobs.Find(m, args[0])
			if err != nil {
				return usageError{err}
			}
			if body == "-" && job.Kind == jobs.Trigger {
				read, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), connector.MaxText+1))
				if err != nil {
					return fmt.Errorf("read the body: %w", err)
				}
				body = string(read)
			}
			run, err := jobs.NewManualRun(job, body, !noDeliver)
			if err != nil {
				return usageError{err}
			}
			ctx, stop := service.UntilSignal()
			defer stop()
			return a.runJob(ctx, cmd, run, admission.JobOf(m, run.Job).Deliver)
		},
	}
	cmd.Flags().BoolVar(&noDeliver, "no-deliver", false, "print the reply, and do not send it to the job's chat")
	cmd.Flags().StringVar(&body, "body", "", "give a trigger this `text` as the webhook's body; - reads standard input")
	return cmd
}

func (a *app) runJob(ctx context.Context, cmd *cobra.Command, run *pb.ManualRun, to *manifest.Destination) error {
	options := station.Options{Executor: executor.Options{NoSpares: true}}
	ctx = rpc.OnDelay(ctx, sync.OnceFunc(func() {
		fmt.Fprintln(cmd.ErrOrStderr(),
			"The run is waiting for a service that does not answer. `openstation status` shows which.")
	}))
	var result *jobs.Result
	err := a.withStation(ctx, cmd.ErrOrStderr(), options, func(s *station.Station) (err error) {
		starting, cancel := withStoreTimeout(ctx)
		defer cancel()
		if _, err := a.connect(starting, s); err != nil {
			return err
		}
		result, err = s.RunJob(ctx, run)
		return err
	})
	if result == nil {
		return err
	}
	// The station is closed before anything is printed, because a closed pipe ends the process.
	if err := errors.Join(err, printRunReply(cmd.OutOrStdout(), result.Outcome)); err != nil {
		return err
	}
	remark, err := describeDelivery(result, to)
	if remark != "" {
		fmt.Fprintln(cmd.ErrOrStderr(), remark)
	}
	if status := result.Outcome.Status; status != pb.Status_STATUS_ANSWERED {
		err = errors.Join(fmt.Errorf("the run was not answered: %s", notice.Name(status)), err)
	}
	return err
}

// printRunReply writes what the job's chat would be shown. Files are only named.
func printRunReply(w io.Writer, outcome *pb.Outcome) error {
	if !reply.ShouldSend(outcome) {
		return nil
	}
	paragraphs := []string{reply.ForPeople(outcome), reply.Fallback(outcome.Buttons)}
	for _, file := range outcome.Files {
		paragraphs = append(paragraphs, fmt.Sprintf("File: %s (%d bytes)", file.Name, file.Size))
	}
	var shown []string
	for _, text := range paragraphs {
		if strings.TrimSpace(text) != "" {
			shown = append(shown, strings.Join(escape.Lines(text), "\n")+"\n")
		}
	}
	_, err := io.WriteString(w, strings.Join(shown, "\n"))
	return err
}

// describeDelivery says what became of the reply. It returns an error if a reply for a chat has not been sent.
func describeDelivery(r *jobs.Result, to *manifest.Destination) (remark string, err error) {
	switch {
	case jobs.OutcomeName(r.Outcome) == jobs.Skipped:
		return "The program under `when` printed nothing, so the agent did not run.", nil
	case r.Delivery == jobs.NothingToSend:
		return "The agent had nothing to report, so nothing was sent.", nil
	case r.Delivery == jobs.NotRequested:
		return "", nil
	case r.Delivery == jobs.Sent:
		return fmt.Sprintf("The reply was sent to %s %s.", to.Connector, to.Chat), nil
	case r.Delivery == jobs.Pending && r.ConnectorDown:
		return "", fmt.Errorf("the reply has not been sent, because the %s connector is not running: "+
			"the scheduler retries for 24 hours", to.Connector)
	case r.Delivery == jobs.Pending:
		return "", fmt.Errorf("the reply has not been sent yet: the %s connector keeps trying, and "+
			"`openstation jobs` shows the result", to.Connector)
	case r.ConnectorDown:
		return "", fmt.Errorf("the reply was not sent, because the %s connector is not running: "+
			"start `openstation serve` first, or use --no-deliver", to.Connector)
	}
	return "", fmt.Errorf("the reply could not be sent to %s %s: `openstation why %s` shows the error",
		to.Connector, to.Chat, id.Short(r.Turn))
}
