package bridge

import (
	"context"
	"slices"
	"time"

	"github.com/openstation-dev/openstation/internal/admission"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/chat/reply"
	"github.com/openstation-dev/openstation/internal/manifest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// createJobPost stores whose post a run's outcome will be, and which session a reply may continue. Only
// the bridge writes that, so a connector can reach no session but those of the runs that it was to deliver.
func (m *message) createJobPost(ctx context.Context, outcome *pb.Outcome) error {
	if !m.turn.Background || !m.admitted || !reply.ShouldSend(outcome) {
		return nil
	}
	name := m.turn.Envelope.Job
	post := &pb.JobPost{
		Run: m.turn.Id, Connector: m.turn.ReplyConnector, Schedule: name.GetSchedule(), Trigger: name.GetTrigger(),
		Person: m.turn.Person, Agent: outcome.Agent,
	}
	if name.GetReminder() != nil {
		return m.store.JobPosts().Create(ctx, post)
	}
	job := admission.JobOf(m.manifest, name)
	if job.Deliver == nil {
		return nil
	}
	post.Chat = job.Deliver.Chat
	if job.Resume && outcome.Status == pb.Status_STATUS_ANSWERED {
		record, err := m.store.Turns.Get(ctx, m.turnID)
		if err != nil {
			return err
		}
		post.Session = record.GetSession()
	}
	return m.store.JobPosts().Create(ctx, post)
}

// posted stores where a connector has sent a job's post.
func (b *bridge) posted(ctx context.Context, req rpc.Request[*pb.PostReport]) (*pb.Ack, error) {
	known, err := b.store.JobPosts().MarkSent(ctx, req.Caller, req.Body, time.Now())
	if known && err == nil {
		b.env.Log.Info("a job's post was sent", "turn", req.Body.Run, "connector", req.Caller)
	}
	return &pb.Ack{}, err
}

// applyResume sends a reply to a job's post to that job's agent and asks for the run's session, if the job
// has `resume` and the sender's route reaches the agent. The turnrunner decides once it has the lease.
// It reads nothing in a workspace where no job has `resume`.
func (m *message) applyResume(ctx context.Context) error {
	e := m.turn.Envelope
	if e.RepliesTo == nil || !m.admitted || !anyJobResumes(m.manifest) {
		return nil
	}
	// Outside a thread, a command is about the chat's own session, whatever it replies to.
	_, _, isCommand := command.On(e.Connector).Parse(e.Text, e.CommandMark)
	if isCommand && !e.RepliesTo.Thread {
		return nil
	}
	post, err := m.store.JobPosts().RepliedTo(ctx, e)
	if post == nil || !jobOfPost(m.manifest, post).Resume ||
		!slices.Contains(admission.Reachable(m.manifest, m.turn), post.Agent) {
		return err
	}
	if e.RepliesTo.Thread && e.Agent != "" && e.Agent != post.Agent {
		return nil // Someone has switched the thread to another agent.
	}
	may, err := m.store.JobPosts().MayResume(ctx, post, m.turn)
	if may {
		admission.Choose(m.turn, post.Agent)
		e.ResumesRun, m.unreachableChoice = post.Run, ""
	}
	return err
}

func anyJobResumes(m *manifest.Manifest) bool {
	for _, schedule := range m.Schedules {
		if schedule.Resume {
			return true
		}
	}
	for _, trigger := range m.Triggers {
		if trigger.Resume {
			return true
		}
	}
	return false
}

func jobOfPost(m *manifest.Manifest, post *pb.JobPost) manifest.Job {
	if post.Trigger != "" {
		return m.Triggers[post.Trigger].Job
	}
	return m.Schedules[post.Schedule].Job
}
