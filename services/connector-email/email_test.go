package email

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/emersion/go-imap/v2/imapserver"
	"github.com/emersion/go-imap/v2/imapserver/imapmemserver"
	"github.com/emersion/go-smtp"

	"github.com/openstation-dev/openstation/internal/mail"
	"github.com/openstation-dev/openstation/internal/servicetest"
)

func TestOnlyLoopbackGoesWithoutTLS(t *testing.T) {
	for url, want := range map[string]security{
		"imaps://127.0.0.1": implicitTLS, "imap://mail.example": startTLS, "imap://localhost.example": startTLS,
		"imap://127.0.0.1:1143": loopbackOnly, "imap://[::1]": loopbackOnly,
	} {
		if e, err := parseEndpoint(url, "imap", "143", "993"); err != nil || e.security != want {
			t.Errorf("%s: got %d, %v", url, e.security, err)
		}
	}
	for _, url := range []string{"mail.example:993", "smtps://mail.example", "imaps://a:canary@mail.example"} {
		if _, err := parseEndpoint(url, "imap", "143", "993"); err == nil || strings.Contains(err.Error(), "canary") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}

// relay is an SMTP session that wants no login.
type relay struct{ smtp.Session }

func (relay) Reset()        {}
func (relay) Logout() error { return nil }

func TestStartTLSIsRequired(t *testing.T) {
	borrowed := httptest.NewTLSServer(nil) // for its certificate
	borrowed.Close()
	roots := x509.NewCertPool()
	roots.AddCert(borrowed.Certificate())
	listen := func(protocol string, serve func(net.Listener) error) endpoint {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		servicetest.Must(t, err)
		t.Cleanup(func() { listener.Close() })
		go func() { _ = serve(listener) }()
		host, port, _ := net.SplitHostPort(listener.Addr().String())
		return endpoint{protocol: protocol, host: host, port: port, security: startTLS, roots: roots}
	}
	users := imapmemserver.New()
	users.AddUser(imapmemserver.NewUser("notes", "secret"))
	for _, config := range []*tls.Config{nil, {Certificates: borrowed.TLS.Certificates}} {
		inbox := imapserver.New(&imapserver.Options{
			TLSConfig: config, InsecureAuth: config == nil,
			NewSession: func(*imapserver.Conn) (imapserver.Session, *imapserver.GreetingData, error) {
				return users.NewSession(), nil, nil
			},
		})
		submission := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return relay{}, nil }))
		submission.TLSConfig = config
		a := account{address: "notes@x.org", username: "notes", password: "secret", imap: listen("imap", inbox.Serve), smtp: listen("smtp", submission.Serve)}
		for _, err := range []error{a.checkIMAP(t.Context()), a.checkSMTP(t.Context())} {
			_, fatal := errors.AsType[setupError](err)
			if config == nil && (!fatal || !strings.Contains(err.Error(), "does not offer STARTTLS")) || config != nil && err != nil {
				t.Errorf("STARTTLS offered: %t; got %v", config != nil, err)
			}
		}
	}
}

func TestMemoryStaysSmallAndTellsOldFromNew(t *testing.T) {
	var m memory
	at := func(i int) sighting { return sighting{Print: fmt.Sprint(i), Arrived: int64(1000 + i/3)} }
	for i := range 500 {
		if m.has(at(i)) {
			t.Fatalf("mail %d is old before it came", i)
		}
		m.add(at(i))
	}
	for i := range 500 {
		if !m.has(at(i)) || len(m.Recent) > remembered {
			t.Fatalf("mail %d is forgotten, or %d are kept", i, len(m.Recent))
		}
	}
}

func TestInterpret(t *testing.T) {
	for _, c := range []struct {
		body                 string
		first                bool
		text, quote, problem string
	}{
		{"/help", true, "/help", "Subject: Plans", ""},
		{"Sent from my iPhone", true, "Plans", "", ""},
		{"yes\n> old", false, "yes", "", ""},
		{"> old", false, "", "", mailEmpty},
		{"os:once:0123456789\n\nBest,\nAda", false, "os:once:0123456789", "", ""},
		{"no\n> os:once:0123456789", false, "no", "", ""},
		{"see\nBegin forwarded message:\nhi", false, "see", "Subject: Plans\n\nBegin forwarded message:\nhi", ""},
	} {
		got := account{address: "notes@x.org"}.interpret(mail.Header{Subject: "Plans"}, []byte("A: b\n\n"+c.body), c.first)
		if got.text != c.text || got.quote.GetText() != c.quote || got.problem != c.problem {
			t.Errorf("%q: got %+v", c.body, got)
		}
	}
}
