package slack

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/openstation-dev/openstation/internal/connector"
)

// An attachment is a forwarded message, a link preview, a pasted table or an app's formatted content.
// Its colors, icons and ids carry nothing for the agent.
type attachment struct {
	IsShare     bool      `json:"is_share"`
	IsMsgUnfurl bool      `json:"is_msg_unfurl"`
	FromURL     string    `json:"from_url"`
	OriginalURL string    `json:"original_url"`
	AppURL      string    `json:"app_unfurl_url"` // set in a link preview that an app made
	Author      string    `json:"author_name"`
	Pretext     string    `json:"pretext"`
	Title       string    `json:"title"`
	TitleLink   string    `json:"title_link"`
	Text        string    `json:"text"`
	Fallback    string    `json:"fallback"`
	ImageURL    string    `json:"image_url"`
	Footer      string    `json:"footer"`
	Blocks      []element `json:"blocks"`
	Actions     []element `json:"actions"`
	Files       []file    `json:"files"`
	Fields      []struct {
		Title string  `json:"title"`
		Value element `json:"value"`
	} `json:"fields"`
	// A forwarded message keeps its own blocks and attachments in these two.
	MessageBlocks []struct {
		Message struct {
			Blocks []element `json:"blocks"`
		} `json:"message"`
	} `json:"message_blocks"`
	Attachments []attachment `json:"attachments"`
}

// A content is everything in a post that a person can read. Its texts are in Slack's encoding.
type content struct {
	// text is what the sender wrote or pasted.
	text string
	// quotes are other people's words: forwarded messages and link previews.
	quotes []quote
	// files can be downloaded.
	files []file
	// missing names what the agent does not get. The texts have a note in the place of each.
	missing   []string
	forwarded bool
}

type quote struct{ author, text string }

func readContent(p *post) content {
	var c content
	parts := []string{c.body(p.Text, p.Blocks, p.BotID != "")}
	for i := range p.Attachments {
		a := &p.Attachments[i]
		switch previewed := cmp.Or(a.OriginalURL, a.FromURL, a.AppURL); {
		case a.IsShare || a.IsMsgUnfurl:
			c.forwarded = c.forwarded || a.IsShare
			c.quotes = append(c.quotes, quote{a.Author, c.attachment(a)})
		case previewed != "":
			c.quotes = append(c.quotes, quote{"A preview of " + previewed, c.attachment(a)})
		default:
			parts = append(parts, lines(a.Author, c.attachment(a)))
		}
	}
	c.text = paragraphs(append(parts, c.addFiles(p.Files))...)
	return c
}

// body combines a message's text and blocks without repeating either. A person's text is a full copy
// of the rich_text blocks. An app's text is only a summary of its blocks, for notifications.
func (c *content) body(text string, blocks []element, byApp bool) string {
	var parts []string
	for i := range blocks {
		b := &blocks[i]
		if b.Type == "rich_text" && text != "" && !byApp {
			continue
		}
		parts = append(parts, c.block(b))
	}
	rendered := paragraphs(parts...)
	hasRichText := slices.ContainsFunc(blocks, func(b element) bool { return b.Type == "rich_text" })
	if byApp && rendered != "" && (hasRichText || strings.Contains(rendered, text)) {
		return rendered
	}
	return paragraphs(text, rendered)
}

func (c *content) attachment(a *attachment) string {
	blocks := slices.Clone(a.Blocks)
	for _, original := range a.MessageBlocks {
		blocks = append(blocks, original.Message.Blocks...)
	}
	parts := []string{a.Pretext, words(a.Title, escape(a.TitleLink)), c.body(a.Text, blocks, false)}
	for _, field := range a.Fields {
		parts = append(parts, field.Title+": "+field.Value.literal)
	}
	if a.ImageURL != "" {
		parts = append(parts, "[Image: "+escape(a.ImageURL)+"]")
	}
	for i := range a.Attachments {
		parts = append(parts, c.attachment(&a.Attachments[i]))
	}
	for i := range a.Files {
		a.Files[i].quoted = true
	}
	text := cmp.Or(lines(parts...), a.Fallback)
	return lines(text, lines(renderEach(a.Actions)...), c.addFiles(a.Files), a.Footer)
}

// addFiles keeps the files that can be downloaded. It returns notes on the others, and the transcripts
// of voice clips.
func (c *content) addFiles(files []file) string {
	var notes []string
	for _, f := range files {
		name := strconv.Quote(f.name())
		switch {
		case f.Mode == "external" || f.IsExternal:
			note := c.leaveOut("the content of " + name + ", which is kept outside Slack")
			notes = append(notes, words(note, escape(cmp.Or(f.ExternalURL, f.PrivateURL))))
		case f.Mode == "tombstone" || f.Mode == "hidden_by_limit" || f.Access == "access_denied" ||
			f.Access == "file_not_found":
			notes = append(notes, c.leaveOut("the file "+name+", which Slack has deleted or hidden"))
		default:
			c.files = append(c.files, f)
		}
		if transcript := f.Transcription.Preview; transcript.Content != "" {
			notes = append(notes, escape("[Slack's transcript of "+name+"] "+transcript.Content))
			if transcript.HasMore {
				notes = append(notes, c.leaveOut(f.restOfTranscript()))
			}
		}
	}
	return lines(notes...)
}

// missingDespiteTranscription returns what the agent does not get if the executor transcribes the audio
// clips, which makes up for a transcript that Slack has cut short.
func (c *content) missingDespiteTranscription() []string {
	return slices.DeleteFunc(slices.Clone(c.missing), func(what string) bool {
		return slices.ContainsFunc(c.files, func(f file) bool { return f.isAudioClip() && what == f.restOfTranscript() })
	})
}

// leaveOut records that the agent does not get something, and returns the note that tells it so.
func (c *content) leaveOut(what string) string {
	c.missing = append(c.missing, what)
	return escape(connector.LeftOutNote(what))
}

func words(parts ...string) string      { return joinNonBlank(parts, " ") }
func lines(parts ...string) string      { return joinNonBlank(parts, "\n") }
func paragraphs(parts ...string) string { return joinNonBlank(parts, "\n\n") }

func joinNonBlank(parts []string, separator string) string {
	isBlank := func(part string) bool { return strings.TrimSpace(part) == "" }
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), isBlank), separator)
}
