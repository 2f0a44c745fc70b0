package session

import (
	"container/list"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/services/executor/internal/proctree"
	"github.com/openstation-dev/openstation/services/executor/internal/session/transcript"
)

// These limit the idle sessions that stay on disk, with or without a process. The bytes are all
// that claude keeps for a session, saved tool output included. Any other session is loaded from the store.
const (
	maxCachedSessions = 1024
	maxCachedBytes    = 1 << 30
)

// Config is what a Pool needs.
type Config struct {
	Transcripts store.Transcripts
	Cache       *Cache
	Supervisor  *proctree.Supervisor
	// Limits sets the number of warm and spare processes, and the idle timeout.
	Limits manifest.Executor
	// Manifest and Plan tell the pool which agents need spares, and how to launch them.
	Manifest func() *manifest.Manifest
	Plan     func(ctx context.Context, m *manifest.Manifest, agent string) (*Plan, error)
	// OnChange is called when the warm or spare processes change. It must not block.
	OnChange func()
	Log      *slog.Logger
}

// A Pool lends each session to one turn at a time. It keeps the idle sessions
// within their limits by evicting the least recently used.
type Pool struct {
	config    Config
	launcher  launcher
	spares    *spares
	evictions sync.WaitGroup

	mu     sync.Mutex
	byID   map[id.Session]*Session
	recent list.List // of *Session, the most recently used first
	// warm holds the idle sessions that have a process, in the same order. It saves each turn from
	// going through all the sessions.
	warm list.List
	// lastMarked is when the idle processes' folders of attachments were last marked as used.
	lastMarked time.Time
}

// NewPool returns an empty pool, and starts its spares in the background.
func NewPool(config Config) *Pool {
	l := launcher{supervisor: config.Supervisor, cache: config.Cache}
	return &Pool{config: config, launcher: l, spares: startSpares(config, l), byID: map[id.Session]*Session{}}
}

