package manifest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/lazy"
)

// Template is text that may refer to ${VAR} or ${VAR:-default}, with $$ for a
// dollar sign. Only the service that needs the value resolves it.
type Template string

var (
	variableName = lazy.Compile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	bareVariable = lazy.Compile(`^[A-Z_]{2}`)
)

// piece is a run of literal text, or a variable with text as its default.
type piece struct {
	text       string
	variable   string
	hasDefault bool
}

// parse splits the template. Its error completes "the value has ...", and does
// not quote the value.
func (t Template) parse() ([]piece, error) {
	var pieces []piece
	for rest := string(t); ; {
		literal, after, found := strings.Cut(rest, "$")
		pieces = append(pieces, piece{text: literal})
		switch {
		case !found:
			return pieces, nil
		case strings.HasPrefix(after, "{"):
			body, after, closed := strings.Cut(after[1:], "}")
			name, fallback, hasDefault := strings.Cut(body, ":-")
			if !closed || !variableName.MatchString(name) || strings.Contains(fallback, "${") {
				return nil, errors.New("a malformed ${...}")
			}
			fallback = strings.ReplaceAll(fallback, "$$", "$")
			pieces = append(pieces, piece{text: fallback, variable: name, hasDefault: hasDefault})
			rest = after
		case bareVariable.MatchString(after):
			return nil, errors.New("a $NAME without braces")
		default:
			pieces = append(pieces, piece{text: "$"})
			rest = strings.TrimPrefix(after, "$")
		}
	}
}

// Resolve fills in the variables. A default is used for a variable that is
// unset or empty; an unset one without a default is an error that names it.
func (t Template) Resolve(lookup func(string) (string, bool)) (string, error) {
	pieces, err := t.parse()
	if err != nil {
		return "", fmt.Errorf("the value has %w", err)
	}
	var text strings.Builder
	for _, p := range pieces {
		if p.variable != "" {
			value, set := lookup(p.variable)
			if !set && !p.hasDefault {
				return "", fmt.Errorf("%s is not set: export it, or add it to the workspace's env_file", p.variable)
			}
			if value != "" {
				p.text = value
			}
		}
		text.WriteString(p.text)
	}
	return text.String(), nil
}

// Variables returns the names that the template refers to, sorted.
func (t Template) Variables() []string { return variablesOf([]Template{t}) }

func variablesOf(templates []Template) []string {
	var names []string
	for _, t := range templates {
		pieces, _ := t.parse() // a malformed template refers to nothing
		for _, p := range pieces {
			if p.variable != "" {
				names = append(names, p.variable)
			}
		}
	}
	return sortedSet(names)
}

func sortedSet(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}

// EnvVariables returns the names that the top-level `env` refers to, sorted.
func (m *Manifest) EnvVariables() []string {
	return variablesOf(slices.Collect(maps.Values(m.Env)))
}

// AgentVariables returns the names that any agent's `env` refers to, sorted.
// After a reload it includes those that an agent's `env` no longer refers to,
// because the process's environment still holds their values.
func (m *Manifest) AgentVariables() []string {
	var templates []Template
	for _, agent := range m.Agents {
		templates = slices.AppendSeq(templates, maps.Values(agent.Env))
	}
	return sortedSet(slices.Concat(variablesOf(templates), m.formerAgentVariables))
}

// OtherAgentsVariables returns the AgentVariables that neither this agent's
// `env` nor the top-level `env` refers to, sorted. With the agent "", it returns
// those that only agents refer to.
func (m *Manifest) OtherAgentsVariables(agent string) []string {
	own := slices.Concat(m.EnvVariables(), variablesOf(slices.Collect(maps.Values(m.Agents[agent].Env))))
	return slices.DeleteFunc(m.AgentVariables(), func(name string) bool { return slices.Contains(own, name) })
}

// SecretVariables returns the names that connectors, triggers and transcribe.key
// refer to, sorted. After a reload it includes those of connectors that wait for
// a restart, and of settings since removed. In a standalone service it includes
// those of every ignored key, such as the settings of an unknown connector.
func (m *Manifest) SecretVariables() []string {
	var templates []Template
	for _, setting := range m.withheldSettings() {
		templates = append(templates, setting.Value)
	}
	return sortedSet(slices.Concat(variablesOf(templates), m.otherSecrets, m.ignored.variables))
}

// Credentials returns the tokens and passwords of connectors, triggers and transcribe, and each of
// the SecretVariables that is not known to hold a public value, such as a host's name.
func (m *Manifest) Credentials() []Template {
	var credentials, public []Template
	for _, setting := range m.withheldSettings() {
		if setting.secret {
			credentials = append(credentials, setting.Value)
		} else {
			public = append(public, setting.Value)
		}
	}
	secretNames, publicNames := variablesOf(credentials), variablesOf(public)
	for _, name := range m.SecretVariables() {
		if slices.Contains(secretNames, name) || !slices.Contains(publicNames, name) {
			credentials = append(credentials, Template("${"+name+"}"))
		}
	}
	return credentials
}
