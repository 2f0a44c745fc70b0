package slack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	slackapi "github.com/slack-go/slack"

	"github.com/openstation-dev/openstation/internal/doctor"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/telemetry"
)

const diagnoseTimeout = 5 * time.Second

// A scope is a permission of the bot token that the connector uses.
type scope struct {
	name string
	// level says how bad it is to be without the scope, and loss what goes wrong.
	level doctor.Level
	loss  string
}

func scopes() []scope {
	return []scope{
		{"app_mentions:read", doctor.Failure, "mentions can go unheard"},
		{"channels:history", doctor.Failure, "threads in public channels go unheard"},
		{"chat:write", doctor.Failure, "no reply can be sent"},
		{"files:read", doctor.Warning, "attachments cannot be read"},
		{"files:write", doctor.Warning, "files cannot be sent"},
		{"groups:history", doctor.Warning, "threads in private channels go unheard"},
		{"im:history", doctor.Failure, "direct messages go unheard"},
		{"im:write", doctor.Warning, "a schedule cannot send files to a person"},
		{"mpim:history", doctor.Warning, "threads in group messages go unheard"},
		{"reactions:write", doctor.Warning, "a message is not marked while its turn runs"},
		{"users:read", doctor.Warning, "the agent sees people's ids in place of their names"},
	}
}

// Diagnose checks both tokens and the bot's scopes. It sends no message and
// opens no socket.
func Diagnose(ctx context.Context, w service.Workspace) []doctor.Finding {
	var secrets telemetry.Secrets
	failure := func(subject string, err error) doctor.Finding {
		wrong, ok := errors.AsType[settingError](err)
		if !ok {
			wrong = settingError{err.Error(), "check the network, and " + apiURLKey + " if it is set"}
		}
		return doctor.Finding{Level: doctor.Failure, Subject: subject, Detail: secrets.Hide(wrong.problem), Fix: wrong.fix}
	}
	api, err := newClient(w, &secrets)
	if err != nil {
		return []doctor.Finding{failure("slack settings", err)}
	}
	ctx, cancel := context.WithTimeout(ctx, diagnoseTimeout)
	defer cancel()

	var findings []doctor.Finding
	if self, err := checkBotToken(ctx, api); err != nil {
		findings = append(findings, failure("slack login", err))
	} else {
		findings = append(findings, doctor.Finding{Subject: "slack login", Detail: fmt.Sprintf("@%s in %s", self.User, self.Team)})
		findings = append(findings, checkScopes(self)...)
	}
	if err := checkAppToken(ctx, api); err != nil {
		return append(findings, failure("slack socket", err))
	}
	return append(findings, doctor.Finding{Subject: "slack socket", Detail: "the app token can open a socket"})
}

// checkScopes gives a finding for each scope that the bot lacks, or one to say
// that it lacks none.
func checkScopes(self *slackapi.AuthTestResponse) []doctor.Finding {
	const subject = "slack scopes"
	granted := strings.FieldsFunc(self.Header.Get("X-OAuth-Scopes"), func(r rune) bool { return r == ',' || r == ' ' })
	if len(granted) == 0 {
		return []doctor.Finding{{
			Level: doctor.Warning, Subject: subject, Detail: "Slack did not list the bot's scopes",
			Fix: "compare the app's OAuth & Permissions page with deploy/slack-app-manifest.yaml",
		}}
	}
	var findings []doctor.Finding
	for _, s := range scopes() {
		if !slices.Contains(granted, s.name) {
			findings = append(findings, doctor.Finding{
				Level: s.level, Subject: subject, Detail: fmt.Sprintf("the bot lacks the scope %s, so %s", s.name, s.loss),
				Fix: fmt.Sprintf("add %s on the app's OAuth & Permissions page, and reinstall the app", s.name),
			})
		}
	}
	if findings == nil {
		return []doctor.Finding{{Subject: subject, Detail: "the bot has every scope that it uses"}}
	}
	return findings
}
