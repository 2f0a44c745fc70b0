package discord

import (
	"slices"
	"strconv"
	"strings"

	disgo "github.com/disgoorg/disgo/discord"

	"github.com/openstation-dev/openstation/internal/connector"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A content is what the agent gets of a message.
type content struct {
	names
	// text is what the sender wrote.
	text string
	// quotes are other people's words: what the message replies to or forwards, and link previews.
	quotes    []*pb.Quote
	downloads []*pb.Download
	// missing names what the agent does not get. The texts have a note in the place of each.
	missing []string
}

func readContent(m *message, n names) content {
	c := content{names: n}
	c.text = lines(n.readable(n.withoutBot(m.Content), m.Mentions), c.extras(m))
	for _, file := range m.Attachments {
		c.downloads = append(c.downloads, downloadOf(m, m, file, pb.VoiceKind_VOICE_KIND_OWN))
	}
	switch replied := m.RepliedTo; {
	case replied != nil && replied.Author.ID == n.bot: // The agent knows its own files.
		c.quote(replied.speaker(), c.describe(replied, nil))
	case replied != nil:
		c.quote(replied.speaker(), c.describe(replied, replied))
	case m.Type == disgo.MessageTypeReply:
		c.quote("", c.leaveOut("the message that you replied to, which I cannot read"))
	}
	c.quoteForwarded(m)
	for _, e := range m.Embeds {
		c.quote(strings.TrimSpace("A preview of "+e.URL), e.text())
	}
	return c
}

func (c *content) isEmpty() bool { return c.text == "" && len(c.quotes)+len(c.downloads) == 0 }

func (c *content) quote(author, text string) {
	if text != "" {
		c.quotes = append(c.quotes, &pb.Quote{Author: author, Text: text})
	}
}

// quoteForwarded quotes what a message forwards, if anything.
func (c *content) quoteForwarded(m *message) {
	for i := range m.Snapshots {
		c.quote("A forwarded message", c.describe(&m.Snapshots[i].Message, m))
	}
}

// leaveOut records that the agent does not get something, and returns the note that takes its place.
func (c *content) leaveOut(what string) string {
	c.missing = append(c.missing, what)
	return connector.LeftOutNote(what)
}

// describe returns all of a quoted message as text. Its files are downloaded through the holder, which is
// the message that Discord returns them with. With no holder they are only named.
func (c *content) describe(m, holder *message) string {
	parts := []string{c.readable(m.Content, m.Mentions), c.extras(m)}
	for _, e := range m.Embeds {
		parts = append(parts, e.text())
		if e.Image.URL != "" {
			parts = append(parts, "[Image: "+e.Image.URL+"]")
		}
	}
	for i := range m.Snapshots {
		parts = append(parts, "[Forwarded] "+c.describe(&m.Snapshots[i].Message, holder))
	}
	for _, file := range m.Attachments {
		switch name := strconv.Quote(file.Name); {
		case holder == nil:
			parts = append(parts, "[File, not downloaded: "+name+"]")
		case len(c.downloads) >= connector.MaxAttachments || file.Size > connector.MaxFileSize:
			parts = append(parts, c.leaveOut("the file "+name+", which is over the limits on attachments"))
		default:
			c.downloads = append(c.downloads, downloadOf(m, holder, file, pb.VoiceKind_VOICE_KIND_QUOTED))
			parts = append(parts, "[File: "+name+"]")
		}
	}
	return lines(parts...)
}

// extras returns a message's poll, stickers and components as text.
func (c *content) extras(m *message) string {
	var parts []string
	if m.Poll != nil {
		parts = append(parts, "[Poll] "+m.Poll.Question.Text)
		for _, answer := range m.Poll.Answers {
			parts = append(parts, "- "+answer.Media.Text)
		}
	}
	for _, sticker := range m.Stickers {
		parts = append(parts, c.leaveOut("the sticker "+strconv.Quote(sticker.Name)))
	}
	return lines(append(parts, c.components(m.Components))...)
}

func (c *content) components(all []component) string {
	var parts []string
	for _, part := range all {
		switch part.Type {
		case disgo.ComponentTypeButton:
			parts = append(parts, "[Button: "+part.Label+"]")
		case disgo.ComponentTypeMediaGallery, disgo.ComponentTypeFile:
			parts = append(parts, c.leaveOut("an image or a file in an app's message"))
		default:
			parts = append(parts, part.Content, c.components(part.Components))
		}
	}
	return lines(parts...)
}

func (e embed) text() string {
	parts := []string{e.Author.Name, e.Title, e.Description}
	for _, field := range e.Fields {
		parts = append(parts, field.Name+": "+field.Value)
	}
	return lines(append(parts, e.Footer.Text)...)
}

// lines joins the parts that are not empty.
func lines(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n")
}
