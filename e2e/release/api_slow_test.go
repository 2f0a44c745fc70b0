//go:build slow

package release_test

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/claudetest"
)

// internalType matches the name of a type in one of the module's internal packages, as apidiff prints it.
var internalType = regexp.MustCompile(regexp.QuoteMeta(harness.Module) + `(/[\w-]+)*/internal(/[\w-]+)*\.\w+`)

// changedType matches apidiff's report of a changed type, and captures the old and the new type.
var changedType = regexp.MustCompile(`^- \S+: changed from (.+) to (.+)$`)

func TestTheGoAPIIsCompatibleWithTheRelease(t *testing.T) {
	for _, change := range breakingChanges(t, harness.ReleasedSource(t), harness.Checkout(t)) {
		t.Error(change)
	}
}

func TestTheAPICheckFindsRealBreaks(t *testing.T) {
	module := func(internalName, api string) string {
		return claudetest.Workspace(t, map[string]string{
			"go.mod":                      "module " + harness.Module + "\n\ngo 1.26\n",
			"internal/service/service.go": "package service\ntype " + internalName + " struct{}\n",
			"services/bridge/bridge.go":   "package bridge\nimport \"" + harness.Module + "/internal/service\"\n" + api,
		})
	}
	before := module("Env", `
func RenamedType(*service.Env) {}
func NewParameter(*service.Env) {}
func Removed() {}
type Options struct{ Size int }`)
	after := module("Runtime", `
func RenamedType(*service.Runtime) {}
func NewParameter(*service.Runtime, int) {}
func Added() {}
type Options struct{ Size string }`)

	changes := breakingChanges(t, before, after)
	testkit.Equal(t, len(changes), 3, strings.Join(changes, "\n"))
	testkit.Contains(t, strings.Join(changes, "\n"), "NewParameter: changed", "Removed: removed", "Options.Size: changed")
}

// breakingChanges runs apidiff on the non-internal packages of two copies of the
// module. It leaves out a signature that differs only in the name of an internal
// type, because no outside program can write that name.
func breakingChanges(t *testing.T, before, after string) []string {
	t.Helper()
	checkout := harness.Checkout(t)
	apidiff := strings.TrimSpace(run(t, checkout, filepath.Join(checkout, "scripts", "tool"), "apidiff"))
	oldAPI, newAPI := filepath.Join(t.TempDir(), "old"), filepath.Join(t.TempDir(), "new")
	run(t, before, apidiff, "-m", "-w", oldAPI, harness.Module)
	run(t, after, apidiff, "-m", "-w", newAPI, harness.Module)
	report := run(t, after, apidiff, "-m", "-incompatible", oldAPI, newAPI)

	anonymize := func(signature string) string { return internalType.ReplaceAllString(signature, "internal") }
	return slices.DeleteFunc(strings.Split(report, "\n"), func(line string) bool {
		types := changedType.FindStringSubmatch(line)
		return line == "" || types != nil && anonymize(types[1]) == anonymize(types[2])
	})
}
