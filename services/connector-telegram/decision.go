package telegram

import (
	"context"
	"errors"
	"net/http"

	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/markdown"
)

// maxMessageUnits is Telegram's limit on a message's text, in UTF-16 units.
const maxMessageUnits = 4096

// ShowDecision implements [connector.ApprovalEditor]. It is no error if the message is gone.
func (c *channel) ShowDecision(ctx context.Context, _, messageID string, text markdown.Part, decision string) error {
	for _, line := range markdown.Telegram(decision) {
		text.Rich += "\n\n<b>" + line.Rich + "</b>"
		text.Plain += "\n\n" + line.Plain
	}
	if markdown.Units(text.Plain) > maxMessageUnits {
		return connector.Permanent(errors.New("the message has no room for another line"))
	}
	ctx, cancel := context.WithTimeout(ctx, quickTimeout)
	defer cancel()
	err := c.editText(ctx, parseAddress(messageID), text)
	if asAPIError(err).is(http.StatusBadRequest, "message to edit not found") {
		return nil
	}
	return err
}
