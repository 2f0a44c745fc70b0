package email

import (
	"context"
	"time"
)

const (
	// maxPerThread is how many answers and wait notices a thread gets in a day. It ends
	// a loop with a robot that does not mark its mail.
	maxPerThread = 50
	// maxPerSender does the same for a robot that starts a new thread each time.
	maxPerSender = 500
)

// applyDailyLimits counts a mail against the daily limits. The first mail past one gets a
// notice in place of its answer, and those after it get silence.
func applyDailyLimits(thread, sender *dailyCount, now time.Time) (notice string, silent bool) {
	switch inThread, inAll := thread.add(now), sender.add(now); {
	case inThread > maxPerThread+1, inAll > maxPerSender+1:
		return "", true
	case inAll > maxPerSender:
		return senderFull, false
	case inThread > maxPerThread:
		return threadFull, false
	}
	return "", false
}

// countWaitNotice counts a wait notice against the daily limits, and reports whether it may be sent.
// It leaves room for one mail, because a mail is counted only after it has been accepted.
func (c *channel) countWaitNotice(ctx context.Context, to address) (allowed bool, err error) {
	err = c.updateThread(ctx, to.To, to.Thread, func(state *threadState, total *dailyCount) {
		inThread, inAll, now := state.dailyCount, *total, time.Now()
		allowed = inThread.add(now) < maxPerThread && inAll.add(now) < maxPerSender
		if allowed {
			state.dailyCount, *total = inThread, inAll
		}
	})
	return allowed, err
}

// A dailyCount counts the mails of the day that began at Since.
type dailyCount struct {
	Mails int       `json:"mails"`
	Since time.Time `json:"since"`
}

// add counts a mail, and returns its number within the day.
func (t *dailyCount) add(now time.Time) int {
	if now.Sub(t.Since) >= 24*time.Hour {
		t.Mails, t.Since = 0, now
	}
	t.Mails++
	return t.Mails
}
