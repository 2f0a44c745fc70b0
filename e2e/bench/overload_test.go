package bench

import (
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/e2e/fake/telegram"
	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/e2e/stack"
	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

const newConversations = 500

// BenchmarkOverload starts 500 conversations at once, while other processes keep every core busy.
func BenchmarkOverload(b *testing.B) {
	b.Run("Default", func(b *testing.B) {
		s := newStation(b, defaultCap, "")
		s.Write("openstation.yaml", strings.Replace(s.Read("openstation.yaml"), longQueue, "", 1))
		s.overload("default settings", target{}) // The default queue is too short for them, so most are refused.
	})
	b.Run("LongQueue", func(b *testing.B) {
		newStation(b, raisedCap, "").overload(fmt.Sprint("cap ", raisedCap, ", a queue of 1,000"), atMost(0))
	})
}

func (s *station) overload(label string, wantRefused target) {
	b := s.b
	journal := stack.UseJournal(b, s.Workspace)
	s.process = s.Serve()
	for range 2 * runtime.NumCPU() {
		harness.Start(b, exec.Command("sh", "-c", "while kill -0 $PPID; do :; done"))
	}

	chats, began := s.newChats(newConversations), time.Now()
	for _, c := range chats {
		person := telegram.Person(c.id, "Ada")
		s.telegram.Say(telegram.DM(person), person, fmt.Sprint("hello ", c.id))
	}
	ctx, cancel := context.WithTimeout(b.Context(), servicetest.Timeout)
	defer cancel()
	var answered, refused, interrupted, failed, lost float64
	for _, c := range chats {
		switch reply, err := c.nextReply(ctx); {
		case err != nil:
			lost++
		case checkEcho(fmt.Sprint("hello ", c.id), reply.Text) == nil:
			answered++
		case reply.Text == notice.AtCapacity().Text:
			refused++
		case strings.HasPrefix(reply.Text, notice.Interrupted().Text):
			interrupted++
		case strings.Contains(reply.Text, " (ref "): // Only a notice has a reference.
			if failed++; failed == 1 {
				b.Log("the first turn that failed was answered with:", reply.Text)
			}
		default:
			b.Errorf("chat %d was answered with %q", c.id, reply.Text)
		}
	}
	took := time.Since(began)
	ran := map[string]bool{}
	runs := journal.Runs()
	for _, run := range runs {
		ran[run.Text] = true
	}

	results.heading(fmt.Sprintf("%d new conversations at once on a busy machine, %s", newConversations, label))
	results.figure(fmt.Sprintf("answered, in %.1f s", took.Seconds()), samples{answered}, target{})
	results.figure("told that the queue is full", samples{refused}, wantRefused)
	results.figure("interrupted", samples{interrupted}, atMost(0))
	results.figure("failed with another notice", samples{failed}, atMost(0))
	results.figure("lost", samples{lost}, atMost(0))
	results.figure("run twice", samples{float64(len(runs) - len(ran))}, atMost(0))
}
