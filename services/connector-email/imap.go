package email

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"
	"github.com/emersion/go-sasl"

	"github.com/openstation-dev/openstation/internal/lazy"
)

const (
	// idleFor limits one IDLE command, so that a dead connection is noticed.
	idleFor = 2 * time.Minute
	// pollEvery is how often a server without IDLE is asked for new mail.
	pollEvery    = 10 * time.Second
	fetchTimeout = 10 * time.Minute

	maxHeader = 256 << 10
	// maxMail has room for an attachment of the largest size, in base64.
	maxMail = 75 << 20
)

// errGone means that a mail was deleted or moved after it was listed.
var errGone = errors.New("it is no longer in the inbox")

// A mailbox is a logged-in IMAP connection.
type mailbox struct {
	link
	client  *imapclient.Client
	changed chan struct{} // signals that the server reported a change in the inbox
}

// openMailbox logs in, and identifies the client if the server offers the ID command (RFC 2971).
// Some servers open no mailbox for a client that has not sent it.
func (a account) openMailbox(ctx context.Context) (*mailbox, error) {
	m, err := a.loginIMAP(ctx)
	if err != nil {
		return nil, err
	}
	if err := m.within(ctx, commandTimeout, m.identify); err != nil {
		// The library closes the connection on some valid answers to ID, such as one with a NIL value.
		m.Close()
		return a.loginIMAP(ctx)
	}
	return m, nil
}

