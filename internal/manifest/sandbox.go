package manifest

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/openstation-dev/openstation/internal/lazy"
)

// SandboxMode says whether an executor confines the processes that it starts.
type SandboxMode string

// The values of executor.sandbox.
const (
	SandboxOff      SandboxMode = "off"
	SandboxAuto     SandboxMode = "auto"     // confine as far as the machine allows
	SandboxRequired SandboxMode = "required" // refuse to start unless confinement works
)

// On reports whether the mode asks for a sandbox.
func (mode SandboxMode) On() bool { return mode == SandboxAuto || mode == SandboxRequired }

// Sandbox says what the confined processes of an agent or an inbound handler may
// reach, beyond what the sandbox always allows.
type Sandbox struct {
	// Read and Write hold paths as written: absolute, starting with ~/, or
	// relative to the workspace.
	Read, Write []string
	// Network holds each allowed address as host:port, in lower case. It is nil when
	// the key was left out, which allows any host. An empty list allows none.
	Network []string
}

// LimitsNetwork reports whether only the addresses in Network may be reached.
func (s Sandbox) LimitsNetwork() bool { return s.Network != nil }

func (v value) sandboxMode() SandboxMode {
	switch word := strings.ToLower(v.word()); word {
	case string(SandboxAuto), string(SandboxRequired):
		return SandboxMode(word)
	case string(SandboxOff), "false", "": // A YAML 1.1 formatter rewrites an unquoted off as false.
	default:
		v.fail(fmt.Sprintf("is %q", word), "write off, auto or required")
	}
	return SandboxOff
}

func decodeSandbox(v value) (s Sandbox) {
	if v.node.Value != "" && !v.isMapping() {
		v.fail("must be a mapping",
			"give it `read`, `write` or `network`; `executor: {sandbox: auto}` turns the sandbox on")
		return s
	}
	v.fields(keys{
		"read":    into(&s.Read, listOf(value.sandboxPath)),
		"write":   into(&s.Write, listOf(value.sandboxPath)),
		"network": into(&s.Network, listOf(value.networkAddress)),
	})
	return s
}

func (v value) sandboxPath() string {
	switch path := v.word(); {
	case strings.Contains(path, "${") || strings.HasPrefix(path, "$"):
		v.fail("cannot use a variable", "write the path itself; ~/ stands for the home folder")
	case strings.Contains(path, "*"):
		v.fail(fmt.Sprintf("is the pattern %q, not a path", path), "name a file, or a folder for everything in it")
	case strings.HasPrefix(path, "~") && !strings.HasPrefix(path, "~/"):
		v.fail(fmt.Sprintf("is %q", path), "start the path with ~/ for the home folder, or write it in full")
	case strings.Contains(path, "\x00"):
		v.fail(fmt.Sprintf("is %q, which is not a path", path), "remove the NUL character")
	default:
		return path
	}
	return ""
}

var hostName = lazy.Compile(`^[a-z0-9_]([a-z0-9_-]*[a-z0-9])?(\.[a-z0-9_]([a-z0-9_-]*[a-z0-9])?)*$`)

// allOrNone matches the words that are valid host names, but are meant to allow every host or none.
var allOrNone = lazy.Compile(`(?i)^(true|false|yes|no|on|off|all|any|none)$`)

// networkAddress reads HOST or HOST:PORT, and returns host:port.
func (v value) networkAddress() string {
	text := v.word()
	if text == "" {
		return ""
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"), "443"
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	ip, ipErr := netip.ParseAddr(host)
	if ipErr == nil {
		host = ip.String()
	}
	switch number, err := strconv.ParseUint(port, 10, 16); {
	case strings.Contains(text, "*"):
		v.fail(fmt.Sprintf("is the pattern %q, not a host", text),
			"list each host, or leave `network` out to allow any host")
	case allOrNone.MatchString(text):
		v.fail(fmt.Sprintf("is %q, which is not a host", text),
			"write `network: []` to allow no host, or leave `network` out to allow any")
	case err != nil || number == 0 || ipErr != nil && !hostName.MatchString(host):
		v.fail(fmt.Sprintf("is %q, which is not a host", text),
			"write a host such as api.example.com, which means port 443, or db.example.com:5432")
	default:
		return net.JoinHostPort(host, strconv.FormatUint(number, 10))
	}
	return ""
}
