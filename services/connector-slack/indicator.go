package slack

import (
	"context"
	"sync"
	"time"

	slackapi "github.com/slack-go/slack"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/connector"
)

// An indicator is a way to show that a turn is running. The values are stored.
type indicator string

const (
	// sessionIndicator has Slack's Stop button. It needs a thread, and an app that is declared an agent.
	sessionIndicator indicator = "session"
	// statusIndicator is the status line. It needs a thread.
	statusIndicator indicator = "status"
	// reactionIndicator works everywhere.
	reactionIndicator indicator = "reaction"
)

const (
	// indicatorsKey holds the indicators that are shown, by address, so that the next leader can remove
	// them after a crash.
	indicatorsKey = "indicators"

	workingReaction = "eyes"

	// indicatorRefresh is how often a status is shown again. Slack clears a status line after two
	// minutes or when the bot posts.
	indicatorRefresh = 30 * time.Second
	// reactionRefresh is long, because a reaction stays.
	reactionRefresh = 30 * time.Minute

	indicatorTimeout = 5 * time.Second
	removalAttempts  = 4
)

// indicators tracks the indicator of each running turn.
type indicators struct {
	removals sync.WaitGroup
	// storing keeps this process's writes of indicatorsKey from conflicting.
	storing sync.Mutex

	mu    sync.Mutex
	shown map[address]indicator
	// lines takes the next status line of each turn that shows a status.
	lines map[address]chan string
}

func (s *indicators) get(a address) indicator {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.shown[a]
}

func (s *indicators) set(a address, i indicator) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shown == nil {
		s.shown = map[address]indicator{}
	}
	setIndicator(s.shown, a, i)
}

// inUse reports whether a running turn shows the indicator. Only a reaction belongs to one message. The
// others belong to the whole thread.
func (s *indicators) inUse(a address, i indicator) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for other, shown := range s.shown {
		sameThread := other.channel == a.channel && other.thread == a.thread
		if shown == i && (other == a || sameThread && i != reactionIndicator) {
			return true
		}
	}
	return false
}

func setIndicator[K comparable](all map[K]indicator, key K, i indicator) {
	if i == "" {
		delete(all, key)
	} else {
		all[key] = i
	}
}

// Typing shows the best indicator that Slack accepts, and removes it when ctx ends with the turn.
func (c *channel) Typing(ctx context.Context, address string) (time.Duration, error) {
	a := parseAddress(address)
	if shown := c.indicators.get(a); shown != "" {
		if shown != reactionIndicator {
			return indicatorRefresh, nil // updateStatus shows it again.
		}
		return reactionRefresh, classify(c.showIndicator(ctx, a, shown, true))
	}
	choices := []indicator{sessionIndicator, statusIndicator, reactionIndicator}
	if a.thread == "" {
		choices = []indicator{reactionIndicator}
	}
	var chosen indicator
	var err error
	for _, chosen = range choices {
		if err = c.showIndicator(ctx, a, chosen, true); err == nil {
			break
		}
	}
	c.indicators.set(a, chosen)
	c.indicators.removals.Go(func() {
		c.storeIndicator(ctx, a, chosen)
		if chosen != reactionIndicator {
			c.updateStatus(ctx, a, chosen)
		}
		<-ctx.Done()
		c.indicators.set(a, "")
		c.removeIndicator(ctx, a, chosen)
	})
	return indicatorRefresh, classify(err)
}

// showIndicator turns an indicator on or off. It ignores cancellation, because a cancelled call could
// still take effect after the removal.
func (c *channel) showIndicator(ctx context.Context, a address, i indicator, on bool) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), indicatorTimeout)
	defer cancel()
	switch {
	case i == sessionIndicator:
		session := slackapi.AgentSessionSetStatusParameters{
			ChannelID: a.channel, ThreadTS: a.thread, Status: slackapi.AgentSessionStatusActive,
		}
		if on {
			session.Status = slackapi.AgentSessionStatusProcessing
		}
		_, err = c.api.SetAgentSessionStatusContext(ctx, session)
		if !on {
			c.showStatusLine(ctx, a, "")
		}
	case i == statusIndicator:
		line := ""
		if on {
			line = workingStatus
		}
		err = c.setStatusLine(ctx, a, line)
	case on:
		err = c.api.AddReactionContext(ctx, workingReaction, slackapi.NewRefToMessage(a.channel, a.trigger))
	default:
		err = c.api.RemoveReactionContext(ctx, workingReaction, slackapi.NewRefToMessage(a.channel, a.trigger))
	}
	if errorCode(err) == "already_reacted" {
		return nil
	}
	return err
}

// removeIndicator makes a few attempts. An indicator that it cannot remove stays in the store, for the
// next leader.
func (c *channel) removeIndicator(ctx context.Context, a address, i indicator) {
	pause := backoff.Backoff{Min: time.Second, Max: time.Minute}
	for attempt := 1; !c.indicators.inUse(a, i); attempt++ {
		err := c.showIndicator(ctx, a, i, false)
		if err == nil || isPermanent(err) {
			break
		}
		if attempt == removalAttempts || pauseAfter(c.running, &pause, err) != nil {
			c.env.Log.Warn("could not remove a progress indicator", "error", err)
			return
		}
	}
	c.storeIndicator(ctx, a, c.indicators.get(a))
}

func (c *channel) storeIndicator(ctx context.Context, a address, i indicator) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), indicatorTimeout)
	defer cancel()
	c.indicators.storing.Lock()
	defer c.indicators.storing.Unlock()
	err := connector.ChangeState(ctx, c.client.State, indicatorsKey, func(stored *map[string]indicator) {
		if *stored == nil {
			*stored = map[string]indicator{}
		}
		setIndicator(*stored, a.String(), i)
	})
	if err != nil {
		c.env.Log.Debug("could not store a progress indicator", "error", err)
	}
}

// removeOldIndicators removes the indicators that an earlier leader left. A turn that still runs shows
// its indicator again.
func (c *channel) removeOldIndicators(ctx context.Context) error {
	stored, err := connector.GetState[map[string]indicator](ctx, c.client.State, indicatorsKey)
	for address, i := range stored {
		c.indicators.removals.Go(func() { c.removeIndicator(ctx, parseAddress(address), i) })
	}
	return err
}