func (a account) loginIMAP(ctx context.Context) (*mailbox, error) {
	var m *mailbox
	err := a.withCredential(ctx, func(c credential) error {
		conn, err := a.imap.dial(ctx)
		if err != nil {
			return a.imap.explain(err)
		}
		m = &mailbox{link: conn, changed: make(chan struct{}, 1)}
		if err := m.within(ctx, commandTimeout, func() error { return m.login(a, c) }); err != nil {
			m.Close()
			return a.imap.explain(err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return m, nil
}

// identify sends ID if it is offered. A server that refuses the command is still used.
func (m *mailbox) identify() error {
	if !m.client.Caps().Has(imap.CapID) {
		return nil
	}
	_, err := m.client.ID(&imap.IDData{Name: "OpenStation"}).Wait()
	if refusal(err) {
		return nil
	}
	return err
}

func (a account) checkIMAP(ctx context.Context) error {
	m, err := a.openMailbox(ctx)
	if err == nil {
		m.Close()
	}
	return err
}

func (m *mailbox) login(a account, c credential) (err error) {
	options := &imapclient.Options{
		TLSConfig: a.imap.tlsConfig(),
		UnilateralDataHandler: &imapclient.UnilateralDataHandler{Mailbox: func(*imapclient.UnilateralDataMailbox) {
			select {
			case m.changed <- struct{}{}:
			default:
			}
		}},
	}
	if a.imap.security != startTLS {
		m.client = imapclient.New(m.Conn, options)
	} else if m.client, err = imapclient.NewStartTLS(m.Conn, options); refusal(err) {
		return a.imap.noStartTLS()
	} else if err != nil {
		return err
	}
	if err := m.client.WaitGreeting(); err != nil {
		return err
	}
	switch {
	case c.isToken:
		err = m.client.Authenticate(xoauth2Client{c})
	case m.client.Caps().Has(imap.AuthCap(sasl.Plain)):
		err = m.client.Authenticate(sasl.NewPlainClient("", c.username, c.secret))
	default:
		err = m.client.Login(c.username, c.secret).Wait()
	}
	if loginIsWrong(err) {
		return a.loginRefused(err)
	}
	return err
}

// temporaryText matches how servers describe a temporary refusal when they give it no response code.
var temporaryText = lazy.Compile(`(?i)too many|try (again )?later|temporar|unavailable|throttl|bandwidth`)

// loginIsWrong reports whether the server refused a login for a reason that a retry will not change.
func loginIsWrong(err error) bool {
	answer, ok := errors.AsType[*imap.Error](err)
	if !ok || !refusal(err) {
		return false
	}
	switch answer.Code {
	case imap.ResponseCodeAuthenticationFailed, imap.ResponseCodeAuthorizationFailed, imap.ResponseCodeExpired:
		return true
	case imap.ResponseCodeServerBug:
		return false
	}
	return !temporaryText.MatchString(answer.Text)
}

// refusal reports whether the server refused a command without asking for a retry.
func refusal(err error) bool {
	answer, ok := errors.AsType[*imap.Error](err)
	return ok && answer.Type != imap.StatusResponseTypeBye && !postponed(err)
}

// postponed reports whether the server asked for a retry later.
func postponed(err error) bool {
	answer, ok := errors.AsType[*imap.Error](err)
	temporary := []imap.ResponseCode{imap.ResponseCodeUnavailable, imap.ResponseCodeInUse, imap.ResponseCodeLimit}
	return ok && slices.Contains(temporary, answer.Code)
}

// examine opens the inbox again, read-only, and returns its UIDVALIDITY.
func (m *mailbox) examine(ctx context.Context) (validity uint32, err error) {
	err = m.within(ctx, commandTimeout, func() error {
		inbox, err := m.client.Select("INBOX", &imap.SelectOptions{ReadOnly: true}).Wait()
		if err == nil {
			validity = inbox.UIDValidity
		}
		return err
	})
	return validity, err
}

// list returns the UIDs after a given one, in order. Unless since is zero, it
// may leave out mail that arrived before then.
func (m *mailbox) list(ctx context.Context, after imap.UID, since time.Time) (uids []imap.UID, err error) {
	criteria := &imap.SearchCriteria{UID: []imap.UIDSet{{{Start: after + 1}}}}
	if !since.IsZero() {
		criteria.Since = since.AddDate(0, 0, -2) // The server compares days, in its own time zone.
	}
	err = m.within(ctx, commandTimeout, func() error {
		found, err := m.client.UIDSearch(criteria, nil).Wait()
		if err == nil {
			uids = found.AllUIDs()
		}
		return err
	})
	slices.Sort(uids)
	// An open range always matches the last mail, even one before its start.
	return slices.DeleteFunc(uids, func(uid imap.UID) bool { return uid <= after }), err
}

// A fetched holds the requested part of one mail, with the size and the date of the whole mail.
type fetched struct {
	content []byte
	size    int64
	stored  time.Time
}

// fetch reads the start of a mail's header or, with no specifier, of the mail.
func (m *mailbox) fetch(ctx context.Context, uid imap.UID, part imap.PartSpecifier, limit int64) (fetched, error) {
	var f fetched
	section := &imap.FetchItemBodySection{Specifier: part, Peek: true, Partial: &imap.SectionPartial{Size: limit}}
	options := &imap.FetchOptions{
		UID: true, RFC822Size: true, InternalDate: true, BodySection: []*imap.FetchItemBodySection{section},
	}
	err := m.within(ctx, fetchTimeout, func() error {
		found, err := m.client.Fetch(imap.UIDSetNum(uid), options).Collect()
		if err != nil {
			return err
		}
		for _, item := range found {
			if item.UID == uid && len(item.BodySection) > 0 {
				f = fetched{content: item.BodySection[0].Bytes, size: item.RFC822Size, stored: item.InternalDate}
				return nil
			}
		}
		return errGone
	})
	return f, err
}

// stream fetches a whole mail and gives it to read as it arrives. If the fetch fails, stream returns
// that error, whatever read made of the mail.
func (m *mailbox) stream(ctx context.Context, uid imap.UID, read func(raw io.Reader) error) error {
	section := &imap.FetchItemBodySection{Peek: true, Partial: &imap.SectionPartial{Size: maxMail}}
	options := &imap.FetchOptions{UID: true, BodySection: []*imap.FetchItemBodySection{section}}
	return m.within(ctx, fetchTimeout, func() error {
		command := m.client.Fetch(imap.UIDSetNum(uid), options)
		err := errGone
		if raw := firstBody(command); raw != nil {
			err = read(raw)
		}
		return cmp.Or(command.Close(), err)
	})
}

// firstBody returns the first body in the answer to a fetch, or nil.
func firstBody(command *imapclient.FetchCommand) io.Reader {
	for message := command.Next(); message != nil; message = command.Next() {
		for item := message.Next(); item != nil; item = message.Next() {
			if body, ok := item.(imapclient.FetchItemDataBodySection); ok && body.Literal != nil {
				return body.Literal
			}
		}
	}
	return nil
}

// await returns when there may be new mail.
func (m *mailbox) await(ctx context.Context) error {
	pause := func(longest time.Duration) {
		select {
		case <-m.changed:
		case <-m.client.Closed():
		case <-time.After(longest):
		}
	}
	return m.within(ctx, idleFor+commandTimeout, func() error {
		if !m.client.Caps().Has(imap.CapIdle) {
			pause(pollEvery)
			return nil
		}
		idle, err := m.client.Idle()
		if err != nil {
			return err
		}
		pause(idleFor)
		if err := idle.Close(); err != nil {
			return err
		}
		return idle.Wait()
	})
}
