package email

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/openstation-dev/openstation/internal/chat/signin"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/services/connector-email/internal/mail"
)

const maxSubject = 400

var replySubject = lazy.Compile(`(?i)^re ?:`)

// An address is where a reply goes. It is stored in receipts, as JSON.
type address struct {
	To        string   `json:"to"`
	Subject   string   `json:"subject,omitempty"`
	Ancestors []string `json:"ancestors,omitempty"`
	// Thread is empty for a mail that starts one.
	Thread string `json:"thread,omitempty"`
	// Answers is the id of the approval request that the mail answered, if it answered one.
	Answers string `json:"answers,omitempty"`
}

// replyAddress addresses a reply to the authenticated author, and never to Reply-To or Cc.
func replyAddress(h mail.Header, thread string) address {
	to := address{To: h.From, Subject: truncate(signin.Redact(h.Subject), maxSubject), Thread: thread}
	if !replySubject.MatchString(to.Subject) {
		to.Subject = "Re: " + to.Subject
	}
	to.Ancestors = h.Ancestors
	if h.ID != "" {
		to.Ancestors = slices.Concat(h.Ancestors, []string{h.ID})
	}
	to.Ancestors = shorten(to.Ancestors)
	return to
}

// Address returns the address for a background turn's reply, which starts a new thread.
func (*channel) Address(chat string) string { return address{To: chat}.String() }

func parseAddress(stored string) (a address, _ error) {
	if err := json.Unmarshal([]byte(stored), &a); err != nil {
		return a, connector.Permanent(fmt.Errorf("read a reply's address: %w", err))
	}
	return a, nil
}

func (a address) String() string {
	data, _ := json.Marshal(a) // It holds only strings.
	return string(data)
}

// threadFor returns the thread of a reply to this address, which is a new one if the address has none.
func (a address) threadFor(r connector.Reply) string { return cmp.Or(a.Thread, id.Hash(r.ID)) }
