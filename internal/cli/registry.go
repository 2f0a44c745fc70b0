package cli

import (
	"github.com/openstation-dev/openstation/internal/cli/doctor"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	discord "github.com/openstation-dev/openstation/services/connector-discord"
	email "github.com/openstation-dev/openstation/services/connector-email"
	httpapi "github.com/openstation-dev/openstation/services/connector-http"
	slack "github.com/openstation-dev/openstation/services/connector-slack"
	telegram "github.com/openstation-dev/openstation/services/connector-telegram"
	"github.com/openstation-dev/openstation/services/console"
	"github.com/openstation-dev/openstation/services/scheduler"
)

// A registration links a name in the manifest to the code behind it.
type registration struct {
	run service.Run
	// diagnose is optional. Without it, `doctor` checks only that the
	// connector's variables are set.
	diagnose doctor.Check
}

// registry has a row for each connector in manifest.ConnectorSpecs, and for the
// console and the scheduler. It is separate from that table so that a service's own binary does
// not link the other services.
func registry() map[string]registration {
	return map[string]registration{
		manifest.ConnectorTelegram:  {run: telegram.Run, diagnose: telegram.Diagnose},
		manifest.ConnectorSlack:     {run: slack.Run, diagnose: slack.Diagnose},
		manifest.ConnectorDiscord:   {run: discord.Run, diagnose: discord.Diagnose},
		manifest.ConnectorEmail:     {run: email.Run, diagnose: email.Diagnose},
		manifest.ConnectorHTTP:      {run: httpapi.Run},
		manifest.ConnectorConsole:   {run: console.Run, diagnose: console.Diagnose},
		manifest.ConnectorScheduler: {run: scheduler.Run},
	}
}

func connectorChecks() map[string]doctor.Check {
	checks := map[string]doctor.Check{}
	for name, registered := range registry() {
		checks[name] = registered.diagnose
	}
	return checks
}
