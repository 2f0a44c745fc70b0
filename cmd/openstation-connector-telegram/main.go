// Command openstation-connector-telegram runs a workspace's Telegram connector.
package main

import (
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	telegram "github.com/openstation-dev/openstation/services/connector-telegram"
)

func main() { service.Main(manifest.ConnectorTelegram, telegram.Run) }
