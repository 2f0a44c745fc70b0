package discord

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

func TestLookups(t *testing.T) {
	c := newClient(t)
	guild := "/guilds/" + Guild.String()
	for path, want := range map[string]ID{
		"/users/@me": Bot, "/users/@me/guilds": Guild, "/applications/@me": Bot, "/oauth2/applications/@me": Bot,
		guild: BotRole, guild + "/channels": General, guild + "/roles": BotRole, guild + "/members/" + Ada.String(): Ada,
	} {
		testkit.Contains(t, c.call("GET "+path, "", 200), `"id":"`+want.String()+`"`)
	}
	testkit.Equal(t, parse[seen](t, c.call(CreateDM, `{"recipient_id":"`+Ada.String()+`"}`, 200)).ID, c.DM(Ada))
}

func TestMessageLimits(t *testing.T) {
	c := newClient(t)
	c.post(General, `{"content":"`+strings.Repeat("é", 2000)+`"}`)
	c.refused(postTo(General), `{"content":" "}`, 400, 50006)
	const button = `{"type":2,"style":1,"label":"a","custom_id":"a"}`
	for body, want := range map[string]string{
		`{"content":"` + strings.Repeat("é", 2001) + `"}`:                          `"errors":{"content":{"_errors":[{`,
		`{"content":"a","nonce":"` + strings.Repeat("n", 26) + `"}`:                "NONCE_TYPE_TOO_LONG",
		`{"components":[{"type":1,"components":[` + button + "," + button + `]}]}`: `{"components":{"1":{"custom_id":`,
	} {
		testkit.Contains(t, c.call(postTo(General), body, 400), "50035", want)
	}
}

func TestNonceCoversALostResponse(t *testing.T) {
	c := newClient(t)
	const body = `{"content":"once","nonce":"n1","enforce_nonce":true}`
	c.Intercept(func(Call) *Fault { return &Fault{Drop: true} })
	path := fmt.Sprintf("/channels/%s/messages", General)
	if _, _, err := c.request("POST", path, "application/json", body); err == nil {
		t.Fatal("the response was not dropped")
	}
	c.Intercept(nil)
	first := c.Replies(General)[0]
	testkit.Equal(t, c.post(General, body), seen{ID: first.ID, Content: "once", Nonce: "n1", Attachments: []attachment{}})
	testkit.Lacks(t, c.call("GET "+path, "", 200), "nonce")
	c.ExpireNonces()
	c.post(General, body)
	testkit.Equal(t, len(c.Replies(General)), 2)
}

func TestAnEditDoesNotInheritAllowedMentions(t *testing.T) {
	c := newClient(t)
	ada := "<@" + Ada.String() + ">"
	m := c.post(General, `{"content":"@here `+ada+`","allowed_mentions":{"parse":[]}}`)
	testkit.Equal(t, len(c.Pings()), 0)
	c.call(fmt.Sprintf("PATCH /channels/%s/messages/%s", General, m.ID), `{"content":"@here `+ada+`!"}`, 200)
	testkit.Equal(t, c.Pings(), []string{"@everyone", ada})
}

func TestHistoryAndPermissions(t *testing.T) {
	c := newClient(t)
	ids := map[string]ID{}
	for i, text := range []string{"e", "d", "c", "b", "a"} {
		ids[text] = c.Say(Message{Channel: General, Author: Ada, Content: text, Age: time.Duration(i) * time.Hour}).ID
	}
	page := func(query string) (texts string) {
		for _, m := range parse[[]seen](t, c.call(fmt.Sprintf("GET /channels/%s/messages?%s", General, query), "", 200)) {
			texts += m.Content
		}
		return texts
	}
	testkit.Equal(t, page(""), "edcba")
	testkit.Equal(t, page("limit=2&after="+ids["a"].String()), "cb")
	testkit.Equal(t, page("limit=2&before="+ids["e"].String()), "dc")
	testkit.Equal(t, page("limit=3&around="+ids["c"].String()), "dcb")

	c.Overwrite(General, Guild, 0, ReadMessageHistory|SendMessages)
	testkit.Equal(t, page(""), "")
	c.refused(postTo(General), `{"content":"a"}`, 403, 50013)
	c.Overwrite(General, BotRole, SendMessages, 0)
	c.post(General, `{"content":"a"}`)
	c.Overwrite(General, Bot, 0, ViewChannel)
	c.refused(postTo(General), `{"content":"a"}`, 403, 50001)
	c.BlockDMs(Ada, true)
	c.refused(postTo(c.DM(Ada)), `{"content":"a"}`, 403, 50007)
}

