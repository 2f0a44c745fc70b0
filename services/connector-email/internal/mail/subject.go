package mail

import "github.com/openstation-dev/openstation/internal/lazy"

var (
	forwardPrefix = lazy.Compile(`(?i)^(\[[^\]]*\] *|\[)?(fwd?|wg|tr|rv|enc|doorst|vb|vl|pd|ilt|İlt|továbbítás|` +
		`пересл|προθ|πρθ|转发|轉寄|転送|전달) ?[:：]`)
	replyPrefixes = lazy.Compile(`(?i)^((re|aw|sv|vs|antw|odp|res|r|ynt|vá|отв|απ|回复|回覆|答复|返信|회신)` +
		`(\[\d+\])? ?[:：] *)+`)
	// A short word and a colon may be a client's prefix in a language that the lists above lack.
	anyPrefix = lazy.Compile(`^[\pL\pM]{1,3} ?[:：]`)
)

// Topic returns the subject without the prefixes, such as "Re:", that clients add to a reply.
func (h Header) Topic() string { return replyPrefixes.ReplaceAllString(h.Subject, "") }

// IsOriginal reports whether a mail with no text is neither a reply nor a forward, so that its sender wrote
// the subject.
// A short label such as "Bug:" looks like a client's prefix in an unknown language. It is taken for one only
// if the mail has files, because a forward always carries something.
func (h Header) IsOriginal(hasFiles bool) bool {
	if h.IsForward() || len(h.Ancestors) > 0 || h.Topic() != h.Subject {
		return false
	}
	return !hasFiles || !anyPrefix.MatchString(h.Subject)
}

func (h Header) isReply() bool {
	return len(h.Ancestors) > 0 || h.Topic() != h.Subject || anyPrefix.MatchString(h.Subject)
}

// MayBeForward reports whether a mail is marked as a forward, or starts a thread with what may be a
// forward's prefix in an unknown language.
func (h Header) MayBeForward() bool {
	return h.IsForward() || len(h.Ancestors) == 0 && h.Topic() == h.Subject && anyPrefix.MatchString(h.Subject)
}

// IsForward reports whether the subject or the headers mark the mail as a forward.
func (h Header) IsForward() bool {
	return forwardPrefix.MatchString(h.Subject) || h.fields.Has("X-Forwarded-Message-Id")
}
