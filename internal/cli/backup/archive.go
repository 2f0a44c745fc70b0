package backup

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/bus/snapshot"
	"github.com/openstation-dev/openstation/internal/store"
)

// An archive is a zip file of contentsFile and a folder per stream, laid out
// as `nats stream backup` would.
const (
	// format is raised when an older release would misread an archive.
	format       = 1
	contentsFile = "openstation-backup.json"
)

// Contents describes an archive.
type Contents struct {
	Format    int       `json:"format"`
	Workspace string    `json:"workspace"`
	Taken     time.Time `json:"taken"`
	Release   string    `json:"release"`
	// Stores are in the order in which they were taken.
	Stores []Store `json:"stores"`
}

// A Store is one stream in an archive.
type Store struct {
	Stream  string `json:"stream"`
	Records uint64 `json:"records"`
}

// String summarises the archive in a phrase.
func (c *Contents) String() string {
	var records uint64
	for _, s := range c.Stores {
		records += s.Records
	}
	return fmt.Sprintf("%d records in %d stores of %s, as of %s", records, len(c.Stores), c.Workspace,
		c.Taken.Format(time.RFC3339))
}

func (s Store) files() []string {
	return []string{path.Join(s.Stream, snapshot.MetaFile), path.Join(s.Stream, snapshot.DataFile)}
}

// pack writes an archive of the snapshots in dir to file. Both are on the same disk.
func pack(file, dir string, contents *Contents) error {
	index, err := json.MarshalIndent(contents, "", "  ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, contentsFile), index, 0o600); err != nil {
		return err
	}
	names := []string{contentsFile}
	for _, s := range contents.Stores {
		names = append(names, s.files()...)
	}
	draft, err := os.CreateTemp(dir, "")
	if err != nil {
		return err
	}
	defer draft.Close()
	archive := zip.NewWriter(draft)
	for _, name := range names {
		// Snapshots are already compressed.
		header := &zip.FileHeader{Name: name, Method: zip.Store, Modified: contents.Taken}
		header.SetMode(0o600)
		entry, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if err := copyFrom(os.DirFS(dir), name, entry); err != nil {
			return err
		}
	}
	if err := errors.Join(archive.Close(), draft.Sync()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), file)
}

func copyFrom(files fs.FS, name string, to io.Writer) error {
	from, err := files.Open(name)
	if err != nil {
		return err
	}
	defer from.Close()
	_, err = io.Copy(to, from)
	return err
}

// unpack extracts a workspace's archive into dir and reads every record in it.
// It returns each stream's configuration and state too.
func unpack(file, workspace, dir string) (*Contents, []snapshot.Meta, error) {
	archive, err := zip.OpenReader(file)
	if _, unopened := errors.AsType[*fs.PathError](err); unopened {
		return nil, nil, err
	} else if err != nil {
		return nil, nil, fmt.Errorf("%s is not an OpenStation backup, or is cut short", file)
	}
	defer archive.Close()

	contents := &Contents{}
	index, err := fs.ReadFile(archive, contentsFile)
	switch {
	case err != nil || json.Unmarshal(index, contents) != nil && contents.Format <= format || contents.Format < 1:
		return nil, nil, fmt.Errorf("%s is not an OpenStation backup, or is damaged", file)
	case contents.Format > format:
		return nil, nil, fmt.Errorf("%s has format %d, and this release reads up to %d: upgrade OpenStation", file,
			contents.Format, format)
	case contents.Workspace != workspace:
		return nil, nil, fmt.Errorf("%s is a backup of the workspace %q, not of %q", file, contents.Workspace, workspace)
	case len(contents.Stores) == 0:
		return nil, nil, fmt.Errorf("%s holds no stores", file)
	}
	var metas []snapshot.Meta
	for _, s := range contents.Stores {
		meta, err := s.extract(archive, workspace, dir)
		if err != nil {
			return nil, nil, fmt.Errorf("%s cannot be restored: %q: %w", file, s.Stream, err)
		}
		metas = append(metas, meta)
	}
	return contents, metas, nil
}

func (s Store) extract(archive fs.FS, workspace, dir string) (none snapshot.Meta, err error) {
	if strings.ContainsAny(s.Stream, ">*. /\\\x00") || !filepath.IsLocal(s.Stream) {
		return none, errors.New("that is no name for a store")
	}
	if err := os.Mkdir(filepath.Join(dir, s.Stream), 0o700); err != nil {
		return none, err
	}
	for _, name := range s.files() {
		to, err := os.Create(filepath.Join(dir, name))
		if err != nil {
			return none, err
		}
		if err := errors.Join(copyFrom(archive, name, to), to.Close()); err != nil {
			return none, err
		}
	}
	held, err := snapshot.Inspect(filepath.Join(dir, s.Stream))
	switch {
	case err != nil:
		return none, err
	case held.Meta.Config.Name != s.Stream || held.Meta.Config.Metadata[store.WorkspaceLabel] != workspace:
		return none, errors.New("the snapshot is of another store")
	case held.Messages != s.Records:
		return none, fmt.Errorf("the snapshot has %d records, not %d", held.Messages, s.Records)
	}
	return held.Meta, nil
}
