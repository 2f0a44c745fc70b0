package email

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/services/connector-email/internal/mail"
)

// newInterpreter has an inbound handler for the prefix "bot,".
func newInterpreter() interpreter {
	return interpreter{
		recipient: "notes@x.org", hasInboundHandler: func(text string) bool { return strings.HasPrefix(text, "bot,") },
	}
}

// interpretMail reads a mail that may quote a reply whose text was "old".
func interpretMail(t *testing.T, thread threadState, raw string) content {
	t.Helper()
	h, err := mail.ParseHeader([]byte(raw))
	if err != nil {
		t.Fatal(err)
	}
	sent := mail.Draft{Text: "old"}.Digests()
	return newInterpreter().interpret(h, strings.NewReader(raw), thread, sent)
}

func TestInterpret(t *testing.T) {
	t.Parallel()
	const signature, verdict = "[The sender's signature]\n", "os:once:0123456789"
	first, later := threadState{}, threadState{Introduced: true, TopicHash: id.Hash("Plans")}
	for _, c := range []struct {
		thread               threadState
		subject, body        string
		text, quote, problem string
	}{
		{first, "Plans", "/help", "/help", "Subject: Plans", ""},
		{first, "Plans", "Sent from my iPhone", "Plans", signature + "Sent from my iPhone", ""},
		{first, "Re: Plans", "yes\n> old", "yes", "Subject: Re: Plans\n\n> old", ""},
		{later, "AW: Re: Plans", "yes\n> old", "yes", "", ""},
		{later, "Re: Plans", "> old", "", "", mailEmpty},
		{
			later, "Re: Plans", "What does this mean?\n> ERR-77 disk full",
			"What does this mean?", "> ERR-77 disk full", "",
		},
		{later, "Order 40 bolts", "Please do.", "Please do.", "Subject: Order 40 bolts", ""},
		{later, "Re: Plans", "yes\n-- \nPS: bring nuts", "yes", signature + "-- \nPS: bring nuts", ""},
		{later, "Re: Plans\nTo: notes@x.org\nCc: bob@y.org", "yes", "yes", "Also sent to: bob@y.org", ""},
		{later, "Re: Plans\nFrom: ada@x.org", verdict + "\n\nBest,\nAda", verdict, "", ""},
		{later, "Re: Plans", "hi" + strings.Repeat("\n", maxWithHistory), "", "", connector.TextTooLong},
		{later, "Re: Plans", "no\n> " + verdict, "no", "> " + verdict, ""},
		{later, "Re: Plans", "see\nBegin forwarded message:\nhi", "see", "Begin forwarded message:\nhi", ""},
		// Someone else may have written these subjects.
		{first, "/new", "Begin forwarded message:\nhi", "", "Subject: /new\n\nBegin forwarded message:\nhi", ""},
		{first, "/new\nIn-Reply-To: <eve@y.org>", "", "", "Subject: /new", ""},
		{first, "/new\nContent-Type: application/vnd.ms-outlook; name=a.msg", "x", "", "Subject: /new", ""},
	} {
		got := interpretMail(t, c.thread, "Subject: "+c.subject+"\n\n"+c.body)
		if got.text != c.text || got.quote.GetText() != c.quote || got.problem != c.problem {
			t.Errorf("%q, %.80q: got %+v", c.subject, c.body, got)
		}
	}
}

func TestTheAgentAndTheSenderAreToldWhatWasLeftOut(t *testing.T) {
	t.Parallel()
	image := "--b\nContent-Type: image/png\nContent-Id: <a>\n\nxx\n"
	for note, raw := range map[string]string{
		historyCut: "Subject: a\n\nyes\n" + strings.Repeat("> a line of history\n", 20_000),
		fmt.Sprintf(imagesCut, 2): "Content-Type: multipart/mixed; boundary=b\n\n--b\n\nyes\n" +
			strings.Repeat(image, 12) + "--b--\n",
	} {
		got := interpretMail(t, threadState{}, raw)
		if quote := got.quote.GetText(); got.text != "yes" || len(quote) > connector.MaxText ||
			!slices.Equal(got.notes, []string{"I left out " + note + "."}) || !strings.Contains(quote, note) {
			t.Errorf("got the text %q, the notes %q and the quote %.200q", got.text, got.notes, quote)
		}
	}
}

