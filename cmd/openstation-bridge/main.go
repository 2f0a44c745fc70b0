// Command openstation-bridge runs the bridge in a process of its own.
package main

import (
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/services/bridge"
)

func main() { service.Main(service.Bridge, bridge.Run) }
