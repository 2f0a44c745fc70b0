// Command openstation-connector-discord runs the Discord connector on its own.
package main

import (
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	discord "github.com/openstation-dev/openstation/services/connector-discord"
)

func main() { service.Main(manifest.ConnectorDiscord, discord.Run) }
