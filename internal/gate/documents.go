package gate

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/workspace"
)

// Document is an agent file, a skill or a command: Markdown with frontmatter.
type Document struct {
	file   string
	fields map[string]field
	hooks  []Hook
}

// field is a frontmatter value: one text, or the items of a list.
type field struct {
	line  int
	texts []string
}

var (
	frontmatter = lazy.Compile(`(?s)\A---[ \t]*(\n.*?)\n---`)
	looseField  = lazy.Compile(`^([\w-]+):\s*(.*)$`)
	// listedRule is one rule of a line such as "Read, Bash(git log:*) Grep".
	listedRule = lazy.Compile(`[\w*.-]+(\((?:[^()]|\([^()]*\))*\))?`)
)

// readDocuments skips a file that cannot be read, as Claude does.
func (d disk) readDocuments(files []string) []Document {
	var documents []Document
	for _, file := range files {
		if data, err := d.readFile(file); err == nil {
			documents = append(documents, parseDocument(file, data))
		}
	}
	return documents
}

func parseDocument(file string, data []byte) Document {
	d := Document{file: file, fields: map[string]field{}}
	match := frontmatter.FindSubmatch(manifest.PlainText(data))
	if match == nil {
		return d
	}
	var parsed map[string]yaml.Node
	if yaml.Unmarshal(match[1], &parsed) != nil {
		d.readLoosely(match[1])
		return d
	}
	for key, value := range parsed {
		f := field{line: value.Line}
		for _, item := range append([]*yaml.Node{&value}, value.Content...) {
			if item.Kind == yaml.ScalarNode && item.Value != "" {
				f.texts = append(f.texts, item.Value)
			}
		}
		d.fields[key] = f
	}
	d.readHooks(parsed["hooks"])
	return d
}

// readLoosely reads frontmatter that Claude accepts though it is not YAML, such
// as a description with a colon in it.
func (d *Document) readLoosely(header []byte) {
	key := ""
	for i, line := range bytes.Split(header, []byte("\n")) {
		value, isItem := strings.CutPrefix(strings.TrimSpace(string(line)), "- ")
		if match := looseField.FindSubmatch(line); match != nil {
			key, value = string(match[1]), string(match[2])
			d.fields[key] = field{line: i + 1}
		} else if !isItem {
			continue
		}
		value = strings.Trim(value, ` "'`)
		if value != "" {
			d.fields[key] = field{line: d.fields[key].line, texts: append(d.fields[key].texts, value)}
		}
	}
}

func (d *Document) readHooks(value yaml.Node) {
	var events map[string][]struct {
		Hooks []struct{ Type, Command string }
	}
	if value.Kind != yaml.MappingNode || value.Decode(&events) != nil {
		return
	}
	for event, matchers := range events {
		for _, matcher := range matchers {
			for _, h := range matcher.Hooks {
				d.hooks = append(d.hooks, Hook{Place: d.Place("hooks"), Event: event, Command: h.Command, Kind: h.Type})
			}
		}
	}
	slices.SortStableFunc(d.hooks, func(a, b Hook) int { return strings.Compare(a.Event, b.Event) })
}

// Get returns a frontmatter value. It joins the items of a list with commas.
func (d Document) Get(key string) string { return strings.Join(d.fields[key].texts, ", ") }

// Place returns where a frontmatter key is written.
func (d Document) Place(key string) Place { return Place{d.file, max(1, d.fields[key].line)} }

// Grants returns the rules that a skill adds while it is in use.
func (d Document) Grants() Rules {
	const key = "allowed-tools"
	return newRules(Allow, listedRule.FindAllString(d.Get(key), -1), d.Place(key))
}

// SkillName returns the name by which the Skill tool runs a skill or command.
func (d Document) SkillName() string {
	if filepath.Base(d.file) == "SKILL.md" {
		return filepath.Base(filepath.Dir(d.file))
	}
	return strings.TrimSuffix(filepath.Base(d.file), ".md")
}

// readSkills returns the skills and commands under dir.
func (d disk) readSkills(dir string) []Document {
	skills := filepath.Join(dir, claudeDir, "skills")
	var files []string
	for _, name := range d.names(skills) {
		files = append(files, filepath.Join(skills, name, "SKILL.md"))
	}
	return d.readDocuments(append(files, d.markdownUnder(filepath.Join(dir, claudeDir, "commands"))...))
}

// projectParents returns the folders above the workspace in which Claude also finds skills and
// subagents. They end at the repository's root, and never include the home folder.
func (w *Workspace) projectParents() []string {
	home := w.disk.realPath(homeFolder())
	var dirs []string
	below := w.Root
	for _, dir := range parents(w.Root) {
		if w.disk.exists(filepath.Join(below, ".git")) || dir == home {
			break
		}
		dirs, below = append(dirs, dir), dir
	}
	return dirs
}

// UngatedSubagents returns the subagents that Claude would let act with no grant.
func (w *Workspace) UngatedSubagents() []Document {
	return slices.DeleteFunc(slices.Clone(w.Subagents), func(d Document) bool {
		return d.Get("name") == "" ||
			!slices.Contains([]string{"acceptEdits", "auto", "bypassPermissions"}, d.Get("permissionMode"))
	})
}

// definition returns the agent's own file, which is the zero document if the
// manifest names none.
func (w *Workspace) definition(agent string) (Document, manifest.Problems) {
	name := w.Manifest.Agents[agent].Definition
	if name == "" {
		return Document{}, nil
	}
	i := slices.IndexFunc(w.Subagents, func(d Document) bool { return d.file == w.Abs(name) })
	if i < 0 {
		message, fix := "the definition "+name+" is missing", "create it, correct the path, or remove `definition`"
		if w.disk.exists(w.Abs(name)) {
			message, fix = "Claude would not find the definition "+name, "make it a readable .md file under "+agentsDir+"/"
		}
		return Document{}, manifest.Problems{w.Manifest.Problem(message, fix, "agents", agent, "definition")}
	}
	d := w.Subagents[i]
	var problems manifest.Problems
	for _, key := range []string{"name", "description"} {
		if d.Get(key) == "" {
			problems = append(problems, d.Place(key).Problem("this agent file has no "+key+", so Claude would not load it",
				fmt.Sprintf("start it with frontmatter between two --- lines, with `name: %s` and a `description:`", agent)))
		}
	}
	for _, other := range w.Subagents {
		_, own := workspace.Relative(w.Root, other.file)
		if own && other.file != d.file && d.Get("name") != "" && other.Get("name") == d.Get("name") {
			problems = append(problems, other.Place("name").Problem(
				fmt.Sprintf("%s is also named %q, so Claude could load either", name, d.Get("name")),
				"give each agent file its own name"))
		}
	}
	return d, problems
}
