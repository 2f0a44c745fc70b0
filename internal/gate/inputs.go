package gate

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/lazy"
)

const rulesDir = ".claude/rules"

// instructionFiles returns the files in a folder that Claude takes instructions from.
func instructionFiles() []string {
	return []string{"CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/CLAUDE.md", ".claude/AGENTS.md"}
}

// instructionImport is an @path in a CLAUDE.md, which pulls that file in.
var instructionImport = lazy.Compile(`(?:^|\s)@((?:[^\s\\#]|\\ )+)`)

// inputs returns the files for Policy.Inputs, sorted.
func (w *Workspace) inputs() []string {
	files := markdownUnder(w.Abs(rulesDir))
	for _, name := range instructionFiles() {
		files = append(files, w.Abs(name))
	}
	for i := 0; i < len(files); i++ {
		for _, imported := range imports(files[i]) {
			if !slices.Contains(files, imported) {
				files = append(files, imported)
			}
		}
	}
	files = append(files, w.Abs(MCPConfig), w.shared.file, w.Local.file)
	for _, d := range slices.Concat(w.Subagents, w.skills) {
		files = append(files, d.file)
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// imports returns the regular files that file imports.
func imports(file string) []string {
	const maxFileSize = 4 << 20
	f, err := os.Open(file)
	if err != nil {
		return nil
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, maxFileSize)) // Claude also uses only the part that it can read.

	var files []string
	for line := range strings.Lines(string(data)) {
		if !strings.Contains(line, "@") {
			continue
		}
		for _, match := range instructionImport.FindAllStringSubmatch(line, -1) {
			path := strings.ReplaceAll(match[1], `\ `, " ")
			if !filepath.IsAbs(path) {
				path = filepath.Join(filepath.Dir(file), path)
			}
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				files = append(files, path)
			}
		}
	}
	return files
}
