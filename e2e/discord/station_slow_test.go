//go:build slow

package discord_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/openstation-dev/openstation/e2e/fake/discord"
	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/internal/bus/rpc"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/bridge"
	connector "github.com/openstation-dev/openstation/services/connector-discord"
	"github.com/openstation-dev/openstation/services/executor"
	"github.com/openstation-dev/openstation/services/turnrunner"
)

const (
	ada, bob, stranger = discord.Ada, discord.Bob, discord.Stranger
	general            = discord.General
)

// A chat is a fake Discord and a workspace that uses it. Ada and Bob are listed. Anyone may write in the lobby.
type chat struct {
	*discord.Server
	*harness.Workspace
	t     *testing.T
	lobby discord.ID
}

// newChat adds each further line to the manifest.
func newChat(t *testing.T, more ...string) *chat {
	t.Parallel()
	c := &chat{Server: discord.New(t), t: t}
	c.RelaxRateLimits()
	c.lobby = c.AddChannel(discord.Channel{Name: "lobby"})
	c.Workspace = harness.New(t, map[string]string{manifest.FileName: fmt.Sprintf(`name: chat
connectors:
  %s
people: {ada: {discord: %q}, bob: {discord: %s}}
agents: {helper: {allow: [Skill, "mcp__station__*"], approvers: [ada]}, greeter: {allow: [Skill]}}
routes: [{chat: %s, anyone: true, agent: greeter}, {people: [ada, bob], agent: helper}]
executor: {spares: 0}
`, c.Connector(), ada, bob, c.lobby) + strings.Join(more, "\n")})
	return c
}

func (c *chat) say(channel, author discord.ID, text string) discord.Message {
	return c.Say(discord.Message{Channel: channel, Author: author, Content: text})
}

func (c *chat) dm(author discord.ID, text string) discord.Message {
	return c.say(c.DM(author), author, text)
}

func (c *chat) mention(channel, author discord.ID, text string) discord.Message {
	return c.say(channel, author, discord.Mention+" "+text)
}

// texts returns the bot's posts in a channel, without progress messages and private lines.
func (c *chat) texts(channel discord.ID) (texts []string) {
	for _, m := range c.Replies(channel) {
		if m.Flags&(discord.FlagSuppressNotifications|discord.FlagEphemeral) == 0 {
			texts = append(texts, m.Visible())
		}
	}
	return texts
}

func (c *chat) count(channel discord.ID, text string) int {
	return strings.Count(strings.Join(c.texts(channel), "\n"), text)
}

// A station runs the services inside the test, so that the connector can be stopped on its own.
type station struct {
	*chat
	fixture       *servicetest.Fixture
	stores        *store.ConnectorStores
	stopConnector func()
}

// newStation uses the fake claude.
func newStation(t *testing.T, more ...string) *station {
	c := newChat(t, more...)
	c.UseFakeClaude()
	return c.start()
}

func (c *chat) start() *station {
	t := c.t
	s := &station{chat: c, fixture: servicetest.New(t, c.Dir, c.Env...)}
	t.Cleanup(func() { testkit.Lacks(t, s.fixture.Log(), discord.Token) })
	options := executor.Options{CacheDir: t.TempDir()}
	s.fixture.Start(service.Executor, func(ctx context.Context, env *service.Runtime) error {
		return executor.Run(ctx, env, options)
	})
	s.fixture.Start(service.Turnrunner, turnrunner.Run)
	s.fixture.Start(service.Bridge, bridge.Run)
	s.startConnector()
	var err error
	s.stores, err = store.OpenConnectorStores(t.Context(), s.fixture.Connect("test").Bus, manifest.ConnectorDiscord, nil)
	servicetest.Must(t, err)
	return s
}

func (s *station) startConnector() {
	_, s.stopConnector = s.fixture.Start(manifest.ConnectorDiscord, connector.Run)
}

// stop returns once Discord has seen the connection end.
func (s *station) stop() {
	s.stopConnector()
	s.Await("the bot to go offline", func() bool { return s.Gateway().Online == 0 })
}

func (s *station) awaitLog(text string, times int) {
	s.t.Helper()
	servicetest.Eventually(s.t, "the log line "+text, func() bool { return strings.Count(s.fixture.Log(), text) >= times })
}

// deliver hands the connector a reply, as the scheduler does.
func (s *station) deliver(to discord.ID, outcome *pb.Outcome) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), servicetest.Timeout)
	defer cancel()
	key := id.Random()
	_, err := rpc.Deliver(manifest.ConnectorDiscord).CallWithRetry(ctx, s.fixture.Connect("scheduler").Bus, key,
		&pb.Delivery{Key: key, Chat: to.String(), Outcome: outcome}, nil)
	servicetest.Must(s.t, err)
}

// ignores checks that none of the messages was taken in. They must all be in the server, whose events are
// handled in order, so the answer to one more message shows that the connector has seen them.
func (s *station) ignores(messages ...discord.Message) {
	s.t.Helper()
	s.AwaitReply(s.mention(s.lobby, ada, "/whoami").ID, "Person: ada")
	for _, m := range messages {
		entry, err := s.stores.Receipts.Get(s.t.Context(), id.ForTurn(manifest.ConnectorDiscord, m.ID.String()))
		servicetest.Must(s.t, err)
		if entry.Record != nil {
			s.t.Errorf("the message %q was taken in", m.Content)
		}
	}
}

// awaitAnswered waits until every stored message is answered in full.
func (s *station) awaitAnswered() {
	s.t.Helper()
	awaitClosed(s.t, s.stores)
}

func awaitClosed(t *testing.T, stores *store.ConnectorStores) {
	t.Helper()
	servicetest.Eventually(t, "every receipt to close", func() bool {
		open, err := stores.Receipts.Select(t.Context(), func(r *pb.Receipt) bool { return !r.Closed })
		return err == nil && len(open) == 0
	})
}

// exchange sends a message, and waits until it is answered in full.
func (s *station) exchange(channel, author discord.ID, text, reply string) discord.Message {
	s.t.Helper()
	s.say(channel, author, text)
	defer s.awaitAnswered()
	return s.AwaitReply(channel, reply)
}

// openThread mentions the bot in the general channel, and returns the thread once the mention is answered.
func (s *station) openThread(text string) discord.ID {
	s.t.Helper()
	thread := s.mention(general, ada, text).ID
	s.AwaitReply(thread, "echo: "+text)
	s.awaitAnswered()
	return thread
}

func (s *station) press(user discord.ID, m discord.Message, label string) discord.Interaction {
	s.t.Helper()
	i := slices.IndexFunc(m.Buttons, func(b discord.Button) bool { return b.Label == label })
	if i < 0 {
		s.t.Fatalf("the message %q has no button %q", m.Content, label)
	}
	return s.Press(user, m, m.Buttons[i].CustomID)
}
