package stack

import (
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/openstation-dev/openstation/e2e/harness"
)

const nodeIsReady = "Server is ready"

// A Member is one process of the stack. After a restart it refers to the new process.
// It is not safe for concurrent use.
type Member struct {
	*harness.Process
	Kind Kind
	// Name is a NATS node's server name.
	Name string
	// Proxy and Disk are nil unless the stack's options give the member one.
	Proxy *Proxy
	Disk  *Disk
	// Processes lists every process that the member has had, oldest first.
	Processes []*harness.Process

	start func() *harness.Process
}

// Start starts the member again after its process has ended, and does not wait for it.
func (m *Member) Start() {
	m.Process = m.start()
	m.Processes = append(m.Processes, m.Process)
}

// Freeze suspends the process, but not its children, until Thaw.
func (m *Member) Freeze() { _ = m.Signal(syscall.SIGSTOP) } // It fails only if the process has ended.

// Thaw resumes a frozen process.
func (m *Member) Thaw() { _ = m.Signal(syscall.SIGCONT) }

// AwaitReady waits until a service can work, or until a node takes connections.
func (m *Member) AwaitReady() {
	if m.Kind == NATS {
		m.AwaitLog(nodeIsReady)
	} else {
		m.Process.AwaitReady()
	}
}

var adminAddress = regexp.MustCompile(`serving health and metrics.*?(127\.0\.0\.1:\d+)`)

// Readiness asks /readyz once, and returns its status and body. The status is zero if no answer comes
// within the timeout. A node has the status 200 once it has taken connections.
func (m *Member) Readiness(timeout time.Duration) (status int, body string) {
	if m.Kind == NATS && strings.Contains(m.Log(), nodeIsReady) {
		return http.StatusOK, ""
	}
	address := adminAddress.FindStringSubmatch(m.Log())
	if address == nil {
		return 0, ""
	}
	response, err := (&http.Client{Timeout: timeout}).Get("http://" + address[1] + "/readyz")
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, ""
	}
	return response.StatusCode, strings.TrimSpace(string(content))
}
