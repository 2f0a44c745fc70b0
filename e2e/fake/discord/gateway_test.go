package discord

import (
	"fmt"
	"testing"

	"github.com/gorilla/websocket"

	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

func TestResumeReplaysUntilTheSessionEnds(t *testing.T) {
	c := newClient(t)
	k := c.identify(intentGuilds | intentDirectMessages)
	session := k.event("READY").Session
	k.event("GUILD_CREATE")
	c.CutSockets()
	c.Say(Message{Channel: General, Author: Ada, Content: "outside the intents"})
	c.Say(Message{Channel: c.DM(Ada), Author: Ada, Content: "missed"})

	k = c.resume(session, 2)
	testkit.Equal(t, k.event("MESSAGE_CREATE").Content, "missed")
	k.event("RESUMED")
	servicetest.Must(t, k.WriteJSON(frame{Op: opHeartbeat}))
	testkit.Equal(t, k.next().Op, opHeartbeatAck)

	servicetest.Must(t, k.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(1000, "")))
	k.closedWith(1000)
	testkit.Equal(t, c.resume(session, 4).next().Op, opInvalidSession)
}

func TestContentNeedsItsIntent(t *testing.T) {
	c := newClient(t)
	c.Configure(func(s *Settings) { s.MessageContent = false })
	c.identify(intentMessageContent).closedWith(4014)
	k := c.identify(intentGuildMessages)
	k.event("READY")
	c.Say(Message{Channel: General, Author: Ada, Content: "hidden"})
	c.Say(Message{Channel: General, Author: Ada, Content: Mention})
	c.post(General, `{"content":"the bot's own"}`)
	for _, want := range []string{"", Mention, "the bot's own"} {
		testkit.Equal(t, k.event("MESSAGE_CREATE").Content, want)
	}
}

func TestTooManyIdentifiesResetTheToken(t *testing.T) {
	c := newClient(t)
	c.Configure(func(s *Settings) { s.IdentifiesLeft = 1 })
	c.identify(0).event("READY")
	testkit.Contains(t, c.call(GetGatewayBot, "", 200), `"remaining":0`)
	c.identify(0).closedWith(4004)
	c.call("GET /users/@me", "", 401)
}

func TestInteractions(t *testing.T) {
	c := newClient(t)
	c.Configure(func(s *Settings) { s.InteractionDeadline = servicetest.Timeout })
	k := c.identify(0)
	k.event("READY")
	callback := func(i Interaction) string { return fmt.Sprintf("POST /interactions/%s/%s/callback", i.ID, i.Token) }

	c.post(General, `{"components":[{"type":1,"components":[{"type":2,"style":1,"label":"Go","custom_id":"go"}]}]}`)
	press := c.Press(Ada, c.Replies(General)[0], "go")
	testkit.Equal(t, k.event("INTERACTION_CREATE").ID, press.ID)
	c.call(callback(press), `{"type":7,"data":{"content":"done","components":[]}}`, 204)
	c.refused(callback(press), `{"type":6}`, 400, 40060)
	testkit.Equal(t, len(c.Replies(General)[0].Buttons), 0)

	commands := fmt.Sprintf("PUT /applications/%s/commands", Bot)
	c.refused(commands, `[{"name":"Help","description":"Helps."}]`, 400, 50035)
	c.call(commands, `[{"name":"help","description":"Helps."}]`, 200)
	slash := c.Slash(Ada, c.DM(Ada), "help")
	original := fmt.Sprintf("PATCH /webhooks/%s/%s/messages/@original", Bot, slash.Token)
	c.refused(original, `{"content":"early"}`, 404, 10015)
	c.call(callback(slash), `{"type":5}`, 204)
	c.call(original, `{"content":"the answer"}`, 200)
	testkit.Equal(t, c.Replies(c.DM(Ada))[0].Content, "the answer")

	c.Configure(func(s *Settings) { s.InteractionDeadline = 0 })
	c.refused(callback(c.Slash(Ada, General, "help")), `{"type":5}`, 404, 10062)
}
