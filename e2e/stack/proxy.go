package stack

import (
	"net"
	"sync"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

// A Proxy carries one service's TCP connections to the NATS nodes, so that a test can partition that
// service from NATS. It is safe for concurrent use.
type Proxy struct {
	// Addresses has the address on which the proxy listens for each of its targets.
	Addresses []string

	mu sync.Mutex
	// restored is nil unless there is a partition, and is closed when that ends.
	restored chan struct{}
	refuses  bool
	// affected counts the reads that the partition has held back, and the connections that it has closed.
	affected int
	clients  map[net.Conn]bool
}

// NewProxy listens on loopback for each target until the test ends.
func NewProxy(t testing.TB, targets ...string) *Proxy {
	p := &Proxy{clients: map[net.Conn]bool{}}
	t.Cleanup(func() {
		p.Disconnect()
		p.Restore()
	})
	for _, target := range targets {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		servicetest.Must(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		p.Addresses = append(p.Addresses, listener.Addr().String())
		go func() {
			for {
				client, err := listener.Accept()
				if err != nil {
					return
				}
				go p.carry(client, target)
			}
		}()
	}
	return p
}

// Stall stops passing bytes in both directions, and leaves the connections open. As with TCP on a
// network that drops packets, what was sent meanwhile arrives after Restore.
func (p *Proxy) Stall() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.restored == nil {
		p.restored = make(chan struct{})
	}
}

// Disconnect closes every connection, and closes each new one at once until Restore.
func (p *Proxy) Disconnect() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refuses = true
	for client := range p.clients {
		p.affected++
		_ = client.Close() // It may be closed already.
	}
}

// Affected reports whether the present partition has held back any bytes or closed any connection.
func (p *Proxy) Affected() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.affected > 0
}

// Restore ends the partition.
func (p *Proxy) Restore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.restored != nil {
		close(p.restored)
	}
	p.restored, p.refuses, p.affected = nil, false, 0
}

func (p *Proxy) carry(client net.Conn, target string) {
	defer client.Close()
	if !p.admit(client) {
		return
	}
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.clients, client)
	}()
	server, err := net.DialTimeout("tcp", target, 2*time.Second)
	if err != nil {
		return
	}
	defer server.Close()
	var toServer sync.WaitGroup
	toServer.Go(func() { p.forward(client, server) })
	p.forward(server, client)
	toServer.Wait()
}

func (p *Proxy) admit(client net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.refuses {
		p.affected++
		return false
	}
	p.clients[client] = true
	return true
}

// forward copies one direction until its source ends, and then closes its destination. A stall holds
// back that close too.
func (p *Proxy) forward(from, to net.Conn) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		p.awaitRestored()
		if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
			return
		}
	}
}

func (p *Proxy) awaitRestored() {
	p.mu.Lock()
	restored := p.restored
	if restored != nil {
		p.affected++
	}
	p.mu.Unlock()
	if restored != nil {
		<-restored
	}
}
