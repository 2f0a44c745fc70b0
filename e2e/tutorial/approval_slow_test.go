//go:build slow

package tutorial_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/openstation-dev/openstation/e2e/harness"
)

// The guide's manifest must have all that its scenario needs, such as a way to reach the approvers.
func TestTheGuidesApprovalScenarioPasses(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	r.Write("ops/tools/failover.py", "print('done')\n")
	for _, b := range readPage(t, filepath.Join(harness.Checkout(t), "docs", "guides", "testing.md")).blocks {
		switch {
		case strings.HasPrefix(b.body, "agents:"):
			r.Write("ops/openstation.yaml", "name: ops\n"+b.body)
		case strings.HasPrefix(b.body, "# scenarios/failover.yaml"):
			r.Write("ops/scenarios/failover.yaml", b.body)
		}
	}
	r.runAll("$ openstation ./ops gates write\n$ openstation ./ops test\n1 passed, 0 failed")
}
