package gate

import (
	"path/filepath"
	"strings"

	"github.com/openstation-dev/openstation/internal/lazy"
)

// wrapperArgument matches a wrapper's own flags, variables and durations.
var wrapperArgument = lazy.Compile(`^(-.*|\w+=.*|[\d.]+[smhd]?)$`)

// wrapperFlags returns the flags of a wrapper that take a value. A wrapper is a
// program that runs the rest of its arguments as a command.
func wrapperFlags(program string) (_ valueFlags, isWrapper bool) {
	switch filepath.Base(program) {
	case "env":
		return "-u -C -a --unset --chdir --argv0", true
	case "timeout":
		return "-s -k --signal --kill-after", true
	case "sudo":
		return "-u -g -h -p -r -t -C -D -R -T -U --user --group --host --prompt --role --type --chdir --chroot", true
	case "xargs":
		return "-a -d -n -s -E -I -L -P --arg-file --delimiter --max-args --max-chars --max-procs", true
	case "nice":
		return "-n --adjustment", true
	case "ionice":
		return "-c -n --class --classdata", true
	case "stdbuf":
		return "-i -o -e --input --output --error", true
	case "time":
		return "-f -o --format --output", true
	case "exec":
		return "-a", true
	case "command", "builtin", "nohup", "setsid":
		return "", true
	}
	return "", false
}

// Unwrap returns the command that wrappers such as `timeout -s KILL 5` run.
func Unwrap(argv []string) []string {
	for len(argv) > 0 {
		flags, isWrapper := wrapperFlags(argv[0])
		if !isWrapper {
			break
		}
		argv = argv[1:]
		for len(argv) > 0 && wrapperArgument.MatchString(argv[0]) {
			_, _, argv = flags.next(argv)
		}
	}
	return argv
}

// launcherFolders returns the folders that launchers change to before they run a
// program, as in `env -C repo`. The words are those before the program.
func launcherFolders(words []string) []string {
	const folderFlags valueFlags = "-C -D --chdir --directory --cwd"
	var folders []string
	for len(words) > 0 {
		var flag, value string
		flag, value, words = (folderFlags + " -u -s").next(words)
		if folderFlags.has(flag) {
			folders = append(folders, value)
		}
	}
	return folders
}

// LeadsToProgram reports whether the word at i is a launcher or a launcher's own
// argument, so that a later word may name the program that really runs. Launchers
// have too many flags to list, so a word after any flag counts as that flag's
// value, unless it names a script.
func LeadsToProgram(argv []string, i int) bool {
	if startsWithLauncher(argv[i:]) {
		return true
	}
	if i == 0 {
		return false
	}
	word, previous := argv[i], argv[i-1]
	followsFlag := strings.HasPrefix(previous, "-") && previous != "--" && !strings.Contains(previous, "=")
	return wrapperArgument.MatchString(word) || runVerb.MatchString(word) ||
		followsFlag && !scriptExtension.MatchString(word)
}

// startsWithLauncher reports whether a command runs whatever its arguments name.
func startsWithLauncher(argv []string) bool {
	program := filepath.Base(argv[0])
	return launcher.MatchString(program) || program == "coverage" && len(argv) > 1 && argv[1] == "run"
}
