package telegram

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-telegram/bot/models"

	"github.com/openstation-dev/openstation/internal/connector"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// extras collects what a post holds besides text: the files to download, and the names of the things
// that cannot be passed on to the agent.
type extras struct {
	files   []*pb.Download
	missing []string
}

// leaveOut records a thing for the sender's notice, and returns the note that tells the agent.
func (x *extras) leaveOut(what string) string {
	if !slices.Contains(x.missing, what) {
		x.missing = append(x.missing, what)
	}
	return connector.LeftOutNote(what)
}

// embed takes the file of m, which is only a part of the message that was sent. It returns a note that
// shows where the file was. A file over a limit is left out, so that the rest is still answered.
func (x *extras) embed(m *models.Message) string {
	switch file := attachment(m); {
	case file == nil:
		return ""
	case tooLarge(file):
		return x.leaveOut("a file over 20 MB")
	case len(x.files) >= connector.MaxAttachments:
		return x.leaveOut("the files after the first " + strconv.Itoa(connector.MaxAttachments))
	default:
		x.files = append(x.files, file)
		return "[Attached: " + file.Name + "]"
	}
}

// describe returns, as text, all that a message holds besides its own text and its own file. Each
// description starts with a bracket, so that none can be taken for a command.
func (x *extras) describe(m *models.Message) string {
	if m.RichMessage != nil {
		r := richReader{extras: *x}
		r.blocks(m.RichMessage.Blocks) // The text is in the body. This pass collects the files.
		*x = r.extras
	}
	notes := []string{describePlace(m.Venue, m.Location)}
	if c := m.Contact; c != nil {
		name := join(" ", c.FirstName, c.LastName)
		notes = append(notes, join("\n", "[Contact: "+join(", ", name, c.PhoneNumber)+"]", c.VCard))
	}
	if m.Poll != nil {
		notes = append(notes, x.describePoll(m.Poll))
	}
	if m.Checklist != nil {
		notes = append(notes, describeChecklist(m.Checklist))
	}
	if d := m.Dice; d != nil {
		notes = append(notes, fmt.Sprintf("[Dice: %s shows %d]", d.Emoji, d.Value))
	}
	if s := m.Sticker; s != nil && s.Emoji == "" && attachment(m) == nil {
		notes = append(notes, x.leaveOut("an animated sticker"))
	}
	for _, what := range unsupported(m) {
		notes = append(notes, x.leaveOut(what))
	}
	return join("\n\n", append(notes, describeLinkPreview(m), describeKeyboard(m.ReplyMarkup))...)
}

// unsupported names the things in a message that a bot cannot fetch, or that work only inside Telegram.
func unsupported(m *models.Message) (names []string) {
	for _, kind := range []struct {
		present bool
		name    string
	}{
		{m.Story != nil, "a story"},
		{m.PaidMedia != nil, "paid media"},
		{m.Game != nil, "a game"},
		{m.Widget != nil, "a widget"},
		{m.Invoice != nil, "an invoice"},
		{m.Giveaway != nil || m.GiveawayWinners != nil, "a giveaway"},
		{m.SuggestedPostInfo != nil, "the terms of a suggested post"},
		{m.UsersShared != nil, "a list of shared users"},
		{m.ChatShared != nil, "a shared chat"},
		{m.WebAppData != nil, "data from a Mini App"},
		{m.PassportData != nil, "Telegram Passport data"},
	} {
		if kind.present {
			names = append(names, kind.name)
		}
	}
	return names
}

// describePlace prefers the venue, because Telegram sends a venue's location a second time.
func describePlace(venue *models.Venue, location *models.Location) string {
	switch {
	case venue != nil:
		return "[Place: " + join(", ", venue.Title, venue.Address) + "]\n" + describeLocation(&venue.Location)
	case location != nil:
		return describeLocation(location)
	}
	return ""
}

func describeLocation(l *models.Location) string {
	number := func(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) }
	text := "[Location: latitude " + number(l.Latitude) + ", longitude " + number(l.Longitude)
	if l.HorizontalAccuracy > 0 {
		text += ", to within " + number(l.HorizontalAccuracy) + " m"
	}
	if l.LivePeriod > 0 {
		text += ". It is a live location, and its later positions are not passed on"
	}
	return text + "]"
}

func (x *extras) describePoll(p *models.Poll) string {
	lines := []string{
		"[Poll: " + asMarkdown(p.Question, p.QuestionEntities) + "]",
		asMarkdown(p.Description, p.DescriptionEntities), x.describePollMedia(p.Media),
	}
	for i, option := range p.Options {
		line := join(" ", "-", asMarkdown(option.Text, option.TextEntities), x.describePollMedia(option.Media))
		if p.TotalVoterCount > 0 {
			line += fmt.Sprintf(" (votes: %d)", option.VoterCount)
		}
		if slices.Contains(p.CorrectOptionIDs, i) {
			line += " (correct)"
		}
		lines = append(lines, line)
	}
	lines = append(lines, asMarkdown(p.Explanation, p.ExplanationEntities), x.describePollMedia(p.ExplanationMedia))
	return join("\n", lines...)
}

func (x *extras) describePollMedia(p *models.PollMedia) string {
	if p == nil {
		return ""
	}
	m := &models.Message{
		Animation: p.Animation, Audio: p.Audio, Document: p.Document, LivePhoto: p.LivePhoto, Photo: p.Photo,
		Sticker: p.Sticker, Video: p.Video, Location: p.Location, Venue: p.Venue,
	}
	return join(" ", fullText(m), x.embed(m), x.describe(m))
}

func describeChecklist(c *models.Checklist) string {
	lines := []string{"[Checklist: " + asMarkdown(c.Title, c.TitleEntities) + "]"}
	for _, task := range c.Tasks {
		lines = append(lines, "- "+checkbox(task.CompletionDate != 0)+" "+asMarkdown(task.Text, task.TextEntities))
	}
	return strings.Join(lines, "\n")
}

func checkbox(checked bool) string {
	if checked {
		return "[x]"
	}
	return "[ ]"
}

// describeLinkPreview returns the address of a preview that the text does not contain. A sender can
// delete a link and keep its preview.
func describeLinkPreview(m *models.Message) string {
	if m.LinkPreviewOptions == nil || m.LinkPreviewOptions.URL == nil {
		return ""
	}
	url := *m.LinkPreviewOptions.URL
	withoutScheme := strings.TrimPrefix(strings.TrimPrefix(url, "https://"), "http://")
	if strings.Contains(fullText(m), strings.TrimSuffix(withoutScheme, "/")) {
		return ""
	}
	return "[Link preview: " + url + "]"
}

func describeKeyboard(keyboard *models.InlineKeyboardMarkup) string {
	if keyboard == nil {
		return ""
	}
	var labels []string
	for _, button := range slices.Concat(keyboard.InlineKeyboard...) {
		labels = append(labels, withDetail(button.Text, button.URL))
	}
	return describeButtons(labels)
}

func describeButtons(labels []string) string {
	if len(labels) == 0 {
		return ""
	}
	return "[Buttons: " + strings.Join(labels, ", ") + "]"
}
