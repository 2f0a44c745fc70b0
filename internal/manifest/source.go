package manifest

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/openstation-dev/openstation/internal/filecmp"
)

// Source follows a manifest as it is edited. It is safe for concurrent use, and
// holds nothing that needs closing.
type Source struct {
	path      string
	reader    reader
	log       *slog.Logger
	opened    *Manifest // the manifest that the services started with
	reloading sync.Mutex
	latest    atomic.Pointer[snapshot]
}

// A snapshot is the file as it was last read, and the manifest that is in force as a result.
type snapshot struct {
	data    []byte
	readErr error
	// rejection says why the file is not in force. It is nil for a valid file.
	rejection error
	manifest  *Manifest
}

func (r *snapshot) matches(data []byte, readErr error) bool {
	return (readErr == nil) == (r.readErr == nil) && bytes.Equal(data, r.data)
}

// Open loads the manifest of the workspace in dir. The error is Problems.
func Open(dir string, log *slog.Logger) (*Source, error) { return openSource(strict, dir, log) }

// OpenFor is Open for a service that runs in a process of its own. It ignores,
// and logs, the unknown keys inside the sections that the service does not use.
func OpenFor(service, dir string, log *slog.Logger) (*Source, error) {
	return openSource(reader(service), dir, log)
}

func openSource(r reader, dir string, log *slog.Logger) (*Source, error) {
	s, err := newSource(r, dir, log)
	if err != nil {
		return nil, err
	}
	if err := s.latest.Load().rejection; err != nil {
		return nil, err
	}
	return s, nil
}

// OpenRejected is Open for a caller that needs only the workspace's name. If the
// file is rejected, the source starts on a manifest that has nothing else. The
// name is defaultName if the file has no valid one, and with neither it fails.
func OpenRejected(dir, defaultName string, log *slog.Logger) (*Source, error) {
	s, err := newSource(strict, dir, log)
	if err != nil {
		return nil, err
	}
	if first := s.latest.Load(); first.rejection != nil {
		s.opened.Name = cmp.Or(rejectedFile{data: first.data}.name(), defaultName)
		if s.opened.Name == "" {
			return nil, first.rejection
		}
	}
	return s, nil
}

// newSource reads the file for the first time. A rejected file gives an empty manifest.
func newSource(r reader, dir string, log *slog.Logger) (*Source, error) {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	s := &Source{path: filepath.Join(dir, FileName), reader: r, log: log}
	data, err := read(s.path)
	if err != nil {
		return nil, err
	}
	m, rejection := s.parse(data)
	if rejection != nil {
		m = &Manifest{}
	}
	s.opened = m
	s.latest.Store(&snapshot{data: data, rejection: rejection, manifest: m})
	return s, nil
}

// parse validates the file's content, and logs the keys that it ignored.
func (s *Source) parse(data []byte) (*Manifest, error) {
	m, err := parseFor(s.reader, s.path, data)
	if err == nil && len(m.ignored.names) > 0 {
		s.log.Warn("ignoring manifest keys that this release does not know; `openstation check` finds misspelt ones",
			"file", s.path, "keys", strings.Join(m.ignored.names, ", "))
	}
	return m, err
}

// Current returns the manifest as the file is now: the same pointer until it is
// edited. It compares content, since two edits can share a modification time.
// After a rejected edit it returns the last valid manifest, less the people, ids,
// HTTP tokens and triggers' secrets that the edit removes or changes. The name, the
// executor, the console and the connectors stay as they were at Open, apart from the
// HTTP tokens and the HTTP connector that a first trigger needs.
func (s *Source) Current() *Manifest { return s.refresh().manifest }

// Rejection returns the Problems of the file as it is now, or nil if it is valid.
func (s *Source) Rejection() error { return s.refresh().rejection }

// Watch reads the file at each interval until ctx ends. Without it, a removal
// would be missed if the file became unreadable before the next message.
func (s *Source) Watch(ctx context.Context, interval time.Duration) {
	for ticks := time.Tick(interval); ; {
		select {
		case <-ticks:
			s.refresh()
		case <-ctx.Done():
			return
		}
	}
}

func (s *Source) refresh() *snapshot {
	if latest := s.latest.Load(); latest.readErr == nil && filecmp.Equal(s.path, latest.data) {
		return latest
	}
	return s.reload()
}

func (s *Source) reload() *snapshot {
	s.reloading.Lock()
	defer s.reloading.Unlock()

	// The file is read again, because another goroutine may have stored a newer
	// snapshot while this one waited for the lock.
	latest := s.latest.Load()
	data, err := read(s.path)
	if latest.matches(data, err) {
		return latest
	}
	next := &snapshot{data: data, readErr: err}
	var edited *Manifest
	if err == nil {
		edited, err = s.parse(data)
	}
	if err != nil {
		s.log.Error("manifest is broken; keeping the last good one", "error", err.Error())
		next.rejection = err
		edit := rejectedFile{data: data, reader: s.reader}
		next.manifest = revoke(latest.manifest, edit)
		if next.manifest != latest.manifest {
			s.log.Warn("the people, tokens and secrets that the rejected manifest no longer lists have lost their access",
				"file", s.path)
		}
		next.manifest = withSecretVariablesOf(next.manifest, edit)
	} else {
		s.log.Info("manifest reloaded", "file", s.path)
		s.opened = withListenerFor(s.opened, edited)
		if pending := needRestart(s.opened, edited); len(pending) > 0 {
			s.log.Warn("manifest change needs a restart", "file", s.path, "changed", strings.Join(pending, ", "))
		}
		edited.otherSecrets = slices.Concat(edited.SecretVariables(), latest.manifest.SecretVariables())
		edited.formerAgentVariables = latest.manifest.AgentVariables()
		edited.revokedTokens = stillRevoked(latest.manifest, edited)
		edited.Name, edited.Executor, edited.Console = s.opened.Name, s.opened.Executor, s.opened.Console
		edited.Connectors = s.opened.Connectors.withTokens(edited.Connectors.tokens())
		next.manifest = edited
	}
	s.latest.Store(next)
	return next
}

// withListenerFor returns the opened manifest with the edit's HTTP connector, if the edit has a trigger and
// nothing listens yet. `serve` then starts that connector.
func withListenerFor(opened, edited *Manifest) *Manifest {
	if len(edited.Triggers) == 0 || opened.Connectors[ConnectorHTTP] != nil {
		return opened
	}
	changed := *opened
	changed.Connectors = Connectors{}
	maps.Copy(changed.Connectors, opened.Connectors)
	changed.Connectors[ConnectorHTTP] = edited.Connectors[ConnectorHTTP]
	return &changed
}

// needRestart returns the changes that take effect only after a restart.
func needRestart(opened, edited *Manifest) []string {
	var pending []string
	add := func(name string, changed bool) {
		if changed {
			pending = append(pending, name)
		}
	}
	add("name", edited.Name != opened.Name)
	add("connectors", !reflect.DeepEqual(edited.Connectors.withTokens(nil), opened.Connectors.withTokens(nil)))
	add("executor", edited.Executor != opened.Executor)
	add("console", !reflect.DeepEqual(edited.Console, opened.Console))
	return pending
}
