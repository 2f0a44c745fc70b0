// Package session gives a turn a claude process that has the session's history.
//
// A turn borrows its [Session] from the [Pool], asks the session for a process,
// and returns the session when the history is stored. Between turns the pool
// keeps processes running, pre-starts spares for new sessions, and limits what
// stays on disk.
package session

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/gofrs/flock"

	"github.com/openstation-dev/openstation/internal/id"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/executor/internal/claude"
	"github.com/openstation-dev/openstation/services/executor/internal/session/transcript"
)

// ErrHistory means that the session's history could not be loaded.
var ErrHistory = errors.New("load the session's history")

// A Start says where a turn's process came from. The values are metric labels.
type Start string

// The kinds of Start.
const (
	Warm  Start = "warm"  // The process ran the session's previous turn.
	Spare Start = "spare" // The process was pre-started.
	Cold  Start = "cold"  // The process was launched for this turn.
)

// A Session is this executor's local state for one session: a copy of the
// history, and possibly a process that waits for the next turn. Only the
// goroutine that borrowed it may call its methods.
type Session struct {
	id       id.Session
	launcher launcher
	spares   *spares

	// Only the borrower may change these fields.
	dir     string
	history *transcript.Copy
	process *Process // nil if no process is running
	isNew   bool
	// files keeps sweeps away from the attachments during a turn. It is nil between turns.
	files *flock.Flock

	// The pool's mutex guards these fields.
	returned    chan struct{} // nil unless the session is borrowed, and closed on its return
	lastTurn    time.Time
	element     *list.Element // in Pool.recent
	warmElement *list.Element // in Pool.warm, or nil
	size        int64         // the size of dir when it was last measured
	measured    bool          // false if the session has been borrowed since then
}

// A Request describes the process that a turn needs.
type Request struct {
	Turn  id.Turn
	Agent string
	Plan  *Plan
	Log   *slog.Logger
	// Length is the number that the history's last entry had when the previous turn ended, or zero.
	Length uint64
	// WithoutHistory starts a new claude session instead of resuming the stored one.
	WithoutHistory bool
	// AllowSpare lets a session that has no history take a spare.
	AllowSpare bool
}

// Process returns a process that matches the plan and has the session's whole
// history. It prefers the session's running process, then a spare, and
// otherwise launches one. The process may still be starting.
func (s *Session) Process(ctx context.Context, req Request) (*Process, Start, error) {
	s.releaseFiles()
	p, start, err := s.findOrLaunch(ctx, req)
	if err == nil {
		s.files = holdFiles(p.AttachmentsDir())
	}
	return p, start, err
}

// ProcessAtCall launches a process that begins by making the call with which the history ends. The caller
// must call unmark once the process is ready. See [transcript.Copy.Defer].
func (s *Session) ProcessAtCall(
	ctx context.Context, req Request, call transcript.Call,
) (_ *Process, unmark func() error, _ error) {
	s.releaseFiles()
	s.StopProcess()
	resume, err := s.restore(ctx, req)
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", ErrHistory, err)
	}
	if resume == "" {
		return nil, nil, transcript.ErrNoCall
	}
	if unmark, err = s.history.Defer(call); err != nil {
		return nil, nil, err
	}
	if err := s.launchResumed(req.Plan, claude.Session{Resume: resume, AtDeferredCall: true}); err != nil {
		return nil, nil, err
	}
	s.files = holdFiles(s.process.AttachmentsDir())
	return s.process, unmark, nil
}

func (s *Session) launchResumed(plan *Plan, resumed claude.Session) (err error) {
	resumed.ID, resumed.Dir, resumed.FormerFiles = s.history.ClaudeID(), s.dir, s.history.AttachmentDirs()
	s.process, err = s.launcher.launch(plan, resumed)
	return err
}

func (s *Session) configDir() string { return claude.ConfigDir(s.dir) }

func (s *Session) releaseFiles() {
	if s.files != nil {
		_ = s.files.Close() // Closing the file releases the lock in any case.
		s.files = nil
	}
}

