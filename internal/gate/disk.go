package gate

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/filecmp"
)

// A disk is the package's only way to read files. The zero value reads them anew on every call. A disk from
// newRecordingDisk reads each path once, and can later tell whether any result has changed.
//
// A [Workspace] must read through its own disk. Otherwise a [Cache] would miss a change.
type disk struct {
	contents         results[[]byte]
	stats, linkStats results[fs.FileInfo]
	listings, globs  results[[]string]
	targets          results[string]
}

func newRecordingDisk() disk {
	return disk{
		contents: results[[]byte]{}, stats: results[fs.FileInfo]{}, linkStats: results[fs.FileInfo]{},
		listings: results[[]string]{}, globs: results[[]string]{}, targets: results[string]{},
	}
}

// unchanged repeats every read, and reports whether each gives the same result.
func (d disk) unchanged() bool {
	for path, first := range d.contents {
		if first.err == nil && filecmp.Equal(path, first.value) {
			continue // This is the usual case, and filecmp allocates nothing for it.
		}
		if !first.repeats(path, os.ReadFile, bytes.Equal) {
			return false
		}
	}
	return d.stats.repeat(os.Stat, sameFile) && d.linkStats.repeat(os.Lstat, sameFile) &&
		d.listings.repeat(listNames, slices.Equal) && d.globs.repeat(filepath.Glob, slices.Equal) &&
		d.targets.repeat(filepath.EvalSymlinks, func(a, b string) bool { return a == b })
}

// contentBytes returns the size of the file contents that the disk has recorded.
func (d disk) contentBytes() (total int) {
	for _, content := range d.contents {
		total += len(content.value)
	}
	return total
}

// homeFolder returns the process's home folder, or "" if it has none. It is all that the package takes
// from the environment, and a [Cache] compares it.
func homeFolder() string {
	home, _ := os.UserHomeDir()
	return home
}

// sameFile compares all that the package uses of a file's information. It ignores the size and the times.
func sameFile(a, b fs.FileInfo) bool { return os.SameFile(a, b) && a.Mode() == b.Mode() }

// readFile returns content that the caller must not modify.
func (d disk) readFile(path string) ([]byte, error) { return d.contents.read(path, os.ReadFile) }

func (d disk) stat(path string) (fs.FileInfo, error) { return d.stats.read(path, os.Stat) }

func (d disk) lstat(path string) (fs.FileInfo, error) { return d.linkStats.read(path, os.Lstat) }

func (d disk) exists(path string) bool {
	_, err := d.stat(path)
	return err == nil
}

func (d disk) isFolder(path string) bool {
	info, err := d.stat(path)
	return err == nil && info.IsDir()
}

func (d disk) isRegular(path string) bool {
	info, err := d.stat(path)
	return err == nil && info.Mode().IsRegular()
}

// names returns the sorted names in a folder, or none if the folder cannot be read.
func (d disk) names(dir string) []string {
	names, _ := d.listings.read(dir, listNames)
	return names
}

func listNames(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

// glob returns the paths that a shell pattern matches when it is read from dir. A malformed pattern matches nothing.
func (d disk) glob(dir, pattern string) []string {
	matches, _ := d.globs.read(joinPath(escape(dir, `\[]*?`), pattern), filepath.Glob)
	return matches
}

// realPath resolves symlinks, or returns path if there is nothing there.
func (d disk) realPath(path string) string {
	if resolved, err := d.targets.read(path, filepath.EvalSymlinks); err == nil {
		return resolved
	}
	return path
}

// throughLinks is realPath, but also resolves the folder of a file that does not exist yet.
func (d disk) throughLinks(path string) string {
	return d.realPath(filepath.Join(d.realPath(filepath.Dir(path)), filepath.Base(path)))
}

// linkTarget returns the file that a write to an absolute path would change. The file and its folders need
// not exist. It returns false if the path leads through a link that cannot be resolved.
func (d disk) linkTarget(path string) (target string, ok bool) {
	if _, err := d.lstat(path); err != nil && path != filepath.Dir(path) {
		dir, ok := d.linkTarget(filepath.Dir(path))
		return filepath.Join(dir, filepath.Base(path)), ok
	}
	target, err := d.targets.read(path, filepath.EvalSymlinks)
	return target, err == nil
}

// markdownUnder lists the .md files below dir. It follows symlinks, as Claude
// does, and visits each folder once.
func (d disk) markdownUnder(dir string) []string {
	var files []string
	var seen []fs.FileInfo
	var visit func(path string)
	visit = func(path string) {
		info, err := d.stat(path)
		switch {
		case err != nil:
		case info.Mode().IsRegular() && strings.HasSuffix(path, ".md"):
			files = append(files, path)
		case info.IsDir() && !slices.ContainsFunc(seen, func(other fs.FileInfo) bool { return os.SameFile(info, other) }):
			seen = append(seen, info)
			for _, name := range d.names(path) {
				visit(filepath.Join(path, name))
			}
		}
	}
	visit(dir)
	return files
}

// results holds what one kind of read has returned, by path. A nil map records nothing.
type results[T any] map[string]result[T]

type result[T any] struct {
	value T
	err   error
}

func (rs results[T]) read(path string, read func(string) (T, error)) (T, error) {
	r, known := rs[path]
	if !known {
		r.value, r.err = read(path)
	}
	if rs != nil {
		rs[path] = r
	}
	return r.value, r.err
}

// repeat reports whether every read gives the same result again.
func (rs results[T]) repeat(read func(string) (T, error), same func(a, b T) bool) bool {
	for path, first := range rs {
		if !first.repeats(path, read, same) {
			return false
		}
	}
	return true
}

// repeats reports whether a read gives the same value again, or fails for the same reason.
func (r result[T]) repeats(path string, read func(string) (T, error), same func(a, b T) bool) bool {
	value, err := read(path)
	if r.err != nil {
		return errors.Is(err, cmp.Or(errors.Unwrap(r.err), r.err))
	}
	return err == nil && same(r.value, value)
}
