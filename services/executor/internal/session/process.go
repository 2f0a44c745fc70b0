package session

import (
	"os"
	"slices"

	"github.com/google/uuid"

	"github.com/openstation-dev/openstation/services/executor/internal/claude"
	"github.com/openstation-dev/openstation/services/executor/internal/proctree"
)

// A Plan says how to launch claude for an agent. It remembers what the
// workspace's files held when it was made.
type Plan struct {
	*claude.Plan
	fingerprint string
}

// NewPlan reads the files that the plan depends on, to detect later changes.
func NewPlan(plan *claude.Plan) *Plan { return &Plan{plan, plan.Fingerprint()} }

// A Process is a running claude, and what it was launched with.
type Process struct {
	*claude.Process
	Plan    *Plan
	session claude.Session
	// knownNote saves NeedsNote from searching the history on each turn.
	knownNote string
	// attachmentsAtLaunch identifies the folder that the sandbox lets the process read.
	attachmentsAtLaunch os.FileInfo
}

// AttachmentsDir returns the one folder outside the workspace that the process may read.
func (p *Process) AttachmentsDir() string { return p.session.Files }

// matchesPlan reports whether the process is alive, and has the settings that a
// process launched from the current plan would have.
func (p *Process) matchesPlan(current *Plan) bool {
	return p.Alive() && p.Plan.fingerprint == current.fingerprint && p.canReadAttachments()
}

// canReadAttachments is false for a confined process whose attachments' folder was deleted. The sandbox's
// rule is tied to the folder and not to its name, so it does not cover a new folder in the same place.
func (p *Process) canReadAttachments() bool {
	if p.Plan.Sandbox == nil || !p.Plan.Sandbox.Confines() {
		return true
	}
	now, err := os.Stat(p.AttachmentsDir())
	return err == nil && os.SameFile(now, p.attachmentsAtLaunch)
}

// findTranscript returns the transcript file of a process that began a new session.
func (p *Process) findTranscript() string { return p.Plan.Transcript(p.session) }

// A launcher starts claude processes.
type launcher struct {
	supervisor *proctree.Supervisor
	cache      *Cache
}

// launchNew starts claude on a new session in the folder dir.
func (l launcher) launchNew(plan *Plan, dir string) (*Process, error) {
	return l.launch(plan, claude.Session{ID: uuid.NewString(), Dir: dir})
}

func (l launcher) launch(plan *Plan, session claude.Session) (*Process, error) {
	session.Files = l.cache.filesDir(session.ID)
	session.FormerFiles = slices.DeleteFunc(session.FormerFiles, func(dir string) bool { return dir == session.Files })
	markUsed(session.Files) // This keeps a sweep from deleting the folder while claude starts.
	started, err := claude.Start(l.supervisor, plan.Plan, session)
	if err != nil {
		return nil, err
	}
	attachments, _ := os.Stat(session.Files) // After an error, canReadAttachments is false.
	return &Process{Process: started, Plan: plan, session: session, attachmentsAtLaunch: attachments}, nil
}
