package servicetest

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

// A SlowDisk delays the writes to key-value stores as NATS does on a slow disk: each store takes its
// writes one at a time and in order, whichever service sent them. Other messages are not delayed.
type SlowDisk struct {
	server nats.CustomDialer
	delay  atomic.Int64

	mu sync.Mutex
	// lastWrite holds, by store, a channel that is closed when its latest write has gone to the server.
	lastWrite map[string]chan struct{}
}

// UseSlowDisk routes the services that connect from now on through a disk that has no delay yet.
func (f *Fixture) UseSlowDisk() *SlowDisk {
	var options nats.Options
	for _, option := range f.Server.Options {
		Must(f.t, option(&options))
	}
	disk := &SlowDisk{server: options.CustomDialer, lastWrite: map[string]chan struct{}{}}
	f.Server.Options = append(f.Server.Options, nats.SetCustomDialer(disk))
	return disk
}

// SetDelay sets how long each write takes.
func (d *SlowDisk) SetDelay(delay time.Duration) { d.delay.Store(int64(delay)) }

// Dial implements nats.CustomDialer.
func (d *SlowDisk) Dial(network, address string) (net.Conn, error) {
	server, err := d.server.Dial(network, address)
	if err != nil {
		return nil, err
	}
	client, proxy := net.Pipe()
	go func() {
		defer proxy.Close()
		_, _ = io.Copy(proxy, server) // The client sees the connection close.
	}()
	go func() {
		defer server.Close()
		d.forward(bufio.NewReader(proxy), server)
	}()
	return client, nil
}

// forward passes on the client's protocol messages until the connection ends.
func (d *SlowDisk) forward(client *bufio.Reader, server net.Conn) {
	for {
		message, err := client.ReadBytes('\n')
		if err != nil {
			return
		}
		words := bytes.Fields(message)
		if len(words) > 2 && bytes.HasSuffix(words[0], []byte("PUB")) {
			size, _ := strconv.Atoi(string(words[len(words)-1])) // The NATS client always sends a number.
			payload := make([]byte, size+len("\r\n"))
			if _, err := io.ReadFull(client, payload); err != nil {
				return
			}
			message = append(message, payload...)
			if subject := bytes.Split(words[1], []byte(".")); string(subject[0]) == "$KV" {
				d.enqueue(string(subject[1]), message, server)
				continue
			}
		}
		_, _ = server.Write(message) // A broken connection also ends the reads.
	}
}

func (d *SlowDisk) enqueue(store string, message []byte, server net.Conn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	previous, done := d.lastWrite[store], make(chan struct{})
	d.lastWrite[store] = done
	go func() {
		defer close(done)
		if previous != nil {
			<-previous
		}
		time.Sleep(time.Duration(d.delay.Load()))
		_, _ = server.Write(message) // A broken connection also ends the reads.
	}()
}
