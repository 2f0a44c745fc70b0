package console

import (
	"io"
	"net/url"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/reminder"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/bridge"
	"github.com/openstation-dev/openstation/services/console/internal/chat"
)

// chatAccessRows stores the data that the rows ask for, and returns TestAccess's rows for chatRoutes. It
// starts a bridge, which decides the actions.
func chatAccessRows(f *fixture) []accessRow {
	f.Start(service.Bridge, bridge.Run)
	ctx, stores := f.t.Context(), f.Store()
	chatPath, entryPath := storeBobsChat(f, strings.NewReader("bobs-file-content"))
	onlyBob := func(status int) statuses { return statuses{401, status, 404, 404, 404} }

	addReminder := func(text string) string {
		added, err := reminder.Add(ctx, stores.Reminders, "bob", &pb.Reminder{
			Id: id.Random(), Text: text, Timezone: "UTC", Next: timestamppb.New(time.Now().Add(time.Hour)),
		})
		servicetest.Must(f.t, err)
		return id.Short(added.Id)
	}
	addReminder("bobs-reminder")
	queueTurn := func() (string, url.Values) {
		turn := &pb.Turn{Id: id.Random(), Person: "bob"}
		_, err := stores.Turns.Keep(ctx, turn)
		servicetest.Must(f.t, err)
		return "/turns/" + turn.Id + "/stop", nil
	}
	request := storeBobsRequest(f, stores)

	// The rows for a message send no multipart form, so a visitor who may write gets as far as a 400.
	return []accessRow{
		{pattern: "GET /chat", path: "/chat", want: forSignedIn(200)},
		{pattern: "POST /chat", path: "/chat", want: forSignedIn(400)},
		{
			pattern: "GET /chat/{id}", path: chatPath, want: statuses{401, 200, 404, 404, 200},
			bobs: []string{"bobs-chat-title", "bobs-chat-reply", "bobs-file.txt"},
		},
		{pattern: "GET /chat/{id}", path: "/chat/*", want: forSignedIn(404)},
		{pattern: "POST /chat/{id}", path: chatPath, want: onlyBob(400)},
		{
			pattern: "POST /chat/{id}/entries/{entry}/press", path: entryPath + "/press",
			form: url.Values{"button": {"not offered"}}, want: onlyBob(409),
		},
		{
			pattern: "GET /chat/{id}/entries/{entry}/files/{number}", path: entryPath + "/files/0",
			want: statuses{401, 200, 404, 200, 200}, bobs: []string{"bobs-file-content"},
		},
		{pattern: "GET /approvals", path: "/approvals", want: forSignedIn(200), adminOnly: []string{"bobs-call-input"}},
		{pattern: "GET /approvals/decided", path: "/approvals/decided", want: forSignedIn(200)},
		{
			pattern: "POST /approvals/{id}", path: "/approvals/" + request, form: url.Values{"answer": {"once"}},
			want: forSignedIn(403), // The agent has no approver.
		},
		{pattern: "POST /turns/{id}/stop", prepare: queueTurn, want: statuses{401, 303, 403, 303, 303}},
		{pattern: "GET /jobs", path: "/jobs", want: forSignedIn(200), bobs: []string{"bobs-reminder"}},
		{pattern: "POST /jobs/{job}/run", path: "/jobs/schedule:none/run", want: forAdmins(404)},
		{
			pattern: "POST /reminders/{id}/cancel", want: statuses{401, 303, 403, 303, 303},
			prepare: func() (string, url.Values) {
				return "/reminders/" + addReminder("to cancel") + "/cancel", url.Values{"person": {"bob"}}
			},
		},
	}
}

func storeBobsChat(f *fixture, content io.Reader) (chatPath, entryPath string) {
	ctx := f.t.Context()
	stores, err := store.OpenConnectorStores(ctx, f.bridge.Bus, "console", nil)
	servicetest.Must(f.t, err)
	file, err := stores.Files.Put(ctx, "bobs-file.txt", "text/plain", content)
	servicetest.Must(f.t, err)
	bobs := chat.Sender{Person: "bob"}.NewChat("key", "notes")
	bobs.Title, bobs.Updated = "bobs-chat-title", timestamppb.Now()
	entry := &pb.ChatEntry{Id: id.Random(), Time: bobs.Updated, Text: "bobs-chat-reply", Files: []*pb.File{file}}
	servicetest.Must(f.t, stores.Chats().Touch(ctx, chat.ID(bobs), bobs))
	servicetest.Must(f.t, stores.Chats().Add(ctx, chat.ID(bobs), entry))
	chatPath = "/chat/" + string(chat.ID(bobs))
	return chatPath, chatPath + "/entries/" + entry.Id
}

// storeBobsRequest stores an open approval request of a turn of bob's, and returns its id.
func storeBobsRequest(f *fixture, stores *store.Store) string {
	turn := &pb.Turn{
		Id: id.Random(), Conversation: id.Random(), Person: "bob", Agent: "notes",
		Envelope: &pb.Envelope{Connector: "telegram"},
	}
	_, _, err := stores.Turns.Claim(f.t.Context(), id.TurnOf(turn), "an executor", "")
	servicetest.Must(f.t, err)
	request := &pb.ApprovalRequest{
		Id: "0123456789", Turn: turn, Tool: "Bash", Shown: "bobs-call-input", State: pb.ApprovalState_APPROVAL_STATE_OPEN,
		Asked: timestamppb.Now(), Expires: timestamppb.New(time.Now().Add(time.Hour)),
	}
	servicetest.Must(f.t, stores.Approvals.Add(f.t.Context(), request))
	return request.Id
}
