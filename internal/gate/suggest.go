package gate

import (
	"cmp"
	"encoding/json"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Suggest returns the narrowest rule that would allow a refused call, or several
// joined by ", " when it needs them all. A deny rule still beats what it
// suggests. It returns "" for a call that no narrow rule can allow: a read
// outside the workspace, or a command that Claude cannot show to stay inside it,
// such as one with variables, substitutions, inline code or a cd.
func Suggest(root, tool string, input json.RawMessage) string {
	return strings.Join(suggest(root, tool, input), ", ")
}

func suggest(root, tool string, input json.RawMessage) []string {
	var call struct {
		Command      string `json:"command"`
		FilePath     string `json:"file_path"`
		NotebookPath string `json:"notebook_path"`
		Path         string `json:"path"`
		URL          string `json:"url"`
		Skill        string `json:"skill"`
	}
	// Another tool may give these names other types. Its rule needs none of them.
	_ = json.Unmarshal(input, &call)
	path := cmp.Or(call.FilePath, call.NotebookPath, call.Path)

	switch tool {
	case "Bash":
		return suggestForLine(root, call.Command)
	case "Edit", "Write", "NotebookEdit":
		if path == "" {
			return nil
		}
		return []string{"Edit(" + pathPattern(root, path) + ")"}
	case "Read", "Glob", "Grep":
		return nil // inside the workspace only a deny rule refuses a read
	case "WebFetch":
		if address, err := url.Parse(call.URL); err == nil && address.Hostname() != "" {
			return []string{"WebFetch(domain:" + address.Hostname() + ")"}
		}
		return nil
	case "Skill":
		if call.Skill != "" {
			return []string{"Skill(" + call.Skill + ")"}
		}
	case "Agent":
		return []string{"Task"}
	}
	return []string{tool}
}

// pathPattern returns the pattern that matches path alone.
func pathPattern(root, path string) string {
	if strings.HasPrefix(path, "~/") {
		return literal(path)
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(root, path)
	}
	if rel, inside := relative(root, path); inside {
		return "./" + literal(rel)
	}
	return "/" + literal(filepath.Clean(path))
}

// suggestForLine returns a rule for each command in a shell line and for each
// file that it redirects to, since Claude judges them one by one.
func suggestForLine(root, line string) []string {
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return nil
	}
	var needed []string
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.ParamExp, *syntax.CmdSubst, *syntax.ProcSubst:
			return nil
		case *syntax.Redirect:
			if node.Hdoc != nil {
				return nil
			}
			if target := unquote(source(line, node.Word)); writesFile(node.Op) && target != "/dev/null" {
				needed = append(needed, "Edit("+pathPattern(root, target)+")")
			}
		case *syntax.CallExpr:
			if len(node.Assigns) > 0 || node.Args[0].Lit() == "cd" || runsInlineCode(node.Args) {
				return nil
			}
			if !readsOnly(node.Args[0].Lit()) {
				needed = append(needed, "Bash("+escape(source(line, node), `\()`)+")")
			}
		}
	}
	slices.Sort(needed)
	return slices.Compact(needed)
}

func runsInlineCode(args []*syntax.Word) bool {
	return len(args) > 1 && launcher.MatchString(args[0].Lit()) && slices.Contains([]string{"-c", "-e", "-"}, args[1].Lit())
}

func writesFile(op syntax.RedirOperator) bool {
	return slices.Contains([]syntax.RedirOperator{syntax.RdrOut, syntax.AppOut, syntax.RdrClob, syntax.RdrAll, syntax.AppAll}, op)
}

// readsOnly reports whether Claude runs the program with no grant.
func readsOnly(program string) bool {
	return slices.Contains([]string{"cat", "date", "echo", "grep", "head", "ls", "pwd", "sort", "tail", "uniq", "wc", "whoami"}, program)
}
