package telegram

import (
	"slices"
	"testing"

	"github.com/go-telegram/bot/models"

	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/testkit"
)

func TestWithoutAChoiceOfAgentsTheWordKeepsItsQuoteAndFormatting(t *testing.T) {
	t.Parallel()
	raw := messageWith(inDM + `,"text":"/agent ops","entities":[{"type":"bold","offset":7,"length":3}],` +
		`"reply_to_message":{` + ada + `,"text":"the disk is full"}`)
	c, m := testChannel(), &manifest.Manifest{}
	c.commands = command.In(func() *manifest.Manifest { return m })
	e := mustReceive(t, c, raw).Envelope
	testkit.Equal(t, e.Text, "/agent **ops**")
	testkit.Equal(t, e.Quote.GetText(), "the disk is full")

	m.Routes = []manifest.Route{{Agents: []string{"helpdesk", "ops"}}}
	testkit.Equal(t, mustReceive(t, c, raw).Envelope.Text, "/agent ops")
}

func TestRemindersKeepsItsQuoteBecauseTheAgentMayGetIt(t *testing.T) {
	t.Parallel()
	raw := messageWith(inDM + `,"text":"/reminders","reply_to_message":{` + ada + `,"text":"the disk is full"}`)
	testkit.Equal(t, mustReceive(t, testChannel(), raw).Envelope.Quote.GetText(), "the disk is full")
}

func TestTheMenuHasRemindersIfTheManifestNamesTheirTools(t *testing.T) {
	t.Parallel()
	for rule, want := range map[string]bool{
		"mcp__station": true, "mcp__station__*": true, "mcp__station__remind": true, "mcp__stationery__*": false,
	} {
		m := &manifest.Manifest{
			Roles:  map[string]manifest.Rules{"clerk": {Allow: []string{rule}}},
			Agents: map[string]manifest.Agent{"notes": {Role: "clerk"}},
		}
		listed := slices.ContainsFunc(menuFor(m), func(c models.BotCommand) bool { return c.Command == command.Reminders })
		testkit.Equal(t, listed, want, rule)
	}
}
