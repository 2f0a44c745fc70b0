package discord

import (
	"cmp"
	"slices"
	"time"

	disgo "github.com/disgoorg/disgo/discord"
)

// A message has the fields of Discord's message that the connector reads.
type message struct {
	ID        snowflake          `json:"id"`
	ChannelID snowflake          `json:"channel_id"`
	GuildID   snowflake          `json:"guild_id"`
	Type      disgo.MessageType  `json:"type"`
	Flags     disgo.MessageFlags `json:"flags"`
	Author    user               `json:"author"`
	WebhookID snowflake          `json:"webhook_id"`
	Edited    time.Time          `json:"edited_timestamp"`

	Content     string       `json:"content"`
	Mentions    []user       `json:"mentions"`
	Attachments []attachment `json:"attachments"`
	Embeds      []embed      `json:"embeds"`
	Components  []component  `json:"components"`
	Poll        *poll        `json:"poll"`
	Stickers    []struct {
		Name string `json:"name"`
	} `json:"sticker_items"`

	// Reference names the message that this one replies to or forwards.
	Reference reference `json:"message_reference"`
	// RepliedTo is nil if that message is deleted. It has no RepliedTo of its own.
	RepliedTo *message `json:"referenced_message"`
	// Snapshots hold the content of a forward, without its author.
	Snapshots []struct {
		Message message `json:"message"`
	} `json:"message_snapshots"`
}

type reference struct {
	MessageID snowflake `json:"message_id"`
	// FailIfNotExists is always sent, because Discord's default is true.
	FailIfNotExists bool `json:"fail_if_not_exists"`
}

type user struct {
	ID         snowflake `json:"id"`
	Username   string    `json:"username"`
	GlobalName string    `json:"global_name"`
	Bot        bool      `json:"bot"`
	System     bool      `json:"system"`
}

// name ignores a nickname in a server, because the history does not have it.
func (u user) name() string { return cmp.Or(u.GlobalName, u.Username) }

type attachment struct {
	ID        snowflake `json:"id"`
	Name      string    `json:"filename"`
	MediaType string    `json:"content_type"`
	Size      int64     `json:"size"`
	URL       string    `json:"url"`
	Seconds   float64   `json:"duration_secs"`
}

// An embed is a link preview, or an app's formatted content.
type embed struct {
	Title       string `json:"title"`
	Description string `json:"description"`
	URL         string `json:"url"`
	Author      struct {
		Name string `json:"name"`
	} `json:"author"`
	Fields []struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	} `json:"fields"`
	Image struct {
		URL string `json:"url"`
	} `json:"image"`
	Footer struct {
		Text string `json:"text"`
	} `json:"footer"`
}

// A component is a button, a row of them, or a part of an app's layout.
type component struct {
	Type       disgo.ComponentType `json:"type"`
	Content    string              `json:"content"`
	Label      string              `json:"label"`
	CustomID   string              `json:"custom_id"`
	Components []component         `json:"components"`
}

type poll struct {
	Question pollText `json:"question"`
	Answers  []struct {
		Media pollText `json:"poll_media"`
	} `json:"answers"`
}

type pollText struct {
	Text string `json:"text"`
}

// isFromPerson is false for bots, for webhooks, and for Discord's own notices, such as that of a pin.
func (m *message) isFromPerson() bool {
	return m.Author.ID != 0 && !m.isFromApp() && (m.Type == disgo.MessageTypeDefault || m.Type == disgo.MessageTypeReply)
}

func (m *message) isFromApp() bool { return m.Author.Bot || m.Author.System || m.WebhookID != 0 }

// speaker marks an app's post, because an app can post under any name.
func (m *message) speaker() string {
	if m.isFromApp() {
		return m.Author.name() + " (app)"
	}
	return m.Author.name()
}

func (m *message) mentions(id snowflake) bool {
	return slices.ContainsFunc(m.Mentions, func(u user) bool { return u.ID == id })
}

func (m *message) repliesTo(author snowflake) bool {
	return m.RepliedTo != nil && m.RepliedTo.Author.ID == author
}
