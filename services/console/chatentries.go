package console

import (
	"fmt"
	"html/template"
	"strconv"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/approval"
	"github.com/openstation-dev/openstation/internal/markdown"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/console/internal/chat"
)

// chatEntryView is a message, a reply or an approval request.
type chatEntryView struct {
	// Path is where the entry's buttons and files are.
	ID, Path   string
	Time       time.Time
	FromPerson bool
	// A message has Text, and anything else has HTML.
	Text  string
	HTML  template.HTML
	Files []chatFileView
	// Turn is set if the viewer may open the entry's turn.
	Turn string

	Buttons []chatButtonView
	// PressKey is the nonce of the next press. It changes once a press is stored, so a retry counts once.
	PressKey string
	MayPress bool

	// Notice is set for a reply that says why there is no answer.
	Notice   bool
	Approval bool
	Decision string
	// Queued and Dropped describe a message.
	Queued, Dropped bool
}

type chatFileView struct {
	Name string
	Size uint64
}

type chatButtonView struct {
	ID, Label string
	Pressed   bool
}

// addEntries fills in Entries and Working.
func (view *chatView) addEntries(v viewer, found *pb.Chat, entries []chat.Entry, progressOf func(string) *pb.Progress) {
	presses := map[string][]string{}
	for _, entry := range entries {
		if press := entry.Press; press != nil {
			presses[press.Entry] = append(presses[press.Entry], press.Button.GetId())
		}
	}
	for _, entry := range entries {
		shown := showChatEntry(v, entry, presses[entry.Id])
		shown.Path = fmt.Sprintf("/chat/%s/entries/%s", view.ID, entry.Id)
		shown.MayPress = v.ownsChat(found)
		if v.Sees(found.Person) {
			shown.Turn = entry.RecordedAs
		}
		if entry.Unanswered {
			progress := progressOf(entry.Id)
			shown.Queued = progress.GetPhase() == pb.Phase_PHASE_QUEUED
			if !shown.Queued && (progress != nil || len(view.Working) == 0) {
				view.Working = append(view.Working, showChatTurn(entry.Id, progress))
			}
		}
		view.Entries = append(view.Entries, shown)
	}
}

func showChatEntry(v viewer, entry chat.Entry, pressed []string) chatEntryView {
	shown := chatEntryView{
		ID: entry.Id, Time: entry.Time.AsTime(), FromPerson: entry.FromPerson,
		PressKey: strconv.Itoa(len(pressed)), Approval: entry.Approval != "", Decision: markdown.Plain(entry.Decision),
	}
	switch {
	case entry.Press != nil:
		shown.Text = entry.Press.Button.GetLabel()
	case entry.FromPerson:
		shown.Text, shown.Dropped = entry.Text, entry.Status == pb.Status_STATUS_STOPPED
	case shown.Approval && !entry.Asked && !v.Admin:
		shown.HTML = template.HTML(markdown.Page(approval.WithoutInput(entry.Text)))
	default:
		shown.HTML, shown.Notice = template.HTML(entry.HTML()), entry.Status != pb.Status_STATUS_ANSWERED
	}
	if shown.Approval || entry.RecordedAs == "" { // An agent's reply is in the record, and is shown as it was written.
		shown.HTML = withLocalDeadline(shown.HTML, entry.Text)
	}
	for _, file := range entry.Files {
		shown.Files = append(shown.Files, chatFileView{Name: file.Name, Size: uint64(file.Size)})
	}
	for _, button := range entry.Buttons {
		isLast := len(pressed) > 0 && pressed[len(pressed)-1] == button.Id
		shown.Buttons = append(shown.Buttons, chatButtonView{ID: button.Id, Label: button.Label, Pressed: isLast})
	}
	return shown
}

// withLocalDeadline makes an approval request's deadline appear in the reader's time zone. Page is the rendered text.
func withLocalDeadline(page template.HTML, text string) template.HTML {
	deadline, written, ok := approval.DeadlineIn(text)
	if !ok {
		return page
	}
	start := strings.LastIndex(string(page), written)
	if start < 0 {
		return page
	}
	return page[:start] + dateAndTime(deadline) + page[start+len(written):]
}

// showChatTurn describes a turn. Its progress is nil until the pipeline has reported any.
func showChatTurn(turn string, progress *pb.Progress) chatTurnView {
	shown := chatTurnView{Turn: turn, Text: template.HTML(markdown.Page(progress.GetText())), MayStop: progress != nil}
	switch {
	case progress == nil:
		shown.Status = "Waiting for the agent"
	case progress.Approval != nil:
		shown.Status = "Waiting for approval"
	case progress.Phase == pb.Phase_PHASE_WAITING:
		shown.Status = "Waiting to start"
	case progress.Retrying:
		shown.Status = "Claude is not answering. Retrying"
	case progress.Tool != "":
		shown.Status, shown.Tool = "Using", progress.Tool
	case progress.Text != "":
		shown.Status = "Writing"
	default:
		shown.Status = "Working"
	}
	return shown
}
