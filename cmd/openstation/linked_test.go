package main

import (
	"os/exec"
	"strings"
	"testing"
)

// Most of an idle serve's resident memory is pages of its binary, so a linked package costs memory even if
// nothing calls it.
func TestHeavyPackagesAreNotLinked(t *testing.T) {
	output, err := exec.Command("go", "list", "-deps", "../...").Output()
	if err != nil {
		t.Fatal(err)
	}
	linked := "\n" + string(output)
	if !strings.Contains(linked, "\ngithub.com/nats-io/nats-server/v2/server\n") {
		t.Fatalf("go list did not name the NATS server:%s", linked)
	}
	for prefix, instead := range map[string]string{
		"google.golang.org/grpc":             "the OTLP client in internal/service/telemetry",
		"github.com/grpc-ecosystem/":         "the OTLP client in internal/service/telemetry",
		"github.com/nats-io/jsm.go":          "internal/bus/snapshot",
		"github.com/charmbracelet/glamour":   "internal/markdown",
		"charm.land/glamour":                 "internal/markdown",
		"github.com/alecthomas/chroma":       "internal/markdown",
		"github.com/microcosm-cc/bluemonday": "internal/markdown",
	} {
		if strings.Contains(linked, "\n"+prefix) {
			t.Errorf("a command links %s: use %s instead", prefix, instead)
		}
	}
}
