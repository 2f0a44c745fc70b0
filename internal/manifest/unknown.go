package manifest

import (
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/openstation-dev/openstation/internal/lazy"
)

// A standalone service may be older than the manifest, because services are
// deployed one at a time. It therefore ignores an unknown key in a section that
// it does not use. In a section that it uses, an unknown key stays an error: the
// key might be a restriction, and ignoring it would widen access.

// A reader is the standalone service that a manifest is read for.
type reader string

// strict is the reader that ignores nothing. Every command reads as strict,
// including `check` and `serve`.
const strict reader = ""

// ignoresKeysIn reports whether the service makes no use of the mapping at path.
// The top level, whose path is empty, is used by every service.
func (r reader) ignoresKeysIn(path []string) bool {
	if len(path) == 0 {
		return false
	}
	section := path[0]
	switch r {
	case "bridge", "turnrunner":
		return slices.Contains([]string{"connectors", "console", "roles", "executor"}, section)
	case "executor":
		if section == "schedules" {
			return !slices.Contains(path[min(2, len(path)):], "sandbox") // The executor confines a schedule's `when`.
		}
		return slices.Contains([]string{"connectors", "console", "routes", "triggers"}, section)
	case ConnectorConsole:
		return section == "connectors" || section == "roles" || section == "executor"
	case ConnectorScheduler:
		return section != "schedules" && section != "triggers"
	}
	spec := SpecOf(string(r))
	if spec.Name == "" {
		return false
	}
	ownSettings := section == "connectors" && len(path) > 1 && path[1] == spec.Name
	return !ownSettings && !slices.Contains(spec.usesSections, section)
}

// ignoredKeys is what a standalone service skipped in a manifest.
type ignoredKeys struct {
	// names holds the full name of each key, such as "people.ada.discord".
	names []string
	// connectors are the unknown names under `connectors`. People, routes and
	// deliveries may refer to them.
	connectors []string
	// variables are those that the skipped values refer to. Any of them may hold
	// a secret, so all are withheld from agents.
	variables []string
}

// mayIgnore reports whether an unknown key of the mapping v may be skipped.
func (v value) mayIgnore(key string) bool {
	// Skipping an id is safe, because the sender then counts as unlisted.
	inPerson := len(v.path) == 2 && v.path[0] == "people"
	if inPerson && slices.Contains(v.decoder.ignored.connectors, key) {
		return true
	}
	return v.decoder.reader.ignoresKeysIn(v.path)
}

// ignore records that the key of v was skipped.
func (v value) ignore() {
	ignored := &v.decoder.ignored
	ignored.names = append(ignored.names, v.name)
	if len(v.path) == 2 && v.path[0] == "connectors" {
		ignored.connectors = append(ignored.connectors, v.key())
	}
	ignored.variables = append(ignored.variables, variablesUnder(v.node)...)
}

// variableStart matches more than Template does, so that it also finds a
// variable in a syntax that only a newer release understands.
var variableStart = lazy.Compile(`\$\{([A-Za-z_][A-Za-z0-9_]*)`)

// variablesUnder returns the variables that node refers to at any depth. The
// recursion ends because parseYAML has rejected alias cycles.
func variablesUnder(node *yaml.Node) []string {
	node = resolved(node)
	var names []string
	for _, match := range variableStart.FindAllStringSubmatch(node.Value, -1) {
		names = append(names, match[1])
	}
	for _, child := range node.Content {
		names = append(names, variablesUnder(child)...)
	}
	return names
}
