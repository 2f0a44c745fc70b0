package mail

import (
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/lazy"
)

const (
	signatureMark = "-- "
	// maxSignature is the most lines that are taken for a signature.
	maxSignature = 15
)

// The notes that say what a part of Words.Quoted is.
const (
	editedCopyNote = "[The sender may have typed answers into this copy of your earlier mail.]"
	unmarkedNote   = "[This mail is a forward, and does not show which of these words are the sender's.]"
	signatureNote  = "[The sender's signature]"
)

var clientSignature = lazy.Compile(`(?i)^(sent from (my (iphone|ipad|android|galaxy|samsung|blackberry|phone|mobile)|` +
	`outlook|mail for|yahoo mail|gmail|proton ?mail)|sent with proton ?mail|get outlook for|` +
	`von meinem .{1,30} gesendet|envoyé de mon|enviado desde mi|enviado do meu|inviato da (iphone|ipad)|` +
	`verstuurd vanaf mijn)[^?]{0,70}$`)

// Words are a mail's text, divided by who wrote it. Together they hold all of the text, except an
// unchanged copy of the recipient's own mail.
type Words struct {
	// New is what the sender wrote for this mail. Quoted lines that the sender answers one by one stay
	// in it, marked with ">". Commands are matched at its start, so it starts either with the sender's
	// own words or with that mark.
	New string
	// Quoted is the history and the forwarded mail.
	Quoted string
	// Signature is what looks like the sender's signature, under a line that says so.
	Signature string
	// Forwarded is set if Quoted has mail from outside the conversation.
	Forwarded bool
}

// Split divides the text of a mail to recipient. It leaves out a quoted mail that has one of the
// digests in sent (see [Draft.Digests]).
func Split(h Header, body Body, recipient string, sent ...string) Words {
	lines := strings.Split(body.Text, "\n")
	copied := findCopiedMail(lines, h, recipient, sent)
	history := copied.text(lines, sent)
	forwarded := body.Enclosed != "" || h.IsForward() || history != "" && !copied.fromRecipient && !copied.fromSender

	if h.IsForward() {
		// Clients lose the ">" marks after an attachment, so unmarked lines below a forwarded quote
		// may be someone else's.
		if first := slices.IndexFunc(lines[:copied.start], quoted); first >= 0 {
			copied.start = quoteAt(lines, first, recipient).start
			history = join(lines[copied.start:])
		} else if copied.start == len(lines) && !body.HasAttachedMail() && !blank(body.Text) {
			return Words{Quoted: paragraphs(unmarkedNote, body.Text), Forwarded: true}
		}
	}

	own, lowerSignature := cutSignature(lines[:copied.start])
	own, quotes := cutQuotes(own, recipient, sent)
	own, upperSignature := cutSignature(own)
	words := Words{
		New:       strings.TrimSpace(join(own)),
		Quoted:    paragraphs(quotes, history, body.Enclosed),
		Forwarded: forwarded,
	}
	if signature := paragraphs(upperSignature, lowerSignature); signature != "" {
		words.Signature = signatureNote + "\n" + signature
	}
	return words
}

// text returns what to pass on of the copy.
func (c copiedMail) text(lines, sent []string) string {
	switch {
	case !c.fromRecipient:
		return join(lines[c.start:])
	case !isSent(lines[c.body:], sent):
		return paragraphs(editedCopyNote, join(lines[c.start:]))
	case introducesCopy(lines[c.start]) && c.body == c.start+1 && !attributionStart.MatchString(lines[c.start]):
		return lines[c.start] // Yahoo Mail can put the sender's last words on the attribution's line.
	}
	return ""
}

// A quote is a run of lines that are marked with ">". Its attribution is lines[start:body], and the
// marked lines are lines[body:end].
type quote struct{ start, body, end int }

// quoteAt returns the quote whose first marked line has the given index.
func quoteAt(lines []string, body int, recipient string) quote {
	q := quote{start: body, body: body, end: body}
	above := trimEnd(lines[:body])
	if start := attributionStartIn(above, recipient); start < len(above) {
		q.start = start
	}
	for i := body; i < len(lines) && (quoted(lines[i]) || blank(lines[i])); i++ {
		if quoted(lines[i]) {
			q.end = i + 1
		}
	}
	return q
}

