// Command openstation-healthcheck asks the service beside it whether it is
// ready. It is the probe for images that have no shell and no curl.
package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"
)

// envAddress repeats service.EnvAdminAddr, to keep NATS out of this binary.
const envAddress = "OPENSTATION_ADMIN_ADDR"

func main() {
	if err := check(os.Getenv(envAddress)); err != nil {
		fmt.Fprintln(os.Stderr, "not ready:", err)
		os.Exit(1)
	}
}

func check(address string) error {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return fmt.Errorf("%s is %q: use a host and a port", envAddress, address)
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	// An empty transport uses no proxy, whatever the service's environment names.
	client := &http.Client{Timeout: 4 * time.Second, Transport: &http.Transport{}}
	response, err := client.Get("http://" + net.JoinHostPort(host, port) + "/readyz")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 4096)) // The status says enough without it.
		return fmt.Errorf("%s: %s", response.Status, strings.TrimSpace(string(reason)))
	}
	return nil
}
