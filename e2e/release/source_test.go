// Package release_test checks today's code against the last release: the
// exported Go API is compatible, and what the release stored still opens.
//
// The tests build the release from a copy of its source in testdata, so they
// also run in a shallow clone. A saved state folder would not do, because its
// receipts and turn records expire after seven days.
package release_test

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

func TestTheSavedSourceIsTheReleasedCommit(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("testdata/commit")
	servicetest.Must(t, err)
	commit, saved := strings.TrimSpace(string(text)), harness.ReleasedArchive(t)
	testkit.Equal(t, saved.Comment, commit, "the commit that git recorded in source.zip")

	if exec.Command("git", "cat-file", "-e", commit).Run() != nil {
		t.Logf("this clone lacks %s, so only the commit id in source.zip was checked", commit)
		return
	}
	archive := run(t, harness.Checkout(t), "git", "archive", "--format=zip", "-0", commit)
	history, err := zip.NewReader(strings.NewReader(archive), int64(len(archive)))
	servicetest.Must(t, err)
	for _, file := range saved.File {
		if file.FileInfo().IsDir() {
			continue
		}
		got, err := fs.ReadFile(saved, file.Name)
		servicetest.Must(t, err)
		if want, err := fs.ReadFile(history, file.Name); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s differs from the commit (%v): run scripts/save-release %s", file.Name, err, commit)
		}
	}
}

// run runs a program in dir, outside the Go workspace, and returns its standard output.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "GOWORK=off"), &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, &stderr)
	}
	return string(output)
}
