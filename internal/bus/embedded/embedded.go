// Package embedded runs a workspace's own NATS server inside whichever
// process needs it first. Later processes join that server, and one of them
// takes it over when its host exits.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/workspace"
)

// The files that the server keeps in the state folder.
const (
	lockFile    = "server.lock"    // held by the hosting process
	addressFile = "server.address" // where the host listens
	tokenFile   = "server.token"
)

// noStoreLimit leaves the disk as the only limit. By default NATS fixes a limit from the space that is
// free when it starts, and would keep refusing writes after the operator has made more room.
const noStoreLimit = 1 << 60

// A Server is the embedded server of one state folder, hosted here or joined.
type Server struct {
	dir   string
	token string
	log   *slog.Logger
	lock  *flock.Flock

	stopWatching context.CancelFunc
	watching     sync.WaitGroup

	mu     sync.Mutex
	hosted *server.Server
	closed bool
	// wasConnected is set once this process has reached the server, whoever hosted it.
	wasConnected bool
}

// Open prepares to host or join the server in dir. Nothing starts before the
// first connection.
func Open(dir string, log *slog.Logger) (*Server, error) {
	token, err := workspace.WriteOnce(filepath.Join(dir, tokenFile), id.Random())
	if err != nil {
		return nil, fmt.Errorf("prepare the NATS credential: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{dir: dir, token: token, log: log, lock: flock.New(filepath.Join(dir, lockFile)), stopWatching: cancel}
	s.watching.Go(func() { s.restartAfterWriteError(ctx) })
	return s, nil
}

// Bus says how to reach the server.
func (s *Server) Bus() bus.Server {
	return bus.Server{
		URL:      "nats://embedded",
		Options:  []nats.Option{nats.Token(s.token), nats.SetCustomDialer(s), nats.SkipHostLookup()},
		StoreDir: s.dir,
	}
}

// Dial connects to the server, starting it first if no process hosts it. The
// NATS client calls it for every reconnect, which is what passes the server on.
func (s *Server) Dial(_, _ string) (net.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	conn, err := s.connectLocked()
	s.wasConnected = s.wasConnected || err == nil
	return conn, err
}

func (s *Server) connectLocked() (net.Conn, error) {
	if s.closed {
		return nil, net.ErrClosed
	}
	if s.hosted == nil {
		won, err := s.lock.TryLock()
		if err != nil {
			return nil, fmt.Errorf("lock the state folder: %w", err)
		}
		if !won {
			return s.dialHost()
		}
		s.hosted, err = s.start()
		if err != nil {
			return nil, errors.Join(err, s.lock.Unlock())
		}
	}
	return s.hosted.InProcessConn() // This saves the system calls of a TCP connection.
}

// dialHost connects to the process that hosts the server. A host that has yet to write its address is a
// server that is not up yet.
func (s *Server) dialHost() (net.Conn, error) {
	address, err := os.ReadFile(filepath.Join(s.dir, addressFile))
	if err != nil || len(address) == 0 {
		return nil, nats.ErrNoServers
	}
	return net.DialTimeout("tcp", string(address), 2*time.Second)
}

func (s *Server) start() (*server.Server, error) {
	addressPath := filepath.Join(s.dir, addressFile)
	if err := os.WriteFile(addressPath, nil, 0o600); err != nil {
		return nil, err
	}
	if err := s.prepareFiles(); err != nil {
		return nil, err
	}
	hosted, err := server.NewServer(&server.Options{
		Host:              "127.0.0.1",
		Port:              server.RANDOM_PORT,
		Authorization:     s.token,
		JetStream:         true,
		StoreDir:          s.dir,
		SyncAlways:        true,
		JetStreamMaxStore: noStoreLimit,
		NoSigs:            true,
	})
	if err != nil {
		return nil, fmt.Errorf("start the embedded NATS server: %w", err)
	}
	hosted.SetLogger(logger{s.log}, false, false)
	hosted.Start()
	if !hosted.JetStreamEnabled() || !hosted.ReadyForConnections(time.Minute) {
		hosted.Shutdown()
		return nil, fmt.Errorf("the embedded NATS server did not start: see the log, and check that %s is writable",
			s.dir)
	}
	if err := s.checkRecovered(hosted); err != nil {
		hosted.Shutdown()
		return nil, fmt.Errorf("the embedded NATS server could not open its stores: %w", err)
	}
	if err := os.WriteFile(addressPath, []byte(hosted.Addr().String()), 0o600); err != nil {
		hosted.Shutdown()
		return nil, err
	}
	return hosted, nil
}

// Close stops the server if this process hosts it. Close the connections first.
func (s *Server) Close() error {
	s.stopWatching()
	s.watching.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.hosted == nil {
		return nil
	}
	return s.stopLocked()
}

func (s *Server) stopLocked() error {
	s.hosted.Shutdown()
	s.hosted.WaitForShutdown()
	s.hosted = nil
	return errors.Join(os.Remove(filepath.Join(s.dir, addressFile)), s.lock.Unlock())
}