// MarkPossibleAttributions adds a ">" mark to each line that ends in a colon and stands above a quote,
// unless Split already takes it for an attribution. Such a line is either the sender's sentence or an
// attribution with no address, date or known verb, which may start with someone else's display name.
func MarkPossibleAttributions(text, recipient string) string {
	lines := strings.Split(text, "\n")
	marked := slices.Clone(lines)
	for i := 0; i < len(lines); i++ {
		if !quoted(lines[i]) {
			continue
		}
		q, last := quoteAt(lines, i, recipient), len(trimEnd(lines[:i]))-1
		if q.start == q.body && last >= 0 && endsInColon.MatchString(lines[last]) {
			for j := wrappedLineStart(lines, last); j <= last; j++ {
				marked[j] = "> " + lines[j]
			}
		}
		i = q.end
	}
	return join(marked)
}

// isSent reports whether the quote is a whole mail that has one of the digests.
func (q quote) isSent(lines []string, recipient string, sent []string) bool {
	marked := lines[q.body:q.end]
	if isSent(marked, sent) {
		return true
	}
	// Apple Mail puts the attribution inside the quote.
	first := slices.IndexFunc(marked, func(line string) bool { return strings.Trim(line, "> ") != "" })
	return first >= 0 && isAttribution(marked[first]) && namesAuthor(marked[first], recipient) &&
		isSent(marked[first+1:], sent)
}

// cutQuotes removes the quotes that are history, and returns the other lines and that history.
// Quotes that the sender's answers depend on stay in place.
func cutQuotes(lines []string, recipient string, sent []string) (own []string, history string) {
	var quotes []quote
	for i := 0; i < len(lines); i++ {
		if quoted(lines[i]) {
			quotes = append(quotes, quoteAt(lines, i, recipient))
			i = quotes[len(quotes)-1].end
		}
	}
	var cut []string
	next := 0
	for _, q := range quotes {
		own = append(own, lines[next:q.start]...)
		next = q.end
		attribution := trimEnd(lines[q.start:q.body])
		switch {
		case q.isSent(lines, recipient, sent):
			// Anything but the usual attribution of our mail may be a sentence by the sender.
			text := strings.Join(attribution, " ")
			if !attributionStart.MatchString(text) || !namesAuthor(text, recipient) || !hasTimestamp(text) {
				cut = append(cut, text)
			}
		case q.isHistory(lines, len(quotes) == 1):
			cut = append(cut, join(lines[q.start:q.end]))
		default:
			own = append(own, q.marked(lines, recipient)...)
		}
	}
	return append(own, lines[next:]...), paragraphs(cut...)
}

// marked returns the quote's lines, with a mark added to an attribution that may have someone else's words.
// Anyone can forge the recipient's address, so an attribution that may start with a display name is marked too.
func (q quote) marked(lines []string, recipient string) []string {
	result := slices.Clone(lines[q.start:q.end])
	attribution := result[:q.body-q.start]
	if text := join(attribution); !namesAuthor(text, recipient) || !attributionStart.MatchString(text) {
		for i, line := range attribution {
			attribution[i] = "> " + line
		}
	}
	return result
}

// isHistory reports whether the sender wrote above or below the quote as a whole, instead of answering
// it line by line.
func (q quote) isHistory(lines []string, onlyQuote bool) bool {
	attributed := q.start < q.body
	below := trimEnd(lines[q.end:])
	if len(below) == 0 {
		return onlyQuote || attributed
	}
	// Some clients wrap a long quoted line and do not mark the rest, which must not become a command.
	if !onlyQuote || len(trimEnd(lines[:q.start])) > 0 || mayBeWrapped(lines[q.end-1], below[0]) {
		return false
	}
	return attributed || len(strings.Fields(join(below))) == 1
}

// cutSignature splits lines into the text and the signature that ends it.
func cutSignature(lines []string) (text []string, signature string) {
	lines = trimEnd(lines)
	text = lines
	for i := len(lines) - 1; i >= max(len(lines)-1-maxSignature, 0) && !quoted(lines[i]); i-- {
		if lines[i] == signatureMark {
			text = trimEnd(lines[:i])
			break
		}
	}
	if n := len(text); n > 0 && clientSignature.MatchString(strings.TrimSpace(text[n-1])) {
		text = trimEnd(text[:n-1])
	}
	return text, join(lines[len(text):])
}

func join(lines []string) string { return strings.Join(lines, "\n") }

// trimEnd removes the blank lines at the end.
func trimEnd(lines []string) []string {
	for len(lines) > 0 && blank(lines[len(lines)-1]) {
		lines = lines[:len(lines)-1]
	}
	return lines
}
