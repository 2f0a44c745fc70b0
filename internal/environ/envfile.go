package environ

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"github.com/openstation-dev/openstation/internal/manifest"
)

var (
	// reference is what godotenv takes for a variable inside a value.
	reference = regexp.MustCompile(`\$\{?([A-Z0-9_]+)`)
	// placeholder stands for a variable that the file refers to and has not set.
	placeholder = regexp.MustCompile("\x00[A-Z0-9_]+\x00")
)

// File returns the path of the manifest's env_file. It is "" if there is none,
// or if it starts with ~ and process has no HOME.
func File(process Env, root string, m *manifest.Manifest) string {
	switch rest, inHome := strings.CutPrefix(m.EnvFile, "~/"); {
	case m.EnvFile == "", inHome && process.Get("HOME") == "":
		return ""
	case inHome:
		return filepath.Join(process.Get("HOME"), rest)
	case filepath.IsAbs(m.EnvFile):
		return m.EnvFile
	}
	return filepath.Join(root, m.EnvFile)
}

// readEnvFile returns the variables of the manifest's env_file, if it has one.
// The error is manifest.Problems, and never quotes a value.
func readEnvFile(process Env, root string, m *manifest.Manifest) (map[string]string, error) {
	if m.EnvFile == "" {
		return nil, nil
	}
	refuse := func(message, fix string) error { return manifest.Problems{m.Problem(message, fix, "env_file")} }

	path := File(process, root, m)
	if path == "" {
		return nil, refuse("env_file starts with ~, but HOME is not set", "give the full path")
	}
	if within(root, path) {
		return nil, refuse("env_file is inside the workspace, where agents can read it",
			fmt.Sprintf("move it out, for example to ~/.config/openstation/%s.env", m.Name))
	}
	data, err := os.ReadFile(path)
	if process.model != nil && errors.Is(err, fs.ErrNotExist) {
		return nil, nil // Running against a script needs no secrets.
	}
	if err != nil {
		return nil, refuse("cannot read env_file: "+err.Error(), "create it with a NAME=value on each line, or remove `env_file`")
	}
	return parseEnvFile(path, manifest.PlainText(data), process)
}

// within reports whether path, or the file that it links to, lies in the folder
// root. It compares folders by identity, so no other spelling of root gets past.
func within(root, path string) bool {
	rootInfo, err := os.Stat(root)
	if err != nil {
		return false
	}
	target, _ := filepath.EvalSymlinks(path)
	for _, file := range []string{path, target} {
		for dir := filepath.Dir(file); file != "" && dir != file; file, dir = dir, filepath.Dir(dir) {
			if info, err := os.Stat(dir); err == nil && os.SameFile(info, rootInfo) {
				return true
			}
		}
	}
	return false
}

// parseEnvFile reads NAME=value lines. godotenv expands a $NAME that the file
// has not set to nothing, which would cut short a password or a PATH in silence.
// So each such name is first set to a placeholder, and filled in from process.
func parseEnvFile(path string, data []byte, process Env) (map[string]string, error) {
	var placeholders bytes.Buffer
	for _, match := range reference.FindAllSubmatch(data, -1) {
		fmt.Fprintf(&placeholders, "%s='\x00%[1]s\x00'\n", match[1])
	}
	vars, err := godotenv.UnmarshalBytes(append(placeholders.Bytes(), data...))
	if err != nil || !wellFormed(data) {
		return nil, manifest.Problems{{
			File: path, Line: firstBadLine(data),
			Message: "this line is not NAME=value", Fix: "close its quotes, or start it with # to make it a comment",
		}}
	}
	var problems manifest.Problems
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		if vars[name] == "\x00"+name+"\x00" {
			delete(vars, name)
			continue
		}
		vars[name] = placeholder.ReplaceAllStringFunc(vars[name], func(match string) string {
			value, set := process.Lookup(strings.Trim(match, "\x00"))
			if !set {
				problems = append(problems, manifest.Problem{
					File:    path,
					Message: "the value of " + name + " refers to a variable that is not set",
					Fix:     "if its $ is meant literally, put the value in single quotes",
				})
			}
			return value
		})
	}
	return vars, problems.Err()
}

func wellFormed(data []byte) bool {
	vars, err := godotenv.UnmarshalBytes(data)
	_, nameless := vars[""]
	return err == nil && !nameless && bytes.IndexByte(data, 0) < 0
}

// firstBadLine returns the line after the longest well-formed beginning of data.
// The parser's own error cannot be shown: it quotes the rest of the file.
func firstBadLine(data []byte) int {
	lines := bytes.SplitAfter(data, []byte("\n"))
	good := len(lines)
	for good > 0 && !wellFormed(bytes.Join(lines[:good], nil)) {
		good--
	}
	return good + 1
}
