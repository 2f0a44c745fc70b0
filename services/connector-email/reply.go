package email

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/markdown"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/services/connector-email/internal/mail"
)

const (
	// minText is the length below which text is not what makes a mail too large.
	minText = 1 << 10
	// maxHeadline is the length, in characters, of a subject taken from a reply.
	maxHeadline = 70
)

// Parts sends a reply as one mail. It leaves out a wait notice for which the daily limits have no room.
func (c *channel) Parts(r connector.Reply) []connector.Part {
	allowed := !r.WaitNotice // A retry does not count the notice again.
	return []connector.Part{func(ctx context.Context) error {
		to, err := parseAddress(r.Address)
		if err != nil {
			return err
		}
		if !allowed {
			allowed, err = c.countWaitNotice(ctx, to)
		}
		if err != nil || !allowed {
			return err
		}
		return c.send(ctx, to, r)
	}}
}

// send submits the reply, and makes it smaller for as long as the server
// refuses its size.
func (c *channel) send(ctx context.Context, to address, r connector.Reply) error {
	p, err := pack(ctx, r)
	if err != nil {
		return err
	}
	omissions, err := c.unreportedOmissions(ctx, to)
	if err != nil {
		return err
	}
	for _, o := range omissions {
		p.missing = append(p.missing, markdown.Escape(strings.Join(o.Notes, " ")))
	}
	draft := mail.Draft{
		From: c.address, To: to.To, Ancestors: to.Ancestors, Unprompted: r.Unprompted, Date: time.Now(),
		Subject: cmp.Or(to.Subject, headline(r.Markdown()), "Message from "+c.address),
		ID:      c.messageID(r.ID, to.threadFor(r)),
	}
	if r.Approval != "" && len(r.Buttons) > 0 {
		p.text, draft.Subject = requestText(r), cmp.Or(to.Subject, requestSubject(r))
		if err := c.rememberRequest(ctx, r, draft.ID); err != nil {
			return err
		}
	}
	for {
		source := p.markdown()
		draft.Text, draft.HTML, draft.Files = markdown.Plain(source), markdown.HTML(source), p.files
		size, err := draft.Size()
		if err != nil {
			return connector.Permanent(err)
		}
		c.storeDigests(ctx, draft)
		err = c.submit(ctx, to.To, size, draft.Write)
		switch {
		case err == nil:
			c.markReported(ctx, to, omissions)
			c.rememberConfirmation(ctx, to, r)
			return nil
		case errors.Is(err, errContentBlocked) && len(p.files) > 0:
			// The server does not say which file it objects to.
			p.leaveOutFiles("the mail server blocked this mail's attachments for security reasons")
		case errors.Is(err, store.ErrNoFile) && len(p.files) > 0:
			p.leaveOutFiles("one of this mail's attachments is damaged")
		case errors.Is(err, errContentBlocked):
			return connector.Permanent(err)
		case !errors.Is(err, errTooLarge):
			return err
		case !p.shrink(r):
			return connector.Permanent(err)
		}
		c.env.Log.Warn("sending less of a reply", "turn", r.ID, "bytes", size, "error", err)
	}
}

// storeDigests lets a later quote of the draft be left out. An unprompted mail has none stored, because
// the thread's session has not seen it. A failure only means that the agent is given the quote.
func (c *channel) storeDigests(ctx context.Context, draft mail.Draft) {
	if draft.Unprompted {
		return
	}
	if err := c.storedDigests(draft.ID).set(ctx, draft.Digests()); err != nil {
		c.env.Log.Warn("could not store the digests of a reply", "error", err)
	}
}

// headline returns the start of a reply, for use as a subject.
func headline(source string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(markdown.Plain(source)), "\n")
	if runes := []rune(line); len(runes) > maxHeadline {
		return string(runes[:maxHeadline-1]) + "…"
	}
	return line
}

// An outgoingMail is the part of a reply that will be sent.
type outgoingMail struct {
	text    string
	cut     bool
	files   []mail.Attachment
	missing []string // Each is a sentence about something that was left out.
}

// pack lists the files of a reply that are still stored, up to the size limit of one mail.
func pack(ctx context.Context, r connector.Reply) (*outgoingMail, error) {
	p := &outgoingMail{text: r.TextWithButtons()}
	room := int64(connector.MaxFileSize)
	for _, file := range r.Files {
		if file.Size > room {
			p.leaveOut(file.Name, "one mail carries at most 50 MB")
			continue
		}
		content := r.Content(ctx, file)
		if _, err := content(); errors.Is(err, store.ErrNoFile) {
			p.leaveOut(file.Name, "it is no longer stored")
			continue
		} else if err != nil {
			return nil, err
		}
		room -= file.Size
		p.files = append(p.files, mail.Attachment{
			Name: file.Name, MediaType: file.MediaType, Size: file.Size, Open: content,
		})
	}
	return p, nil
}

func (p *outgoingMail) leaveOut(name, reason string) {
	p.missing = append(p.missing, "I could not attach "+markdown.Escape(name)+": "+reason+".")
}

func (p *outgoingMail) leaveOutFiles(reason string) {
	for _, file := range p.files {
		p.leaveOut(file.Name, reason)
	}
	p.files = nil
}

// shrink removes the largest file or, if there is none, half of the text. It reports whether it
// removed anything. Text with buttons is never cut, so that nobody approves a request that they saw
// only in part.
func (p *outgoingMail) shrink(r connector.Reply) bool {
	switch {
	case len(p.files) > 0:
		largest := 0
		for i, file := range p.files {
			if file.Size > p.files[largest].Size {
				largest = i
			}
		}
		p.leaveOut(p.files[largest].Name, "the mail server refused a mail of that size")
		p.files = slices.Delete(p.files, largest, largest+1)
	case len(p.text) > minText && len(r.Buttons) == 0:
		p.text, p.cut = strings.ToValidUTF8(p.text[:len(p.text)/2], ""), true
	default:
		return false
	}
	return true
}

// markdown returns the mail's text. The notes come first, where an unclosed code fence cannot hide them.
func (p *outgoingMail) markdown() string {
	notes := slices.Clone(p.missing)
	if p.cut {
		notes = append(notes, "This is only the beginning of my reply: the mail server refused the whole for its size.")
	}
	return strings.Join(append(notes, p.text), "\n\n")
}
