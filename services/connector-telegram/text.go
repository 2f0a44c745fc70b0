package telegram

import (
	"slices"
	"strings"
	"unicode"

	"github.com/go-telegram/bot/models"

	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/internal/markdown"
)

// commandShape matches a leading /command, and the bot that it names.
var commandShape = lazy.Compile(`^(/\w+)(?:@(\w+))?(?:\s|$)`)

// words is what a person wrote, and whom they meant it for.
type words struct {
	text string
	// forUs is set by a command or a mention, and forOther by a command that
	// names another bot, in a group and with no mention of this one.
	forUs, forOther bool
}

// readWords returns a message's text as Markdown. A text that OpenStation itself interprets keeps only
// its essential formatting.
func (c *channel) readWords(m *models.Message) words {
	essential := wordsWith(m, c.me, essentialFormatting)
	if essential.forOther || c.isInterpreted(essential.text) {
		return essential
	}
	return wordsWith(m, c.me, allFormatting)
}

// isInterpreted reports whether text is a chat command, an answer to an approval or a message for an
// inbound handler. A single word counts too, because it may be a button's id.
func (c *channel) isInterpreted(text string) bool {
	return c.commands.IsCommandOrVerdict(text, "") || len(strings.Fields(text)) == 1 || c.hasInboundHandler(text)
}

// wordsWith returns a message's text as it would have been typed in a DM, so that commands, inbound
// handlers and button ids match: without the bot's name at either end or on a command. In mid-sentence
// the name is part of what is said.
func wordsWith(m *models.Message, me *models.User, level formatting) words {
	var w words
	t := body(m, level)
	from, to := 0, len(t.units)
	for _, e := range t.entities {
		start, end := e.Offset, e.Offset+e.Length
		if !mentions(e, t.units, me) || start < from || end > to {
			continue
		}
		w.forUs = true
		if isBlank(t.units[from:start]) {
			rest := strings.TrimLeft(decode(t.units[end:to]), ",:")
			from = to - markdown.Units(strings.TrimLeftFunc(rest, unicode.IsSpace))
		} else if isBlank(t.units[end:to]) {
			to = from + markdown.Units(strings.TrimRightFunc(decode(t.units[from:start]), unicode.IsSpace))
		}
	}

	// A command's name takes no marks, even where its arguments do.
	nameEnd := from
	if match := commandShape.FindString(t.markdown(from, to, essentialFormatting)); level == allFormatting &&
		strings.HasPrefix(decode(t.units[from:to]), match) {
		nameEnd += len(match)
	}
	w.text = decode(t.units[from:nameEnd]) + t.markdown(nameEnd, to, level)

	if match := commandShape.FindStringSubmatch(w.text); match != nil {
		name, bot := match[1], match[2]
		if bot != "" && !strings.EqualFold(bot, me.Username) {
			w.forOther = !w.forUs && m.Chat.Type != models.ChatTypePrivate
			return w
		}
		w.forUs = true
		if bot != "" {
			w.text = name + w.text[len(name+"@"+bot):]
		}
	}
	return w
}

// fullText returns a message's text as Markdown, with nothing taken off.
func fullText(m *models.Message) string {
	t := body(m, allFormatting)
	return t.markdown(0, len(t.units), allFormatting)
}

// body returns a message's text or caption. A rich message is already Markdown at the given level, and
// its only entities are its mentions.
func body(m *models.Message, level formatting) formattedText {
	switch {
	case m.RichMessage != nil && len(m.RichMessage.Blocks) > 0:
		r := richReader{level: level}
		text := r.blocks(m.RichMessage.Blocks)
		return newFormattedText(text, r.mentionsIn(text))
	case m.Caption != "":
		return newFormattedText(m.Caption, m.CaptionEntities)
	case m.Sticker != nil:
		return newFormattedText(m.Sticker.Emoji, nil)
	}
	return newFormattedText(m.Text, m.Entities)
}

func mentions(e models.MessageEntity, units []uint16, me *models.User) bool {
	switch e.Type {
	case models.MessageEntityTypeMention:
		return strings.EqualFold(decode(units[e.Offset:e.Offset+e.Length]), "@"+me.Username)
	case models.MessageEntityTypeTextMention:
		return e.User != nil && e.User.ID == me.ID
	}
	return false
}

func isBlank(units []uint16) bool {
	return !slices.ContainsFunc(units, func(unit uint16) bool { return !unicode.IsSpace(rune(unit)) })
}
