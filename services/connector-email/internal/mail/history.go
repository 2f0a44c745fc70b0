package mail

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/openstation-dev/openstation/internal/lazy"
)

// This file finds the lines that a client writes above earlier mail. Their shape (labels, addresses
// and dates) is the same in every language. The word lists only add the cases that shape leaves open.

const (
	// minWrapColumn is the narrowest width at which clients wrap lines.
	minWrapColumn = 68
	// maxHeaderLines is the most lines of a copied header that are examined.
	maxHeaderLines = 20
	// maxIntroLine is the length, in bytes, above which a line cannot introduce earlier mail.
	maxIntroLine = 1000
	// maxSearched is how many bytes of unmarked text are searched for earlier mail. It limits the time
	// that a huge mail takes, and is above the most new text that a message may have.
	maxSearched = 512 << 10
)

var (
	emailAddress     = lazy.Compile(`[\w.+%'=-]+@[\w-]+(\.[\w-]+)+`)
	bracketedAddress = lazy.Compile(`[<\[(] ?[^\s<>@]+@[^\s<>@]+ ?[>\])]`)
	year             = lazy.Compile(`(^|\D)(19|20|25|14)\d\d(\D|$)|\d[./-]\d\d?[./-]\d\d`) // Also Thai and Hijri years.
	clockTime        = lazy.Compile(`\d[:.h]\d\d`)

	forwardMarker = lazy.Compile(`(?i)^[> ]*(-{2,} ?(forwarded message|weitergeleitete nachricht|message transféré|` +
		`mensaje reenviado|messaggio inoltrato|mensagem encaminhada|doorgestuurd bericht).{0,200}-{2,}|` +
		`(begin forwarded message|anfang der weitergeleiteten nachricht|début du message (transféré|réexpédié)|` +
		`inicio del mensaje reenviado)[\s\x{A0}]?:)\s*$`)
	originalMarker = lazy.Compile(`(?i)^\s*-{2,} ?(original message|ursprüngliche nachricht|message d'origine|` +
		`mensaje original|messaggio originale|mensagem original|oorspronkelijk bericht) ?-{2,}\s*$`)
	// A separator is a horizontal rule, with or without a title in it.
	separator = lazy.Compile(`^\s*([_-]{10,}|[-=]{2,}[^-=].*[-=]{2,})\s*$`)
	// Samsung Email writes the separator, the header and the earlier text on one line.
	oneLineCopy = lazy.Compile(`^\s*-{4,} ?\pL[^-]{0,60}-{4,} ?\pL[\pL ]{0,20}[:：]`)

	// A field is a label and a value. A colon with no space after it, as in a button id, makes no field.
	field = lazy.Compile(`^[\s*\p{Cf}]*(\pL[\pL\pM\p{Cf}\p{Zs}.'/-]{0,30}?)[*\p{Zs}]*` +
		`(?:：|:[*\p{Cf}]*(?:[\s\p{Zs}]|$)|:(?:\S+@))`)
	fromLabel    = lazy.Compile(`(?i)^(from|von|de|da|van|från|fra|od)$`)
	contactLabel = lazy.Compile(`(?i)^(to|cc|bcc|e-?mail)$`)
	subjectLabel = lazy.Compile(`(?i)^(subject|betreff|objet|asunto|oggetto|assunto|onderwerp|ämne|emne|temat)$`)
	dateLabel    = lazy.Compile(`(?i)^(sent|date|gesendet|datum|envoyé|enviad[oa]( el| em)?|fecha|inviato|data|` +
		`verzonden|skickat|sendt)$`)

	endsInColon = lazy.Compile(`[:：][\s\p{Cf}]*$`)
	wrote       = lazy.Compile(`(?i)(\b(wrote|writes|escribió|escreveu|ha scritto|a écrit)|` +
		`\b(schrieb|schreef|skrev)( .*)?)[\s\x{A0}]?:\s*$`)
	attributionStart = lazy.Compile(`^[\s>-]*(On|Am|Le|El|Il|Em|Op|Den) .*\d`)
)

func blank(line string) bool  { return strings.TrimSpace(line) == "" }
func quoted(line string) bool { return strings.HasPrefix(line, ">") }

func hasAddress(line string) bool { return emailAddress.MatchString(line) }

func hasTimestamp(line string) bool { return year.MatchString(line) && clockTime.MatchString(line) }

