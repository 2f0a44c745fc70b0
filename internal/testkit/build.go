package testkit

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// envRunID names the variable that the Makefile sets to a new value for each
// run. It lets a package skip a build that another package of that run has done.
const envRunID = "OPENSTATION_TEST_RUN_ID"

// packageDir is the folder of the package under test. It is read before a test can change directory.
var packageDir, _ = os.Getwd()

// builds maps a binary's path to the function that builds it once in this process.
var builds sync.Map

// Checkout returns the root of the source tree.
func Checkout(t testing.TB) string {
	t.Helper()
	for dir := packageDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.work")); err == nil {
			return dir
		}
	}
	t.Fatal("the tests must run inside the checkout")
	return ""
}

// A Command is a Go program that tests run.
type Command struct {
	// Package is the import path of its main package.
	Package string
	// Name is the binary's file name. The default is the last element of Package.
	Name string
	// Race builds it with the race detector.
	Race bool
	// Source is the folder of another module to build it in. The default is the checkout.
	Source string
}

// Build brings the command's binary up to date and returns its path. The binary
// is kept under bin/ in the checkout, so the packages of one checkout share it
// and two checkouts never do.
func (c Command) Build(t testing.TB) string {
	t.Helper()
	root, folder, name := Checkout(t), "test", c.Name
	if c.Race {
		folder = "test-race"
	}
	if name == "" {
		name = path.Base(c.Package)
	}
	binary := filepath.Join(root, "bin", folder, name)
	build, _ := builds.LoadOrStore(binary, sync.OnceValue(func() error { return c.build(root, binary) }))
	if err := build.(func() error)(); err != nil {
		t.Fatalf("build %s: %v", name, err)
	}
	return binary
}

// build holds a file lock, because go test runs each package in its own process.
func (c Command) build(root, binary string) (err error) {
	if err := os.MkdirAll(filepath.Dir(binary), 0o755); err != nil {
		return err
	}
	lock := flock.New(binary + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()

	runID, stamp := os.Getenv(envRunID), binary+".run"
	if builtIn, err := os.ReadFile(stamp); err == nil && runID != "" && string(builtIn) == runID {
		return nil
	}
	// Leaving out the debug information makes linking faster. Stack traces do not need it.
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", fmt.Sprint("-race=", c.Race),
		"-o", binary, c.Package)
	cmd.Dir = root
	if c.Source != "" {
		cmd.Dir, cmd.Env = c.Source, append(os.Environ(), "GOWORK=off")
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return os.WriteFile(stamp, []byte(runID), 0o644)
}
