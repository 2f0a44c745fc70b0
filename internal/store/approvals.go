package store

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/id"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// These limit the approval requests that wait in a workspace. The lower limits keep a flood of webhooks, or
// one sender with many threads, from taking every place.
const (
	maxPending           = 100
	maxPendingBackground = 50
	maxPendingPerSender  = 20
)

// ErrTooManyApprovals means that no more requests may wait.
var ErrTooManyApprovals = errors.New("too many approval requests are waiting")

const (
	approvalPrefix = "request."
	pendingKey     = "pending"
)

// Approvals holds the approval requests, and one list of those that are pending. A request is pending
// from when it is made until its turn has acted on the decision or has ended. It stays readable for
// as long as an outcome does.
type Approvals struct {
	requests *Bucket[string, *pb.ApprovalRequest]
	pending  *Bucket[string, *pb.PendingApprovals]
	// everyTurn is how the start of a turn reads the list.
	everyTurn *SharedRead[*pb.PendingApprovals]
}

func openApprovals(ctx context.Context, o opener) (Approvals, error) {
	requests, err := openBucket[string, *pb.ApprovalRequest](ctx, o, o.settings.approvals())
	if err != nil {
		return Approvals{}, err
	}
	pending := &Bucket[string, *pb.PendingApprovals]{stream: requests.stream, kv: requests.kv}
	return Approvals{requests, pending, NewSharedRead(pending, pendingKey)}, nil
}

// Add stores a new request and lists it as pending, or fails with ErrTooManyApprovals. Nobody learns of
// a request that is not pending.
func (a Approvals) Add(ctx context.Context, request *pb.ApprovalRequest) error {
	if _, err := a.requests.Put(ctx, approvalPrefix+request.Id, request, 0); err != nil {
		return err
	}
	entry := &pb.PendingApproval{
		Request: request.Id, Turn: request.Turn.Id, Conversation: request.Turn.Conversation,
		Sender: id.SenderOf(request.Turn),
	}
	list, err := a.pending.Change(ctx, pendingKey, func(list *pb.PendingApprovals) *pb.PendingApprovals {
		if slices.ContainsFunc(list.GetEntries(), isFor(request.Id)) || !hasRoom(list.GetEntries(), entry.Sender) {
			return nil
		}
		list = orEmpty(list)
		list.Entries = append(list.Entries, entry)
		return list
	})
	if err == nil && !slices.ContainsFunc(list.GetEntries(), isFor(request.Id)) {
		return ErrTooManyApprovals
	}
	return err
}

// hasRoom reports whether a sender may add a request. All jobs are one sender, whose hash is empty.
func hasRoom(entries []*pb.PendingApproval, sender string) bool {
	room := maxPendingPerSender
	if sender == "" {
		room = maxPendingBackground
	}
	for _, entry := range entries {
		if entry.Sender == sender {
			room--
		}
	}
	return room > 0 && len(entries) < maxPending
}

func isFor(request string) func(*pb.PendingApproval) bool {
	return func(entry *pb.PendingApproval) bool { return entry.Request == request }
}

// Get returns a request, or nil if there is none with that id.
func (a Approvals) Get(ctx context.Context, request string) (*pb.ApprovalRequest, error) {
	entry, err := a.requests.Get(ctx, approvalPrefix+request)
	return entry.Record, err
}

// Change calls edit with a request, and stores the result if edit returns true. It returns the request
// as it is stored in the end, or nil if there is none. Edit is called again after a conflict.
func (a Approvals) Change(
	ctx context.Context, request string, edit func(*pb.ApprovalRequest) (changed bool),
) (*pb.ApprovalRequest, error) {
	return a.requests.Change(ctx, approvalPrefix+request, func(current *pb.ApprovalRequest) *pb.ApprovalRequest {
		if current == nil || !edit(current) {
			return nil
		}
		return current
	})
}

// Pending lists the pending requests, oldest first.
func (a Approvals) Pending(ctx context.Context) ([]*pb.PendingApproval, error) {
	entry, err := a.pending.Get(ctx, pendingKey)
	return entry.Record.GetEntries(), err
}

// IsPending reports whether a request is on the list.
func (a Approvals) IsPending(ctx context.Context, request string) (bool, error) {
	entries, err := a.Pending(ctx)
	return slices.ContainsFunc(entries, isFor(request)), err
}

// RemovePending takes a request off the list, if it is on it.
func (a Approvals) RemovePending(ctx context.Context, request string) error {
	_, err := a.pending.Change(ctx, pendingKey, func(list *pb.PendingApprovals) *pb.PendingApprovals {
		if !slices.ContainsFunc(list.GetEntries(), isFor(request)) {
			return nil
		}
		list.Entries = slices.DeleteFunc(list.Entries, isFor(request))
		return list
	})
	return err
}

// PendingApproval returns the request that an unfinished turn of the conversation waits for, or nil.
func (s *Store) PendingApproval(ctx context.Context, conversation id.Conversation) (*pb.PendingApproval, error) {
	list, err := s.Approvals.everyTurn.Get(ctx)
	if err != nil {
		return nil, err
	}
	for _, entry := range list.GetEntries() {
		if id.Conversation(entry.Conversation) != conversation {
			continue
		}
		record, err := s.Turns.Get(ctx, id.Turn(entry.Turn))
		if err != nil {
			return nil, err
		}
		if IsUnderWay(record) {
			return proto.CloneOf(entry), nil
		}
	}
	return nil, nil
}
