package gate

import (
	"crypto/sha256"
	"fmt"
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

func (w *Workspace) inputsHash() [sha256.Size]byte {
	h := sha256.New()
	for _, input := range w.inputs() {
		content, err := w.disk.readFile(input)
		fmt.Fprintf(h, "\n%q %t %d:", input, err == nil, len(content))
		h.Write(content)
	}
	return [sha256.Size]byte(h.Sum(nil))
}

// inputs returns the files for Policy.InputsHash, sorted. Some may not exist, because creating one is also a change.
func (w *Workspace) inputs() []string {
	files := w.disk.markdownUnder(w.Abs(rulesDir))
	for _, name := range instructionFiles() {
		files = append(files, w.Abs(name))
	}
	for i := 0; i < len(files); i++ {
		for _, imported := range w.disk.imports(files[i]) {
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
func (d disk) imports(file string) []string {
	const maxFileSize = 4 << 20
	data, _ := d.readFile(file) // Claude also uses only the part that it can read.
	data = data[:min(len(data), maxFileSize)]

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
			if d.isRegular(path) {
				files = append(files, path)
			}
		}
	}
	return files
}
