// Command openstation-scheduler runs a workspace's schedules, triggers and reminders.
package main

import (
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/services/scheduler"
)

func main() { service.Main(manifest.ConnectorScheduler, scheduler.Run) }
