package telegram

import (
	"testing"

	"github.com/openstation-dev/openstation/internal/chat/reply"
	"github.com/openstation-dev/openstation/internal/testkit"
)

func TestAnApprovalsButtonNamesItsTopic(t *testing.T) {
	t.Parallel()
	const button = "os:once:0123456789"
	pressed, topic := parseCallbackData(callbackData(button, "-100:5#7"))
	testkit.Equal(t, pressed, button)
	testkit.Equal(t, topic, 5)
}

// Otherwise an agent could offer a button that has any label and answers an approval request.
func TestAnAgentsButtonIsPressedAsItWasWritten(t *testing.T) {
	t.Parallel()
	for _, id := range []string{"page@5", "OS:once:0123456789@+5", "`os:once:0123456789`@+5"} {
		offered := reply.Parse("```send-buttons\n" + id + "|Show more\n```").Buttons
		testkit.Equal(t, len(offered), 1, id)
		pressed, topic := parseCallbackData(callbackData(id, "-100:5#7"))
		testkit.Equal(t, pressed, id)
		testkit.Equal(t, topic, 0, id)
	}
}
