package bench

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/e2e/fake/mail"
	"github.com/openstation-dev/openstation/e2e/fake/slack"
	"github.com/openstation-dev/openstation/e2e/fake/telegram"
	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

const (
	floodSize   = 3000
	floodRounds = 3

	crowdManifest = `name: bench
connectors:
  %s
  http: {listen: "127.0.0.1:0"}
agents: {helper: {allow: [Skill]}}
people: {ada: {telegram: 1, slack: UADA, email: ada@example.com}}
triggers: {ci: {secret: hook-secret, agent: helper, message: A build finished.}}
limits: {messages_per_minute: 1000000}
`
)

// serveForAda runs serve with the fake claude, for one listed person on one chat connector.
func serveForAda(b *testing.B, connector string) (*harness.Workspace, *harness.Process) {
	w := harness.New(b, map[string]string{"openstation.yaml": fmt.Sprintf(crowdManifest, connector)})
	w.UseFakeClaude()
	w.Setenv("OPENSTATION_DRAIN_TIMEOUT", "0s")
	return w, w.Serve()
}

// adaOnTelegram returns Ada's chat, which has had its first turn.
func adaOnTelegram(b *testing.B) *chat {
	s := &station{b: b, telegram: telegram.New(b)}
	connector := fmt.Sprintf("telegram: {token: %q, api_url: %q}", telegram.Token, s.telegram.URL)
	s.Workspace, s.process = serveForAda(b, connector)
	ada := s.newChat()
	ada.time("hello")
	return ada
}

// BenchmarkStrangers times a listed person's message that arrives right behind 3,000 from a stranger.
// Each round has a new stranger, who has not yet reached the rate limit.
func BenchmarkStrangers(b *testing.B) {
	b.Run("Telegram", func(b *testing.B) {
		ada := adaOnTelegram(b)
		measureFloods("Telegram", ada.time, func(round int) {
			stranger := telegram.Person(int64(100+round), "Stranger")
			for i := range floodSize {
				ada.telegram.Say(telegram.DM(stranger), stranger, numbered("spam", i))
			}
		})
	})
	b.Run("Slack", func(b *testing.B) {
		server := slack.New(b)
		serveForAda(b, server.Connector())
		turns := 0
		turn := func(words string) float64 {
			turns++
			text, began := numbered(words, turns), time.Now()
			server.Say(slack.Message{Channel: "DADA", User: "UADA", Text: text})
			server.AwaitReply("DADA", "", "echo: "+text)
			return milliseconds(time.Since(began))
		}
		turn("hello")
		measureFloods("Slack", turn, func(round int) {
			for i := range floodSize {
				server.Say(slack.Message{Channel: fmt.Sprint("D", round), User: fmt.Sprint("U", round), Text: numbered("spam", i)})
			}
		})
	})
	b.Run("Email", func(b *testing.B) {
		server := mail.Start(b)
		serveForAda(b, server.Connector())
		mails := 0
		post := func(from, words string) string {
			mails++
			text := numbered(words, mails)
			server.Deliver(mail.Letter{From: from, Subject: text, Text: text, ID: fmt.Sprint(mails, "@example.com")}.String())
			return text
		}
		turn := func(words string) float64 {
			began := time.Now()
			server.Await("ada@example.com", "echo: "+post("ada@example.com", words))
			return milliseconds(time.Since(began))
		}
		turn("hello")
		measureFloods("email", turn, func(round int) {
			for range floodSize {
				post(fmt.Sprint("stranger", round, "@example.com"), "spam")
			}
		})
	})
}

func measureFloods(channel string, turn func(words string) float64, flood func(round int)) {
	var alone, behind samples
	for range floodRounds {
		alone = append(alone, turn("alone"))
	}
	for round := range floodRounds {
		flood(round)
		behind = append(behind, turn("behind"))
	}
	results.heading("A listed person's turn on " + channel + ", fake claude (ms)")
	results.compare("behind 3,000 messages of a stranger, against alone", behind, alone, target{})
	results.figure("the longest delay", samples{slices.Max(behind) - alone.median()}, atMost(1000))
}

// BenchmarkWebhooks compares a person's turns on a station with no background work, and on one with a
// full queue of it.
func BenchmarkWebhooks(b *testing.B) {
	idle, full := adaOnTelegram(b), adaOnTelegram(b)
	address := full.process.AwaitLog(`listening for HTTP.*?(127\.0\.0\.1:\d+)`)[1]
	for range 1000 {
		req, err := http.NewRequestWithContext(b.Context(), http.MethodPost, "http://"+address+"/hooks/ci",
			strings.NewReader("hang"))
		servicetest.Must(b, err)
		req.Header.Set("Authorization", "Bearer hook-secret")
		res, err := http.DefaultClient.Do(req)
		servicetest.Must(b, err)
		servicetest.Must(b, res.Body.Close())
		if res.StatusCode != http.StatusAccepted {
			b.Fatalf("a webhook got %s", res.Status)
		}
	}
	taken := interleave(100, func() float64 { return idle.time("hello") }, func() float64 { return full.time("hello") })
	results.heading("A person's turn, fake claude (ms)")
	results.compare("1,000 background runs, against none", taken[1], taken[0], atMost(1.2))
}
