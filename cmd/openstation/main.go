// Command openstation runs a workspace's services in one process, and holds the
// operator's tools.
package main

import (
	"os"

	"github.com/openstation-dev/openstation/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Environ(), os.Stdin, os.Stdout, os.Stderr)) }
