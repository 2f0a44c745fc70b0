package gate

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/internal/workspace"
)

// protectedPath matches a path through a folder or file that Claude treats as
// sensitive, because other programs run what is written there.
var protectedPath = lazy.Compile(`(?i)(^|/)(` +
	`\.(git|claude|vscode|idea|husky|cargo|devcontainer|yarn|mvn|config/git|gitconfig|gitmodules|` +
	`bashrc|bash_(profile|login|aliases|logout)|zshrc|zprofile|zshenv|zlogin|zlogout|profile|envrc|ripgreprc|` +
	`mcp\.json|claude\.json|npmrc|yarnrc(\.yml)?|pnp\.cjs|pnp\.loader\.mjs|pnpmfile\.cjs|bazel(rc|version|iskrc)|` +
	`pre-commit-config\.yaml|devcontainer\.json)|` +
	`\.?bunfig\.toml|\.?lefthook\.ya?ml|(gradle|maven)-wrapper\.properties|pyrightconfig\.json)(/|$)`)

// ReachesClosedFiles reports whether any part of a shell line names a file that
// the agent may not use: it writes one that is protected or denied, or reads one
// that is denied or lies outside the agent's folders and the extra folders. It
// sees literal paths and globs, but not variables or inline code. It reports true
// for a line that it cannot parse.
func (p *Policy) ReachesClosedFiles(line string, extraFolders ...string) bool {
	use := fileUse{dirs: []string{p.root}}
	if !use.addLine(line) {
		return true
	}
	folders := slices.Concat([]string{p.root}, p.folders, extraFolders)
	return slices.ContainsFunc(use.writes, p.closedToWrites) ||
		slices.ContainsFunc(use.reads, func(path string) bool { return p.closedToReads(path, folders) })
}

// HasInlineCode reports whether any part of a shell line gives an interpreter its
// program as an argument or on stdin, as `python3 -c` does.
func HasInlineCode(line string) bool {
	return slices.ContainsFunc(splitLine(line), func(c Command) bool {
		argv := Unwrap(c.Argv)
		return len(argv) > 1 && runsInlineCode(argv[0], argv[1])
	})
}

func (p *Policy) closedToWrites(path string) bool {
	return slices.ContainsFunc([]string{path, disk{}.throughLinks(path)}, func(path string) bool {
		return p.isProtected(path) || p.deniesPath("Edit", path)
	})
}

// isProtected reports whether Claude refuses to write the path under any grant.
func (p *Policy) isProtected(path string) bool {
	name, _ := workspace.Relative(p.root, path)
	return protectedPath.MatchString(name)
}

func (p *Policy) closedToReads(path string, folders []string) bool {
	var files disk
	if !files.exists(path) || path == os.DevNull {
		return false // The word is not a file's name.
	}
	target := files.realPath(path)
	//nolint:forbidigo // This runs for each call of a tool, and is no part of a compilation.
	inside := slices.ContainsFunc(folders, func(folder string) bool { return workspace.Contains(folder, target) })
	return !inside || p.deniesPath("Read", path) || p.deniesPath("Read", target)
}

// deniesPath reports whether a deny rule with a pattern covers the absolute path.
func (p *Policy) deniesPath(tool, path string) bool {
	return slices.ContainsFunc(p.denies, func(r Rule) bool {
		return r.Names(tool) && !r.CoversAllCalls() && r.covers(p.root, path)
	})
}

// fileUse collects the absolute paths that a shell line may read and write.
type fileUse struct {
	// dirs holds every folder that the line has been in. A cd may fail or end with
	// its subshell, so a relative path is tried in each.
	dirs          []string
	reads, writes []string
}

// addLine reports whether the line could be analysed.
func (u *fileUse) addLine(line string) bool {
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return false
	}
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.Redirect:
			paths := u.resolve(unquote(source(line, node.Word)))
			if writesFile(node.Op) || node.Op == syntax.DplOut || node.Op == syntax.RdrInOut {
				u.writes = append(u.writes, paths...)
			} else if node.Op == syntax.RdrIn {
				u.reads = append(u.reads, paths...)
			}
		case *syntax.CallExpr:
			if !u.addCommand(Unwrap(words(line, node))) {
				return false
			}
		}
	}
	return true
}

func (u *fileUse) addCommand(argv []string) bool {
	const mostFolders = 64
	if len(argv) == 0 {
		return true
	}
	if script := inlineScript(argv); script != "" {
		return u.addLine(script)
	}
	reads, writes := operands(filepath.Base(argv[0]), argv[1:])
	u.reads, u.writes = append(u.reads, u.resolve(reads...)...), append(u.writes, u.resolve(writes...)...)
	if argv[0] == "cd" || argv[0] == "pushd" {
		u.dirs = append(u.dirs, u.resolve(reads...)...)
	}
	return len(u.dirs) <= mostFolders
}

// resolve returns every absolute path that the words may name.
func (u *fileUse) resolve(words ...string) []string {
	var files disk
	var paths []string
	for _, word := range words {
		dirs := u.dirs
		word = ExpandHome(strings.ReplaceAll(word, `\`, ""))
		if filepath.IsAbs(word) {
			dirs = []string{"/"}
		}
		for _, dir := range dirs {
			paths = append(append(paths, files.glob(dir, word)...), filepath.Join(dir, word))
			for _, parent := range files.glob(dir, filepath.Dir(word)) { // The file itself may be new.
				paths = append(paths, filepath.Join(parent, filepath.Base(word)))
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
