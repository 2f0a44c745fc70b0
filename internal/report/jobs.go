package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/openstation-dev/openstation/internal/admission"
	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/jobs"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/timetable"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// Jobs lists a workspace's schedules, triggers and reminders, in that order. Its times are in UTC. It holds
// people's text as it was stored, so a caller must escape that text for the place where it shows it.
type Jobs struct {
	// SchedulerRunning is false if nothing fires the jobs at present.
	SchedulerRunning bool  `json:"scheduler_running"`
	Jobs             []Job `json:"jobs"`
}

// A Job is one schedule, trigger or reminder.
type Job struct {
	Kind jobs.Kind `json:"kind"`
	// Name is a reminder's short id.
	Name     string `json:"name"`
	Agent    string `json:"agent,omitempty"`
	Cron     string `json:"cron,omitempty"`
	Timezone string `json:"timezone,omitempty"`
	// Connector and Chat say where replies go.
	Connector string `json:"connector,omitempty"`
	Chat      string `json:"chat,omitempty"`

	CooldownSeconds float64 `json:"cooldown_seconds,omitempty"`
	// Held counts the webhooks that wait for the end of a trigger's cooldown, or for room in the queue.
	Held int `json:"held,omitempty"`

	// Person, Text and Task describe a reminder.
	Person string `json:"person,omitempty"`
	Text   string `json:"text,omitempty"`
	Task   bool   `json:"task,omitempty"`

	// Next is in the past while a run is overdue. A trigger has one only while webhooks are held.
	Next *time.Time `json:"next"`
	Last *JobRun    `json:"last"`
}

// A JobRun is a job's last run.
type JobRun struct {
	Time     time.Time     `json:"time"`
	Turn     id.Turn       `json:"turn"`
	Outcome  string        `json:"outcome"`
	Delivery jobs.Delivery `json:"delivery"`
	Manual   bool          `json:"manual,omitempty"`
}

// ReadJobs reads the jobs from the stores, so it needs no running service.
func ReadJobs(ctx context.Context, b *bus.Bus, m *manifest.Manifest, now time.Time) (*Jobs, error) {
	reader, err := jobs.OpenReader(ctx, b)
	if err != nil {
		return nil, err
	}
	return ReadJobsFrom(ctx, reader, m, now)
}

// ReadJobsFrom is [ReadJobs] for a caller that reads repeatedly, and keeps the stores open.
func ReadJobsFrom(ctx context.Context, reader *jobs.Reader, m *manifest.Manifest, now time.Time) (*Jobs, error) {
	leader, err := reader.Scheduler.Leases.Holder(ctx, store.LeaderKey(manifest.ConnectorScheduler))
	if err != nil {
		return nil, err
	}
	list := &Jobs{SchedulerRunning: leader != "", Jobs: []Job{}}
	for _, ref := range jobs.All(m) {
		job, err := readJob(ctx, reader, m, ref, now)
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", ref.Kind, ref.Name, err)
		}
		list.Jobs = append(list.Jobs, job)
	}
	people, err := reader.Shared.Reminders.All(ctx)
	if err != nil {
		return nil, err
	}
	var reminders []Job
	for _, person := range people {
		for _, stored := range person.Reminders {
			job, err := readReminder(ctx, reader, person.Person, stored)
			if err != nil {
				return nil, fmt.Errorf("reminder %s: %w", id.Short(stored.Id), err)
			}
			reminders = append(reminders, job)
		}
	}
	slices.SortFunc(reminders, func(a, b Job) int { return cmp.Or(a.Next.Compare(*b.Next), cmp.Compare(a.Name, b.Name)) })
	list.Jobs = append(list.Jobs, reminders...)
	return list, nil
}

func readJob(ctx context.Context, r *jobs.Reader, m *manifest.Manifest, ref jobs.Ref, now time.Time) (Job, error) {
	declared := admission.JobOf(m, ref.Job())
	job := Job{Kind: ref.Kind, Name: ref.Name, Agent: declared.Agent}
	if to := declared.Deliver; to != nil {
		job.Connector, job.Chat = to.Connector, to.Chat
	}
	var err error
	if ref.Kind == jobs.Schedule {
		err = job.readSchedule(ctx, r.Scheduler.State, m.Schedules[ref.Name], now)
	} else {
		err = job.readTrigger(ctx, r.Scheduler.State, m.Triggers[ref.Name])
	}
	if err != nil {
		return job, err
	}
	note, err := jobs.ReadLastRun(ctx, r.Scheduler.State, ref)
	if err != nil || !note.Exists() {
		return job, err
	}
	last := note.Value
	job.Last = &JobRun{
		Time: last.Time.UTC(), Turn: last.Turn, Outcome: last.Outcome, Delivery: last.Delivery, Manual: last.Manual,
	}
	if last.Connector != "" {
		job.Last.Delivery, err = r.Delivery(ctx, last.Turn, last.Connector)
	}
	return job, err
}

func (j *Job) readSchedule(ctx context.Context, notes jobs.Notes, schedule manifest.Schedule, now time.Time) error {
	j.Cron, j.Timezone = schedule.Cron, schedule.Timezone.String()
	times, err := timetable.New(schedule)
	if err != nil {
		return err
	}
	progress, err := jobs.ReadProgress(ctx, notes, j.Name)
	if err != nil {
		return err
	}
	from := now // A scheduler starts a new or edited schedule from the time at which it reads it.
	if progress.Value.Timing == jobs.Timing(schedule) {
		from = progress.Value.Through
	}
	next, missed := timetable.LastDue(times, from, now)
	if missed == 0 {
		next = times.Next(from)
	}
	if !next.IsZero() {
		j.Next = new(next.UTC())
	}
	return nil
}

func (j *Job) readTrigger(ctx context.Context, notes jobs.Notes, trigger manifest.Trigger) error {
	j.CooldownSeconds = trigger.Cooldown.Seconds()
	note, err := jobs.ReadCooldown(ctx, notes, j.Name)
	if err == nil && note.Value.Held > 0 {
		j.Held, j.Next = note.Value.Held, new(note.Value.Due(trigger.Cooldown).UTC())
	}
	return err
}

func readReminder(ctx context.Context, r *jobs.Reader, person string, stored *pb.Reminder) (Job, error) {
	job := Job{
		Kind: jobs.Reminder, Name: id.Short(stored.Id), Cron: stored.Cron, Timezone: stored.Timezone,
		Connector: stored.Origin.GetConnector(), Person: person, Text: stored.Text, Task: stored.Task,
		Next: new(stored.Next.AsTime()),
	}
	if stored.Task {
		job.Agent = stored.Origin.GetAgent()
	}
	if chats := stored.Origin.GetChats(); len(chats) > 0 {
		job.Chat = chats[0]
	}
	if stored.Last == nil {
		return job, nil
	}
	turn := id.Turn(stored.Last.Turn)
	outcome, hasReply, err := r.Outcome(ctx, turn)
	job.Last = &JobRun{Time: stored.Last.Time.AsTime(), Turn: turn, Outcome: outcome, Delivery: jobs.NothingToSend}
	if err == nil && hasReply && outcome != "forbidden" { // An owner who has lost their access is sent nothing.
		job.Last.Delivery, err = r.Delivery(ctx, turn, job.Connector)
	}
	return job, err
}
