// Package discord_test tests the Discord connector from outside, against a fake Discord.
package discord_test

import (
	"testing"

	"github.com/openstation-dev/openstation/e2e/contract"
)

func TestContract(t *testing.T) {
	t.Parallel()
	contract.Run(t, contract.Traits{KeepsMessages: true, TellsStrangers: true, EditsRequests: true}, newDriver(t))
}
