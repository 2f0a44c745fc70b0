package mail

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/lazy"
)

const stampField = "Authentication-Results"

// A Receiver describes the server that receives mail for the mailbox. It tells the stamps
// (Authentication-Results headers) that this server wrote from those that came with the mail.
//
// A name is no proof, because a sender can write any name (RFC 8601, section 7.1). The position is
// the proof: a sender's headers are always below the border, which is the Received header that the
// server added when it accepted the mail from the internet.
type Receiver struct {
	// name is the authserv-id, or "*." and a domain for every name under that domain.
	name   string
	layout layout
	// border matches the border of a provider that always writes its stamps above it.
	border *lazy.Regexp
	// tenantDomain is the domain of a Microsoft 365 mailbox. It is empty for other receivers.
	tenantDomain string
}

// A layout says which stamps with the receiver's name are trusted.
type layout int

const (
	// topStamp trusts only the first stamp in the header.
	topStamp layout = iota
	// stampsAboveReceived also trusts the stamps between the first one and the next Received header,
	// if no header above them can be the border. See combine for a server with no known border.
	stampsAboveReceived
	// noStamps trusts none, so the mail's DKIM signature must be verified.
	noStamps
)

// Server returns the receiver with an authserv-id, or with a pattern such as *.mx.example.com.
func Server(authservID string) Receiver {
	return Receiver{name: strings.ToLower(authservID), layout: stampsAboveReceived}
}

// Gmail writes one stamp, below its border. A second stamp would be the sender's.
func Gmail() Receiver { return Receiver{name: "mx.google.com", layout: topStamp} }

// Yahoo writes one stamp, with the name of the host that received the mail.
func Yahoo() Receiver { return Receiver{name: "*.yahoo.com", layout: topStamp} }

// Fastmail writes several stamps above its border, with the name of the host that received the mail.
func Fastmail() Receiver {
	return Receiver{
		name: "*.messagingengine.com", layout: stampsAboveReceived,
		border: lazy.Compile(`(?i)\bby\s+\S+\.messagingengine\.com\s+\(Postfix\)`),
	}
}

// Microsoft writes one stamp above its border, usually without a name. The domain is the mailbox's.
func Microsoft(domain string) Receiver {
	return Receiver{
		name: "mx.microsoft.com", layout: topStamp, tenantDomain: domain,
		border: lazy.Compile(`(?i)\bby\s+\S+\.mail\.protection\.outlook\.com\b`),
	}
}

// ICloud writes a varying number of stamps, and nothing reliably separates them from the sender's.
func ICloud() Receiver { return Receiver{name: "*.icloud.com", layout: noStamps} }

// NeedsSignature reports whether every mail is authentic only after VerifySignature has passed.
func (r Receiver) NeedsSignature() bool { return r.layout == noStamps }

// Recognizes reports whether a mail's top stamp looks like the receiver's. It serves for advice to
// the operator, and proves nothing about the sender.
func (r Receiver) Recognizes(h Header) bool {
	top, ok := parseStamp(h.fields.Get(stampField))
	return ok && r.hasName(top.server) && (r.border == nil || r.crossedBorder(h))
}

func (r Receiver) hasName(server string) bool {
	if server == "" {
		return r.tenantDomain != ""
	}
	if domain, isPattern := strings.CutPrefix(r.name, "*."); isPattern {
		return strings.HasSuffix(server, "."+domain)
	}
	return server == r.name
}

func (r Receiver) crossedBorder(h Header) bool {
	return slices.ContainsFunc(h.fields.Values("Received"), r.border.MatchString)
}

// isInternal reports whether a signed-in user of the mailbox's own Microsoft 365 domain sent the mail.
// Such mail has no DKIM or DMARC result. Exchange removes the AuthAs header from outside mail, and
// outside mail also has a border, so a forgery fails both tests.
func (r Receiver) isInternal(h Header) bool {
	if r.tenantDomain == "" || Domain(h.From) != r.tenantDomain || r.crossedBorder(h) {
		return false
	}
	marks := h.fields.Values("X-MS-Exchange-Organization-AuthAs")
	return len(marks) == 1 && strings.EqualFold(strings.TrimSpace(marks[0]), "Internal")
}

// results returns the results in the stamps that are where the receiver writes its own.
func (r Receiver) results(h Header) (stampResults, error) {
	if r.layout == noStamps {
		return stampResults{}, nil
	}
	found := h.topStamps()
	if len(found.stamps) == 0 {
		return stampResults{}, errors.New("it has no Authentication-Results header")
	}
	top, ok := parseStamp(found.stamps[0])
	switch {
	case !ok, top.server == "" && !r.hasName(""):
		return stampResults{}, errors.New("its top Authentication-Results header is malformed or names no server")
	case !r.hasName(top.server):
		return stampResults{}, fmt.Errorf("its top Authentication-Results header is from %.80q, not from %q",
			top.server, r.name)
	}
	aboveBorder := found.hasReceivedBelow && !slices.ContainsFunc(found.receivedAbove, r.mayBeBorder)
	if r.border != nil && (!aboveBorder || !r.crossedBorder(h)) {
		return stampResults{}, errors.New(
			"its top Authentication-Results header is not above the provider's Received header")
	}
	stamps := []stamp{top}
	if r.layout == stampsAboveReceived && aboveBorder {
		for _, field := range found.stamps[1:] {
			if s, ok := parseStamp(field); ok && r.hasName(s.server) {
				stamps = append(stamps, s)
			}
		}
	}
	if r.border == nil {
		return combine(stamps, Domain(h.From)), nil
	}
	var all stampResults
	for _, s := range stamps {
		all.trusted = append(all.trusted, s.results...)
	}
	return all, nil
}

var (
	withLMTP = lazy.Compile(`(?i)\bwith\s+(utf8)?lmtp`)
	withSMTP = lazy.Compile(`(?i)\bwith\s+(microsoft\s+|utf8|e)?smtp`)
)

// mayBeBorder reports whether a Received header may be the border. On an unknown server every one may
// be, except a local delivery by LMTP. A sender can get "with LMTP" into the border through its EHLO
// name, but it cannot remove the server's own "with ESMTP".
func (r Receiver) mayBeBorder(received string) bool {
	if r.border != nil {
		return r.border.MatchString(received)
	}
	return !withLMTP.MatchString(received) || withSMTP.MatchString(received)
}

// A stampGroup is the first stamp of a header, and those that follow it before the next Received header.
type stampGroup struct {
	stamps           []string
	receivedAbove    []string
	hasReceivedBelow bool
}

func (h Header) topStamps() (group stampGroup) {
	for fields := h.fields.Fields(); fields.Next(); {
		switch key := fields.Key(); {
		case strings.EqualFold(key, stampField):
			group.stamps = append(group.stamps, fields.Value())
		case !strings.EqualFold(key, "Received"):
		case len(group.stamps) == 0:
			group.receivedAbove = append(group.receivedAbove, fields.Value())
		default:
			group.hasReceivedBelow = true
			return group
		}
	}
	return group
}
