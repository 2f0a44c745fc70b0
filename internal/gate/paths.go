package gate

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// escape puts a backslash before each of the special characters in text.
func escape(text, special string) string {
	var escaped strings.Builder
	for _, c := range text {
		if strings.ContainsRune(special, c) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(c)
	}
	return escaped.String()
}

// Literal returns the pattern of a file rule that matches path alone.
func Literal(path string) string { return escape(path, `\()[]*`) }

// editRule returns the Edit rule for exactly this absolute path.
func editRule(path string) string { return "Edit(/" + Literal(path) + ")" }

func editFolderRule(dir string) string { return "Edit(/" + Literal(dir) + "/**)" }

// FromSettingsFolder reports whether the rule's path has a single leading slash. Claude resolves
// such a path relative to the settings file that holds the rule.
func (r Rule) FromSettingsFolder() bool {
	return r.OnFiles() && strings.HasPrefix(r.Pattern, "/") && !strings.HasPrefix(r.Pattern, "//")
}

// anchored makes a path with a single leading slash absolute, starting from the workspace's root.
// The rule then means the same wherever the snapshot is stored.
func (rs Rules) anchored(root string) Rules {
	anchored := make(Rules, len(rs))
	for i, r := range rs {
		anchored[i] = r
		if r.FromSettingsFolder() {
			anchored[i] = r.withPattern("/" + Literal(root) + r.Pattern)
		}
	}
	return anchored
}

// covers reports whether an anchored deny rule matches the absolute path. Like
// Claude it reads the pattern as a .gitignore line and ignores case: a folder
// covers what is in it, and a single name matches at any depth.
func (r Rule) covers(root, path string) bool {
	if r.CoversAllCalls() {
		return true
	}
	glob, err := r.pathGlob(root, !strings.Contains(strings.TrimSuffix(filepath.Clean(r.Pattern), "/**"), "/"))
	if err != nil {
		return true
	}
	matched, err := doublestar.Match(strings.ToLower(glob), strings.ToLower(path))
	return matched || err != nil
}

// surelyCovers is covers for a rule that permits, where a doubt must count as no match. Case matters, and
// dir/** matches only the folder in the workspace's root.
func (r Rule) surelyCovers(root, path string) bool {
	glob, err := r.pathGlob(root, !strings.Contains(filepath.Clean(r.Pattern), "/"))
	if err != nil {
		return false
	}
	matched, err := doublestar.Match(glob, path)
	return matched && err == nil
}

// pathGlob returns the glob for the absolute paths that an anchored rule matches. If atAnyDepth is set, a
// relative pattern also matches in the folders below the root.
func (r Rule) pathGlob(root string, atAnyDepth bool) (string, error) {
	base, pattern := root, r.Pattern
	if rest, ok := strings.CutPrefix(pattern, "//"); ok {
		base, pattern = "/", rest
	} else if rest, ok := strings.CutPrefix(pattern, "~/"); ok {
		home := homeFolder()
		if home == "" {
			return "", errors.New("there is no home folder")
		}
		base, pattern = disk{}.realPath(home), rest
	} else if atAnyDepth {
		pattern = "**/" + filepath.Clean(pattern)
	}
	return filepath.Join(escape(base, `\[]*?{}`), escape(pattern, "{}"), "**"), nil
}

// parents returns the folders above dir, nearest first.
func parents(dir string) []string {
	var dirs []string
	for parent := filepath.Dir(dir); parent != dir; dir, parent = parent, filepath.Dir(parent) {
		dirs = append(dirs, parent)
	}
	return dirs
}

// joinPath returns the path that name has when it is read from dir.
func joinPath(dir, name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(dir, name)
}

// ExpandHome replaces a leading ~ with the home folder.
func ExpandHome(path string) string {
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return path
	}
	return homeFolder() + "/" + strings.TrimPrefix(path[1:], "/") // Without a home folder, the path starts at the root.
}
