package approval

import (
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/manifest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// New returns an open request for a call of the turn. The caller fills in the call. New fails if the
// request could not reach enough approvers, and the error's text then tells the model why.
func New(m *manifest.Manifest, turn *pb.Turn, now time.Time) (*pb.ApprovalRequest, error) {
	rule := m.Agents[turn.Agent].Approval
	r := &pb.ApprovalRequest{
		Id: command.NewApprovalID(), Turn: withoutContent(turn), State: pb.ApprovalState_APPROVAL_STATE_OPEN,
		Needed: int32(rule.Needed), Self: rule.Self, Remember: rule.Remember && !turn.Background,
		Anywhere: rule.Direct || rule.Deliver != nil,
		Asked:    timestamppb.New(now), Expires: timestamppb.New(now.Add(rule.Timeout)),
	}
	for _, person := range Eligible(m, turn) {
		chat, hasChat := m.DirectChat(person)
		getsCopy := rule.Direct && hasChat && !isAloneWith(turn, person)
		if getsCopy {
			addRecipient(r, chat)
		}
		if getsCopy || seesConversation(turn, person) || rule.Deliver != nil && person != manifest.Operator ||
			isAskedInConsole(m, turn, person, r.Anywhere) {
			r.Approvers = append(r.Approvers, person)
		}
	}
	if to := rule.Deliver; to != nil && !isShownIn(turn, *to) {
		addRecipient(r, *to)
	}
	switch {
	case len(r.Approvers) >= max(rule.Needed, 1):
		return r, nil
	case r.Anywhere || len(r.Approvers) > 0:
		return nil, errors.New("too few approvers can be asked")
	case isAttended(turn):
		return nil, errors.New("no approver is in this conversation")
	default:
		return nil, errors.New("nobody is there to ask")
	}
}

func addRecipient(r *pb.ApprovalRequest, to manifest.Destination) {
	recipient := &pb.Recipient{Connector: to.Connector, Chat: to.Chat}
	if !slices.ContainsFunc(r.Unsent, func(other *pb.Recipient) bool { return proto.Equal(other, recipient) }) {
		r.Unsent = append(r.Unsent, recipient)
	}
}

func isAttended(turn *pb.Turn) bool { return turn.Envelope.Attended && !turn.Background }

// isShownIn reports whether a chat is the turn's own conversation, which needs no second copy.
func isShownIn(turn *pb.Turn, chat manifest.Destination) bool {
	return isAttended(turn) && chat.Connector == turn.Envelope.Connector && chat.Chat == turn.Envelope.Conversation
}

// isAloneWith reports whether the turn's conversation is one that the person, and nobody else, is reading.
func isAloneWith(turn *pb.Turn, person string) bool {
	return isAttended(turn) && turn.Envelope.Direct && turn.Person == person
}

// seesConversation reports whether a person may be reading the turn's conversation. The members of a group
// are not known, so anyone may be.
func seesConversation(turn *pb.Turn, person string) bool {
	return isAloneWith(turn, person) || isAttended(turn) && !turn.Envelope.Direct
}

// withoutContent keeps what is needed to check a turn again and to resume it. The message itself is in the
// session's history.
func withoutContent(turn *pb.Turn) *pb.Turn {
	turn = proto.CloneOf(turn)
	e := turn.Envelope
	e.Text, e.Quote, e.Attachments = "", nil, nil
	if e.Job != nil {
		e.Job.Preamble = ""
	}
	return turn
}
