package manifest

import (
	"maps"
	"regexp"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/openstation-dev/openstation/internal/lazy"
)

// A rejectedFile is the content of a manifest that failed validation. Parts of
// it may still be readable. They may remove access, but never grant any.
type rejectedFile struct {
	data   []byte
	reader reader
}

// section returns the value of a top-level key, even if the key is misspelt. A
// manifest without that key has an empty section. If the file is not valid
// YAML, the section's own lines are parsed alone.
func (f rejectedFile) section(key string) (_ value, readable bool) {
	root, problem := parseYAML(f.data)
	if problem != nil {
		root, problem = parseYAML(f.sectionLines(key))
	}
	if problem != nil {
		root, problem = parseYAML(beforeIndentedSection(f.sectionLines(key)))
	}
	if problem != nil {
		return value{}, false
	}
	clearEmptyLists(root)
	file := value{decoder: &decoder{reader: f.reader, positions: positions{lines: map[string]int{}}}, node: root}
	sections := map[string]value{}
	for _, entry := range file.entries() {
		sections[entry.key()] = entry
	}
	if written, found := Nearest(key, slices.Sorted(maps.Keys(sections))); found {
		return sections[written], true
	}
	// A file without agents is not a manifest, so it says nothing about the key.
	_, isManifest := sections["agents"]
	return file.child(key, key, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}, 0), isManifest
}

// sectionLines returns the line that starts with key, and the indented lines,
// comments and blank lines below it. The key may have a stray space before it.
func (f rejectedFile) sectionLines(key string) []byte {
	if len(f.data) > maxSize {
		return nil // The file was read only in part.
	}
	lines := regexp.MustCompile(`(?m)^ ?` + key + ` *:.*(?:\n(?:[ \t#}\]].*|$))*`)
	return lines.Find(PlainText(f.data))
}

// indentedSection matches a top-level key that was indented by mistake.
var indentedSection = lazy.Compile(
	`\n[ \t]+(?:name|env|env_file|timezone|roles|agents|people|groups|admins|routes|connectors|bridge|schedules|` +
		`triggers|transcribe|console|limits|executor|record|retention) *:`)

// beforeIndentedSection cuts off the next section, if lines include it because
// its key is indented.
func beforeIndentedSection(lines []byte) []byte {
	if at := indentedSection.FindIndex(lines); at != nil {
		return lines[:at[0]]
	}
	return lines
}

// clearEmptyLists replaces each [] with null. Where a mapping belongs, an empty
// list is the wrong type, but it clearly lists nobody.
func clearEmptyLists(node *yaml.Node) {
	if node.Kind == yaml.SequenceNode && len(node.Content) == 0 {
		node.Kind, node.Tag = yaml.ScalarNode, "!!null"
	}
	for _, child := range node.Content {
		clearEmptyLists(child)
	}
}

// name returns the workspace's name, or "" if the file has no valid one.
func (f rejectedFile) name() string {
	if section, readable := f.section("name"); readable && CheckName(section.word()) == nil {
		return section.word()
	}
	return ""
}

// people returns the people that the file lists.
func (f rejectedFile) people() (_ map[string]Person, readable bool) {
	section, readable := f.section("people")
	if !readable || !section.isMapping() {
		return nil, false
	}
	return mapOf(decodePerson)(section), true
}

// tokens returns the HTTP tokens that the file lists.
func (f rejectedFile) tokens() (_ map[string]Template, readable bool) {
	section, readable := f.section("connectors")
	if !readable {
		return nil, false
	}
	tokens := decodeConnectors(section).tokens()
	// A mistake among the connectors can hide tokens that are still there.
	return tokens, len(tokens) > 0 || len(section.decoder.problems) == 0
}

// triggerSecrets returns the secret of each trigger that the file lists, even if the key is misspelt.
func (f rejectedFile) triggerSecrets() (_ map[string]Template, readable bool) {
	section, readable := f.section("triggers")
	if !readable || !section.isMapping() {
		return nil, false
	}
	secrets := map[string]Template{}
	for _, trigger := range section.entries() {
		for _, field := range trigger.entries() {
			if _, isSecret := Nearest(field.key(), []string{"secret"}); isSecret {
				secrets[trigger.key()] = field.template()
			}
		}
	}
	return secrets, true
}