func (s *Session) findOrLaunch(ctx context.Context, req Request) (*Process, Start, error) {
	if s.process != nil && (!s.process.matchesPlan(req.Plan) || !s.history.Intact()) {
		s.StopProcess()
	}
	var resume string
	var err error
	if !req.WithoutHistory {
		resume, err = s.restore(ctx, req)
		if err != nil {
			return nil, Cold, fmt.Errorf("%w: %w", ErrHistory, err)
		}
	}
	switch {
	case s.process != nil:
		return s.process, Warm, nil
	case resume != "":
		err = s.launchResumed(req.Plan, claude.Session{Resume: resume})
		return s.process, Cold, err
	}
	s.isNew = s.isNew || !req.WithoutHistory
	start, err := s.begin(req)
	return s.process, start, err
}

// begin gives the session a process with an empty history.
func (s *Session) begin(req Request) (start Start, err error) {
	if req.AllowSpare {
		s.process = s.spares.take(req.Agent, req.Plan)
	}
	if s.process != nil {
		// The spare already runs in a folder of its own, so the session moves there.
		removeDir(s.dir)
		start, s.dir = Spare, s.process.session.Dir
	} else {
		start = Cold
		s.process, err = s.launcher.launchNew(req.Plan, s.dir)
		if err != nil {
			return start, err
		}
	}
	s.history.Begin(s.process.session.ID, s.process.findTranscript)
	return start, nil
}

// restore updates the local transcript from the store. If another executor has
// run a turn since, restore stops this session's process, whose history is out
// of date. If no process is running afterwards, it returns the file to resume,
// or "" for a session with no history.
func (s *Session) restore(ctx context.Context, req Request) (resume string, err error) {
	dir := claude.TranscriptDir(s.dir, req.Plan.Workspace)
	if s.process == nil {
		current, err := s.history.Current(ctx)
		if err != nil {
			return "", err
		}
		if !current {
			s.DeleteLocalCopy()
		}
	}
	// The local copy may be damaged, so a second attempt loads everything from the store.
	for range 2 {
		err = s.history.CatchUp(ctx, transcript.Load{Turn: req.Turn, Length: req.Length, Dir: dir, Release: s.StopProcess})
		if err == nil && s.process == nil {
			resume, err = s.history.PrepareResume(dir)
		}
		if err == nil {
			err = s.repair(ctx, req)
		}
		if err == nil {
			break
		}
		s.DeleteLocalCopy()
	}
	return resume, err
}

func (s *Session) repair(ctx context.Context, req Request) error {
	damage, err := s.history.Repair(ctx, req.Turn)
	if damage != nil && err == nil {
		req.Log.Error("the stored history is damaged, so the session continues from its readable part",
			"session", s.id, "kept_bytes", s.history.Size(), "error", damage)
	}
	return err
}

// RepairedAfter reports whether damaged history was dropped after the entry with that number.
func (s *Session) RepairedAfter(entry uint64) bool { return s.history.RepairedAfter(entry) }

// Entries returns the number of the history's last entry, or zero once the local copy is deleted.
func (s *Session) Entries() uint64 { return s.history.Entries() }

// Attachments returns the attachments that the agent expects to be able to read, oldest first.
func (s *Session) Attachments() []*pb.Attachment { return s.history.Attachments() }

// CheckDisk fails if the session's folder cannot take more data.
func (s *Session) CheckDisk() error {
	probe, err := os.CreateTemp(s.dir, "probe-")
	if err != nil {
		return err
	}
	defer os.Remove(probe.Name())
	_, err = probe.Write(make([]byte, 64<<10))
	return errors.Join(err, probe.Close())
}

// IsNew reports whether Process found no history for the current turn.
func (s *Session) IsNew() bool { return s.isNew }

// HasHistory reports whether the local copy holds any stored history.
func (s *Session) HasHistory() bool { return !s.history.Empty() }

// Writer returns the writer that stores a turn's part of the history. The
// writer calls guard before each append, and appends nothing if guard fails.
func (s *Session) Writer(turn id.Turn, guard func() error) *transcript.Writer {
	return s.history.Writer(turn, guard)
}

// StopProcess ends the session's process and its tools, if it has a process.
func (s *Session) StopProcess() {
	if s.process != nil {
		s.process.Close()
		s.process = nil
	}
}

// DeleteLocalCopy stops the process and deletes the session's files, except for
// its attachments. The next turn loads the history from the store.
func (s *Session) DeleteLocalCopy() {
	s.StopProcess()
	s.history.Clear()
	removeDir(s.dir)
}