func TestThreads(t *testing.T) {
	c := newClient(t)
	thread := c.Say(Message{Channel: General, Author: Ada, Content: "a question"}).ID
	create := fmt.Sprintf("POST /channels/%s/messages/%s/threads", General, thread)
	testkit.Equal(t, parse[seen](t, c.call(create, `{"name":"question"}`, 201)).ID, thread)
	c.refused(create, `{"name":"question"}`, 400, 160004)
	testkit.Contains(t, c.call(fmt.Sprintf("GET /channels/%s/messages", thread), "", 200), `"type":21`, "a question")
	reply := c.post(thread, `{"content":"a"}`)

	c.Archive(thread)
	active := fmt.Sprintf("GET /guilds/%s/threads/active", Guild)
	testkit.Lacks(t, c.call(active, "", 200), "question")
	testkit.Contains(t, c.call(fmt.Sprintf("GET /channels/%s/threads/archived/public", General), "", 200), "question")
	c.refused(fmt.Sprintf("PATCH /channels/%s/messages/%s", thread, reply.ID), `{"content":"b"}`, 400, 50083)
	c.post(thread, `{"content":"b"}`)
	testkit.Contains(t, c.call(active, "", 200), "question")
	c.Lock(thread)
	c.refused(postTo(thread), `{"content":"c"}`, 403, 160005)
}

func TestUploadAndExpiredURL(t *testing.T) {
	c := newClient(t)
	path := fmt.Sprintf("/channels/%s/messages", General)
	upload := func(content string) (int, string) {
		status, body, err := c.request("POST", path, "multipart/form-data; boundary=B",
			"--B\r\nContent-Disposition: form-data; name=\"files[0]\"; filename=\"a b.txt\"\r\n\r\n"+content+"\r\n--B--\r\n")
		servicetest.Must(t, err)
		return status, body
	}
	download := func(message string) string {
		address := parse[seen](t, message).Attachments[0].URL
		_, body, err := readResponse(http.Get(address))
		servicetest.Must(t, err)
		return body
	}
	status, _ := upload(strings.Repeat("x", maxFileBytes+1))
	testkit.Equal(t, status, 413)
	_, message := upload("pears")
	testkit.Equal(t, download(message), "pears")
	c.ExpireURLs()
	testkit.Contains(t, download(message), "no longer available")
	testkit.Equal(t, download(c.call("GET "+path+"/"+parse[seen](t, message).ID.String(), "", 200)), "pears")
}

func TestRateLimit(t *testing.T) {
	c := newClient(t)
	c.Configure(func(s *Settings) { s.RateLimits = true })
	c.post(General, `{"content":"a"}`)
	// The bucket must not refill while a loaded machine runs the test.
	done := c.mu.Change()
	c.buckets[CreateMessage+General.String()].reset = time.Now().Add(time.Hour)
	done()
	for range 4 {
		c.post(General, `{"content":"a"}`)
	}
	if wait := parse[seen](t, c.call(postTo(General), `{"content":"a"}`, 429)).RetryAfter; wait <= 0 || wait > 3600 {
		t.Errorf("retry_after is %v", wait)
	}
	c.post(c.DM(Ada), `{"content":"another channel has its own bucket"}`)
}

func TestVisible(t *testing.T) {
	for content, want := range map[string]string{
		`2*3*4, __init__.py and C:\.config`:      "234, init.py and C:.config",
		`2\*3\*4, \_\_init\_\_.py, C:\Users\\.a`: `2*3*4, __init__.py, C:\Users\.a`,
		"# A\n-# **b** `*c*` snake_case_name":    "A\nb *c* snake_case_name",
		"```go\n**a** \\*\n```\n> ||b||":         "**a** \\*\nb",
		"[a](<https://example.com/_b_>)":         "a (https://example.com/_b_)",
	} {
		testkit.Equal(t, Message{Content: content}.Visible(), want)
	}
}
