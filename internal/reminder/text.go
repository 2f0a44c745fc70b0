package reminder

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/id"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// lateAfter is how long after its time a reminder says that it is late.
const lateAfter = time.Minute

// FormatTime writes a time with its weekday and the name of its zone.
func FormatTime(t time.Time) string {
	return fmt.Sprintf("%s (%s)", t.Format("Mon 2006-01-02 15:04"), t.Location())
}

// InZone returns t in the named zone, or in UTC if this release does not know that zone.
func InZone(t time.Time, name string) time.Time {
	zone, err := time.LoadLocation(name)
	if err != nil {
		return t.UTC()
	}
	return t.In(zone)
}

// Timing says, in plain text, when a reminder fires next and how it repeats.
func Timing(r *pb.Reminder) string {
	text := FormatTime(InZone(r.Next.AsTime(), r.Timezone))
	if r.Cron != "" {
		text += fmt.Sprintf(", repeating on the schedule %q", r.Cron)
	}
	return text
}

// LateNote returns the sentences that a late reminder adds to its message, or "" if it is on time.
func LateNote(due time.Time, skipped int, now time.Time) string {
	var sentences []string
	if now.Sub(due) > lateAfter {
		sentences = append(sentences, "This reminder is late. It was due on "+FormatTime(due)+".")
	}
	if skipped == 1 {
		sentences = append(sentences, "One earlier occurrence was missed.")
	} else if skipped > 1 {
		sentences = append(sentences, fmt.Sprintf("%d earlier occurrences were missed.", skipped))
	}
	return strings.Join(sentences, " ")
}

// DelayNotice returns the text that follows a reminder which was on time until its channel delayed it.
func DelayNotice(due time.Time) string {
	return "That reminder was late, because I could not send it sooner. It was due on " + FormatTime(due) + "."
}

// An Audience says who can read an answer.
type Audience struct {
	Conversation id.Conversation
	// Direct says that the person is alone with the agent.
	Direct bool
}

// AudienceOf returns who reads a turn's reply. For a reminder's task, that is the reminder's conversation.
func AudienceOf(turn *pb.Turn) Audience {
	if from := turn.Envelope.GetJob().GetReminder().GetOrigin(); from != nil {
		return Audience{Conversation: id.Conversation(from.Conversation), Direct: from.Direct}
	}
	return Audience{Conversation: id.ConversationOf(turn), Direct: turn.Envelope.Direct}
}

// An Item is a reminder as one audience may see it.
type Item struct {
	// ID is the short id.
	ID string
	// Summary is one line of plain text.
	Summary string
}

// List describes reminders, the soonest first. In a group it leaves out the text of those that were set in
// another conversation. A text of more than maxText characters is shortened.
func List(all []*pb.Reminder, to Audience, maxText int) []Item {
	sooner := func(a, b *pb.Reminder) int { return a.Next.AsTime().Compare(b.Next.AsTime()) }
	var items []Item
	for _, r := range slices.SortedStableFunc(slices.Values(all), sooner) {
		summary := Timing(r)
		here := id.Conversation(r.Origin.GetConversation()) == to.Conversation
		if !here {
			summary += ", in another conversation"
		}
		if here || to.Direct {
			if r.Task {
				summary += ", a task"
			}
			summary += ": " + oneLine(r.Text, maxText)
		}
		items = append(items, Item{ID: id.Short(r.Id), Summary: summary})
	}
	return items
}

func oneLine(text string, limit int) string {
	runes := []rune(strings.Join(strings.Fields(text), " "))
	if len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return string(runes)
}
