package telegram

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/markdown"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// SendButtons implements [connector.ButtonSender]. Each button has a row to
// itself, since Telegram cuts a label that does not fit.
func (c *channel) SendButtons(
	ctx context.Context, to string, text markdown.Part, buttons []*pb.Button,
) (messageID string, err error) {
	if len(buttons) == 0 {
		return c.sendText(ctx, to, text, nil)
	}
	var keyboard models.InlineKeyboardMarkup
	for _, button := range buttons {
		label := cmp.Or(strings.TrimSpace(button.Label), button.Id)
		row := []models.InlineKeyboardButton{{Text: label, CallbackData: callbackData(button.Id, to)}}
		keyboard.InlineKeyboard = append(keyboard.InlineKeyboard, row)
	}
	return c.sendText(ctx, to, text, keyboard)
}

// topicSeparator comes between the id of an approval's button and the topic that asked.
const topicSeparator = "@"

// callbackData adds the topic to the id of an approval's button. If the topic is gone, the request is
// sent to the chat itself, and the press must still name the conversation that asked.
func callbackData(buttonID, to string) string {
	topic := parseAddress(to).topic
	if _, _, isVerdict := command.ParseVerdict(buttonID); !isVerdict || topic == 0 {
		return buttonID
	}
	return buttonID + topicSeparator + strconv.Itoa(topic)
}

// parseCallbackData reverses callbackData. The topic is 0 if the data has none. It changes only data that
// callbackData can have written, so that an agent's button cannot become the answer to an approval request.
func parseCallbackData(data string) (buttonID string, topic int) {
	buttonID, topic = cutNumber(data, topicSeparator)
	if callbackData(buttonID, address{topic: topic}.String()) != data {
		return data, 0
	}
	return buttonID, topic
}

// RemoveButtons implements [connector.ButtonRemover].
func (c *channel) RemoveButtons(ctx context.Context, _, messageID string) error {
	return c.setKeyboard(ctx, parseAddress(messageID), nil)
}

// setKeyboard replaces a message's buttons. It is no error if the message is gone or already has them.
func (c *channel) setKeyboard(ctx context.Context, message address, keyboard models.ReplyMarkup) error {
	_, err := c.api.EditMessageReplyMarkup(ctx, &bot.EditMessageReplyMarkupParams{
		ChatID: message.chat, MessageID: message.replyTo, ReplyMarkup: keyboard,
	})
	if r := asAPIError(err); r.is(http.StatusBadRequest, "message is not modified") ||
		r.is(http.StatusBadRequest, "message to edit not found") {
		return nil
	}
	return classify(err)
}

// answerPress stops the button's spinner. The press counts even if this fails,
// as it does for one that waited through an outage.
func (c *channel) answerPress(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, quickTimeout)
	defer cancel()
	if _, err := c.api.AnswerCallbackQuery(ctx, &bot.AnswerCallbackQueryParams{CallbackQueryID: id}); err != nil {
		c.env.Log.Debug("could not acknowledge a press", "error", err)
	}
}

// showPress marks the button that an admitted person pressed, and leaves all buttons in place. It skips
// an approval's buttons, because the edit could put them back after the decision has removed them.
func (c *channel) showPress(ctx context.Context, press *models.CallbackQuery, sender *pb.Envelope) {
	under := press.Message.Message
	buttonID, _ := parseCallbackData(press.Data)
	if _, _, isVerdict := command.ParseVerdict(buttonID); isVerdict || under == nil || under.ReplyMarkup == nil {
		return
	}
	keyboard, found := markPressed(under.ReplyMarkup, press.Data)
	if !found {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, quickTimeout)
	defer cancel()
	admitted, err := c.client.Admitted(ctx, sender)
	if admitted {
		err = c.setKeyboard(ctx, address{chat: formatID(under.Chat.ID), replyTo: under.ID}, keyboard)
	}
	if err != nil {
		c.env.Log.Debug("could not mark a pressed button", "error", err)
	}
}

// markPressed returns a copy of a keyboard in which only the button with that id is marked.
func markPressed(keyboard *models.InlineKeyboardMarkup, id string) (marked models.InlineKeyboardMarkup, found bool) {
	for _, row := range keyboard.InlineKeyboard {
		var buttons []models.InlineKeyboardButton
		for _, button := range row {
			button.Text = connector.MarkPressed(button.Text, button.CallbackData == id)
			found = found || button.CallbackData == id
			buttons = append(buttons, button)
		}
		marked.InlineKeyboard = append(marked.InlineKeyboard, buttons)
	}
	return marked, found
}
