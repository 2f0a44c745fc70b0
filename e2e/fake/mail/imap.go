package mail

import (
	"strings"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapserver"
	"github.com/emersion/go-imap/v2/imapserver/imapmemserver"
	"github.com/emersion/go-sasl"

	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

// Deliver puts a mail in the inbox, dated now, and returns its UID.
func (s *Server) Deliver(raw string) uint32 {
	defer s.mu.Change()()
	stored, err := s.user.Append("INBOX", strings.NewReader(raw), &imap.AppendOptions{})
	servicetest.Must(s.t, err)
	return uint32(stored.UID)
}

// Renumber empties the inbox and gives it a new UIDVALIDITY.
func (s *Server) Renumber() {
	s.mu.Lock()
	defer s.mu.Unlock()
	servicetest.Must(s.t, s.user.Delete("INBOX"))
	servicetest.Must(s.t, s.user.Create("INBOX", nil))
	s.hangUp()
}

// SetDown closes the IMAP connections and answers logins with a response code.
// An empty code ends that.
func (s *Server) SetDown(code imap.ResponseCode) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = code
	if code != "" {
		s.hangUp()
	}
}

// Break makes each fetch of a mail's body fail.
func (s *Server) Break(uid uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.broken[uid] = true
}

// Fetched reports whether more of a mail than its header was asked for.
func (s *Server) Fetched(uid uint32) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bodies[uid]
}

func (s *Server) hangUp() {
	for session := range s.sessions {
		session.conn.NetConn().Close()
	}
}

type imapSession struct {
	*imapmemserver.UserSession
	server *Server
	conn   *imapserver.Conn
}

func (s *Server) newIMAPSession(conn *imapserver.Conn) (imapserver.Session, *imapserver.GreetingData, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	session := &imapSession{UserSession: imapmemserver.NewUserSession(s.user), server: s, conn: conn}
	s.sessions[session] = true
	return session, nil, nil
}

func (c *imapSession) Close() error {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	delete(c.server.sessions, c)
	return c.UserSession.Close()
}

func (c *imapSession) Login(username, password string) error {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	if c.server.down != "" {
		return &imap.Error{Type: imap.StatusResponseTypeNo, Code: c.server.down, Text: "Try again later"}
	}
	if c.server.tokens != nil {
		return &imap.Error{Type: imap.StatusResponseTypeNo, Text: "LOGIN failed."}
	}
	return c.server.user.Login(username, password)
}

// AuthenticateMechanisms offers PLAIN even where it always fails, as Exchange Online does.
func (c *imapSession) AuthenticateMechanisms() []string { return []string{sasl.Plain, xoauth2} }

func (c *imapSession) Authenticate(mechanism string) (sasl.Server, error) {
	if mechanism == xoauth2 {
		refusal := &imap.Error{Type: imap.StatusResponseTypeNo, Text: "AUTHENTICATE failed."}
		return xoauth2Server{server: c.server, refusal: refusal, accepted: func() {}}, nil
	}
	return sasl.NewPlainServer(func(_, username, password string) error { return c.Login(username, password) }), nil
}

func (c *imapSession) Select(mailbox string, options *imap.SelectOptions) (*imap.SelectData, error) {
	c.server.mu.Lock()
	needsID := c.server.needsID
	c.server.mu.Unlock()
	if conn, ok := c.conn.NetConn().(*idConn); needsID && (!ok || !conn.identified) {
		return nil, &imap.Error{Type: imap.StatusResponseTypeNo, Text: "EXAMINE Unsafe Login"}
	}
	return c.UserSession.Select(mailbox, options)
}

func (c *imapSession) Fetch(w *imapserver.FetchWriter, mails imap.NumSet, options *imap.FetchOptions) error {
	set, _ := mails.(imap.UIDSet)
	uids, _ := set.Nums()
	broken := false
	c.server.mu.Lock()
	for _, section := range options.BodySection {
		if !section.Peek {
			c.server.t.Error("a fetch would mark mail as read")
		}
		for _, uid := range uids {
			if section.Specifier != imap.PartSpecifierHeader {
				c.server.bodies[uint32(uid)] = true
				broken = broken || c.server.broken[uint32(uid)]
			}
		}
	}
	c.server.mu.Unlock()
	if broken {
		return &imap.Error{
			Type: imap.StatusResponseTypeNo, Code: imap.ResponseCodeCorruption, Text: "The mail is damaged",
		}
	}
	return c.UserSession.Fetch(w, mails, options)
}

// Idle also reports mail that came just before it began, as real servers do.
func (c *imapSession) Idle(w *imapserver.UpdateWriter, stop <-chan struct{}) error {
	for {
		changed := c.server.mu.Changed()
		if err := c.Poll(w, true); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-stop:
			return nil
		}
	}
}
