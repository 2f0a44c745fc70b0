package manifest

import (
	"bytes"
	"log/slog"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// Source follows a manifest as it is edited. It is safe for concurrent use, and
// holds nothing that needs closing.
type Source struct {
	path      string
	log       *slog.Logger
	opened    *Manifest // what the services were started on
	reloading sync.Mutex
	latest    atomic.Pointer[reading]
}

// reading is the file as it was last seen, and the manifest in force since.
type reading struct {
	data     []byte
	readErr  error
	manifest *Manifest
}

func (r *reading) shows(data []byte, readErr error) bool {
	return (readErr == nil) == (r.readErr == nil) && bytes.Equal(data, r.data)
}

// Open loads the manifest of the workspace in dir. The error is Problems.
func Open(dir string, log *slog.Logger) (*Source, error) {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	s := &Source{path: filepath.Join(dir, FileName), log: log}
	data, err := read(s.path)
	if err != nil {
		return nil, err
	}
	m, err := Parse(s.path, data)
	if err != nil {
		return nil, err
	}
	s.opened = m
	s.latest.Store(&reading{data: data, manifest: m})
	return s, nil
}

// Current returns the manifest as the file is now: the same pointer until it is
// edited. It compares content, since two edits can share a modification time.
// After a broken edit it returns the last good manifest. The name, connectors
// and executor stay as they were at Open.
func (s *Source) Current() *Manifest {
	if latest := s.latest.Load(); latest.shows(read(s.path)) {
		return latest.manifest
	}
	return s.reload()
}

func (s *Source) reload() *Manifest {
	s.reloading.Lock()
	defer s.reloading.Unlock()

	// What the caller read before it had the lock may be older than latest.
	latest := s.latest.Load()
	data, err := read(s.path)
	if latest.shows(data, err) {
		return latest.manifest
	}
	next := &reading{data: data, readErr: err, manifest: latest.manifest}
	var edited *Manifest
	if err == nil {
		edited, err = Parse(s.path, data)
	}
	if err != nil {
		s.log.Error("manifest is broken; keeping the last good one", "error", err.Error())
	} else {
		s.log.Info("manifest reloaded", "file", s.path)
		if pending := needRestart(s.opened, edited); len(pending) > 0 {
			s.log.Warn("manifest change needs a restart", "file", s.path, "changed", strings.Join(pending, ", "))
		}
		edited.otherSecrets = slices.Concat(edited.SecretVariables(), latest.manifest.SecretVariables())
		edited.Name, edited.Connectors, edited.Executor = s.opened.Name, s.opened.Connectors, s.opened.Executor
		next.manifest = edited
	}
	s.latest.Store(next)
	return next.manifest
}

// needRestart returns the changes that running services cannot take up.
func needRestart(opened, edited *Manifest) []string {
	var pending []string
	add := func(name string, changed bool) {
		if changed {
			pending = append(pending, name)
		}
	}
	add("name", edited.Name != opened.Name)
	add("connectors", !reflect.DeepEqual(edited.Connectors, opened.Connectors))
	add("executor", edited.Executor != opened.Executor)
	add("the first schedule or trigger", edited.hasJobs() && !opened.hasJobs())
	add("the listener for triggers", len(edited.Triggers) > 0 && opened.Connectors.HTTP == nil)
	return pending
}
