// Command openstation-natsconf prints the NATS server's configuration for one
// workspace, with a user for each service. With --services it lists the optional
// services that a manifest needs. deploy/setup runs it for both.
package main

import (
	_ "embed"
	"fmt"
	"io"
	"os"
	"strings"
	"text/template"

	"github.com/openstation-dev/openstation/internal/manifest"
)

//go:embed nats.conf.tmpl
var configTemplate string

const usage = `Usage: openstation-natsconf NAME
       openstation-natsconf --services <openstation.yaml

The first form prints nats.conf for the workspace of that name. The second prints
the optional services that a manifest needs, such as its connectors, one on each line.`

func main() {
	var err error
	switch {
	case len(os.Args) == 2 && os.Args[1] == "--services":
		err = listServices(os.Stdout, os.Stdin)
	case len(os.Args) == 2 && !strings.HasPrefix(os.Args[1], "-"):
		err = write(os.Stdout, os.Args[1])
	default:
		fmt.Fprintln(os.Stderr, usage)
		os.Exit(2)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "openstation-natsconf:", err)
		os.Exit(1)
	}
}

// listServices takes the manifest as a stream, so that it needs no mount when it runs in a container.
func listServices(w io.Writer, manifestFile io.Reader) error {
	data, err := io.ReadAll(manifestFile)
	if err != nil {
		return err
	}
	m, err := manifest.Parse(manifest.FileName, data)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(w, strings.Join(manifest.WithScheduler(m.Configured()), "\n"))
	return err
}

func write(w io.Writer, name string) error {
	if err := manifest.CheckName(name); err != nil {
		return err
	}
	config, err := template.New("nats.conf").Funcs(template.FuncMap{"upper": strings.ToUpper}).Parse(configTemplate)
	if err != nil {
		return err
	}
	return config.Execute(w, users(name))
}
