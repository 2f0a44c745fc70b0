package discord

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	disgo "github.com/disgoorg/disgo/discord"

	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/markdown"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const (
	buttonsPerRow = 5
	// maxLabel is Discord's limit of 80, less the room for the mark of a pressed button.
	maxLabel = 78

	// longIDPrefix starts a custom id of the form "os:in:THREAD:INDEX:ID". No agent's id starts with "os:".
	longIDPrefix = "os:in:"
)

// buttonRows gives each button its own id as its custom id where it can. It uses the long form if the message
// is posted outside its thread, and for a repeated id, because Discord wants them all to differ.
func buttonRows(buttons []*pb.Button, movedFrom snowflake) (rows []disgo.ActionRowComponent) {
	all := make([]disgo.InteractiveComponent, len(buttons))
	for i, b := range buttons {
		customID := b.Id
		if movedFrom != 0 || slices.ContainsFunc(buttons[:i], func(other *pb.Button) bool { return other.Id == b.Id }) {
			customID = fmt.Sprintf("%s%s:%d:%s", longIDPrefix, movedFrom, i, b.Id)
		}
		all[i] = disgo.NewSecondaryButton(shorten(cmp.Or(strings.TrimSpace(b.Label), b.Id), maxLabel), customID)
	}
	for row := range slices.Chunk(all, buttonsPerRow) {
		rows = append(rows, disgo.NewActionRow(row...))
	}
	return rows
}

// parseCustomID returns a button's id, and its thread if the button was posted outside that thread.
func parseCustomID(customID string) (button string, movedFrom snowflake) {
	long, isLong := strings.CutPrefix(customID, longIDPrefix)
	if fields := strings.SplitN(long, ":", 3); isLong && len(fields) == 3 {
		return fields[2], parseSnowflake(fields[0])
	}
	return customID, 0
}

// markPressed returns a message's rows with only the pressed button marked. Discord shows nothing for a press.
func markPressed(rows []component, customID string) (marked []disgo.ActionRowComponent) {
	for _, row := range rows {
		var buttons []disgo.InteractiveComponent
		for _, b := range row.Components {
			label := connector.MarkPressed(b.Label, b.CustomID == customID)
			buttons = append(buttons, disgo.NewSecondaryButton(label, b.CustomID))
		}
		marked = append(marked, disgo.NewActionRow(buttons...))
	}
	return marked
}

// RemoveButtons implements [connector.ButtonRemover].
func (c *channel) RemoveButtons(ctx context.Context, _, messageID string) error {
	return c.editWithoutButtons(ctx, messageID, "")
}

// ShowDecision implements [connector.ApprovalEditor]. It is no error if the message is gone.
func (c *channel) ShowDecision(ctx context.Context, _, messageID string, text markdown.Part, decision string) error {
	for _, line := range render(decision) {
		text.Rich += "\n\n" + line.Rich
	}
	if markdown.Units(text.Rich) > maxMessage {
		return connector.Permanent(errors.New("the message has no room for another line"))
	}
	return c.editWithoutButtons(ctx, messageID, text.Rich)
}

// editWithoutButtons keeps the message's text if content is empty.
func (c *channel) editWithoutButtons(ctx context.Context, messageID, content string) error {
	body := newBody(content)
	body.Components = []disgo.ActionRowComponent{}
	return unlessGone(c.edit(ctx, parseSentMessage(messageID), body))
}
