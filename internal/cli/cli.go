// Package cli is the openstation command: a file per command, each a thin
// layer over the package that does the work.
package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/version"
	"github.com/openstation-dev/openstation/internal/workspace"
)

// The exit statuses besides zero.
const (
	exitFailure = 1
	exitUsage   = 2
)

// An app is one run of the command.
type app struct {
	environ workspace.Env
	// workspaces are the words before the command's name.
	workspaces []string
	// accepted is set once cobra has found nothing wrong with the command line.
	accepted bool
}

// A usageError is a mistake in the command line that only the command can see.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Main runs the command and returns its exit status.
func Main(args, variables []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{environ: workspace.NewEnv(variables)}
	root := a.rootCommand(stdin, stdout, stderr)
	cmd := root
	args, err := a.takeWorkspaces(root, args)
	if err == nil {
		root.SetArgs(protectText(root, args))
		cmd, err = root.ExecuteC()
	}
	if err == nil {
		return 0
	}
	if problems, ok := errors.AsType[manifest.Problems](err); ok {
		fmt.Fprintln(stderr, problems) // The format is a compiler's, so editors can jump to the line.
		return exitFailure
	}
	fmt.Fprintln(stderr, "openstation:", err)
	if _, misused := errors.AsType[usageError](err); misused || !a.accepted {
		fmt.Fprintf(stderr, "Run `%s --help` for usage.\n", cmd.CommandPath())
		return exitUsage
	}
	return exitFailure
}

func (a *app) rootCommand(stdin io.Reader, stdout, stderr io.Writer) *cobra.Command {
	root := &cobra.Command{
		Use: "openstation",
		Long: "OpenStation puts a Claude Code agent behind Telegram, Slack, Discord, email, HTTP, a web console\n" +
			"and a terminal.\n\n" +
			"WORKSPACE is a path, or a name under ~/openstation/. The default is the current folder.",
		Example: "  openstation init notes\n" +
			"  openstation notes dev --offline\n" +
			"  openstation notes ask \"What is still open?\"\n" +
			"  openstation notes support serve",
		Version:           version.String(),
		ValidArgsFunction: a.completeWorkspace,
		SilenceUsage:      true,
		SilenceErrors:     true,
	}
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.SetVersionTemplate("openstation {{.Version}}\n")
	root.SetUsageTemplate(usageTemplate)

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Run", a.devCommand(), a.askCommand(), a.runCommand(), a.serveCommand())
	group("Build", a.initCommand(), a.checkCommand(), a.gatesCommand(), a.testCommand())
	group("Operate", a.doctorCommand(), a.statusCommand(), a.jobsCommand(), a.approvalsCommand(), a.usageCommand(),
		a.backupCommand(), a.restoreCommand())
	group("Read the record", a.whyCommand(), a.auditCommand(), a.conversationsCommand(), a.transcriptCommand())
	group("Administer", a.consoleCommand(), a.peopleCommand(), a.forgetCommand())
	root.AddCommand(versionCommand())
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		a.addSharedChecks(cmd)
	}
	return root
}

// addSharedChecks applies the shared checks to a command and its subcommands.
func (a *app) addSharedChecks(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		a.addSharedChecks(sub)
	}
	if cmd.HasSubCommands() && !cmd.Runnable() {
		cmd.Args, cmd.RunE = cobra.ArbitraryArgs, noSuchCommand
	}
	if cmd.Args == nil && !strings.Contains(cmd.Use, " ") {
		cmd.Args = noArguments
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	for _, name := range []string{"init", "version", "completion"} {
		if strings.HasPrefix(cmd.CommandPath(), "openstation "+name) {
			cmd.Annotations = map[string]string{standalone: name}
		}
	}
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if len(a.workspaces) > 1 && cmd.Name() != "serve" {
				return usagef("only serve takes several workspaces, and %s was given %q", cmd.Name(), a.workspaces)
			}
			a.accepted = true
			return run(cmd, args)
		}
	}
}

// root returns the folder of the workspace that the command line names.
func (a *app) root() (string, error) {
	return workspace.Locate(slices.Concat(a.workspaces, []string{"."})[0], a.environ.Get("HOME"))
}

// load returns the workspace's folder and its manifest.
func (a *app) load() (root string, m *manifest.Manifest, err error) {
	root, err = a.root()
	if err != nil {
		return "", nil, err
	}
	m, err = manifest.Load(root)
	return root, m, err
}

// usageTemplate is cobra's template, changed to show the workspace before the command.
const usageTemplate = `Usage:
  openstation {{if not (index .Annotations "` + standalone + `")}}[WORKSPACE] {{end}}
{{- if not .HasParent}}COMMAND
{{- else if .HasAvailableSubCommands}}{{slice .CommandPath (len "openstation ")}} COMMAND
{{- else}}{{slice .UseLine (len "openstation ")}}{{end}}
{{- $commands := .Commands}}
{{- range $group := .Groups}}

{{.Title}}:{{range $commands}}{{if eq .GroupID $group.ID}}
  {{rpad .Name .NamePadding}} {{.Short}}{{end}}{{end}}
{{- end}}
{{- if .HasAvailableSubCommands}}

{{if .Groups}}Other{{else}}Commands{{end}}:{{range $commands}}{{if and (not .GroupID) .IsAvailableCommand}}
  {{rpad .Name .NamePadding}} {{.Short}}{{end}}{{end}}
{{- end}}
{{- if .HasExample}}

Examples:
{{.Example}}
{{- end}}
{{- if .HasAvailableLocalFlags}}

Flags:
{{.LocalFlags.FlagUsages | trimTrailingWhitespaces}}
{{- end}}
{{- if .HasAvailableSubCommands}}

Run "{{.CommandPath}} COMMAND --help" for more about a command.
{{- end}}
`

// standalone is the annotation of a command that needs no workspace.
const standalone = "standalone"
