package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/openstation-dev/openstation/internal/bus/snapshot"
)

// NATS leaves the bytes of deleted, purged and overwritten messages in its files, and has no request that
// removes them. A rewrite copies each stream's live messages, with their sequences and times, to new files.

// The names that a rewrite uses in the state folder.
const (
	rewriteRequestFile = "server.rewrite"
	rewriteDir         = "rewrite"
)

// rewriteRequestTimeout limits each request to the two servers of a rewrite.
const rewriteRequestTimeout = time.Minute

// RequestRewrite makes the next process that starts the server in dir first remove all deleted data from
// the server's files.
func RequestRewrite(dir string) error {
	if err := os.WriteFile(filepath.Join(dir, rewriteRequestFile), nil, 0o600); err != nil {
		return err
	}
	return syncPath(dir)
}

// RewritePending reports whether a rewrite was requested and has not succeeded yet.
func RewritePending(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, rewriteRequestFile))
	return !errors.Is(err, fs.ErrNotExist)
}

// prepareFiles runs before the server starts. A rewrite that fails is not an error, because the old files
// still work. A process that takes the server over does no rewrite, because its turns may be running.
func (s *Server) prepareFiles() error {
	if err := s.cleanUpRewrite(); err != nil || s.wasConnected || !RewritePending(s.dir) {
		return err
	}
	began := time.Now()
	s.log.Info("rewriting the embedded NATS server's files, to remove erased data")
	if err := s.rewrite(); err != nil {
		s.log.Error("erased data is still in the embedded NATS server's files, and the next start tries again",
			"error", err)
	} else {
		s.log.Info("rewrote the embedded NATS server's files", "took", time.Since(began).Round(time.Millisecond))
	}
	return s.cleanUpRewrite()
}

func (s *Server) rewrite() error {
	copies := filepath.Join(s.dir, rewriteDir, "new")
	copied, copyErr := s.copyStreams(copies)
	for _, name := range copied {
		if err := s.replaceStream(name, filepath.Join(streamsDir(copies), name)); err != nil {
			return err
		}
	}
	if err := errors.Join(copyErr, s.cleanUpRewrite()); err != nil {
		return err
	}
	return os.Remove(filepath.Join(s.dir, rewriteRequestFile))
}

// copyStreams copies the streams to a second server with its files in dir. It returns the streams whose
// copies are complete, also when others have failed.
func (s *Server) copyStreams(dir string) (copied []string, err error) {
	source, stopSource, err := s.startPrivate(s.dir)
	if err != nil {
		return nil, err
	}
	defer stopSource()
	target, stopTarget, err := s.startPrivate(dir)
	if err != nil {
		return nil, err
	}
	defer stopTarget()
	// The folders are listed, so that a stream which the server could not open counts as a failure.
	folders, err := readDir(streamsDir(s.dir))
	for _, folder := range folders {
		snapshotDir := filepath.Join(s.dir, rewriteDir, "snapshot")
		if failure := copyStream(source, target, folder.Name(), snapshotDir); failure != nil {
			err = errors.Join(err, fmt.Errorf("copy %s: %w", folder.Name(), failure))
		} else {
			copied = append(copied, folder.Name())
		}
	}
	return copied, err
}

func copyStream(source, target snapshot.Client, name, snapshotDir string) error {
	defer os.RemoveAll(snapshotDir)
	original, err := source.Take(context.Background(), name, snapshotDir)
	if err != nil {
		return err
	}
	restored, err := target.Restore(context.Background(), original, snapshotDir)
	if err == nil && restored.LastSeq != original.State.LastSeq {
		return fmt.Errorf("the copy ends at sequence %d, and the original at %d", restored.LastSeq, original.State.LastSeq)
	}
	return err
}

// startPrivate starts a server that no other process can reach.
func (s *Server) startPrivate(dir string) (client snapshot.Client, stop func(), _ error) {
	private, err := server.NewServer(&server.Options{
		DontListen: true, JetStream: true, StoreDir: dir, JetStreamMaxStore: noStoreLimit, NoSigs: true,
	})
	if err != nil {
		return client, nil, err
	}
	private.SetLogger(logger{s.log}, false, false)
	private.Start()
	var conn *nats.Conn
	stop = func() {
		conn.Close()
		private.Shutdown()
		private.WaitForShutdown()
	}
	if !private.JetStreamEnabled() || !private.ReadyForConnections(time.Minute) {
		stop()
		return client, nil, fmt.Errorf("a NATS server did not start in %s", dir)
	}
	if conn, err = nats.Connect("", nats.InProcessServer(private)); err != nil {
		stop()
	}
	return snapshot.Client{Conn: conn, Timeout: rewriteRequestTimeout}, stop, err
}

// replaceStream moves a stream's folder aside, and puts a copy in its place.
func (s *Server) replaceStream(name, copyDir string) error {
	err := filepath.WalkDir(copyDir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, syncPath(path))
	})
	if err := errors.Join(err, os.MkdirAll(s.replacedDir(), 0o700)); err != nil {
		return err
	}
	live := filepath.Join(streamsDir(s.dir), name)
	if err := os.Rename(live, filepath.Join(s.replacedDir(), name)); err != nil {
		return err
	}
	return os.Rename(copyDir, live)
}

// cleanUpRewrite deletes what a rewrite has left. If the rewrite ended between the two moves of a stream,
// it first moves the original back.
func (s *Server) cleanUpRewrite() error {
	replaced, err := readDir(s.replacedDir())
	for _, folder := range replaced {
		live := filepath.Join(streamsDir(s.dir), folder.Name())
		_, failure := os.Stat(live)
		if errors.Is(failure, fs.ErrNotExist) {
			failure = os.Rename(filepath.Join(s.replacedDir(), folder.Name()), live)
		}
		err = errors.Join(err, failure)
	}
	if len(replaced) > 0 {
		err = errors.Join(err, syncPath(streamsDir(s.dir)))
	}
	if err != nil {
		return fmt.Errorf("finish rewriting the embedded NATS server's files: %w", err)
	}
	return os.RemoveAll(filepath.Join(s.dir, rewriteDir))
}

func (s *Server) replacedDir() string { return filepath.Join(s.dir, rewriteDir, "old") }

// streamsDir returns the folder in which a server with that store folder keeps one folder for each stream.
func streamsDir(storeDir string) string {
	return filepath.Join(storeDir, server.JetStreamStoreDir, server.DEFAULT_GLOBAL_ACCOUNT, "streams")
}

// readDir treats a missing folder as empty.
func readDir(dir string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
