package snapshot

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats-server/v2/server/archive"
)

// Contents describes a snapshot that has been read to its end.
type Contents struct {
	Meta Meta
	// Declared is the number of messages that the stream had when the snapshot began. Messages is the number
	// in the snapshot, which lacks those that were removed before the server reached them.
	Declared, Messages uint64
}

// Inspect reads the whole snapshot in dir. It fails if the snapshot is damaged or cut short.
func Inspect(dir string) (Contents, error) {
	var c Contents
	meta, err := os.ReadFile(filepath.Join(dir, MetaFile))
	if err != nil {
		return c, err
	}
	if err := json.Unmarshal(meta, &c.Meta); err != nil {
		return c, fmt.Errorf("%s is damaged: %w", MetaFile, err)
	}
	data, err := os.Open(filepath.Join(dir, DataFile))
	if err != nil {
		return c, err
	}
	defer data.Close()
	// The compressed blocks have checksums, so reading them finds changed bytes.
	if err := c.count(archive.NewReader(s2.NewReader(data))); err != nil {
		return c, fmt.Errorf("%s is damaged or cut short, after %d messages: %w", DataFile, c.Messages, err)
	}
	return c, nil
}

// count reads the stream's state, its consumers, its messages in order, and the empty entry at the end.
func (c *Contents) count(entries *archive.Reader) error {
	if first, err := entries.Next(); err != nil {
		return err
	} else if first.Name != "state.json" {
		return errors.New("it does not begin with the stream's state")
	}
	content, err := io.ReadAll(entries)
	if err != nil {
		return err
	}
	var state server.StreamState
	if err := json.Unmarshal(content, &state); err != nil {
		return err
	}
	c.Declared = state.Msgs
	for range state.Consumers {
		if _, err := entries.Next(); err != nil {
			return err
		}
	}
	for last := uint64(0); ; c.Messages++ {
		entry, err := entries.Next()
		switch {
		case err != nil:
			return err
		case entry.Sequence == 0 && entry.HeaderSize+entry.PayloadSize == 0:
			return nil
		case entry.Sequence <= last:
			return fmt.Errorf("message %d follows message %d", entry.Sequence, last)
		}
		last = entry.Sequence
	}
}
