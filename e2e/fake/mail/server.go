// Package mail is a mail provider on loopback: one account's inbox over IMAP,
// and a submission server that keeps what it is sent and fails the test on a
// mail that is not well formed.
package mail

import (
	"fmt"
	"net"
	"testing"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapserver"
	"github.com/emersion/go-imap/v2/imapserver/imapmemserver"
	"github.com/emersion/go-smtp"

	"github.com/openstation-dev/openstation/e2e/fake/internal/monitor"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

// The account.
const (
	Address    = "notes@station.example"
	Password   = "canary-mail-password"
	AuthservID = "mx.station.example"
)

// maxLine is the longest SMTP line, which is the one that carries an access token (RFC 4954, section 4).
const maxLine = 12288

// A Server is safe for concurrent use, and stops with its test.
type Server struct {
	// IMAP and SMTP are the servers' URLs.
	IMAP, SMTP string

	t    testing.TB
	user *imapmemserver.User

	mu       monitor.Mutex
	sessions map[*imapSession]bool
	down     imap.ResponseCode
	needsID  bool
	tokens   map[string]bool // the valid access tokens; nil while the account takes a password
	issued   int             // how many tokens were issued
	broken   map[uint32]bool
	bodies   map[uint32]bool
	refuse   func(Sent) error
	sent     map[string][]Sent // by recipient
}

// Start starts both servers, with an empty inbox.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{
		t: t, user: imapmemserver.NewUser(Address, Password),
		sessions: map[*imapSession]bool{}, broken: map[uint32]bool{}, bodies: map[uint32]bool{},
		sent: map[string][]Sent{},
	}
	servicetest.Must(t, s.user.Create("INBOX", nil))

	inbox := imapserver.New(&imapserver.Options{NewSession: s.newIMAPSession, InsecureAuth: true, Logger: quiet{}})
	s.IMAP = "imap://" + serve(t, func(l net.Listener) error { return inbox.Serve(idListener{l}) })
	submission := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) {
		return &smtpSession{server: s}, nil
	}))
	submission.AllowInsecureAuth, submission.MaxLineLength = true, maxLine
	s.SMTP = "smtp://" + serve(t, submission.Serve)
	t.Cleanup(func() {
		inbox.Close()
		submission.Close()
	})
	return s
}

// Connector returns the account's entry under `connectors`, as one line of YAML.
func (s *Server) Connector() string {
	return fmt.Sprintf("email: {address: %s, imap: %q, smtp: %q, password: %s, authserv_id: %s}",
		Address, s.IMAP, s.SMTP, Password, AuthservID)
}

func serve(t testing.TB, accept func(net.Listener) error) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	servicetest.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() { _ = accept(listener) }() // It ends when the listener closes.
	return listener.Addr().String()
}

// quiet discards the server's log, which reports each connection that a test closes.
type quiet struct{}

func (quiet) Printf(string, ...any) {}
