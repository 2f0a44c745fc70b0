package mail

import (
	"errors"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/openstation-dev/openstation/internal/lazy"
)

// Two reasons why Authenticate refuses a mail. Both are about the sender's domain. Its other
// errors mean that the receiver's stamps were not found.
var (
	ErrFailedDMARC = errors.New("it failed DMARC")
	ErrNoPass      = errors.New("it has no DMARC or DKIM pass for its sender's domain")
)

// Authenticate checks that the receiver verified the domain in From, by a DMARC pass or, where
// DMARC gave no verdict, by a DKIM signature of that domain or a parent.
//
// If [Header.NeedsSignature] is true, a nil error only means that the header gives no reason to refuse
// the mail. The caller must then call VerifySignature too.
func (h Header) Authenticate(receiver Receiver) error {
	if receiver.NeedsSignature() {
		return h.checkBeforeSignature(receiver)
	}
	if receiver.isInternal(h) {
		return h.checkNoFailure(receiver)
	}
	results, err := receiver.results(h)
	if err != nil {
		return err
	}
	if failedDMARC(results.trusted) || failedDMARC(results.unproven) {
		return ErrFailedDMARC
	}
	if !h.passesIn(results.trusted) && !h.NeedsSignature(receiver) {
		return ErrNoPass
	}
	return nil
}

// NeedsSignature reports whether the mail is authentic only after VerifySignature has passed. That is so
// if the receiver's stamps are never trusted, and for a signed mail whose only pass may be forged.
func (h Header) NeedsSignature(receiver Receiver) bool {
	if receiver.NeedsSignature() {
		return true
	}
	results, _ := receiver.results(h) // After an error there is no pass of either kind.
	return h.fields.Has("DKIM-Signature") && !h.passesIn(results.trusted) && passes(results.unproven, Domain(h.From))
}

func (h Header) passesIn(results []result) bool {
	domain := Domain(h.From)
	return passes(results, domain) || passesAsWorkspace(results, domain)
}

func (h Header) checkBeforeSignature(receiver Receiver) error {
	if !h.fields.Has("DKIM-Signature") {
		return ErrNoSignature
	}
	return h.checkNoFailure(receiver)
}

// checkNoFailure looks for a DMARC failure in every stamp with the receiver's name. It need not
// know who wrote them, because a forged failure harms only the forger's own mail.
func (h Header) checkNoFailure(receiver Receiver) error {
	for _, field := range h.fields.Values(stampField) {
		if s, ok := parseStamp(field); ok && receiver.hasName(s.server) && failedDMARC(s.results) {
			return ErrFailedDMARC
		}
	}
	return nil
}

func failedDMARC(results []result) bool {
	return slices.ContainsFunc(results, func(r result) bool { return r.is("dmarc", "fail") })
}

func passes(results []result, domain string) bool {
	return slices.ContainsFunc(results, func(r result) bool {
		if r.is("dmarc", "pass") {
			checked, named := r.properties["header.from"]
			return !named || covers(Domain(checked), domain)
		}
		return r.is("dkim", "pass") && covers(r.signer(), domain)
	})
}

// workspaceSigner matches the domain that Google Workspace signs with for a customer who has no key,
// such as example-com.20230601.gappssmtp.com. Google writes dots as hyphens, so a name with a second
// hyphen could stand for several domains and is not matched.
var workspaceSigner = lazy.Compile(`^([a-z0-9]+)-([a-z]+)\.[0-9]{8}\.gappssmtp\.com$`)

// passesAsWorkspace reports whether the domain has both Google's default signature and an SPF pass.
func passesAsWorkspace(results []result, domain string) bool {
	signed := slices.ContainsFunc(results, func(r result) bool {
		name := workspaceSigner.FindStringSubmatch(r.signer())
		return r.is("dkim", "pass") && name != nil && name[1]+"."+name[2] == domain
	})
	return signed && slices.ContainsFunc(results, func(r result) bool {
		return r.is("spf", "pass") && Domain(r.properties["smtp.mailfrom"]) == domain
	})
}

// SentTo reports whether the author meant the mail for an address. A signed mail still passes
// DMARC when one of its readers resends it unchanged. So the mail must name the address in To or
// Cc, or SPF must show that the author sent this copy. Call it only after Authenticate has passed.
func (h Header) SentTo(address string, receiver Receiver) bool {
	mailbox, domain, _ := strings.Cut(address, "@")
	for _, key := range []string{"To", "Cc"} {
		for _, recipient := range addresses(authored(h.fields, key)) {
			if recipient == address || strings.HasPrefix(recipient, mailbox+"+") && Domain(recipient) == domain {
				return true
			}
		}
	}
	results, _ := receiver.results(h) // Without trusted results there is no SPF pass.
	return slices.ContainsFunc(results.trusted, func(r result) bool {
		return r.is("spf", "pass") && r.properties["smtp.mailfrom"] == h.From
	})
}

// AuthservID returns the server's name in the top stamp, or "".
func (h Header) AuthservID() string {
	top, _ := parseStamp(h.fields.Get(stampField))
	return top.server
}

// covers reports whether parent is domain, or above it under the same owner.
func covers(parent, domain string) bool {
	if parent == domain {
		return parent != ""
	}
	owner, err := publicsuffix.EffectiveTLDPlusOne(domain)
	return err == nil && strings.HasSuffix(domain, "."+parent) && len(parent) >= len(owner)
}
