// Command openstation-connector-email answers a workspace's mail.
package main

import (
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	email "github.com/openstation-dev/openstation/services/connector-email"
)

func main() { service.Main(manifest.ConnectorEmail, email.Run) }
