package bus_test

import (
	"os"
	"strings"
	"testing"

	"github.com/openstation-dev/openstation/internal/bus"
)

func TestOutsideRefusesMistakesWithoutQuotingThePassword(t *testing.T) {
	const url = "nats://me:hunter2@127.0.0.1:4222"
	for want, variables := range map[string]map[string]string{
		"percent-encode":       {bus.EnvURL: "nats://me:hunter2%zz@127.0.0.1"},
		"is not an address":    {bus.EnvURL: "nats://me:4/hunter2@127.0.0.1"},
		"OPENSTATION_NATS_CA":  {bus.EnvURL: url, "OPENSTATION_NATS_CA": "/no/such/file"},
		"set both":             {bus.EnvURL: url, "OPENSTATION_NATS_KEY": os.DevNull},
		"a number from 1 to 5": {bus.EnvURL: url, "OPENSTATION_NATS_REPLICAS": "many"},
	} {
		_, err := bus.Outside(func(name string) string { return variables[name] })
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v: got %v, want %q", variables, err, want)
		}
	}
	if got := (bus.Server{URL: url + ", token@other:4222"}).String(); got != "127.0.0.1:4222,other:4222" {
		t.Errorf("the server prints as %q", got)
	}
}
