package cli

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/workspace"
)

// takeWorkspaces removes the workspace arguments before the command's name, because cobra cannot
// parse them. It returns the remaining arguments.
func (a *app) takeWorkspaces(root *cobra.Command, args []string) ([]string, error) {
	if len(args) > 1 && (args[0] == cobra.ShellCompRequestCmd || args[0] == cobra.ShellCompNoDescRequestCmd) {
		words, typed := args[1:len(args)-1], args[len(args)-1]
		n := a.countWorkspaces(root, words)
		if len(words) == 1 && a.isWorkspaceNamedLikeCommand(words[0]) && !strings.HasPrefix(typed, "-") {
			n = 1 // The word being typed may be the command.
		}
		a.workspaces = words[:n:n]
		return slices.Concat(args[:1], args[1+n:]), nil
	}
	n := a.countWorkspaces(root, args)
	a.workspaces = args[:n:n]
	rest := append([]string{}, args[n:]...) // Given nil, cobra would read os.Args.
	if len(a.workspaces) == 0 || slices.ContainsFunc(rest, func(word string) bool { return isCommand(root, word) }) {
		return rest, nil
	}
	for _, word := range a.workspaces {
		if _, err := workspace.Locate(word, a.environ.Get("HOME")); err != nil {
			if strings.ContainsRune(word, filepath.Separator) {
				return nil, err
			}
			return nil, noSuchCommand(root, []string{word})
		}
	}
	if len(rest) > 0 {
		return rest, nil
	}
	return nil, usagef("say what to do with the workspace, as in `openstation %s dev`", a.workspaces[0])
}

func isCommand(root *cobra.Command, word string) bool {
	return slices.ContainsFunc(root.Commands(), func(cmd *cobra.Command) bool { return cmd.Name() == word })
}

// addedCommands are the commands that the first release did not have. Scripts that were written for it can
// name a workspace with one of these words. Add each new command here.
var addedCommands = []string{
	"why", "audit", "conversations", "transcript", "people", "forget", "approvals", "jobs", "run", "console",
}

func (a *app) isWorkspace(word string) bool {
	_, err := workspace.Locate(word, a.environ.Get("HOME"))
	return err == nil
}

func (a *app) isWorkspaceNamedLikeCommand(word string) bool {
	return slices.Contains(addedCommands, word) && a.isWorkspace(word)
}

// countWorkspaces returns how many of the first words are workspaces. A command's name ends them. The name of
// an added command does not, if a workspace has that name and another command follows.
func (a *app) countWorkspaces(root *cobra.Command, words []string) int {
	n := 0
	for n < len(words) && !strings.HasPrefix(words[n], "-") {
		namesWorkspace := a.isWorkspaceNamedLikeCommand(words[n]) && a.commandFollows(root, words, n)
		if isCommand(root, words[n]) && !namesWorkspace {
			break
		}
		n++
	}
	return n
}

// commandFollows reports whether the command line is complete if the word at i is a workspace.
func (a *app) commandFollows(root *cobra.Command, words []string, i int) bool {
	rest := words[i+1:]
	if cmd, _, _ := root.Find(rest); i == 0 && cmd != root {
		return true
	}
	// Only serve takes several workspaces.
	serve := slices.Index(rest, "serve")
	return serve >= 0 && !slices.ContainsFunc(rest[:serve], func(word string) bool { return !a.isWorkspace(word) })
}

// noSuchCommand is the error for words that name none of parent's commands.
func noSuchCommand(parent *cobra.Command, words []string) error {
	var names []string
	for _, cmd := range parent.Commands() {
		if cmd.IsAvailableCommand() {
			names = append(names, cmd.Name())
		}
	}
	if len(words) == 0 {
		return usagef("%s needs one of: %s", parent.Name(), strings.Join(names, ", "))
	}
	if nearest, ok := manifest.Nearest(words[0], names); ok {
		return usagef("there is no command %q: did you mean %q?", words[0], nearest)
	}
	return usagef("there is no command %q", words[0])
}

// noArguments rejects arguments after a command's name. The workspace goes before the name.
func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	name := strings.TrimPrefix(cmd.CommandPath(), "openstation ")
	if cmd.Annotations[standalone] != "" {
		return usagef("%s takes no arguments", name)
	}
	return usagef("%s takes no arguments; a workspace goes before it: `openstation %s %s`", name, args[0], name)
}

var flagShape = lazy.Compile(`^--?([a-zA-Z][a-zA-Z0-9-]*)(=|$)`)

// protectText moves the text of an ask after "--", so that a text such as "- buy milk" is not read
// as a flag.
func protectText(root *cobra.Command, args []string) []string {
	if len(args) == 0 || args[0] != "ask" {
		return args
	}
	ask, _, _ := root.Find(args[:1])
	flags, text := []string{"ask"}, []string{"--"}
	for i := 1; i < len(args); i++ {
		if args[i] == "--" {
			return slices.Concat(flags, text, args[i+1:])
		}
		shape := flagShape.FindStringSubmatch(args[i])
		if shape == nil {
			text = append(text, args[i])
			continue
		}
		switch flag := ask.Flags().Lookup(shape[1]); {
		case flag == nil && strings.ContainsFunc(args[i], unicode.IsSpace):
			text = append(text, args[i])
		case flag == nil || flag.NoOptDefVal != "" || shape[2] == "=":
			flags = append(flags, args[i])
		case i+1 == len(args):
			return append(flags, args[i]) // Cobra reports the flag's missing value.
		default:
			flags = append(flags, args[i], args[i+1])
			i++
		}
	}
	return slices.Concat(flags, text)
}
