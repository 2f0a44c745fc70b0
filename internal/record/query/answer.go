package query

import (
	"context"

	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/record"
	"github.com/openstation-dev/openstation/internal/store"
)

// An AnsweredCall is the call whose approval request a message answers.
type AnsweredCall struct {
	Request string  `json:"request"`
	Turn    id.Turn `json:"turn"`
	Call    string  `json:"call"`
}

// answeredCall returns nil if the message is no answer, or if the record lacks its text or the request.
func (r Reader) answeredCall(ctx context.Context, m *Message) (found *AnsweredCall, err error) {
	if m == nil || m.Command != record.ApprovalCommand {
		return nil, nil
	}
	request, _, ok := command.ParseVerdict(m.Text)
	if !ok {
		return nil, nil
	}
	var sequence uint64
	key := store.NameKey(request)
	err = r.events.EachRequest(ctx, func(mark store.Mark) {
		if mark.Key == key {
			sequence = mark.Sequence
		}
	})
	if err != nil {
		return nil, err
	}
	event, err := r.events.At(ctx, sequence)
	if asked := event.GetAsked(); asked.GetRequest() == request {
		found = &AnsweredCall{Request: request, Turn: id.Turn(event.Turn), Call: asked.Call}
	}
	return found, err
}