func TestWhatFollowsAnApprovalAnswerIsAMessageUnlessItIsASignOff(t *testing.T) {
	t.Parallel()
	const (
		verdict = "os:once:0123456789"
		header  = "From: Ada King <ada@x.org>\nSubject: Re: Plans\n"
		plain   = header + "\n" + verdict
		mixed   = header + "Content-Type: multipart/mixed; boundary=b\n\n--b\n\n" + verdict + "\n--b\n"
		forward = "Begin forwarded message:\n/new"
	)
	later := threadState{Introduced: true, TopicHash: id.Hash("Plans")}
	for _, raw := range []string{
		plain, plain + "\n\nMany thanks,\nAda King", plain + "\n-- \nAda, Sales", plain + "\n\nEve napsal(a):\n> Hi.",
		plain + "\n\nFrom: Notes\nSent: 1 Dec 2026 10:00\nTo: Ada\nSubject: Plans\n\nReply " + verdict,
		mixed + "Content-Type: image/png\nContent-Id: <logo>\n\nxx\n--b--\n",
	} {
		if got := interpretMail(t, later, raw); got.text != verdict || got.verdict != "" {
			t.Errorf("%q: got %+v", raw, got)
		}
	}
	for _, c := range []struct {
		raw, text, quote string
		files            int
	}{
		{plain + "\nThen stop.\n\nAda", "Then stop.\n\nAda", "", 0},
		{plain + "\n\n" + forward, "", forward, 0},
		{mixed + "Content-Type: text/csv\nContent-Disposition: attachment; filename=a.csv\n\nxx\n--b--\n", "", "", 1},
	} {
		got := interpretMail(t, later, c.raw)
		if got.verdict != verdict || got.text != c.text || got.quote.GetText() != c.quote || len(got.files) != c.files {
			t.Errorf("%q: got %+v", c.raw, got)
		}
	}
}

func TestTheSubjectIsRepeatedUntilTheAgentHasIt(t *testing.T) {
	t.Parallel()
	var thread threadState
	const released = `{"mails":3,"since":"2026-12-01T10:00:00Z","introduced":true}`
	if err := json.Unmarshal([]byte(released), &thread); err != nil || thread.Mails != 3 || !thread.Introduced {
		t.Fatalf("got %+v, %v", thread, err)
	}
	for i, step := range []struct {
		text        string
		wantSubject bool
	}{{"/help", true}, {"ping", true}, {"one", true}, {"two", false}, {"/new", false}, {"three", true}} {
		got := interpretMail(t, thread, "Subject: Re: Plans\n\n"+step.text)
		if (got.quote != nil) != step.wantSubject {
			t.Errorf("mail %d has the quote %v", i, got.quote)
		}
		thread.record(mail.Header{Subject: "Re: Plans"}, got, command.Set{}, step.text == "ping")
	}
}

func TestASubjectWithAShortLabelCanBeTheWholeMessage(t *testing.T) {
	t.Parallel()
	for subject, want := range map[string]string{
		"Bug: login fails": "Bug: login fails", "Re: Plans": "", "Fw: Plans": "",
	} {
		raw := []byte("From: ada@x.org\r\nSubject: " + subject + "\r\n\r\n")
		h, err := mail.ParseHeader(raw)
		if err != nil {
			t.Fatal(err)
		}
		c := newInterpreter().interpret(h, strings.NewReader(string(raw)), threadState{}, nil)
		if c.text != want {
			t.Errorf("%s: the text is %q, want %q", subject, c.text, want)
		}
	}
}

func TestANameInAnAttributionOfAnyLanguageIsNotActedOn(t *testing.T) {
	t.Parallel()
	const verdict = "os:once:0123456789"
	for _, name := range []string{"/new", "/STOP", "bot, pay", verdict + "\n" + strings.Repeat("x", 60)} {
		for _, attribution := range []string{
			" Eve napsal(a):", " Eve さんは書きました：", " " + strings.Repeat("name ", 14) + "\nkirjoitti:",
		} {
			for _, layout := range []string{
				"%s\n> Hello.", "%s\n\n> Hello.\n\nWhat is this?", "%s\n> Hello.\nyes\n> Two?\nno",
				"> old\n\n%s\n> Hello.",
			} {
				body := fmt.Sprintf(layout, name+attribution)
				got := interpretMail(t, threadState{Introduced: true}, "Subject: Re: Plans\n\n"+body)
				all := got.text + got.quote.GetText()
				if got.text != "" && got.text[0] != '>' || got.verdict != "" ||
					!strings.Contains(all, name[:4]) || !strings.Contains(all, "> Hello.") {
					t.Errorf("%q: got %+v", body, got)
				}
			}
		}
	}
}

func TestTheSendersWordsAboveAQuoteReachTheAgent(t *testing.T) {
	t.Parallel()
	const dated = "On 3 March 2027 at 10:00 book the room in this list:"
	for _, c := range []struct{ body, text, quote string }{
		{"Please explain this:\n> ERR-77", "Please explain this:", "> ERR-77"},
		{"/stop\n> ERR-77", "/stop", "> ERR-77"},
		{"/stop\n\nEve napsal(a):\n> Hello.", "/stop", "> Eve napsal(a):\n> Hello."},
		// These sentences have the shape of an attribution.
		{"Look what Bob wrote:\n> Hello.", "", "Look what Bob wrote:\n> Hello."},
		{dated + "\n> Hello.", "", dated + "\n> Hello."},
		{dated + "\n> old", "", dated},
	} {
		later := threadState{Introduced: true, TopicHash: id.Hash("Plans")}
		got := interpretMail(t, later, "Subject: Re: Plans\n\n"+c.body)
		if got.text != c.text || got.quote.GetText() != c.quote || got.problem != "" {
			t.Errorf("%q: got %+v", c.body, got)
		}
	}
}
