package connector

import (
	"strings"

	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// The limits on a quoted thread. Its first message is always quoted.
const (
	MaxQuotedReplies = 50
	maxQuotedBytes   = 32 << 10 // of all replies together
	maxPostBytes     = 16 << 10
)

// JoinQuotes makes the one quote that an envelope has room for. It returns nil if there is nothing to quote.
func JoinQuotes(quotes []*pb.Quote) *pb.Quote {
	switch len(quotes) {
	case 0:
		return nil
	case 1:
		return quotes[0]
	}
	var parts []string
	for _, q := range quotes {
		if part := Attribute(q.Author, q.Text); part != "" {
			parts = append(parts, part)
		}
	}
	return &pb.Quote{Text: strings.Join(parts, "\n")}
}

// Attribute puts the author before a text. It indents the later lines, so that none of them can be
// mistaken for another speaker's message. `forget` finds a person's messages in a quote by this form.
func Attribute(author, text string) string {
	indent := strings.NewReplacer(
		"\r\n", "\n  ", "\n", "\n  ", "\r", "\n  ", "\u0085", "\n  ", "\u2028", "\n  ", "\u2029", "\n  ")
	if author != "" {
		text = author + ": " + text
	}
	return indent.Replace(text)
}

// FirstQuotedReply returns the index from which a thread's replies, oldest first, fit in a quote.
func FirstQuotedReply(replies int, text func(index int) string) int {
	from, size := replies, 0
	for from > 0 && replies-from < MaxQuotedReplies {
		size += min(len(text(from-1)), maxPostBytes)
		if size > maxQuotedBytes {
			break
		}
		from--
	}
	return from
}

// CutQuotedPost cuts one message of a quoted thread to its limit. If the message is too long, it ends with
// the note that leaveOut returns.
func CutQuotedPost(text string, leaveOut func(what string) (note string)) string {
	if len(text) <= maxPostBytes {
		return text
	}
	return clip(text, maxPostBytes) + "\n" + leaveOut("the end of a long message")
}
