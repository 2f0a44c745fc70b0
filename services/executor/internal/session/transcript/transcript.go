// Package transcript synchronises claude's transcript file with the session's
// stored history. The store is authoritative. The file is a cache, which may be
// missing or hold fewer or more lines than the store.
package transcript

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A Copy is one session's history on this disk. It is not safe for concurrent
// use. After an error, Clear it.
type Copy struct {
	store   store.Transcripts
	session id.Session
	folder  folder

	position uint64
	entries  uint64 // the number of the last entry
	claudeID string
	path     string        // "" until the file is known
	locate   func() string // finds the file of a new session
	stored   cursor        // the end of the whole lines that the store has
	// torn is how many bytes of an incomplete line the store has after those.
	torn int64

	grants      map[string]bool
	attachments []*pb.Attachment // in the order in which they were recorded

	damage     error  // the first damage that no repair has followed
	lastRepair uint64 // the number of the latest repair entry
}

// New returns an empty copy of a session. The file must stay below the folder that dir returns.
func New(transcripts store.Transcripts, session id.Session, dir func() string) *Copy {
	return &Copy{store: transcripts, session: session, folder: dir}
}

// Empty reports whether there is no history to resume.
func (c *Copy) Empty() bool { return c.stored.offset == 0 }

// ClaudeID is claude's own id for the session.
func (c *Copy) ClaudeID() string { return c.claudeID }

// Size is the length of the stored history in bytes.
func (c *Copy) Size() int64 { return c.stored.offset }

// Entries is the number of the last stored entry.
func (c *Copy) Entries() uint64 { return c.entries }

// Clear removes the file and resets the copy, so that CatchUp loads the whole history.
func (c *Copy) Clear() {
	c.Begin("", nil)
	*c = *New(c.store, c.session, c.folder)
}

// Begin deletes the file and switches to a new claude session. Locate returns
// the new session's file, or "" while claude has not created it.
func (c *Copy) Begin(claudeID string, locate func() string) {
	if c.find() {
		c.folder.remove(c.path)
	}
	c.claudeID, c.path, c.locate, c.stored, c.torn = claudeID, "", locate, cursor{}, 0
}

func (c *Copy) find() bool {
	if c.path == "" && c.locate != nil {
		c.path = c.locate()
	}
	return c.path != ""
}

// Intact reports whether the file still holds what was stored from it.
func (c *Copy) Intact() bool {
	if c.Empty() {
		return true
	}
	file, err := c.folder.open(c.path, os.O_RDONLY)
	if err != nil {
		return false
	}
	defer file.Close()
	return c.stored.holds(file)
}

// Current reports whether the store still has what this copy was made from. It
// may not after a backup is restored.
func (c *Copy) Current(ctx context.Context) (bool, error) {
	return c.store.Holds(ctx, c.session, c.position)
}

// PrepareResume prepares the file for a new process to resume, and returns its
// path. No process may have the file open. It removes what the store lacks: an
// incomplete line, the lines that claude adds at exit, and those of an
// interrupted turn. It also moves the file to dir if it is elsewhere.
func (c *Copy) PrepareResume(dir string) (string, error) {
	if c.Empty() {
		c.Begin("", nil)
		return "", nil
	}
	if !c.Intact() {
		return "", fmt.Errorf("%s no longer holds the stored history", c.path)
	}
	if home := filepath.Join(dir, c.claudeID+".jsonl"); c.path != home {
		if err := errors.Join(c.folder.mkdirAll(dir), c.folder.rename(c.path, home)); err != nil {
			return "", err
		}
		c.folder.remove(c.path) // A resume needs none of the tool output.
		c.path = home
	}
	file, err := c.folder.open(c.path, os.O_RDWR)
	if err != nil {
		return "", err
	}
	return c.path, errors.Join(file.Truncate(c.stored.offset), file.Close())
}