// Borrow returns a session for the caller's sole use, and the caller must
// Return it. Borrow waits while the session is borrowed or is being evicted.
func (p *Pool) Borrow(ctx context.Context, sessionID id.Session) (*Session, error) {
	for {
		s, returned := p.tryBorrow(sessionID)
		if s != nil {
			return s, nil
		}
		select {
		case <-returned:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// tryBorrow returns either the session, or a channel that is closed when the
// session's current borrower returns it.
func (p *Pool) tryBorrow(sessionID id.Session) (*Session, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.byID[sessionID]
	if s == nil {
		s = &Session{id: sessionID, launcher: p.launcher, spares: p.spares, dir: p.config.Cache.newSessionDir()}
		s.history = transcript.New(p.config.Transcripts, sessionID, s.configDir)
		p.byID[sessionID], s.element = s, p.recent.PushFront(s)
	}
	if s.returned != nil {
		return nil, s.returned
	}
	p.lendLocked(s)
	s.isNew = false
	return s, nil
}

// Return takes a session back after a turn. If keep is false, no more turns are
// expected, and the pool deletes its local copy.
func (p *Pool) Return(s *Session, keep bool) {
	if s.isNew {
		p.spares.turnEnded()
	}
	s.clearTurnFile()
	if p.config.Limits.MaxWarm == 0 {
		s.StopProcess()
	}
	s.releaseFiles()
	p.mu.Lock()
	defer p.mu.Unlock()
	s.lastTurn = time.Now()
	p.recent.MoveToFront(s.element)
	p.releaseLocked(s)
	if !keep {
		p.evictLocked(s, wholeSession)
	}
	// Only max_warm is enforced at once. The other limits wait for the next EvictIdle.
	for p.warm.Len() > p.config.Limits.MaxWarm {
		p.evictLocked(p.warm.Back().Value.(*Session), processOnly)
	}
	p.config.OnChange()
}

func (p *Pool) lendLocked(s *Session) {
	s.returned = make(chan struct{})
	if s.warmElement != nil {
		p.warm.Remove(s.warmElement)
		s.warmElement = nil
	}
}

func (p *Pool) releaseLocked(s *Session) {
	if s.process != nil {
		s.warmElement = p.warm.PushFront(s)
	}
	close(s.returned)
	s.returned, s.measured = nil, false
}

// idleLocked yields the sessions that are not borrowed, the most recently used first.
func (p *Pool) idleLocked(yield func(*Session) bool) {
	for element := p.recent.Front(); element != nil; element = element.Next() {
		if s := element.Value.(*Session); s.returned == nil && !yield(s) {
			return
		}
	}
}

// Warm returns the idle sessions that have a running process.
func (p *Pool) Warm() []id.Session {
	p.mu.Lock()
	defer p.mu.Unlock()
	var ids []id.Session
	for element := p.warm.Front(); element != nil; element = element.Next() {
		ids = append(ids, element.Value.(*Session).id)
	}
	return ids
}

// AttachmentsAdded makes the cache check its limit on attachments soon.
func (p *Pool) AttachmentsAdded() { p.config.Cache.requestSweep() }

// Spares returns the number of spares that are ready.
func (p *Pool) Spares() int { return p.spares.count() }

// Evict stops a session's process and deletes its local copy, in the
// background. It does nothing if the session is borrowed or unknown.
func (p *Pool) Evict(sessionID id.Session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.byID[sessionID]; s != nil && s.returned == nil {
		p.evictLocked(s, wholeSession)
	}
}

// EvictIdle stops the processes and deletes the local copies that are over a limit. The caller must
// call it regularly, because it also keeps sweeps from deleting the folders that idle processes need.
func (p *Pool) EvictIdle() {
	for _, dir := range p.takeDirsToMark() {
		markUsed(dir)
	}
	// The folders are measured here and without the lock, so that no turn waits for it.
	for s, dir := range p.takeUnmeasured() {
		size := sizeOf(dir)
		p.mu.Lock()
		s.size = size
		p.mu.Unlock()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.evictIdleLocked()
}

// takeDirsToMark returns the attachments' folders of the warm and spare processes, once in each markInterval.
func (p *Pool) takeDirsToMark() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.lastMarked) < markInterval {
		return nil
	}
	p.lastMarked = time.Now()
	dirs := p.spares.attachmentDirs()
	for element := p.warm.Front(); element != nil; element = element.Next() {
		dirs = append(dirs, element.Value.(*Session).process.AttachmentsDir())
	}
	return dirs
}

// takeUnmeasured returns the folder of each idle session that has been borrowed since the last call.
func (p *Pool) takeUnmeasured() map[*Session]string {
	p.mu.Lock()
	defer p.mu.Unlock()
	dirs := map[*Session]string{}
	for s := range p.idleLocked {
		if !s.measured {
			dirs[s], s.measured = s.dir, true
		}
	}
	return dirs
}

func (p *Pool) evictIdleLocked() {
	var cached int
	var bytes int64
	for s := range p.idleLocked {
		size := max(s.size, s.history.Size())
		if cached == maxCachedSessions || bytes+size > maxCachedBytes {
			p.evictLocked(s, wholeSession)
			continue
		}
		cached, bytes = cached+1, bytes+size
		if s.process != nil && (!s.process.Alive() || time.Since(s.lastTurn) >= p.config.Limits.IdleTimeout) {
			p.evictLocked(s, processOnly)
		}
	}
}

// An eviction says how much of a session is evicted.
type eviction int

const (
	processOnly eviction = iota
	wholeSession
)

// evictLocked evicts an idle session in the background, because stopping a
// process can take half a second. The session counts as borrowed until then, so
// that a new turn waits for the eviction to finish.
func (p *Pool) evictLocked(s *Session, what eviction) {
	p.lendLocked(s)
	p.config.OnChange()
	p.evictions.Go(func() {
		s.StopProcess()
		if what == wholeSession {
			s.DeleteLocalCopy()
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if what == wholeSession {
			delete(p.byID, s.id)
			p.recent.Remove(s.element)
		}
		p.releaseLocked(s)
	})
}

// StopSpares ends the spares, and the pool starts no more of them.
func (p *Pool) StopSpares() { p.spares.stop() }

// Close ends every process and deletes every local copy. No session may be borrowed.
func (p *Pool) Close() {
	p.StopSpares()
	p.evictions.Wait()
	p.mu.Lock()
	for s := range p.idleLocked {
		p.evictLocked(s, wholeSession)
	}
	p.mu.Unlock()
	p.evictions.Wait()
}
