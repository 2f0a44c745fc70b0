package telegram

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/go-telegram/bot/models"

	"github.com/openstation-dev/openstation/internal/markdown"
	"github.com/openstation-dev/openstation/internal/testkit"
)

// formatted returns the fields of a text. Each mark is an entity's type, a space, and the text that it covers.
func formatted(t *testing.T, text string, marks ...string) string {
	t.Helper()
	var entities []models.MessageEntity
	for _, mark := range marks {
		kind, part, _ := strings.Cut(mark, " ")
		before, _, _ := strings.Cut(text, part)
		entities = append(entities, models.MessageEntity{
			Type: models.MessageEntityType(kind), Offset: markdown.Units(before), Length: markdown.Units(part),
			Language: "go",
		})
	}
	encoded, err := json.Marshal(entities)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf(`"text":%q,"entities":%s`, text, encoded)
}

func TestFormattingBecomesMarkdown(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ fields, want string }{
		{formatted(t, "not Monday Tuesday", "strikethrough Monday"), "not ~~Monday~~ Tuesday"},
		{formatted(t, "😀 not Monday Tuesday", "strikethrough Monday "), "😀 not ~~Monday~~ Tuesday"},
		{formatted(t, "do not run it", "italic not", "bold do not"), "**do *not*** run it"},
		{formatted(t, "run a`b or c", "code a`b", "code c"), "run `` a`b `` or `c`"},
		{formatted(t, "see x := 1 here", "pre x := 1"), "see \n```go\nx := 1\n```\n here"},
		{formatted(t, "he said\nyes\nno\nwhy?", "blockquote yes\nno"), "he said\n> yes\n> no\nwhy?"},
		{formatted(t, "it was him", "spoiler him", "underline it"), "<u>it</u> was ||him||"},

		// Formatting does not keep a command, a mention or a button's id from matching.
		{formatted(t, "/new@our_bot now", "bold /new@our_bot now"), "/new now"},
		{formatted(t, "ob:1", "code ob:1"), "ob:1"},
		{formatted(t, "ping prod", "bold ping", "code prod"), "ping prod"},
		{formatted(t, "/review this file", "bold /review this"), "/review **this** file"},
		{formatted(t, "@our_bot look here", "mention @our_bot", "bold @our_bot look"), "**look** here"},
		{formatted(t, "@our_bot ob:1", "mention @our_bot", "code ob:1"), "ob:1"},

		// A command that is quoted or struck through is not the sender's command.
		{formatted(t, "/new", "blockquote /new"), "> /new"},
		{formatted(t, "/new", "strikethrough /new"), "~~/new~~"},
	} {
		testkit.Equal(t, mustReceive(t, testChannel(), messageWith(inDM+","+c.fields)).Envelope.Text, c.want, c.fields)
	}
}

const everyBlock = `[
	{"type":"heading","size":2,"text":"Plan"},
	{"type":"paragraph","text":["not ",{"type":"strikethrough","text":"Monday"}," ",
		{"type":"url","text":{"type":"bold","text":"here"},"url":"https://a.example"}]},
	{"type":"pre","language":"sh","text":"make"},
	{"type":"list","items":[
		{"label":"1.","value":1,"type":"1","blocks":[{"type":"paragraph","text":"a\nb"}]},
		{"label":"•","has_checkbox":true,"is_checked":true,"blocks":[{"type":"paragraph","text":"c"}]}]},
	{"type":"table","cells":[[{"text":"k","rowspan":2},{"text":"a|b"}],[{"text":"v"}]]},
	{"type":"blockquote","blocks":[{"type":"paragraph","text":"said"}],"credit":"Bob"},
	{"type":"details","summary":"More","blocks":[{"type":"mathematical_expression","expression":"x^2"}]},
	{"type":"photo","photo":[{"file_id":"p"}],"caption":{"text":"A cat"}},
	{"type":"video","video":{"file_id":"v","file_size":20971521}},
	{"type":"hologram"}]`

func TestARichMessageBecomesMarkdown(t *testing.T) {
	t.Parallel()
	in := mustReceive(t, testChannel(), messageWith(inDM+`,"rich_message":{"blocks":`+everyBlock+`}`))
	testkit.Equal(t, strings.Split(in.Envelope.Text, "\n\n"), []string{
		"## Plan", "not ~~Monday~~ **here** (https://a.example)", "```sh\nmake\n```", "1. a\n   b\n- [x] c",
		"| k | a\\|b |\n| --- | --- |\n|  | v |", "> said\n> — Bob", "More", "$$x^2$$",
		"[Attached: photo.jpg]\nA cat",
		"[Left out: a file over 20 MB]", "[Left out: a part of the formatted text]",
	}, "text")
	testkit.Equal(t, in.missing, []string{"a file over 20 MB", unknownRichPart}, "what the sender is told of")
	if len(in.Downloads) != 1 || in.Downloads[0].Ref != "p" {
		t.Errorf("the downloads are %v", in.Downloads)
	}
}

func TestARichMessageCanMentionTheBotAndBeQuoted(t *testing.T) {
	t.Parallel()
	rich := `"rich_message":{"blocks":[{"type":"paragraph","text":[` +
		`{"type":"mention","text":"@our_bot","username":"our_bot"}," is it ",{"type":"italic","text":"up"}]}]}`
	in := mustReceive(t, testChannel(), messageWith(inGroup+","+rich+`,"reply_to_message":{`+ada+","+rich+`}`))
	testkit.Equal(t, in.Envelope.Text, "is it *up*", "text")
	testkit.Equal(t, in.Envelope.Quote.GetText(), "@our_bot is it *up*", "quote")
}
