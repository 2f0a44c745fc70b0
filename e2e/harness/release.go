package harness

import (
	"archive/zip"
	"os"
	"path/filepath"
	"testing"

	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

// ReleasedArchive opens the saved source of the last release. The archive's comment is the commit's id.
func ReleasedArchive(t testing.TB) *zip.ReadCloser {
	t.Helper()
	archive, err := zip.OpenReader(filepath.Join(Checkout(t), "e2e", "release", "testdata", "source.zip"))
	servicetest.Must(t, err)
	t.Cleanup(func() { servicetest.Must(t, archive.Close()) })
	return archive
}

// ReleasedSource unpacks the source of the last release into a new folder.
func ReleasedSource(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	servicetest.Must(t, os.CopyFS(dir, ReleasedArchive(t)))
	return dir
}

// ReleasedBinary returns the path of the last release's openstation, which is built in the same way as today's.
func ReleasedBinary(t testing.TB) string {
	t.Helper()
	command := testkit.Command{Package: "./cmd/openstation", Name: "openstation-released", Source: ReleasedSource(t)}
	return command.Build(t)
}
