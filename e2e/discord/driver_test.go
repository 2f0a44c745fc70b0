package discord_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/openstation-dev/openstation/e2e/contract"
	"github.com/openstation-dev/openstation/e2e/fake/discord"
	"github.com/openstation-dev/openstation/e2e/harness"
)

// A driver plays each user in their DM. It is not a TableSender or a ThreadSender, because Discord has no
// tables and a DM has no threads.
type driver struct {
	server *discord.Server
	t      *testing.T
	latest map[contract.User]discord.Message
}

var _ interface {
	contract.Driver
	contract.Redeliverer
	contract.QueueMarks
	contract.PressMarks
	contract.Forwarder
	contract.UnreadableSender
} = (*driver)(nil)

func newDriver(t *testing.T) *driver {
	server := discord.New(t)
	server.RelaxRateLimits() // The suite posts and restarts faster than Discord allows.
	return &driver{server: server, t: t, latest: map[contract.User]discord.Message{}}
}

func userID(user contract.User) discord.ID {
	return map[contract.User]discord.ID{
		contract.Ada: discord.Ada, contract.Bob: discord.Bob, contract.Cy: discord.Cy, contract.Stranger: discord.Stranger,
	}[user]
}

func (d *driver) Connector() string { return d.server.Connector() }

func (*driver) Identity(user contract.User) string { return fmt.Sprintf("{discord: %q}", userID(user)) }

func (*driver) Secrets() []string { return []string{discord.Token} }

func (d *driver) Attach(*harness.Process) { d.server.AwaitOnline() }

func (d *driver) say(from contract.User, m discord.Message) {
	m.Author, m.Channel = userID(from), d.server.DM(userID(from))
	d.latest[from] = d.server.Say(m)
}

func (d *driver) Send(from contract.User, m contract.Message) {
	message := discord.Message{Content: m.Text}
	for _, f := range m.Files {
		message.Files = append(message.Files, discord.File{Name: f.Name, MediaType: f.MediaType, Content: f.Content})
	}
	d.say(from, message)
}

func (d *driver) Redeliver(from contract.User) { d.server.Redeliver(d.latest[from]) }

func (d *driver) MarkedQueued(from contract.User) bool {
	return len(d.server.Current(d.latest[from]).Reactions) > 0
}

// replies leaves out the progress messages, which are the ones sent without a notification.
func (d *driver) replies(to contract.User) []discord.Message {
	return slices.DeleteFunc(d.server.Replies(d.server.DM(userID(to))), func(m discord.Message) bool {
		return m.Flags&discord.FlagSuppressNotifications != 0
	})
}

func (d *driver) Press(from contract.User, button contract.Button) {
	for _, m := range slices.Backward(d.replies(from)) {
		if slices.ContainsFunc(m.Buttons, func(b discord.Button) bool { return b.CustomID == button.ID }) {
			d.server.Press(userID(from), m, button.ID)
			return
		}
	}
	d.t.Fatalf("%s was sent no button %q", from, button.ID)
}

func (d *driver) Received(by contract.User) (received []contract.Message) {
	for _, m := range d.replies(by) {
		seen := contract.Message{Text: m.Visible()}
		for _, b := range m.Buttons {
			if !b.Disabled {
				seen.Buttons = append(seen.Buttons, contract.Button{ID: b.CustomID, Label: b.Label})
			}
		}
		for _, f := range m.Files {
			seen.Files = append(seen.Files, contract.File{Name: f.Name, Content: f.Content})
		}
		received = append(received, seen)
	}
	return received
}

// MarkedPressed looks for a check mark before the button's label.
func (d *driver) MarkedPressed(by contract.User, button contract.Button) bool {
	return slices.ContainsFunc(d.Received(by), func(m contract.Message) bool {
		return slices.ContainsFunc(m.Buttons, func(b contract.Button) bool {
			return b.ID == button.ID && strings.HasPrefix(b.Label, "✓") && strings.HasSuffix(b.Label, button.Label)
		})
	})
}

func (d *driver) Forward(from contract.User, text string) {
	d.say(from, discord.Message{Forward: &discord.Message{Author: discord.Stranger, Content: text}})
}

func (d *driver) SendUnreadable(from contract.User, text string) string {
	d.say(from, discord.Message{Content: text, Sticker: "Wave"})
	return `the sticker "Wave"`
}
