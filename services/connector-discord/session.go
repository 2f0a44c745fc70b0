package discord

import (
	"context"
	"fmt"
	"time"

	disgo "github.com/disgoorg/disgo/discord"
	"github.com/disgoorg/disgo/rest"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/id"
)

// Discord resets the token of a bot that identifies 1,000 times in a day. Resuming does not count.
const (
	identifiesKey = "identifies"
	// After identifyBurst identifies, the next ones are identifyInterval apart. That allows 485 in a day.
	identifyBurst    = 5
	identifyInterval = 3 * time.Minute
	// identifyGap is the five seconds that Discord requires between two identifies, and a margin for the
	// time between counting one and its arrival.
	identifyGap = 6 * time.Second
	// reservedIdentifies are never used. They protect the token when the stored count is lost in each crash,
	// or when another program uses the token too.
	reservedIdentifies = 100
	// maxLimitWait is how long the connector waits before it asks Discord about the limit again.
	maxLimitWait = 10 * time.Minute

	// maxDialFailures is how often a session's own address is tried before the general one.
	maxDialFailures = 3
)

// A gatewaySession is what a process needs to resume receiving where it, or another process, stopped.
// It is stored as JSON. The zero value means that there is no session.
type gatewaySession struct {
	ID  string `json:"id"`
	URL string `json:"url"`
	// Sequence is the last event that was received. The stored one is an event up to which all are handled.
	Sequence int `json:"sequence"`
}

// sessionKey includes the API's address, so that a token is never sent to the gateway of an earlier one.
func (c *channel) sessionKey() string {
	return "session." + id.Hash(c.api.base, c.self.bot.ID.String())
}

func (l *listener) storeSession(ctx context.Context) error {
	return connector.ChangeState(ctx, l.client.State, l.sessionKey(), func(stored *gatewaySession) {
		*stored = l.session
	})
}

// endSession forgets a session that Discord will not resume. It returns the error that ends the connection.
func (l *listener) endSession(ctx context.Context) error {
	l.session = gatewaySession{}
	_ = l.storeSession(ctx) // If this fails, the next process learns the same from Discord.
	return fmt.Errorf("%w, and the session cannot be resumed", errReconnect)
}

// gatewayAddress returns where to connect. If there is no session, it first waits until the bot may identify.
func (l *listener) gatewayAddress(ctx context.Context) (string, error) {
	if l.session.ID != "" && l.session.URL != "" && l.dialFailures < maxDialFailures {
		return l.session.URL, nil
	}
	for {
		lookup, cancel := context.WithTimeout(ctx, loginTimeout)
		gateway, err := get[disgo.GatewayBot](lookup, l.api, rest.GetGatewayBot.Compile(nil))
		cancel()
		if len(l.api.unauthorized) > 0 {
			return "", tokenRejected()
		}
		if err != nil || l.session.ID != "" {
			return gateway.URL, err
		}
		count, err := connector.GetState[identifyCount](ctx, l.client.State, identifiesKey)
		if err != nil {
			return "", err
		}
		wait, reason := count.wait(time.Now()), "the bot has started too many sessions in a short time"
		limit := gateway.SessionStartLimit
		exhausted := limit.Remaining <= reservedIdentifies
		if exhausted {
			wait = min(max(untilReset(limit), identifyGap), maxLimitWait)
			reason = fmt.Sprintf("only %d of the day's identifies are left", limit.Remaining)
		}
		if exhausted || wait > identifyGap {
			l.env.Health.Unready("waiting to connect to Discord, because " + reason)
			l.env.Log.Warn("waiting to connect, so that Discord does not reset the token",
				"reason", reason, "wait", wait.Round(time.Second))
		}
		if err := backoff.Sleep(ctx, wait); err != nil || !exhausted {
			return gateway.URL, err
		}
	}
}

func untilReset(limit disgo.SessionStartLimit) time.Duration {
	return time.Duration(limit.ResetAfter) * time.Millisecond
}

// countIdentify must succeed before each identify, so that a crash cannot lose the count.
func (l *listener) countIdentify(ctx context.Context) error {
	return connector.ChangeState(ctx, l.client.State, identifiesKey, func(count *identifyCount) { count.add(time.Now()) })
}

// An identifyCount is a rate limit that outlives the process. It is stored as JSON.
type identifyCount struct {
	Last time.Time `json:"last"`
	// ClearAt is when the whole burst is available again. Each identify moves it on by identifyInterval.
	ClearAt time.Time `json:"clear_at"`
}

// wait returns how long the next identify must wait. A clock that was set back adds at most one interval.
func (c *identifyCount) wait(now time.Time) time.Duration {
	gap := min(c.Last.Add(identifyGap).Sub(now), identifyGap)
	burst := min(c.ClearAt.Add(-(identifyBurst-1)*identifyInterval).Sub(now), identifyInterval)
	return max(gap, burst, 0)
}

func (c *identifyCount) add(now time.Time) {
	owed := min(max(c.ClearAt.Sub(now), 0), (identifyBurst-1)*identifyInterval)
	c.Last, c.ClearAt = now, now.Add(owed+identifyInterval)
}
