package sandbox

import (
	"fmt"
	"os"

	"github.com/openstation-dev/openstation/services/executor/internal/sandbox/launcher"
)

// These are the versions of Landlock that add something that the sandbox uses.
const (
	abiFiles       = 1
	abiTruncation  = 3 // `required` needs this one.
	abiTCP         = 4
	abiSignals     = 6
	abiUnixSockets = 9
	abiUDP         = 10
)

// A Machine is what decides how far confinement can go.
type Machine struct {
	// ABI is the kernel's version of Landlock, or zero if it has none.
	ABI int
	// Root means that the executor runs as root.
	Root bool
}

// ThisMachine asks the kernel.
func ThisMachine() Machine { return Machine{ABI: launcher.KernelABI(), Root: os.Geteuid() == 0} }

// Confines reports whether the machine can limit which files a process uses.
func (m Machine) Confines() bool { return m.ABI >= abiFiles }

func (m Machine) String() string {
	if !m.Confines() {
		return "no Landlock"
	}
	return fmt.Sprintf("Landlock ABI %d", m.ABI)
}

// Gaps returns what the sandbox cannot stop on this machine, though it can on others. The gaps have
// no place in a file. LimitsNetwork says whether any agent or handler has a `network` list.
func (m Machine) Gaps(limitsNetwork bool) (gaps []Gap) {
	add := func(applies, blocking bool, message, fix string) {
		if applies {
			gap := Gap{Blocking: blocking}
			gap.Message, gap.Fix = message, fix
			gaps = append(gaps, gap)
		}
	}
	if !m.Confines() {
		add(true, true, "this machine has no Landlock, so scripts can reach every file and host that their user can",
			"run the executor on Linux 6.2 or later, with Landlock in the kernel's lsm list")
		return gaps
	}
	needs := func(abi int) string { return fmt.Sprintf("use a kernel with Landlock ABI %d or later", abi) }
	add(m.ABI < abiTruncation, true, "scripts can empty any file that their user owns", needs(abiTruncation))
	add(m.ABI < abiTCP && limitsNetwork, false, "`network` binds only the programs that obey HTTPS_PROXY", needs(abiTCP))
	add(m.ABI < abiSignals, false, "scripts can send signals to the executor and to other turns", needs(abiSignals))
	add(m.ABI < abiUnixSockets, false,
		"scripts can use Unix sockets, and Docker's or a session bus gives them full access",
		"run as a user that may use neither, or "+needs(abiUnixSockets))
	add(m.ABI < abiUDP && limitsNetwork, false, "`network` does not limit UDP, which includes DNS", needs(abiUDP))
	add(m.Root, false, "scripts run as root, so they can read all of /etc and change the mode of root's files",
		"run the executor as an ordinary user")
	return gaps
}
