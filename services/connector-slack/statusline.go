package slack

import (
	"context"
	"strings"
	"time"

	slackapi "github.com/slack-go/slack"

	"github.com/openstation-dev/openstation/internal/markdown"
)

const (
	// workingStatus is the status line until the turn reports progress. Slack puts the app's name before it.
	workingStatus = "is working…"
	// maxStatusLine is Slack's limit, in UTF-16 units.
	maxStatusLine = 50
)

// statusLine returns the status line for a turn's progress, which is Markdown. It has the end of the last
// line, which names the tool in use or has the agent's latest words.
func statusLine(progress string) string {
	text := strings.TrimSpace(markdown.Plain(progress))
	last := []rune(strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:]))
	if len(last) == 0 || string(last) == "…" {
		return workingStatus
	}
	for start := max(0, len(last)-maxStatusLine); ; start++ {
		line := "is working: "
		if start > 0 {
			line += "…"
		}
		line += markdown.SlackText(string(last[start:]))
		if markdown.Units(line) <= maxStatusLine {
			return line
		}
	}
}

// updateStatus keeps a thread's status up to date until ctx ends. It runs in the goroutine that then removes
// the status, so no update can arrive after the removal.
func (c *channel) updateStatus(ctx context.Context, a address, i indicator) {
	lines := make(chan string, 1)
	c.indicators.setLines(a, lines)
	defer c.indicators.setLines(a, nil)
	refresh := time.NewTicker(indicatorRefresh)
	defer refresh.Stop()
	for line := workingStatus; ; {
		select {
		case <-ctx.Done():
			return
		case line = <-lines:
		case <-refresh.C:
			if i == sessionIndicator {
				_ = c.showIndicator(ctx, a, i, true) // The next refresh is the retry.
			}
		}
		c.showStatusLine(ctx, a, line)
	}
}

// showStatusLine sets the status line and only logs a failure. Like showIndicator, it ignores cancellation.
func (c *channel) showStatusLine(ctx context.Context, a address, line string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), indicatorTimeout)
	defer cancel()
	if err := c.setStatusLine(ctx, a, line); err != nil {
		c.env.Log.Debug("could not set the status line", "error", err)
	}
}

// setStatusLine clears the status line if line is empty.
func (c *channel) setStatusLine(ctx context.Context, a address, line string) error {
	return c.api.SetAssistantThreadsStatusContext(ctx, slackapi.AssistantThreadsSetStatusParameters{
		ChannelID: a.channel, ThreadTS: a.thread, Status: line,
	})
}

// nextLine returns nil if no turn shows a status at the address.
func (s *indicators) nextLine(a address) chan<- string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lines[a]
}

func (s *indicators) setLines(a address, lines chan string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if lines == nil {
		delete(s.lines, a)
		return
	}
	if s.lines == nil {
		s.lines = map[address]chan string{}
	}
	s.lines[a] = lines
}
