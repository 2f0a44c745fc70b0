package bridge

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/admission"
	"github.com/openstation-dev/openstation/internal/approval"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/record"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// partsPerMinute is the least limit on the further parts of actions and on edits. They are
// counted apart from a sender's messages, so that the rate limit does not cut an action in two.
const partsPerMinute = 100

// A message is one call from a connector. All decisions about it use the same
// version of the manifest.
type message struct {
	env      *service.Runtime
	store    *store.Store
	recorder *record.Recorder
	requests approval.Requests
	admins   *adminNotifier
	limiter  *limiter
	commands commandHandlers

	manifest     *manifest.Manifest
	turn         *pb.Turn
	turnID       id.Turn
	conversation id.Conversation
	admitted     bool
	log          *slog.Logger
	progress     func(*pb.Progress)
	arrival      *record.Write // nil until the message has been sent to the record
	// unreachableChoice is the agent that the conversation has chosen, if the sender's route lacks it.
	unreachableChoice string
	// signInLink is the link that /login has made during this call. It must not be stored or logged.
	signInLink string
}

// handle returns the message's outcome. Repeated is true if an earlier call had
// already stored that outcome.
func (m *message) handle(ctx context.Context) (outcome *pb.Outcome, repeated bool, err error) {
	if err := m.applyAgentChoice(ctx); err != nil {
		return nil, false, err
	}
	if err := m.applyResume(ctx); err != nil {
		return nil, false, err
	}
	stored, err := m.store.Turns.Get(ctx, m.turnID)
	if err != nil {
		return nil, false, err
	}
	repeated = stored.GetOutcome() != nil
	switch {
	case stored == nil:
		outcome, err = m.answer(ctx)
		if outcome != nil && err == nil {
			outcome, err = m.store.Turns.FinishUnclaimed(ctx, m.turnID, outcome)
		}
	case stored.Executor == "":
		outcome = stored.Outcome
	}
	if err != nil {
		return nil, false, err
	}
	m.recordArrival(outcome)
	if outcome == nil {
		// The turnrunner is called even if an executor has finished the turn. The
		// turnrunner that should have released its lease and permit may have died.
		assignment := &pb.Assignment{Turn: m.turn, Stage: m.hasInboundHandler() || m.hasCondition()}
		outcome, err = rpc.Run.CallWithRetry(ctx, m.env.Bus, m.turn.Id, assignment, m.progress)
	} else if outcome.Stops != "" || len(outcome.Drops) > 0 {
		err = m.carryOutStop(ctx, outcome)
	}
	return outcome, repeated, err
}

// answer returns the outcome of a message that needs no executor, or nil.
func (m *message) answer(ctx context.Context) (*pb.Outcome, error) {
	e := m.turn.Envelope
	if e.Cancels != "" {
		return stopping(id.ForTurn(e.Connector, e.Cancels)), nil
	}
	if err := m.noteStranger(ctx); err != nil {
		return nil, err
	}
	// A /stop or an answer to an approval is exempt from the rate limit if it takes
	// effect. Otherwise a sender at the limit could not end or unblock their turn.
	control, err := m.control(ctx)
	if err != nil || control.GetStatus() == pb.Status_STATUS_ANSWERED {
		return control, err
	}
	if !m.admitted && control == nil && !m.signsInWithoutRoute() {
		return m.refuseSender(ctx)
	}
	refusal, err := m.applyRateLimit(ctx)
	if refusal != nil || err != nil {
		return refusal, err
	}
	if control != nil {
		return control, nil
	}
	if e.Problem != "" {
		return m.notice(pb.Status_STATUS_REJECTED, e.Problem), nil
	}
	if strings.TrimSpace(e.Text+e.GetQuote().GetText()) == "" && len(e.Attachments) == 0 {
		return m.notice(pb.Status_STATUS_REJECTED, "That message has nothing in it that I can read."), nil
	}
	if text := m.reminderText(); text != nil {
		return text, nil
	}
	if c, rest, ok := command.On(e.Connector).Parse(e.Text, e.CommandMark); ok && m.mayBeCommand() {
		if exists, err := m.commandExists(ctx, c); err != nil {
			return nil, err
		} else if exists {
			return m.runCommand(ctx, c, rest)
		}
	}
	if m.hasInboundHandler() || m.hasCondition() {
		return nil, nil // An executor runs those programs, which need no session and no budget.
	}
	if e.Relation.GetEdits() != "" {
		return nil, nil // Most edits start no turn. The turnrunner checks the budget of one that does.
	}
	return admission.CheckBudgets(ctx, m.store, m.manifest, m.turn) // The turnrunner picks the session.
}

