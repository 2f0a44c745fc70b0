// Package admission decides whether a message may start a turn, and with which
// agent and session. The bridge checks when a message arrives. The turnrunner
// checks again after the turn has waited, because the answer may have changed.
package admission

import (
	"context"
	"slices"

	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/markdown"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// Resolve works out a message's person, agent and gate. The turn that it
// returns has its ids even when the sender is not admitted.
func Resolve(m *manifest.Manifest, e *pb.Envelope) (turn *pb.Turn, admitted bool) {
	turn = &pb.Turn{
		Id:             string(id.ForTurn(e.Connector, e.Key)),
		Envelope:       e,
		Conversation:   string(id.ForConversation(e.Connector, e.Conversation)),
		ReplyConnector: e.Connector,
	}
	switch {
	case isOperators(e) && e.ViewingAs != "":
		turn.Person = manifest.Operator
		if _, listed := m.People[e.ViewingAs]; listed {
			route(m, turn)
		}
	case isOperators(e):
		turn.Person, turn.Agent = manifest.Operator, e.Agent
		if e.Agent == "" {
			turn.Agent, _ = m.DefaultAgent()
		}
	case e.Connector == manifest.ConnectorScheduler:
		if run := e.Job.GetReminder(); run != nil {
			resolveReminder(m, turn, run)
			break
		}
		job := JobOf(m, e.Job)
		turn.Agent, turn.Background = job.Agent, true
		if job.Deliver != nil {
			turn.ReplyConnector = job.Deliver.Connector
		}
	default:
		if e.GetSender().GetId() == "" {
			return turn, false
		}
		turn.Person, _ = m.Identify(e.Connector, e.Sender.Id)
		route(m, turn)
	}
	_, admitted = m.Agents[turn.Agent]
	if admitted {
		turn.Gate = manifest.GatePath(turn.Agent)
	}
	return turn, admitted
}

// isOperators reports whether the operator sent a message. No person can have the operator's name.
func isOperators(e *pb.Envelope) bool {
	return e.Connector == manifest.ConnectorREPL ||
		e.Connector == manifest.ConnectorConsole && e.GetSender().GetId() == manifest.Operator
}

// route gives a turn the agent and the number of the route that takes its message.
func route(m *manifest.Manifest, turn *pb.Turn) {
	origin := originOf(turn)
	turn.Agent, turn.Route = routedAgent(m, origin, turn.Envelope.Agent), int32(m.RouteNumber(origin))
}

// originOf returns what routes are matched against. In the console, a person's chat id is their name.
func originOf(turn *pb.Turn) manifest.Origin {
	e := turn.Envelope
	if turn.Person == manifest.Operator && e.ViewingAs != "" {
		return manifest.Origin{Connector: e.Connector, Chats: []string{e.ViewingAs}, Direct: true, Person: e.ViewingAs}
	}
	return manifest.Origin{Connector: e.Connector, Chats: e.Chats, Direct: e.Direct, Person: turn.Person}
}

// JobOf returns the schedule or trigger that job names. It is the zero value if the manifest has none.
func JobOf(m *manifest.Manifest, job *pb.Job) manifest.Job {
	if job.GetTrigger() != "" {
		return m.Triggers[job.GetTrigger()].Job
	}
	return m.Schedules[job.GetSchedule()].Job
}

// HasCondition reports whether job names a schedule that has a `when` program.
func HasCondition(m *manifest.Manifest, job *pb.Job) bool {
	return len(m.Schedules[job.GetSchedule()].When) > 0
}

// Refusal is the outcome for a message that Resolve did not admit. It has no
// text for an unlisted sender, or if the connector marked the envelope as discreet.
func Refusal(turn *pb.Turn) *pb.Outcome {
	forbidden := func(sentence string) *pb.Outcome {
		return notice.New(id.TurnOf(turn), pb.Status_STATUS_FORBIDDEN, sentence)
	}
	switch {
	case turn.Envelope.Job.GetReminder() != nil:
		return forbidden("The reminder's owner is no longer listed, or has no route in its conversation.")
	case turn.Background:
		return forbidden("This job is no longer in the manifest.")
	case turn.Person == manifest.Operator && turn.Envelope.ViewingAs == "":
		return forbidden("The manifest has no agent named " + markdown.Escape(turn.Agent) + ".")
	case turn.Envelope.Agent != "" && (turn.Route > 0 || turn.Person != "" && !turn.Envelope.Discreet):
		return forbidden(NotReachable(turn.Envelope.Agent))
	case turn.Person == "" || turn.Envelope.Discreet:
		return &pb.Outcome{Status: pb.Status_STATUS_FORBIDDEN}
	default:
		return forbidden("You have no access to an agent here, so ask the operator for a route.")
	}
}

// sessionFor returns the session that an admitted turn continues.
func sessionFor(ctx context.Context, s *store.Store, turn *pb.Turn) (id.Session, error) {
	if turn.Envelope.OneOff {
		return id.FirstSession(id.ConversationOf(turn), turn.Agent), nil
	}
	if borrowed, err := s.JobPosts().BorrowedSession(ctx, turn); borrowed != "" || err != nil {
		return borrowed, err
	}
	return s.Sessions.Current(ctx, id.ConversationOf(turn), turn.Agent)
}

// IsStranger reports whether a message is from someone who is not listed, and whom no route admits. Its
// arguments are the results of Resolve.
func IsStranger(turn *pb.Turn, admitted bool) bool {
	return !admitted && turn.Person == "" && !turn.Background
}

// Prepare gives an admitted turn its session. It returns a refusal if one of
// the turn's budgets is spent.
func Prepare(ctx context.Context, s *store.Store, m *manifest.Manifest, turn *pb.Turn) (*pb.Outcome, error) {
	session, err := sessionFor(ctx, s, turn)
	if err != nil {
		return nil, err
	}
	turn.Session = string(session)
	return CheckBudgets(ctx, s, m, turn)
}

// CheckAgain returns a refusal if a turn that has waited for an approval may not go on: its sender has lost
// the agent, its session has ended, or a budget is spent.
func CheckAgain(ctx context.Context, s *store.Store, m *manifest.Manifest, turn *pb.Turn) (*pb.Outcome, error) {
	now, admitted := Resolve(m, turn.Envelope)
	if !admitted {
		return Refusal(now), nil
	}
	if slices.Contains(Reachable(m, now), turn.Agent) {
		now.Agent = turn.Agent // The route's default may have changed.
	}
	if now.Agent != turn.Agent || now.Person != turn.Person {
		refusal := notice.New(id.TurnOf(turn), pb.Status_STATUS_FORBIDDEN, "Your access changed while I waited.")
		return refusal, nil
	}
	if refusal, err := Prepare(ctx, s, m, now); refusal != nil || err != nil {
		return refusal, err
	}
	if now.Session != turn.Session {
		return notice.New(id.TurnOf(turn), pb.Status_STATUS_FAILED, "Our session ended while I waited."), nil
	}
	return nil, nil
}
