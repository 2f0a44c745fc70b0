package manifest_test

import (
	"testing"

	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/testkit"
)

func TestConsole(t *testing.T) {
	const base = "name: team\nagents: {a: {}, b: {}}\npeople: {ada: {}}\n" +
		"routes: [{connector: console, agent: b}, {agent: a}]\n"
	m, err := manifest.Parse(manifest.FileName, []byte(base+"console: {}\n"))
	if err != nil {
		t.Fatal(err)
	}
	testkit.Equal(t, m.Console, &manifest.Console{Listen: "127.0.0.1:8090"})
	testkit.Equal(t, m.Configured(), []string{"console"})
	person, _ := m.Identify(manifest.ConnectorConsole, "ada")
	testkit.Equal(t, m.RouteAgents(manifest.Origin{Connector: manifest.ConnectorConsole, Person: person}), []string{"b"})
	if _, listed := m.Identify(manifest.ConnectorConsole, "eve"); listed {
		t.Error("the console knows someone who is not listed")
	}

	for yaml, want := range map[string]string{
		"connectors: {console: {}}":                    "move `console` to the top level",
		"console: {listen: 8090}":                      "a host and a port",
		"console: {url: agents.example.com}":           "is not an http or https URL",
		"console: {url: 'https://example.com/agents'}": "cannot be served under a path",
		"console: {uri: 'https://example.com'}":        `did you mean "url"`,
	} {
		if _, err := manifest.Parse(manifest.FileName, []byte(base+yaml)); err == nil {
			t.Errorf("%s was accepted", yaml)
		} else {
			testkit.Contains(t, err.Error(), want)
		}
	}
}
