package discord

import (
	"context"
	"fmt"
	"time"

	disgo "github.com/disgoorg/disgo/discord"
	"github.com/disgoorg/disgo/rest"

	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/service/diagnosis"
	"github.com/openstation-dev/openstation/internal/service/telemetry"
)

const diagnoseTimeout = 5 * time.Second

// A permission is one that the bot uses in a server.
type permission struct {
	bit  disgo.Permissions
	name string
	// level says how bad it is to be without the permission, and loss what goes wrong.
	level diagnosis.Level
	loss  string
}

func permissions() []permission {
	return []permission{
		{disgo.PermissionViewChannel, "View Channels", diagnosis.Failure, "it receives no messages"},
		{disgo.PermissionSendMessagesInThreads, "Send Messages in Threads", diagnosis.Failure,
			"it cannot answer in a thread"},
		{disgo.PermissionReadMessageHistory, "Read Message History", diagnosis.Failure,
			"messages sent during downtime can be lost"},
		{disgo.PermissionCreatePublicThreads, "Create Public Threads", diagnosis.Warning,
			"a mention is answered in its channel"},
		{disgo.PermissionSendMessages, "Send Messages", diagnosis.Warning, "a schedule cannot post in a channel"},
		{disgo.PermissionAttachFiles, "Attach Files", diagnosis.Warning, "it cannot send files in a channel"},
		{disgo.PermissionAddReactions, "Add Reactions", diagnosis.Warning,
			"a queued message gets a line of text in place of a reaction"},
	}
}

// inviteLink returns the address at which a server's admin adds the bot, with every permission that it uses.
func inviteLink(application snowflake) string {
	var bits disgo.Permissions
	for _, p := range permissions() {
		bits |= p.bit
	}
	return fmt.Sprintf("https://discord.com/oauth2/authorize?client_id=%s&scope=bot+applications.commands&permissions=%d",
		application, int64(bits))
}

// Diagnose checks the token, the intent, the permissions and the identifies that are left, and gives the
// invite link. It sends no message and does not connect to the gateway.
func Diagnose(ctx context.Context, w service.Workspace) []diagnosis.Finding {
	var secrets telemetry.Secrets
	failure := func(subject string, err error) []diagnosis.Finding {
		return []diagnosis.Finding{connector.LoginFailure(subject, err, apiURLKey, &secrets)}
	}
	api, err := newAPI(w, &secrets)
	if err != nil {
		return failure("discord settings", err)
	}
	ctx, cancel := context.WithTimeout(ctx, diagnoseTimeout)
	defer cancel()
	self, err := api.identity(ctx)
	if err != nil {
		return failure("discord login", err)
	}

	findings := diagnosis.Pass("discord login", "@"+self.bot.Username)
	if self.application.readsMessages() {
		findings = append(findings, diagnosis.Pass("discord intents", "the Message Content intent is on")...)
	} else {
		findings = append(findings, failure("discord intents", intentMissing())...)
	}
	findings = append(findings, checkInteractions(self.application)...)
	if gateway, err := get[disgo.GatewayBot](ctx, api, rest.GetGatewayBot.Compile(nil)); err != nil {
		findings = append(findings, failure("discord gateway", err)...)
	} else {
		findings = append(findings, checkIdentifies(gateway.SessionStartLimit)...)
	}
	if guilds, err := api.guilds(ctx); err != nil {
		findings = append(findings, failure("discord permissions", err)...)
	} else {
		findings = append(findings, checkPermissions(guilds)...)
	}
	return append(findings, diagnosis.Pass("discord invite", inviteLink(self.application.ID))...)
}

func checkInteractions(a application) []diagnosis.Finding {
	if a.InteractionsURL == "" {
		return nil
	}
	return diagnosis.Fail("discord buttons",
		"the application has an Interactions Endpoint URL, so presses and slash commands do not reach the bot",
		"clear that field on the application's General Information page")
}

func checkIdentifies(limit disgo.SessionStartLimit) []diagnosis.Finding {
	detail := fmt.Sprintf("%d of the day's %d identifies are left", limit.Remaining, limit.Total)
	if limit.Remaining > reservedIdentifies {
		return diagnosis.Pass("discord gateway", detail)
	}
	return diagnosis.Fail("discord gateway", detail+", so the connector starts no new session",
		fmt.Sprintf("stop any other program that uses the token, and wait %s", untilReset(limit).Round(time.Minute)))
}

// checkPermissions gives a finding for each permission that the bot's roles lack in a server, or one to say
// that they lack none. A channel's own settings can still grant or deny a permission.
func checkPermissions(guilds []guild) (findings []diagnosis.Finding) {
	const subject = "discord permissions"
	if len(guilds) == 0 {
		return []diagnosis.Finding{{
			Level: diagnosis.Warning, Subject: subject, Detail: "the bot is in no server, so nobody can write to it",
			Fix: "open the invite link below",
		}}
	}
	for _, g := range guilds {
		for _, p := range permissions() {
			if g.Permissions&(p.bit|disgo.PermissionAdministrator) == 0 {
				findings = append(findings, diagnosis.Finding{
					Level: p.level, Subject: subject,
					Detail: fmt.Sprintf("the bot lacks %s in the server %q, so %s", p.name, g.Name, p.loss),
					Fix:    "give the bot's role that permission, or open the invite link below again",
				})
			}
		}
	}
	if findings == nil {
		return diagnosis.Pass(subject, "the bot has every permission that it uses, in each of its servers")
	}
	return findings
}