// hasInboundHandler reports whether an inbound handler gets the message before
// the agent does. A webhook's body never matches, because no admitted person wrote it.
func (m *message) hasInboundHandler() bool {
	_, matches := m.manifest.InboundHandler(m.turn.Envelope.Text)
	return matches && m.admitted && m.mayBeCommand()
}

// hasCondition reports whether the message is a run of a schedule that has a `when` program.
func (m *message) hasCondition() bool { return admission.HasCondition(m.manifest, m.turn.Envelope.Job) }

// mayBeCommand reports whether the text can be a chat command, an answer to an approval or a
// message for an inbound handler. Editing a message never turns it into one of those.
func (m *message) mayBeCommand() bool {
	return !m.turn.Background && m.turn.Envelope.Relation.GetEdits() == ""
}

// refuseSender refuses a sender who is not admitted. An unlisted sender in a DM
// is told their id once an hour.
func (m *message) refuseSender(ctx context.Context) (*pb.Outcome, error) {
	e := m.turn.Envelope
	m.log.Warn("refused a sender with no access", "connector", e.Connector, "sender", e.GetSender().GetId(),
		"person", m.turn.Person, "chats", e.Chats)
	refusal := admission.Refusal(m.turn)
	if refusal.Text != "" || !e.Direct || e.Discreet {
		return refusal, nil
	}
	told, err := keepFirst(ctx, m.store.DeniedSenders, m.sender(), m.turn.Id)
	if told == m.turn.Id {
		refusal.Text = notice.TellID(e.Connector, e.GetSender().GetId())
	}
	return refusal, err
}

// applyRateLimit counts the message, and refuses it if it exceeds
// messages_per_minute. Only the first refusal in a minute has a text.
func (m *message) applyRateLimit(ctx context.Context) (*pb.Outcome, error) {
	if m.turn.Background || m.turn.Person == manifest.Operator {
		return nil, nil
	}
	key, perMinute := m.sender(), m.manifest.Limits.MessagesPerMinute
	if relation := m.turn.Envelope.Relation; relation.GetContinues() != "" || relation.GetEdits() != "" {
		key, perMinute = key+" parts", max(perMinute, partsPerMinute)
	}
	over := m.limiter.count(key, time.Now()) - perMinute
	if over <= 0 {
		return nil, nil
	}
	// If this turn holds the lease, the call is a retry of one that passed the limit.
	holder, err := m.store.Leases.Holder(ctx, m.conversation)
	if holder == m.turnID || err != nil {
		return nil, err
	}
	if over > 1 {
		return &pb.Outcome{Status: pb.Status_STATUS_RATE_LIMITED}, nil
	}
	const overLimit = "You are over the limit of %d messages a minute, so please wait a minute and send that again."
	return m.notice(pb.Status_STATUS_RATE_LIMITED, fmt.Sprintf(overLimit, perMinute)), nil
}

// sender returns a key that identifies the sender across all connectors.
func (m *message) sender() string {
	return id.Hash(m.turn.Envelope.Connector, m.turn.Envelope.GetSender().GetId())
}

func (m *message) notice(status pb.Status, sentence string) *pb.Outcome {
	return notice.New(m.turnID, status, sentence)
}
