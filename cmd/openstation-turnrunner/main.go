// Command openstation-turnrunner runs the turnrunner in a process of its own.
package main

import (
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/services/turnrunner"
)

func main() { service.Main(service.Turnrunner, turnrunner.Run) }
