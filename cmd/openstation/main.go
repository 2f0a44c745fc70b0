// Command openstation runs a workspace's services in one process, and holds the
// operator's tools.
package main

import (
	"os"
	"runtime"

	"github.com/openstation-dev/openstation/internal/cli"
)

func main() {
	// Go samples allocations because the NATS server links the profiler. Nothing here can read the samples,
	// and their table grows with use.
	runtime.MemProfileRate = 0
	os.Exit(cli.Main(os.Args[1:], os.Environ(), os.Stdin, os.Stdout, os.Stderr))
}
