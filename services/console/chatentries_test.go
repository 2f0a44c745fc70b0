package console

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/openstation-dev/openstation/internal/approval"
	"github.com/openstation-dev/openstation/internal/markdown"
	"github.com/openstation-dev/openstation/internal/testkit"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/console/internal/chat"
)

func TestAnApprovalsDeadlineInAChatFollowsTheReadersZone(t *testing.T) {
	t.Parallel()
	const input = "- Open until: 1 Mar 2027 09:05 UTC"
	const deadline = `<time datetime="2027-03-01T09:05:00Z" data-style="datetime">1 Mar 2027, 09:05 UTC</time>`
	request := &pb.ApprovalRequest{
		Id: "0123456789", Tool: "Bash", Shown: input, Approvers: []string{"ada"},
		Turn:    &pb.Turn{Person: "bob", Agent: "notes", Envelope: &pb.Envelope{}},
		Expires: timestamppb.New(time.Date(2027, 3, 1, 9, 5, 0, 0, time.UTC)),
	}
	show := func(entry *pb.ChatEntry) string {
		render := func() string { return markdown.Page(entry.Text) }
		return string(showChatEntry(viewer{}, chat.Entry{ChatEntry: entry, HTML: render}, nil).HTML)
	}

	card := show(&pb.ChatEntry{Approval: request.Id, Asked: true, Text: approval.Copy(request).Text})
	testkit.Contains(t, card, input)
	testkit.Contains(t, card, "<li>Open until: "+deadline)
	testkit.Equal(t, strings.Count(card, "<time"), 1)
	testkit.Contains(t, show(&pb.ChatEntry{Approval: request.Id, Text: approval.ForRequester(request).Text}), deadline)
	testkit.Contains(t, show(&pb.ChatEntry{Text: approval.WaitsFor(request)}), "until "+deadline+". To withdraw")
	testkit.Lacks(t, show(&pb.ChatEntry{RecordedAs: "turn", Text: approval.WaitsFor(request)}), "<time")
}
