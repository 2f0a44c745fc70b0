// Command openstation-connector-http serves a workspace's HTTP API and webhooks.
package main

import (
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	httpapi "github.com/openstation-dev/openstation/services/connector-http"
)

func main() { service.Main(manifest.ConnectorHTTP, httpapi.Run) }
