package manifest

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const newerManifest = minimal + `
people: {ada: {telegram: 1, unreleased: loft-7}}
routes: [{connector: unreleased, anyone: true, agent: a}]
schedules: {s: {cron: "@daily", agent: a, message: m, deliver: {connector: unreleased, chat: loft-7}}}
connectors:
  telegram: {token: "${TELEGRAM}"}
  unreleased: {token: "${NEWER}", lofts: [{key: &key "${NESTED:?new syntax}"}], again: *key}
`

func standaloneServices() []string {
	return append(ConnectorNames(), "bridge", "turnrunner", "executor", ConnectorScheduler)
}

func TestAStandaloneServiceIgnoresAnUnknownConnector(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write := func(text string) {
		if err := os.WriteFile(filepath.Join(dir, FileName), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, service := range standaloneServices() {
		write(newerManifest)
		var log strings.Builder
		source, err := OpenFor(service, dir, slog.New(slog.NewTextHandler(&log, nil)))
		if err != nil {
			t.Fatalf("%s: %v", service, err)
		}
		if !strings.Contains(log.String(), "connectors.unreleased, people.ada.unreleased") {
			t.Errorf("%s logged %q", service, log.String())
		}
		m := source.Current()
		if person, listed := m.Identify("unreleased", "loft-7"); listed {
			t.Errorf("%s takes the ignored id for %s", service, person)
		}
		if agent, routed := m.Route(Origin{Connector: ConnectorTelegram}); routed {
			t.Errorf("%s applies the unknown connector's route to Telegram, and picks %s", service, agent)
		}
		write(strings.Replace(newerManifest, "${NEWER}", "${ROTATED}", 1))
		want := []string{"NESTED", "NEWER", "ROTATED", "TELEGRAM"}
		if got := source.Current().SecretVariables(); !slices.Equal(got, want) {
			t.Errorf("%s withholds %q", service, got)
		}
	}
	if _, err := Load(dir); !strings.Contains(fmt.Sprint(err), `unknown key "unreleased" in connectors`) {
		t.Errorf("a strict reading gave %v", err)
	}
}

func TestAnUnknownKeyIsAnErrorForTheServicesThatUseItsSection(t *testing.T) {
	t.Parallel()
	pipeline := []string{"bridge", "turnrunner", "executor"}
	for text, users := range map[string][]string{
		minimal + "novel: 1":                                     standaloneServices(),
		"name: n\nagents: {a: {novel: 1}}":                       pipeline,
		"name: n\nagents: {a: {budget: {novel: 1}}}":             pipeline,
		minimal + "roles: {r: {novel: 1}}":                       {"executor"},
		minimal + "routes: [{agent: a, novel: 1}]":               {"bridge", "turnrunner"},
		minimal + "people: {ada: {novel: 1}}":                    append(pipeline, ConnectorHTTP),
		minimal + "limits: {novel: 1}":                           pipeline,
		minimal + "executor: {novel: 1}":                         {"executor"},
		minimal + "connectors: {telegram: {token: t, novel: 1}}": {ConnectorTelegram},
		minimal + "bridge: {novel: 1}":                           append(pipeline, ConnectorSlack, ConnectorDiscord),
		minimal + "triggers: {t: {secret: s, agent: a, message: m, novel: 1}}": {
			"bridge", "turnrunner", ConnectorHTTP, ConnectorScheduler,
		},
	} {
		users = append(slices.Clone(users), string(strict), "unheard-of")
		for _, service := range append(standaloneServices(), string(strict), "unheard-of") {
			_, err := parseFor(reader(service), FileName, []byte(text))
			if (err != nil) != slices.Contains(users, service) {
				t.Errorf("%q read for %q gives %v", text, service, err)
			}
		}
	}
}
