package slack

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	slackapi "github.com/slack-go/slack"

	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/service/diagnosis"
	"github.com/openstation-dev/openstation/internal/service/telemetry"
)

const diagnoseTimeout = 5 * time.Second

// A scope is a permission of the bot token that the connector uses.
type scope struct {
	name string
	// level says how bad it is to be without the scope, and loss what goes wrong.
	level diagnosis.Level
	loss  string
}

func scopes() []scope {
	const missedIn = "a message sent during downtime can be missed if it is the bot's first in that "
	return []scope{
		{"app_mentions:read", diagnosis.Failure, "mentions can go unheard"},
		{"assistant:write", diagnosis.Warning, "threads have no Stop button (the app must also be an agent)"},
		{"channels:history", diagnosis.Failure, "threads in public channels go unheard"},
		{"channels:read", diagnosis.Warning, missedIn + "public channel"},
		{"chat:write", diagnosis.Failure, "no reply can be sent"},
		{"files:read", diagnosis.Warning, "attachments cannot be read"},
		{"files:write", diagnosis.Warning, "files cannot be sent"},
		{"groups:history", diagnosis.Warning, "threads in private channels go unheard"},
		{"groups:read", diagnosis.Warning, missedIn + "private channel"},
		{"im:history", diagnosis.Failure, "direct messages go unheard"},
		{"im:read", diagnosis.Warning, missedIn + "DM"},
		{"im:write", diagnosis.Warning, "a schedule cannot send files to a person"},
		{"mpim:history", diagnosis.Warning, "threads in group messages go unheard"},
		{"mpim:read", diagnosis.Warning, missedIn + "group message"},
		{"reactions:write", diagnosis.Warning, "a message is not marked while its turn runs"},
		{"users:read", diagnosis.Warning, "the agent sees people's ids in place of their names"},
	}
}

// Diagnose checks both tokens and the bot's scopes. It sends no message and
// opens no socket.
func Diagnose(ctx context.Context, w service.Workspace) []diagnosis.Finding {
	var secrets telemetry.Secrets
	failure := func(subject string, err error) diagnosis.Finding {
		return connector.LoginFailure(subject, err, apiURLKey, &secrets)
	}
	api, err := newClient(w, &secrets)
	if err == nil {
		_, err = answersMentionsOnly(w)
	}
	if err != nil {
		return []diagnosis.Finding{failure("slack settings", err)}
	}
	ctx, cancel := context.WithTimeout(ctx, diagnoseTimeout)
	defer cancel()

	var findings []diagnosis.Finding
	if self, err := checkBotToken(ctx, api); err != nil {
		findings = append(findings, failure("slack login", err))
	} else {
		findings = diagnosis.Pass("slack login", fmt.Sprintf("@%s in %s", self.User, self.Team))
		findings = append(findings, checkScopes(self)...)
	}
	if err := checkAppToken(ctx, api); err != nil {
		return append(findings, failure("slack socket", err))
	}
	return append(findings, diagnosis.Finding{Subject: "slack socket", Detail: "the app token can open a socket"})
}

func grantedScopes(self *slackapi.AuthTestResponse) []string {
	return strings.FieldsFunc(self.Header.Get("X-OAuth-Scopes"), func(r rune) bool { return r == ',' || r == ' ' })
}

// checkScopes gives a finding for each scope that the bot lacks, or one to say
// that it lacks none.
func checkScopes(self *slackapi.AuthTestResponse) []diagnosis.Finding {
	const subject = "slack scopes"
	granted := grantedScopes(self)
	if len(granted) == 0 {
		return []diagnosis.Finding{{
			Level: diagnosis.Warning, Subject: subject, Detail: "Slack did not list the bot's scopes",
			Fix: "compare the app's OAuth & Permissions page with deploy/slack-app-manifest.yaml",
		}}
	}
	var findings []diagnosis.Finding
	for _, s := range scopes() {
		if !slices.Contains(granted, s.name) {
			findings = append(findings, diagnosis.Finding{
				Level: s.level, Subject: subject,
				Detail: fmt.Sprintf("the bot lacks the scope %s, so %s", s.name, s.loss),
				Fix:    fmt.Sprintf("add %s on the app's OAuth & Permissions page, and reinstall the app", s.name),
			})
		}
	}
	if findings == nil {
		return []diagnosis.Finding{{Subject: subject, Detail: "the bot has every scope that it uses"}}
	}
	return findings
}
