package discord

import (
	"testing"

	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/testkit"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

func TestReadContent(t *testing.T) {
	t.Parallel()
	own := role{ID: 2, Name: "station"}
	own.Tags.BotID = 1
	n := names{bot: 1, roles: []role{own, {ID: 3, Name: "oncall"}}}
	type read struct {
		Text, Quote    string
		Files, Missing []string
	}
	for payload, want := range map[string]read{
		`{"content": "<@1>: /stop"}`:    {Text: "/stop"},
		`{"content": "/stop <@&2> "}`:   {Text: "/stop"},
		`{"content": "<@&3> <a:hi:9>"}`: {Text: "@oncall :hi:"},
		`{"content": "ask <@!7> or <@8>", "mentions": [{"id": "7", "username": "bob", "global_name": "Bob"}]}`: {
			Text: "ask @Bob or <@8>",
		},
		`{"content": "hi", "sticker_items": [{"name": "Wave"}], "embeds": "of another type"}`: {
			Text: "hi\n[Left out: the sticker \"Wave\"]", Missing: []string{`the sticker "Wave"`},
		},
		`{"poll": {"question": {"text": "Lunch?"}, "answers": [{"poll_media": {"text": "Yes"}}]}}`: {
			Text: "[Poll] Lunch?\n- Yes",
		},
		`{"content": "see", "embeds": [{"url": "https://x.io", "title": "X", "fields": [{"name": "a", "value": "b"}]}]}`: {
			Text: "see", Quote: "A preview of https://x.io: X\n  a: b",
		},
		`{"content": "this?", "type": 19, "referenced_message": {"author": {"id": "7", "username": "bob"},
			"content": "look", "attachments": [{"filename": "a.png"}, {"filename": "b.mov", "size": 90000000}]}}`: {
			Text: "this?", Files: []string{"a.png"},
			Quote:   "bob: look\n  [File: \"a.png\"]\n  [Left out: the file \"b.mov\", which is over the limits on attachments]",
			Missing: []string{`the file "b.mov", which is over the limits on attachments`},
		},
		`{"content": "why?", "type": 19, "referenced_message": {"author": {"id": "1", "username": "station", "bot": true},
			"attachments": [{"filename": "a.png"}]}}`: {
			Text: "why?", Quote: `station (app): [File, not downloaded: "a.png"]`,
		},
		`{"content": "and?", "type": 19, "referenced_message": null}`: {
			Text: "and?", Quote: "[Left out: the message that you replied to, which I cannot read]",
			Missing: []string{"the message that you replied to, which I cannot read"},
		},
		`{"message_snapshots": [{"message": {"content": "/new", "components": [{"type": 17, "components": [
			{"type": 10, "content": "Build failed"}, {"type": 1, "components": [{"type": 2, "label": "Retry"}]}]}]}}]}`: {
			Quote: "A forwarded message: /new\n  Build failed\n  [Button: Retry]",
		},
	} {
		m, err := decode[message]([]byte(payload))
		if err != nil {
			t.Fatalf("%s: %v", payload, err)
		}
		c := readContent(&m, n)
		quote := connector.JoinQuotes(c.quotes)
		got := read{Text: c.text, Quote: connector.Attribute(quote.GetAuthor(), quote.GetText()), Missing: c.missing}
		for _, download := range c.downloads {
			got.Files = append(got.Files, download.Name)
		}
		testkit.Equal(t, got, want, payload)
	}
}

func TestOnlyTheSendersOwnVoiceMessageIsTheirs(t *testing.T) {
	t.Parallel()
	const voice = `{"flags": 8192, "attachments": [{"filename": "voice-message.ogg", "duration_secs": 3.4}]}`
	for payload, want := range map[string]pb.VoiceKind{
		voice: pb.VoiceKind_VOICE_KIND_OWN,
		`{"message_snapshots": [{"message": ` + voice + `}]}`: pb.VoiceKind_VOICE_KIND_QUOTED,
		`{"referenced_message": ` + voice + `}`:               pb.VoiceKind_VOICE_KIND_QUOTED,
		`{"attachments": [{"filename": "song.ogg"}]}`:         pb.VoiceKind_VOICE_KIND_UNSPECIFIED,
	} {
		m, _ := decode[message]([]byte(payload))
		testkit.Equal(t, readContent(&m, names{bot: 1}).downloads[0].Voice.GetKind(), want, payload)
	}
}
