package transcript

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/uuid"

	"github.com/openstation-dev/openstation/internal/id"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A Load says how a turn brings a Copy up to date.
type Load struct {
	Turn id.Turn
	// Length is the number that the last entry had when the session's latest turn ended, or zero.
	Length uint64
	// Dir is where the file is created if there is none.
	Dir string
	// Release is called before the file changes. It must stop any process that has the file open.
	Release func()
}

// CatchUp applies what other executors have stored. Damage in the store is not an error: the copy
// then holds the history up to the damage, and the caller must call Repair.
func (c *Copy) CatchUp(ctx context.Context, load Load) error {
	// This comes before the read, so that an entry which is added meanwhile does not look unreadable.
	last, err := c.store.LastPosition(ctx, c.session)
	if err != nil {
		return err
	}
	if last < c.position {
		return errors.New("the store no longer has the entries that this copy was made from")
	}
	if last > c.position {
		c.position, err = c.store.ReadPastDamage(ctx, c.session, load.Turn, c.position,
			func(entry *pb.TranscriptEntry) error { return c.apply(entry, load) }, c.noteDamage)
		if err != nil {
			return err
		}
	}
	if c.position < last {
		c.noteDamage(fmt.Errorf("NATS cannot read the entry at sequence %d from its files", last))
		c.position = last
	}
	if c.entries < load.Length {
		c.noteMissing(load.Length)
		c.entries = load.Length
	}
	return nil
}

// Repair does nothing unless CatchUp has found damage. It then stores where the readable history
// ends, so that later loads continue from there and find no damage. It returns what was damaged.
func (c *Copy) Repair(ctx context.Context, turn id.Turn) (damage, err error) {
	if c.damage == nil {
		return nil, nil
	}
	damage = c.damage
	// A chunk must name a session even if nothing could be read.
	end := &pb.Chunk{ClaudeSession: cmp.Or(c.claudeID, uuid.NewString()), Offset: c.stored.offset}
	err = c.append(ctx, turn, &pb.TranscriptEntry{Repair: true, Body: &pb.TranscriptEntry_Chunk{Chunk: end}})
	if err == nil {
		c.damage, c.lastRepair = nil, c.entries
	}
	return damage, err
}

// RepairedAfter reports whether the history was repaired after the entry with that number.
func (c *Copy) RepairedAfter(entry uint64) bool { return c.lastRepair > entry }

func (c *Copy) noteDamage(damage error) { c.damage = cmp.Or(c.damage, damage) }

func (c *Copy) noteMissing(last uint64) {
	c.noteDamage(fmt.Errorf("entries %d to %d are missing", c.entries+1, last))
}

func (c *Copy) apply(entry *pb.TranscriptEntry, load Load) error {
	number := cmp.Or(entry.Number, c.entries+1)
	if number > c.entries+1 {
		c.noteMissing(number - 1)
	} else if number <= c.entries {
		c.noteDamage(fmt.Errorf("entry %d comes after entry %d", number, c.entries))
	}
	c.entries = number

	switch body := entry.Body.(type) {
	case *pb.TranscriptEntry_Grant:
		c.grant(body.Grant)
	case *pb.TranscriptEntry_Attachments:
		c.attachments = append(c.attachments, body.Attachments.Files...)
	case *pb.TranscriptEntry_Chunk:
		load.Release()
		if err := c.checkChunk(body.Chunk); err != nil {
			c.noteDamage(fmt.Errorf("entry %d: %w", number, err))
			return nil
		}
		if entry.Repair {
			c.damage, c.lastRepair = nil, number
		}
		return c.write(body.Chunk, load.Dir)
	}
	return nil
}

func (c *Copy) grant(digest string) {
	if c.grants == nil {
		c.grants = map[string]bool{}
	}
	c.grants[digest] = true
}

// checkChunk fails unless a chunk starts a file, or continues what has been read.
func (c *Copy) checkChunk(chunk *pb.Chunk) error {
	if err := uuid.Validate(chunk.ClaudeSession); err != nil {
		return fmt.Errorf("it names no session of claude's: %w", err)
	}
	switch {
	case chunk.Offset == 0:
		return nil
	case chunk.ClaudeSession != c.claudeID:
		return errors.New("the start of its file is missing")
	case chunk.Offset < 0 || chunk.Offset > c.stored.offset+c.torn:
		return fmt.Errorf("it begins at byte %d, but the history before it has %d", chunk.Offset, c.stored.offset)
	case c.damage != nil && !c.startsLine(chunk.Offset):
		// A lost entry may have replaced the bytes that this chunk would follow.
		return errors.New("it continues a line that may be lost")
	}
	return nil
}

func (c *Copy) startsLine(offset int64) bool {
	file, err := c.folder.open(c.path, os.O_RDONLY)
	if err != nil {
		return false
	}
	defer file.Close()
	var before [1]byte
	_, err = file.ReadAt(before[:], offset-1)
	return err == nil && before[0] == '\n'
}

// write puts a chunk that checkChunk has accepted into the file. An error is a fault of this disk.
func (c *Copy) write(chunk *pb.Chunk, dir string) error {
	if chunk.ClaudeSession != c.claudeID || c.path == "" {
		c.Begin(chunk.ClaudeSession, nil)
		c.path = filepath.Join(dir, c.claudeID+".jsonl")
		if err := c.folder.mkdirAll(dir); err != nil {
			return err
		}
	}
	file, err := c.folder.open(c.path, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Size() < chunk.Offset {
		return fmt.Errorf("%s lacks the start of the stored history", c.path)
	}
	if err := file.Truncate(chunk.Offset); err != nil {
		return err
	}
	if _, err := file.WriteAt(chunk.Data, chunk.Offset); err != nil {
		return err
	}
	whole := min(c.stored.offset, chunk.Offset)
	if end := bytes.LastIndexByte(chunk.Data, '\n'); end >= 0 {
		whole = chunk.Offset + int64(end) + 1
	}
	c.torn = chunk.Offset + int64(len(chunk.Data)) - whole
	c.stored, err = cursorAt(file, whole)
	return err
}
