package cli

import (
	"testing"

	"github.com/openstation-dev/openstation/internal/manifest"
)

func TestEveryConnectorIsRegistered(t *testing.T) {
	t.Parallel()
	registered := registry()
	for _, name := range append(manifest.RoutedNames(), manifest.ConnectorScheduler) {
		if registered[name].run == nil {
			t.Errorf("`serve` cannot run %s: add it to the registry", name)
		}
		delete(registered, name)
	}
	for name := range registered {
		t.Errorf("no manifest can configure %s: add it to manifest.ConnectorSpecs", name)
	}
}
