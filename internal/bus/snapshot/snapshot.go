// Package snapshot copies a JetStream stream to a folder and back, in the layout of `nats stream backup`.
// It needs NATS 2.15 or later.
//
// The jsm.go library does the same, but it parses many templates at the start of every process that links it.
package snapshot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// The files in a snapshot's folder.
const (
	DataFile = "stream.arc.s2"
	MetaFile = "backup.json"
)

const (
	uploadChunkBytes = 64 << 10
	// finishTimeout is how long the server may work on a restore after it has the last chunk.
	finishTimeout = time.Hour
)

// Meta is the content of MetaFile: the stream's configuration, and its state when the snapshot began.
type Meta = server.JSApiStreamRestoreRequest

// A Client takes and restores snapshots on one server.
type Client struct {
	Conn *nats.Conn
	// Timeout limits the wait for each answer and each chunk. A server that stops sends no error.
	Timeout time.Duration
}

// Take saves a stream without its consumers into dir. It replaces a snapshot that is there.
func (c Client) Take(ctx context.Context, stream, dir string) (Meta, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return Meta{}, err
	}
	chunks, err := c.Conn.SubscribeSync(c.Conn.NewInbox())
	if err != nil {
		return Meta{}, err
	}
	defer chunks.Unsubscribe() //nolint:errcheck // It only fails if the connection has closed.

	request, err := json.Marshal(server.JSApiStreamSnapshotRequest{DeliverSubject: chunks.Subject, NoConsumers: true})
	if err != nil {
		return Meta{}, err
	}
	answer, err := c.request(ctx, fmt.Sprintf(server.JSApiStreamSnapshotT, stream), request, c.Timeout)
	if err != nil {
		return Meta{}, err
	}
	data, err := os.Create(filepath.Join(dir, DataFile))
	if err != nil {
		return Meta{}, err
	}
	if err := errors.Join(c.download(ctx, chunks, data), data.Close()); err != nil {
		return Meta{}, err
	}
	content, err := json.MarshalIndent(answer.Meta, "", "  ")
	if err != nil {
		return Meta{}, err
	}
	return answer.Meta, os.WriteFile(filepath.Join(dir, MetaFile), content, 0o600)
}

// download acknowledges each chunk, which lets the server send another. An empty message ends the snapshot.
func (c Client) download(ctx context.Context, chunks *nats.Subscription, to io.Writer) error {
	for {
		wait, cancel := within(ctx, c.Timeout)
		chunk, err := chunks.NextMsgWithContext(wait)
		err = explain(wait, err)
		cancel()
		if err != nil {
			return err
		}
		if len(chunk.Data) == 0 {
			if status := chunk.Header.Get("Status"); status != "" && status != "204" {
				return fmt.Errorf("the server ended the snapshot: %s %s", status, chunk.Header.Get("Description"))
			}
			return nil
		}
		if chunk.Reply != "" {
			err = chunk.Respond(nil)
		}
		if _, failed := to.Write(chunk.Data); err != nil || failed != nil {
			return errors.Join(err, failed)
		}
	}
}

// Restore creates the stream that meta describes from the snapshot in dir, and returns the new stream's state.
func (c Client) Restore(ctx context.Context, meta Meta, dir string) (none server.StreamState, _ error) {
	data, err := os.Open(filepath.Join(dir, DataFile))
	if err != nil {
		return none, err
	}
	defer data.Close()
	request, err := json.Marshal(meta)
	if err != nil {
		return none, err
	}
	upload, err := c.request(ctx, fmt.Sprintf(server.JSApiStreamRestoreT, meta.Config.Name), request, c.Timeout)
	if err != nil {
		return none, err
	}
	chunk := make([]byte, min(uploadChunkBytes, c.Conn.MaxPayload()))
	for {
		n, err := data.Read(chunk)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return none, err
		}
		if _, err := c.request(ctx, upload.DeliverSubject, chunk[:n], c.Timeout); err != nil {
			return none, err
		}
	}
	created, err := c.request(ctx, upload.DeliverSubject, nil, finishTimeout)
	if err == nil && created.Config.Name != meta.Config.Name {
		err = errors.New("the server did not confirm the new stream")
	}
	return created.State, err
}

// An answer has the fields that this package reads from any of the server's answers.
type answer struct {
	Meta
	DeliverSubject string           `json:"deliver_subject"`
	Error          *server.ApiError `json:"error"`
}

// request returns the error in the server's answer, if it has one. The answer to a chunk is empty.
func (c Client) request(ctx context.Context, subject string, body []byte, timeout time.Duration) (a answer, _ error) {
	ctx, cancel := within(ctx, timeout)
	defer cancel()
	reply, err := c.Conn.RequestWithContext(ctx, subject, body)
	if err != nil || len(reply.Data) == 0 {
		return a, explain(ctx, err)
	}
	if err := json.Unmarshal(reply.Data, &a); err != nil {
		return a, fmt.Errorf("the server answered %.200q: %w", reply.Data, err)
	}
	if a.Error != nil {
		return a, a.Error
	}
	return a, nil
}

func within(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the server sent nothing for %s", timeout))
}

// explain replaces an error with the reason why ctx has ended, if it has.
func explain(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
