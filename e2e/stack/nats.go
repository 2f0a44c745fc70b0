package stack

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

const (
	nodeConfig = `server_name: %s
listen: %q
authorization { user: stack, password: %q }
jetstream { store_dir: %q, sync_interval: always }
`
	clusterConfig = `cluster {
  name: stack
  listen: %q
  authorization { user: stack, password: %q }
  routes: [%s]
  no_advertise: %t
}
`
)

// startNATS starts nodes that keep their addresses and their data over a restart.
func (s *Stack) startNATS(nodes int) {
	password, addresses := "p"+id.Random(), FreeAddresses(s.t, 2*nodes)
	clients, peers := addresses[:nodes], addresses[nodes:]
	var routes []string
	for i := range nodes {
		routes = append(routes, `"nats://stack:`+password+"@"+peers[i]+`"`)
	}
	s.nodes, s.password = clients, password
	s.URL = s.urlOf(clients)

	for i := range nodes {
		name, dir := fmt.Sprint("node", i), s.t.TempDir()
		disk, storeDir := s.newDisk()
		config := fmt.Sprintf(nodeConfig, name, clients[i], password, storeDir)
		if nodes > 1 {
			// A service that learned the nodes' own addresses would connect around its proxy.
			config += fmt.Sprintf(clusterConfig, peers[i], password, strings.Join(routes, ", "), s.options.Proxies)
		}
		file := filepath.Join(dir, "nats.conf")
		servicetest.Must(s.t, os.WriteFile(file, []byte(config), 0o600))
		s.add(&Member{Kind: NATS, Name: name, Disk: disk}, func() *harness.Process {
			cmd := exec.Command(harness.Binary(s.t, "nats-server"), "-c", file)
			cmd.Env = []string{}
			return harness.Start(s.t, cmd)
		})
	}
}

func (s *Stack) urlOf(addresses []string) string {
	var urls []string
	for _, address := range addresses {
		urls = append(urls, "nats://stack:"+s.password+"@"+address)
	}
	return strings.Join(urls, ",")
}

// FreeAddresses reserves ports until the test ends, against every other stack on
// the machine. They are below those that the system hands out, so that no
// outgoing connection takes one while its node is down.
func FreeAddresses(t testing.TB, n int) (addresses []string) {
	servicetest.Eventually(t, "free ports", func() bool {
		port := 10_000 + rand.N(22_000)
		lock := flock.New(filepath.Join(os.TempDir(), fmt.Sprint("openstation-port-", port)))
		if reserved, _ := lock.TryLock(); !reserved {
			return false
		}
		t.Cleanup(func() {
			_ = os.Remove(lock.Path())
			_ = lock.Close()
		})
		address := fmt.Sprint("127.0.0.1:", port)
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			addresses = append(addresses, address)
		}
		return len(addresses) == n
	})
	return addresses
}
