package gate

import (
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/lazy"
)

// valueFlags lists a program's flags that take a value, separated by spaces.
type valueFlags string

func (v valueFlags) has(flag string) bool { return slices.Contains(strings.Fields(string(v)), flag) }

// next consumes the first argument. If that is a listed flag, next returns the flag
// and its value, in any of the forms -f x, -fx, -sf x, --file x and --file=x.
// Otherwise flag is "" and value is the argument itself.
func (v valueFlags) next(args []string) (flag, value string, rest []string) {
	arg, rest := args[0], args[1:]
	attached := false
	switch {
	case strings.HasPrefix(arg, "--"):
		flag, value, attached = strings.Cut(arg, "=")
	case strings.HasPrefix(arg, "-"):
		for i := 1; i < len(arg) && !v.has(flag); i++ {
			flag, value = "-"+arg[i:i+1], arg[i+1:]
		}
		attached = value != ""
	}
	switch {
	case !v.has(flag):
		return "", arg, rest
	case attached || len(rest) == 0:
		return flag, value, rest
	}
	return flag, rest[0], rest[1:]
}

// A usage says which of a program's arguments name files.
type usage struct {
	// The value of one of these flags is text, a file to read, or a file to write.
	text, input, output valueFlags
	// patternFlags is set if the first operand is a pattern or a program, and no
	// file. It lists the flags that take the place of that operand.
	patternFlags valueFlags
}

func usageOf(program string) usage {
	switch program {
	case "cut":
		return usage{text: "-d -b -c -f --delimiter --output-delimiter"}
	case "paste":
		return usage{text: "-d --delimiters"}
	case "column":
		return usage{text: "-s -o --separator --output-separator"}
	case "join":
		return usage{text: "-t -e"}
	case "sort":
		return usage{text: "-t -k --field-separator", output: "-o --output"}
	case "grep", "egrep", "fgrep", "rg":
		return usage{
			text: "-e -m -A -B -C --regexp", input: "-f --file", patternFlags: "-e -f --regexp --file --files",
		}
	case "sed":
		return usage{text: "-e --expression", input: "-f --file", patternFlags: "-e -f --expression --file"}
	case "awk", "gawk":
		return usage{text: "-F -v", input: "-f --file", patternFlags: "-f --file"}
	case "jq", "file", "date":
		return usage{input: "-f"}
	case "diff":
		return usage{text: "-I -x", input: "-X"}
	case "tar":
		return usage{input: "-f -C -T -X"}
	case "cp", "mv", "ln", "install":
		return usage{output: "-t --target-directory"}
	case "git", "hg", "svn":
		return usage{text: "-m -S -G --message --grep --author --format --pretty", input: "-F"}
	case "gh":
		return usage{text: "-t -b --title --body", input: "-F"}
	}
	return usage{text: "--message"}
}

// split sorts a program's arguments into its operands and the files that its flags name.
func (u usage) split(args []string) (names, inputs, outputs []string) {
	pattern, patternGiven := -1, u.patternFlags == ""
	for len(args) > 0 {
		if args[0] == "--" {
			if pattern < 0 && len(args) > 1 {
				pattern = len(names)
			}
			names = append(names, args[1:]...)
			break
		}
		var flag, value string
		flag, value, args = (u.text + " " + u.input + " " + u.output).next(args)
		patternGiven = patternGiven || u.patternFlags.has(flag) || u.patternFlags.has(value)
		switch {
		case u.text.has(flag):
		case u.input.has(flag):
			inputs = append(inputs, value)
		case u.output.has(flag):
			outputs = append(outputs, value)
		case strings.HasPrefix(value, "-"):
			if _, name, _ := strings.Cut(value, "="); name != "" {
				names = append(names, name)
			}
		default:
			if pattern < 0 {
				pattern = len(names)
			}
			names = append(names, value)
		}
	}
	if !patternGiven && pattern >= 0 {
		names = slices.Delete(names, pattern, pattern+1)
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" }), inputs, outputs
}

var inPlaceFlag = lazy.Compile(`^(-[a-zA-Z]*i|--in-place)`)

// operands sorts a program's arguments into those that it may read as files and
// those that it is known to write.
func operands(program string, args []string) (reads, writes []string) {
	names, reads, writes := usageOf(program).split(args)
	switch program {
	case "echo", "printf", "tr", "basename", "dirname":
		return nil, nil
	case "touch", "mkdir", "rm", "rmdir", "tee", "chmod", "chown", "truncate", "shred":
		return nil, names
	case "dd":
		for i, name := range names {
			_, names[i], _ = strings.Cut(name, "=")
		}
		return names, names
	case "mv":
		return names, append(writes, names...)
	case "cp", "ln", "install", "rsync":
		if len(names) < 2 || len(writes) > 0 {
			return names, append(writes, names...)
		}
		return names[:len(names)-1], names[len(names)-1:]
	case "sed":
		if slices.ContainsFunc(args, inPlaceFlag.MatchString) {
			writes = names
		}
	}
	return append(reads, names...), writes
}
