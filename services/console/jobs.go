package console

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/jobs"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/report"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// jobsInterval is longer than other pages', because a refresh reads several stores for each job.
const jobsInterval = 5 * time.Second

// jobsView is the data of the Jobs page. A member gets only their own reminders.
type jobsView struct {
	Result *actionResult
	Key    string
	Admin  bool
	// NotFiring is set if there are jobs, and no scheduler to fire them.
	NotFiring       bool
	Jobs, Reminders []jobView
}

type jobView struct {
	report.Job
	// These describe the last run.
	Outcome, Tone, Delivery string
}

// IsSoon reports whether the next run is near enough for a page to say how long it is until then.
func (j jobView) IsSoon() bool { return j.Next != nil && time.Until(*j.Next) < 7*24*time.Hour }

// openJobs opens the jobs' stores on first use. A console whose Jobs page nobody visits does not need them.
func (c *console) openJobs(ctx context.Context) (*jobs.Reader, error) {
	if reader := c.jobs.Load(); reader != nil {
		return reader, nil
	}
	reader, err := jobs.OpenReader(ctx, c.env.Bus)
	if err == nil {
		c.jobs.Store(reader)
	}
	return reader, err
}

func (c *console) jobsPage(r *request) (page, error) {
	reader, err := c.openJobs(r.Context())
	if err != nil {
		return page{}, err
	}
	all, err := report.ReadJobsFrom(r.Context(), reader, r.manifest, time.Now())
	if err != nil {
		return page{}, err
	}
	view := jobsView{Key: id.Random(), Admin: r.viewer.Admin}
	for _, job := range all.Jobs {
		switch {
		case !r.viewer.Sees(job.Person):
		case job.Kind == jobs.Reminder:
			view.Reminders = append(view.Reminders, showJob(job))
		default:
			view.Jobs = append(view.Jobs, showJob(job))
		}
	}
	view.NotFiring = !all.SchedulerRunning && len(view.Jobs)+len(view.Reminders) > 0
	view.Result, err = c.readResult(r)
	return page{
		template: "jobs", title: "Jobs", section: "/jobs", data: view, regions: []string{"jobs"}, interval: jobsInterval,
	}, err
}

func showJob(job report.Job) jobView {
	shown := jobView{Job: job}
	if job.Last == nil {
		return shown
	}
	shown.Outcome = outcomeLabel(job.Last.Outcome)
	switch job.Last.Outcome {
	case "answered":
		shown.Tone = "good"
	case "running":
		shown.Tone = "info"
	case jobs.Skipped, jobs.NoReply, "unknown", "stopped":
	default:
		shown.Tone = "bad"
	}
	switch job.Last.Delivery {
	case jobs.Pending:
		shown.Delivery = "The reply is not sent yet."
	case jobs.Failed:
		shown.Delivery = "The reply could not be sent."
	}
	return shown
}

// runJob starts one run of a schedule or a trigger. The bridge first records who has asked.
func (c *console) runJob(w http.ResponseWriter, r *request) error {
	job, err := jobs.Find(r.manifest, r.PathValue("job"))
	if err != nil {
		return errNotFound()
	}
	asked := bridgeRequest(r, "/run "+job.String(), nil)
	run := &pb.ManualRun{Id: string(asked.Turn()), Job: job.Job()}
	asked.Action = &pb.ConsoleAction{RunAsTurn: string(id.ForTurn(manifest.ConnectorScheduler, jobs.ManualKey(run)))}
	outcome, err := c.askBridge(r, asked)
	if err == nil && outcome.Status == pb.Status_STATUS_ANSWERED {
		err = c.startRun(r.Context(), run)
	}
	if err != nil {
		return err
	}
	return redirect(w, r, withResult("/jobs", asked))
}

// startRun returns once the scheduler has stored the run, which then continues without the caller.
func (c *console) startRun(ctx context.Context, run *pb.ManualRun) error {
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	stored := false
	outcome, err := rpc.RunJob.Call(ctx, c.env.Bus, run.Id, run, func(*pb.Progress) {
		stored = true
		leave()
	})
	switch {
	case stored:
		return nil
	case errors.Is(err, rpc.ErrNoResponder):
		return fail(http.StatusServiceUnavailable, "No scheduler is running, so the run was not started.")
	case errors.Is(err, rpc.ErrOverloaded):
		return fail(http.StatusServiceUnavailable, "The scheduler's queue is full, so the run was not started.")
	case err != nil:
		return fail(http.StatusServiceUnavailable, "The scheduler did not answer. Turns shows whether the run has started.")
	case outcome.Status == pb.Status_STATUS_REJECTED:
		return fail(http.StatusConflict, outcome.Text)
	}
	return nil
}

func (c *console) cancelReminder(w http.ResponseWriter, r *request) error {
	reminder := r.PathValue("id")
	if len(reminder) != len(id.Short(id.Hash())) {
		return errNotFound()
	}
	action := &pb.ConsoleAction{CancelReminder: strings.ToValidUTF8(reminder, ""), ReminderOwner: r.viewer.Person}
	if owner := r.PostFormValue("person"); owner != "" {
		action.ReminderOwner = strings.ToValidUTF8(owner, "")
	}
	asked := bridgeRequest(r, "/reminders cancel "+action.CancelReminder, action)
	if _, err := c.askBridge(r, asked); err != nil {
		return err
	}
	return redirect(w, r, withResult("/jobs", asked))
}
