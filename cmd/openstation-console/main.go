// Command openstation-console serves a workspace's web console.
package main

import (
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/services/console"
)

func main() { service.Main(manifest.ConnectorConsole, console.Run) }