// namesAuthor reports whether the last address in a line is the given one. An earlier address may be
// part of a display name, which anyone can choose.
func namesAuthor(line, address string) bool {
	found := emailAddress.FindAllString(line, -1)
	return len(found) > 0 && strings.EqualFold(found[len(found)-1], address)
}

// mayBeWrapped reports whether a client could have made the two lines by wrapping one.
func mayBeWrapped(line, next string) bool {
	words := strings.Fields(next)
	return !blank(line) && len(words) > 0 && utf8.RuneCountInString(line+" "+words[0]) > minWrapColumn
}

// isAttribution reports whether text reads like "On Monday, Ada wrote:", given that a quote follows it.
func isAttribution(text string) bool {
	switch {
	case len(text) > maxIntroLine:
		return false
	case bracketedAddress.MatchString(text):
		return endsInColon.MatchString(text) || hasTimestamp(text)
	case wrote.MatchString(text):
		// A longer line with neither a date nor an address is the sender's own sentence, unless it
		// starts like a command, which a display name can do.
		return strings.ContainsAny(text, "@0123456789") || len(strings.Fields(text)) <= 4 ||
			strings.HasPrefix(strings.TrimSpace(text), "/")
	}
	return endsInColon.MatchString(text) && hasTimestamp(text)
}

// attributionStartIn returns the index of the attribution that ends lines, or len(lines) if none does.
// An attribution holds the quoted author's display name, so none of it may pass for the sender's words.
func attributionStartIn(lines []string, recipient string) int {
	last := len(lines) - 1
	if last < 0 || quoted(lines[last]) {
		return len(lines)
	}
	start, text := last, lines[last]
	if last > 0 && !quoted(lines[last-1]) && !attributionStart.MatchString(text) && !year.MatchString(text) {
		above := lines[last-1]
		if attributionStart.MatchString(above) || hasTimestamp(above) {
			start, text = last-1, above+" "+text
		}
	}
	if !isAttribution(text) {
		return len(lines)
	}
	if namesAuthor(text, recipient) || attributionStart.MatchString(text) {
		return start
	}
	return wrappedLineStart(lines, start)
}

// wrappedLineStart returns the index at which the line with index i starts, if a client wrapped it.
func wrappedLineStart(lines []string, i int) int {
	for i > 0 && !quoted(lines[i-1]) && mayBeWrapped(lines[i-1], lines[i]) {
		i--
	}
	return i
}

// introducesCopy reports whether a line is an attribution even though no ">" marks follow it, as in
// Yahoo Mail and Zoho Mail.
func introducesCopy(line string) bool {
	if len(line) > maxIntroLine || !strings.Contains(line, "@") || quoted(line) {
		return false
	}
	if separator.MatchString(line) {
		return hasAddress(line)
	}
	return wrote.MatchString(line) && attributionStart.MatchString(line) ||
		endsInColon.MatchString(line) && bracketedAddress.MatchString(line) && hasTimestamp(line)
}

// A copiedHeader is a run of lines such as "From: Ada", which may be the header of an earlier mail.
type copiedHeader struct {
	labels, values []string
	// length counts its lines, with the wrapped ones.
	length int
}

// readCopiedHeader reads the fields that lines start with.
func readCopiedHeader(lines []string) copiedHeader {
	var h copiedHeader
	// Some HTML puts each field in a paragraph of its own.
	spaced := len(lines) > 1 && blank(lines[1]) && strings.Contains(lines[0], "@")
	for i, line := range lines[:min(len(lines), maxHeaderLines)] {
		if spaced && i%2 == 1 {
			if !blank(line) {
				break
			}
			continue
		}
		match := field.FindStringSubmatch(line[:min(len(line), maxIntroLine)])
		switch {
		case match != nil:
			_, value, _ := strings.Cut(strings.Replace(line, "：", ":", 1), ":")
			h.labels, h.values = append(h.labels, match[1]), append(h.values, strings.Trim(value, " \t*|"))
		case i > 0 && !spaced && !blank(line) && (mayBeWrapped(lines[i-1], line) || hasAddress(line)):
			h.values[len(h.values)-1] += " " + strings.TrimSpace(line)
		default:
			return h
		}
		h.length = i + 1
	}
	return h
}

func (h copiedHeader) isDate(i int) bool {
	return dateLabel.MatchString(h.labels[i]) || hasTimestamp(h.values[i])
}

// author returns the value of the first field, or of the second if the date comes first, as in GMX.
func (h copiedHeader) author() string {
	if h.isDate(0) && !hasAddress(h.values[0]) {
		return h.values[1]
	}
	return h.values[0]
}

