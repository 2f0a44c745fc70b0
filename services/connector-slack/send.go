package slack

import (
	"context"
	"slices"
	"strconv"
	"strings"

	slackapi "github.com/slack-go/slack"

	"github.com/openstation-dev/openstation/internal/chat/reply"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/markdown"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// Slack's limits, in characters.
const (
	maxLabel   = 75
	maxSection = 3000
)

// Parts plans a reply as a chat does.
func (c *channel) Parts(r connector.Reply) []connector.Part {
	parts := connector.ChatParts(c, r)
	if a := parseAddress(r.Address); len(parts) > 0 && a.thread != "" {
		first := parts[0]
		parts[0] = func(ctx context.Context) error {
			refused := func(id string) bool {
				return r.KeptFromAgent() && r.ID == string(c.client.TurnID(c.key(&message{address: a, id: id})))
			}
			if err := c.recordReply(ctx, c.conversation(a), refused); err != nil {
				return err
			}
			return first(ctx)
		}
	}
	return parts
}

// Split renders Markdown as the contents of markdown blocks.
func (c *channel) Split(source string) []markdown.Part { return markdown.Slack(source) }

// SendText posts one message.
func (c *channel) SendText(ctx context.Context, address string, text markdown.Part) error {
	_, err := c.SendButtons(ctx, address, text, nil)
	return err
}

// SendButtons posts one message with any buttons under it. If the thread takes no replies, the message
// goes to the channel.
func (c *channel) SendButtons(
	ctx context.Context, address string, text markdown.Part, buttons []*pb.Button,
) (messageID string, err error) {
	a := parseAddress(address)
	messageID, err = c.post(ctx, a, text, buttonRow{buttons: buttons})
	if a.thread == "" || !isThreadRefused(errorCode(err)) {
		return messageID, err
	}
	c.env.Log.Warn("Slack takes no replies in a thread; posting in its channel", "chat", a.channel, "error", err)
	row := buttonRow{buttons: buttons, blockID: refusedThreadPrefix + a.thread}
	a.thread = ""
	return c.post(ctx, a, text, row)
}

// A buttonRow is the buttons under a message. Slack returns its blockID with each press.
type buttonRow struct {
	buttons []*pb.Button
	blockID string
}

// post posts a message in the best layout that Slack takes, and returns its id for [locate].
func (c *channel) post(ctx context.Context, a address, text markdown.Part, row buttonRow) (id string, err error) {
	options := []slackapi.MsgOption{
		slackapi.MsgOptionPost(), slackapi.MsgOptionParse(false), slackapi.MsgOptionDisableMarkdown(),
		// Unfurling would have Slack fetch any address that an agent was talked into writing.
		slackapi.MsgOptionDisableLinkUnfurl(), slackapi.MsgOptionDisableMediaUnfurl(),
	}
	if a.thread != "" {
		options = append(options, slackapi.MsgOptionTS(a.thread))
	}

	layouts := []layout{richLayout, textLayout}
	if len(row.buttons) > 0 {
		layouts = []layout{richLayout, sectionLayout, textLayout}
	}
	var channel, ts string
	for _, layout := range layouts {
		words, blocks := layout(text, row)
		channel, ts, _, err = c.api.SendMessageContext(ctx, a.channel, slackapi.MsgOptionCompose(options...),
			slackapi.MsgOptionText(words, false), slackapi.MsgOptionBlocks(blocks...))
		if !isLayoutRefused(errorCode(err)) {
			break
		}
		c.env.Log.Warn("Slack refused a message's layout", "error", err)
	}
	if isLoggedOut(errorCode(err)) {
		select {
		case c.loggedOut <- asBadSetting(err, botTokenKey, botTokenFix):
		default:
		}
	}
	return channel + "/" + ts, classify(err)
}

// locate returns the address of a message that was posted to an address, and the message's ts. A message's id
// names its channel, because a post to a user goes to their DM and an edit needs the DM's id. An id of the
// first release is only the ts.
func locate(postedTo, messageID string) (a address, ts string) {
	a = parseAddress(postedTo)
	channel, ts, found := strings.Cut(messageID, "/")
	if !found {
		return a, messageID
	}
	a.channel = channel
	return a, ts
}

// A layout gives a message's escaped text and its blocks. Where there are
// blocks, the text shows only in notifications.
type layout func(text markdown.Part, row buttonRow) (string, []slackapi.Block)

func richLayout(text markdown.Part, row buttonRow) (string, []slackapi.Block) {
	return text.Plain, withButtons(row, slackapi.NewMarkdownBlock("", text.Rich))
}

// sectionLayout gives up the formatting and keeps the buttons. Like textLayout
// it starts from Rich, since Plain is cut to fit a notification.
func sectionLayout(text markdown.Part, row buttonRow) (string, []slackapi.Block) {
	var sections []slackapi.Block
	for rest := markdown.Plain(text.Rich); rest != ""; {
		var section string
		section, rest = cutEscaped(rest, maxSection)
		sections = append(sections, slackapi.NewSectionBlock(plainText(section), nil, nil))
	}
	return text.Plain, withButtons(row, sections...)
}

// textLayout needs no blocks. A button's id can be typed in its place.
func textLayout(text markdown.Part, row buttonRow) (string, []slackapi.Block) {
	words := markdown.Plain(text.Rich)
	if len(row.buttons) > 0 {
		words += "\n\n" + markdown.Plain(reply.FallbackMarkdown(row.buttons))
	}
	return markdown.SlackText(words), nil
}

func withButtons(row buttonRow, blocks ...slackapi.Block) []slackapi.Block {
	if len(row.buttons) == 0 {
		return blocks
	}
	elements := make([]slackapi.BlockElement, len(row.buttons))
	for i, button := range row.buttons {
		label, rest := cutEscaped(button.Label, maxLabel)
		if rest != "" {
			label, _ = cutEscaped(button.Label, maxLabel-1)
			label += "…"
		}
		elements[i] = slackapi.NewButtonBlockElement("button-"+strconv.Itoa(i), button.Id, plainText(label))
	}
	return append(slices.Clip(blocks), slackapi.NewActionBlock(row.blockID, elements...))
}

func plainText(escaped string) *slackapi.TextBlockObject {
	return slackapi.NewTextBlockObject(slackapi.PlainTextType, escaped, true, false)
}

// cutEscaped escapes as much of text as then fits in limit UTF-16 units.
func cutEscaped(text string, limit int) (escaped, rest string) {
	runes := []rune(text)
	for n := min(len(runes), limit); ; {
		escaped = markdown.SlackText(string(runes[:n]))
		excess := markdown.Units(escaped) - limit
		if excess <= 0 {
			return escaped, string(runes[n:])
		}
		n -= max(1, excess/len("&amp;"))
	}
}
