// Command openstation-connector-slack runs the Slack connector on its own.
package main

import (
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	slack "github.com/openstation-dev/openstation/services/connector-slack"
)

func main() { service.Main(manifest.ConnectorSlack, slack.Run) }