// headerContext is what is known around a copiedHeader.
type headerContext struct {
	mail           Header
	recipient      string
	underSeparator bool
	// underText is set if the sender wrote something above.
	underText bool
}

// isHistory tells the header of an earlier mail from a form or a few header lines that the sender typed.
func (h copiedHeader) isHistory(c headerContext) bool {
	fields := len(h.labels)
	if fields < 2 {
		return false
	}
	// A draft or a contact's details start with an address too, but name no author.
	if contactLabel.MatchString(h.labels[0]) && !slices.ContainsFunc(h.labels, fromLabel.MatchString) &&
		!c.underSeparator && !c.mail.IsForward() {
		return false
	}
	var dated bool
	var addressed int
	for i, value := range h.values {
		dated = dated || h.isDate(i) || year.MatchString(value)
		if hasAddress(value) {
			addressed++
		}
	}
	startsWithFrom := fromLabel.MatchString(h.labels[0])
	if fields == 2 {
		return dated && hasAddress(h.author()) &&
			(c.underSeparator || !c.underText || c.mail.IsForward() || namesAuthor(h.author(), c.recipient))
	}
	repeatsSubject := slices.ContainsFunc(h.values[1:], func(value string) bool {
		return value != "" && strings.HasSuffix(c.mail.Subject, ": "+value)
	})
	switch {
	case hasAddress(h.author()):
		return dated || startsWithFrom || addressed > 1 || c.underSeparator || repeatsSubject
	case c.underSeparator, c.mail.IsForward():
		return dated || addressed > 0 || repeatsSubject
	case startsWithFrom:
		return slices.ContainsFunc(h.labels, subjectLabel.MatchString) || dated && addressed > 0
	}
	// Outlook shows a colleague by name alone, and puts the time in the second of four fields.
	return repeatsSubject && dated || fields >= 4 && hasTimestamp(h.values[1]) && (addressed > 0 || c.mail.isReply())
}

// A copiedMail is earlier mail that has no ">" marks. Nothing shows where it ends, so it is taken to
// run to the end of the text.
type copiedMail struct {
	// start is the index of its first line, and body is the index of the line after its header.
	start, body int
	// fromRecipient is set if its header or attribution names the recipient as the author.
	fromRecipient bool
	// fromSender is set if it is an earlier mail from the sender to the recipient.
	fromSender bool
}

// findCopiedMail returns the first copiedMail in lines. If there is none, its start is len(lines).
func findCopiedMail(lines []string, h Header, recipient string, sent []string) copiedMail {
	previous := -1 // The index of the last line that was not blank.
	var inQuote bool
	var searched int
	for i, line := range lines {
		if blank(line) {
			continue
		}
		if searched > maxSearched {
			break
		} else if !quoted(line) {
			searched += len(line)
		}
		// Apple Mail puts its marker inside the quote. A marker further down belongs to the quoted mail.
		if (!inQuote || !quoted(line)) && forwardMarker.MatchString(line) || oneLineCopy.MatchString(line) {
			return copiedMail{start: i, body: i}
		}
		c := headerContext{mail: h, recipient: recipient, underText: previous >= 0}
		c.underSeparator = c.underText && separator.MatchString(lines[previous])
		if header := readCopiedHeader(lines[i:]); header.isHistory(c) {
			found := copiedMail{start: i, body: i + header.length}
			found.fromRecipient = namesAuthor(header.author(), recipient)
			found.fromSender = namesAuthor(header.author(), h.From) &&
				strings.Contains(strings.ToLower(join(header.values)), recipient)
			if c.underSeparator {
				found.start = previous
			}
			return found
		}
		if c.underText && originalMarker.MatchString(lines[previous]) {
			return copiedMail{start: previous, body: previous}
		}
		if introducesCopy(line) && !slices.ContainsFunc(lines[i+1:min(i+5, len(lines))], quoted) {
			found := copiedMail{start: i, body: i + 1, fromRecipient: namesAuthor(line, recipient)}
			// A sender who deletes our mail and writes below may leave its attribution at the top.
			if c.underText || !found.fromRecipient || isSent(lines[i+1:], sent) {
				found.start = min(i, attributionStartIn(lines[:i+1], recipient))
				return found
			}
		}
		previous, inQuote = i, inQuote || quoted(line) && !blank(line[1:])
	}
	return copiedMail{start: len(lines), body: len(lines)}
}
