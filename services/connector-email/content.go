package email

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/id"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/connector-email/internal/mail"
)

const (
	// maxLogo is the size up to which an inline image may be left out to meet the attachment limit.
	maxLogo = 32 << 10
	// maxWithHistory limits the text that is searched for the sender's new words.
	maxWithHistory = 16 * connector.MaxText
	// maxQuote leaves room in a quote for the notes about what was left out.
	maxQuote = connector.MaxText - 1<<10
)

// These name what was left out of a mail.
const (
	historyCut = "the end of the quoted history, because it is over the limit of 256 KiB"
	imagesCut  = "small inline images (%d), because the mail is over the limit of 10 attachments"
)

// content is what goes into a mail's envelope: either a problem, or the other fields.
type content struct {
	text    string
	quote   *pb.Quote
	files   []mail.File
	problem string
	// audioStandsAlone is set if the sender has neither written nor forwarded anything, so that attached
	// audio is their voice note.
	audioStandsAlone bool
	// notes tell the sender what was left out.
	notes []string
	// verdict is the answer to an approval request, if the mail has one and also has other content.
	verdict string
}

// An interpreter turns mails into the content of envelopes.
type interpreter struct {
	// recipient is the mailbox's address.
	recipient         string
	hasInboundHandler func(text string) bool
	commands          command.Set
	// request is the id of the approval request that the mail replies to, or "".
	request string
}

// interpret reads a mail of a thread. The text is only the sender's new words, because commands,
// inbound handlers and button ids are matched against it. Everything else goes in the quote, except a
// subject that the agent already has and an unchanged copy of the reply whose digests are in sent.
func (p interpreter) interpret(h mail.Header, raw io.Reader, thread threadState, sent []string) content {
	body, err := mail.ParseBody(raw)
	switch {
	case errors.Is(err, mail.ErrEncrypted):
		return content{problem: mailEncrypted}
	case err != nil:
		return content{problem: mailUnreadable}
	case len(body.Text) > maxWithHistory:
		return content{problem: connector.TextTooLong}
	}
	body.Text = withButtonID(body.Text, p.request, h)
	words := p.split(h, body, sent)
	verdict, rest := cutVerdict(words.New)
	if verdict != "" {
		words.New = rest
		if !hasMoreThanVerdict(h, verdict, words, body.Files) {
			return content{text: verdict}
		}
	} else if !thread.Introduced && len(sent) > 0 {
		words = p.split(h, body, nil) // The agent's session has not seen our earlier mail.
	}
	c := p.assemble(h, body, words, thread)
	c.verdict = verdict
	return c
}

// assemble puts a mail's parts into the text, the quote and the files, within the limits on each.
func (p interpreter) assemble(h mail.Header, body mail.Body, words mail.Words, thread threadState) content {
	c := content{text: words.New}
	c.audioStandsAlone = words.New == "" && !words.Forwarded && !h.MayBeForward() && !body.HasAttachedMail()
	var subject string
	switch {
	case c.text == "" && words.Quoted == "" && h.IsOriginal(len(body.Files) > 0) && !body.HasAttachedMail():
		c.text = h.Subject
	case h.Topic() != "" && thread.TopicHash != id.Hash(h.Topic()):
		subject = "Subject: " + h.Subject
	}
	c.files = withoutSurplusLogos(body.Files)
	quote := joinParagraphs(subject, words.Signature, words.Quoted)
	switch {
	case len(c.text) > connector.MaxText, len(quote) > connector.MaxText && words.Forwarded:
		return content{problem: connector.TextTooLong}
	case len(c.files) > connector.MaxAttachments:
		return content{problem: connector.TooManyAttachments}
	case slices.ContainsFunc(c.files, func(f mail.File) bool { return f.Size > connector.MaxFileSize }):
		return content{problem: connector.FileTooLarge}
	case c.text == "" && quote == "" && len(c.files) == 0:
		return content{problem: mailEmpty}
	}

	if others := h.OtherRecipients(p.recipient); len(others) > 0 {
		quote = joinParagraphs("Also sent to: "+strings.Join(others, ", "), quote)
	}
	var missing []string
	if len(quote) > maxQuote {
		quote, missing = truncate(quote, maxQuote), append(missing, historyCut)
	}
	if removed := len(body.Files) - len(c.files); removed > 0 {
		missing = append(missing, fmt.Sprintf(imagesCut, removed))
	}
	for _, part := range missing {
		quote = joinParagraphs(connector.LeftOutNote(part), quote)
		c.notes = append(c.notes, "I left out "+part+".")
	}
	if quote != "" {
		c.quote = &pb.Quote{Text: quote}
	}
	return c
}

// split divides a mail's text by who wrote it. If the new text would be acted on without the agent, no
// line that could be an attribution counts as the sender's.
func (p interpreter) split(h mail.Header, body mail.Body, sent []string) mail.Words {
	words := mail.Split(h, body, p.recipient, sent...)
	_, _, isCommand := p.commands.Parse(words.New, "")
	verdict, _ := cutVerdict(words.New)
	if !isCommand && verdict == "" && !p.hasInboundHandler(words.New) {
		return words
	}
	body.Text = mail.MarkPossibleAttributions(body.Text, p.recipient)
	return mail.Split(h, body, p.recipient, sent...)
}

func isLogo(f mail.File) bool { return f.Inline && f.Size <= maxLogo }

// withoutSurplusLogos removes small inline images, the smallest first, while there are too many files.
func withoutSurplusLogos(files []mail.File) []mail.File {
	var logos []int
	for i, f := range files {
		if isLogo(f) {
			logos = append(logos, i)
		}
	}
	slices.SortStableFunc(logos, func(a, b int) int {
		return cmp.Compare(files[a].Size, files[b].Size)
	})
	logos = logos[:min(len(logos), max(len(files)-connector.MaxAttachments, 0))]
	var kept []mail.File
	for i, f := range files {
		if !slices.Contains(logos, i) {
			kept = append(kept, f)
		}
	}
	return kept
}

func joinParagraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n\n")
}

// truncate cuts text to at most limit bytes of valid UTF-8.
func truncate(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
