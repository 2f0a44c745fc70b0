// Package mail reads mail as real clients write it, and writes replies. It
// handles only the format, and talks to no server.
//
// Errors never quote a mail's text, so they are safe to log.
package mail

import (
	"bufio"
	"bytes"
	"errors"
	"net/mail"
	"slices"
	"strings"
	"time"

	"github.com/emersion/go-message/textproto"

	"github.com/openstation-dev/openstation/internal/lazy"
)

// A Header holds a mail's parsed header fields.
type Header struct {
	// From is the one author's address in lower case, or "" if the mail does
	// not have exactly one that can be answered.
	From string
	// Name is the author's display name.
	Name    string
	Subject string
	// ID is the Message-ID without its brackets. It may be empty.
	ID string
	// Ancestors are the ids of the mails that this one follows, oldest first.
	Ancestors []string

	fields textproto.Header
}

// ParseHeader reads the header at the start of raw.
func ParseHeader(raw []byte) (Header, error) {
	fields, err := textproto.ReadHeader(bufio.NewReader(bytes.NewReader(raw)))
	if err != nil {
		return Header{}, errors.New("its header is malformed")
	}
	h := Header{
		fields:    fields,
		Subject:   headerText(authored(fields, "Subject")),
		Ancestors: messageIDs(authored(fields, "References")),
	}
	if ids := messageIDs(authored(fields, "Message-Id")); len(ids) > 0 {
		h.ID = ids[0]
	}
	parents := messageIDs(authored(fields, "In-Reply-To"))
	if len(parents) > 0 && !slices.Contains(h.Ancestors, parents[0]) {
		h.Ancestors = append(h.Ancestors, parents[0])
	}
	if from := fields.Values("From"); len(from) == 1 {
		parser := mail.AddressParser{WordDecoder: wordDecoder()}
		author, err := parser.Parse(decodeCharset([]byte(from[0]), ""))
		if err == nil && PlainAddress(author.Address) {
			h.From, h.Name = strings.ToLower(author.Address), oneLine(author.Name)
		}
	}
	return h, nil
}

// authored returns the lowest field of a name. That is the one which a DKIM
// signature covers: whoever passes a mail on can put another above it.
func authored(fields textproto.Header, key string) string {
	values := fields.Values(key)
	if len(values) == 0 {
		return ""
	}
	return values[len(values)-1]
}

var (
	plainAddress = lazy.Compile("^[a-zA-Z0-9.!#$%&'*+/=?^_`{|}~-]{1,64}@[a-zA-Z0-9.-]{1,253}$")
	// An id is printable ASCII, and short enough for one header line.
	messageID = lazy.Compile(`<([!-;=?-~]{1,900})>`)
)

// PlainAddress reports whether address is ASCII and needs no quoting, so that
// it means the same in a header, in an SMTP command and in the manifest.
func PlainAddress(address string) bool { return plainAddress.MatchString(address) }

// Domain is the part of an address after its last "@".
func Domain(address string) string { return address[strings.LastIndexByte(address, '@')+1:] }

// addresses returns the addresses in a field, in lower case. If the field is
// malformed, it returns every word.
func addresses(field string) (list []string) {
	parser := mail.AddressParser{WordDecoder: wordDecoder()}
	parsed, err := parser.ParseList(decodeCharset([]byte(field), ""))
	if err != nil {
		isDelimiter := func(r rune) bool { return strings.ContainsRune("<>,;: \t", r) }
		return strings.FieldsFunc(strings.ToLower(field), isDelimiter)
	}
	for _, a := range parsed {
		list = append(list, strings.ToLower(a.Address))
	}
	return list
}

func messageIDs(field string) (ids []string) {
	for _, match := range messageID.FindAllStringSubmatch(field, -1) {
		ids = append(ids, match[1])
	}
	return ids
}

// Received returns the time in the top Received field. Unlike a mailbox's own
// date for a mail, this time does not change when the mail is copied.
func (h Header) Received() (at time.Time, ok bool) {
	stamp := h.fields.Get("Received")
	at, err := mail.ParseDate(strings.TrimSpace(stamp[strings.LastIndexByte(stamp, ';')+1:]))
	return at, err == nil
}

// Trace returns the fields that identify one delivery. They include fields that the
// receiving server adds, so a forgery cannot have the same trace as the real mail.
func (h Header) Trace() []string {
	var trace []string
	for _, key := range []string{"From", "Message-Id", "Date", "Subject", "Received", "Authentication-Results"} {
		trace = append(trace, oneLine(h.fields.Get(key)))
	}
	return trace
}

// Automatic says why answering the mail could start a loop, or returns "" if a
// person seems to have written it.
func (h Header) Automatic() string {
	has := func(key string, matches func(word string) bool) bool {
		return slices.ContainsFunc(h.fields.Values(key), func(value string) bool { return matches(firstWord(value)) })
	}
	oneOf := func(words ...string) func(string) bool {
		return func(word string) bool { return slices.Contains(words, word) }
	}
	listFields := []string{
		"List-Id", "List-Post", "List-Unsubscribe", "List-Subscribe", "List-Help", "List-Owner", "List-Archive",
	}
	mailbox, _, _ := strings.Cut(h.From, "@")
	switch {
	case has("Auto-Submitted", func(word string) bool { return word != "no" }):
		return "it is marked Auto-Submitted"
	case h.fields.Has("X-Autoreply"), h.fields.Has("X-Autorespond"), has("X-Auto-Response-Suppress", oneOf("all")):
		return "it is an automatic reply"
	case has("Return-Path", oneOf("<>", "<", "")), has("Content-Type", oneOf("multipart/report")):
		return "it is a bounce or a report"
	case slices.ContainsFunc(listFields, h.fields.Has):
		return "it came through a mailing list"
	case has("Precedence", oneOf("bulk", "list", "junk", "auto_reply")):
		return "it is marked as bulk mail"
	case oneOf("mailer-daemon", "noreply", "no-reply", "donotreply", "do-not-reply")(mailbox):
		return "its sender takes no replies"
	}
	return ""
}

// firstWord is a field's value in lower case, without parameters or comments.
func firstWord(value string) string {
	value = strings.TrimSpace(value)
	if end := strings.IndexAny(value, " \t;("); end >= 0 {
		value = value[:end]
	}
	return strings.ToLower(value)
}
