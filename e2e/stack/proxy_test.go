package stack

import (
	"io"
	"net"
	"testing"

	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

func TestAProxyDelaysBytesInAStallAndClosesInADisconnect(t *testing.T) {
	echo, err := net.Listen("tcp", "127.0.0.1:0")
	servicetest.Must(t, err)
	defer echo.Close()
	go func() {
		for conn, err := echo.Accept(); err == nil; conn, err = echo.Accept() {
			go io.Copy(conn, conn) //nolint:errcheck // The client sees a failure.
		}
	}()
	p := NewProxy(t, echo.Addr().String())
	// send returns a channel that gets the echo of a byte, or "" if the connection ends first.
	send := func() <-chan string {
		conn, err := net.Dial("tcp", p.Addresses[0])
		servicetest.Must(t, err)
		echoed := make(chan string, 1)
		go func() {
			defer conn.Close()
			_, _ = conn.Write([]byte("x")) // The read fails too.
			got, _ := io.ReadAll(io.LimitReader(conn, 1))
			echoed <- string(got)
		}()
		return echoed
	}
	testkit.Equal(t, servicetest.Receive(t, "the echo", send()), "x", "the echo")

	p.Stall()
	late := send()
	servicetest.Eventually(t, "the stall to hold back the byte", p.Affected)
	testkit.Equal(t, len(late), 0, "the echoes during a stall")
	p.Restore()
	testkit.Equal(t, servicetest.Receive(t, "the echo", late), "x", "the echo after a stall")

	p.Disconnect()
	testkit.Equal(t, servicetest.Receive(t, "the close", send()), "", "the echo during a disconnect")
	p.Restore()
	testkit.Equal(t, servicetest.Receive(t, "the echo", send()), "x", "the echo after a disconnect")
}
