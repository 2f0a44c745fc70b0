package bench

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/e2e/fake/mail"
	"github.com/openstation-dev/openstation/e2e/fake/telegram"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

const (
	crowd       = 30
	crowdsFile  = 19_000_000
	largestFile = 45_000_000

	ada = "ada@example.com"
	// moreConnectors replaces the beginning of the manifest's connectors.
	moreConnectors = `people: {ada: {email: %s}}
connectors: {http: {listen: "127.0.0.1:0", tokens: {ada: token-of-ada}}, %s, `
)

var peakKiB = regexp.MustCompile(`VmHWM:\s*(\d+)`)

// BenchmarkFiles measures the most memory that a new serve holds while files pass through it.
func BenchmarkFiles(b *testing.B) {
	content := make([]byte, largestFile)
	_, _ = rand.Read(content) // It never fails.
	mailbox := mail.Start(b)
	results.heading("Peak resident memory of serve with files (MiB)")
	for _, c := range []struct {
		name string
		run  func(s *station)
		want target
	}{
		{"30 files of 19 MB from Telegram", func(s *station) { s.receiveFiles(content[:crowdsFile]) }, atMost(300)},
		{"30 files of 19 MB to Telegram", func(s *station) { s.sendFiles(content[:crowdsFile]) }, atMost(300)},
		{"45 MB over HTTP, in and out", func(s *station) { s.exchangeOverHTTP(content) }, atMost(200)},
		{"45 MB by mail, in and out", func(s *station) { s.exchangeByMail(mailbox, content) }, atMost(200)},
	} {
		s := newStation(b, defaultCap, "")
		s.Write("openstation.yaml", strings.Replace(s.Read("openstation.yaml"), "connectors: {",
			fmt.Sprintf(moreConnectors, ada, mailbox.Connector()), 1))
		s.UseFakeClaude()
		s.process = s.Serve()
		began := time.Now()
		c.run(s)
		results.figure(fmt.Sprintf("%s, in %.1f s", c.name, time.Since(began).Seconds()), s.peakMemory(), c.want)
		s.process.Stop()
	}
}

// peakMemory returns the most that serve has had resident, in MiB and without its children.
func (s *station) peakMemory() samples { return s.memory("VmHWM") }

// receiveFiles has each person of a crowd send a file at once, and waits for the agent's answers.
func (s *station) receiveFiles(content []byte) {
	chats := s.newChats(crowd)
	for _, c := range chats {
		person := telegram.Person(c.id, "Ada")
		message := s.telegram.Compose(telegram.DM(person), person, "read this")
		s.telegram.Post(s.telegram.WithDocument(message, "in.bin", "application/octet-stream", content))
	}
	for _, c := range chats {
		c.awaitReply(func(sent telegram.Sent) bool { return sent.Text == "echo: read this" })
	}
}

// askForFile is a message whose echo sends the file out.bin.
const askForFile = "here\n\n```send-files\nout.bin\n```"

// sendFiles has each person of a crowd ask for a file at once, and waits for the files.
func (s *station) sendFiles(content []byte) {
	s.Write("out.bin", string(content))
	chats := s.newChats(crowd)
	for _, c := range chats {
		person := telegram.Person(c.id, "Ada")
		s.telegram.Say(telegram.DM(person), person, askForFile)
	}
	for _, c := range chats {
		c.awaitReply(func(sent telegram.Sent) bool { return sent.File != nil && bytes.Equal(sent.File.Content, content) })
	}
}

// awaitReply waits for a reply that matches. Others may come first, such as a notice that the turn waits.
func (c *chat) awaitReply(matches func(telegram.Sent) bool) {
	c.b.Helper()
	servicetest.Eventually(c.b, fmt.Sprint("the answer in chat ", c.id), func() bool {
		return slices.ContainsFunc(c.telegram.Replies(c.id), matches)
	})
}

// exchangeOverHTTP sends an attachment, and gets a file of the same size in the reply.
func (s *station) exchangeOverHTTP(content []byte) {
	s.Write("out.bin", string(content))
	data := base64.StdEncoding.EncodeToString(content)
	body := fmt.Sprintf(`{"conversation":"c","text":%q,"attachments":[{"name":"in.bin","data":"%s"}]}`, askForFile, data)
	url := "http://" + s.process.AwaitLog(`listening for HTTP.*?(127\.0\.0\.1:\d+)`)[1] + "/v1/messages"
	request, err := http.NewRequestWithContext(s.b.Context(), http.MethodPost, url, strings.NewReader(body))
	servicetest.Must(s.b, err)
	request.Header.Set("Authorization", "Bearer token-of-ada")
	response, err := http.DefaultClient.Do(request)
	servicetest.Must(s.b, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK || !bytes.Contains(reply, []byte(data)) {
		s.b.Fatalf("got %s and %.200q: %v", response.Status, reply, err)
	}
}

// exchangeByMail is exchangeOverHTTP for mail.
func (s *station) exchangeByMail(mailbox *mail.Server, content []byte) {
	s.Write("out.bin", string(content))
	mailbox.Deliver(mail.Letter{
		From: ada, ID: "1@example.com", Subject: "A file", Text: askForFile,
		Files: []mail.File{{Name: "in.bin", MediaType: "application/octet-stream", Content: content}},
	}.String())
	if files := mailbox.Await(ada, "echo: here").Files; len(files) != 1 || !bytes.Equal(files[0].Content, content) {
		s.b.Fatalf("the reply has %d files, and not the one that was asked for", len(files))
	}
}
