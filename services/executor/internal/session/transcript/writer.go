package transcript

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A Writer stores what one turn adds to a session. It is safe for concurrent
// use, but nothing else may use the Copy meanwhile.
type Writer struct {
	turn  id.Turn
	guard func() error

	mu    sync.Mutex
	copy  *Copy
	began cursor
	// appended is set once the store may have a chunk of this turn.
	appended bool
	// lineIDs holds the ids of this turn's lines that have been checked.
	lineIDs map[string]bool
}

// Writer starts a turn. Guard is called before each append, and an error from it
// stops the append.
func (c *Copy) Writer(turn id.Turn, guard func() error) *Writer {
	return &Writer{copy: c, turn: turn, guard: guard, began: c.stored, lineIDs: map[string]bool{}}
}

// Granted reports whether an approver has allowed a call for the session.
func (w *Writer) Granted(digest string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.copy.grants[digest]
}

// Grant stores that a call is allowed for the rest of the session.
func (w *Writer) Grant(ctx context.Context, digest string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	err := w.append(ctx, &pb.TranscriptEntry{Body: &pb.TranscriptEntry_Grant{Grant: digest}})
	if err == nil {
		w.copy.grant(digest)
	}
	return err
}

// Flush stores the whole lines that claude has added to the file. It stops with an error at a line
// that is torn or follows a missing one. Its work does not depend on how long the history is.
func (w *Writer) Flush(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	c := w.copy
	if !c.find() {
		return nil
	}
	file, err := c.folder.open(c.path, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()

	from := c.stored
	if !from.holds(file) {
		// Claude has rewritten lines of this turn, so the whole turn is stored again.
		from = w.began
		clear(w.lineIDs)
		if !from.holds(file) {
			return fmt.Errorf("%s no longer holds the stored history", c.path)
		}
	}
	if _, err := file.Seek(from.offset, io.SeekStart); err != nil {
		return err
	}
	tail, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	tail = tail[:bytes.LastIndexByte(tail, '\n')+1]
	tail, fault := validLines(tail, io.NewSectionReader(file, 0, from.offset), w.lineIDs)
	for len(tail) > 0 {
		w.appended = true
		data := firstChunk(tail)
		chunk := &pb.Chunk{ClaudeSession: c.claudeID, Offset: from.offset, Data: data}
		if err := w.append(ctx, &pb.TranscriptEntry{Body: &pb.TranscriptEntry_Chunk{Chunk: chunk}}); err != nil {
			return err
		}
		from, tail = from.after(data), tail[len(data):]
	}
	c.stored = from
	return fault
}

// HasLine reports whether Flush has found the line with claude's id among those of this turn.
func (w *Writer) HasLine(lineID string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.lineIDs[lineID]
}

// Appended reports whether the store may already hold a part of the turn.
func (w *Writer) Appended() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.appended
}

// Undo takes the turn out of the stored history. The file still has the turn,
// so the caller must Clear the copy afterwards.
func (w *Writer) Undo(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.appended {
		return nil
	}
	// A chunk replaces everything from its offset on, here with nothing.
	chunk := &pb.Chunk{ClaudeSession: w.copy.claudeID, Offset: w.began.offset}
	return w.append(ctx, &pb.TranscriptEntry{Body: &pb.TranscriptEntry_Chunk{Chunk: chunk}})
}

// firstChunk returns as many whole lines as fit an entry, or else the start of
// a line that is too long for one.
func firstChunk(lines []byte) []byte {
	chunk := lines[:min(len(lines), store.MaxChunk)]
	if end := bytes.LastIndexByte(chunk, '\n'); end >= 0 {
		return chunk[:end+1]
	}
	return chunk
}

func (w *Writer) append(ctx context.Context, entry *pb.TranscriptEntry) error {
	if err := w.guard(); err != nil {
		return err
	}
	return w.copy.append(ctx, w.turn, entry)
}

func (c *Copy) append(ctx context.Context, turn id.Turn, entry *pb.TranscriptEntry) error {
	entry.Turn, entry.Number = string(turn), c.entries+1
	position, err := c.store.Append(ctx, c.session, c.position, entry)
	if err == nil {
		c.position, c.entries = position, entry.Number
	}
	return err
}

// cursorLength is long enough to include the ids near the end of one of claude's lines.
const cursorLength = 512

// A cursor is an offset in a file, and the bytes just before it. Comparing
// those bytes shows whether the file was rewritten.
type cursor struct {
	offset int64
	before string
}

func cursorAt(file *os.File, offset int64) (cursor, error) {
	before := make([]byte, min(offset, cursorLength))
	_, err := file.ReadAt(before, offset-int64(len(before)))
	return cursor{offset, string(before)}, err
}

func (c cursor) after(data []byte) cursor {
	before := c.before + string(data[max(0, len(data)-cursorLength):])
	return cursor{c.offset + int64(len(data)), before[max(0, len(before)-cursorLength):]}
}

func (c cursor) holds(file *os.File) bool {
	now, err := cursorAt(file, c.offset)
	return err == nil && now == c
}
