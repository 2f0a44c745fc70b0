package discord

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	disgo "github.com/disgoorg/disgo/discord"
	"github.com/disgoorg/disgo/rest"
	"golang.org/x/time/rate"

	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/manifest"
)

const (
	pageSize = 100
	maxPages = 20
	// shortestAutoArchive is the least time after which Discord archives a quiet thread.
	shortestAutoArchive = time.Hour
)

var errNoHistory = errors.New("the bot lacks the permission Read Message History in that channel")

// messagesAfter returns up to maxPages of a channel's messages after an id, oldest first.
func (a *api) messagesAfter(ctx context.Context, channel, after snowflake) (all []message, complete bool, err error) {
	for range maxPages {
		page, err := a.messages(ctx, channel, disgo.QueryValues{"after": after, "limit": pageSize})
		if err != nil {
			return nil, false, err
		}
		if all = append(all, page...); len(page) < pageSize {
			return all, true, nil
		}
		after = page[len(page)-1].ID
	}
	return all, false, nil
}

// messages returns one page of a channel's messages, oldest first.
func (a *api) messages(ctx context.Context, channel snowflake, query disgo.QueryValues) ([]message, error) {
	page, err := get[[]message](ctx, a, rest.GetMessages.Compile(query, channel))
	slices.SortFunc(page, func(a, b message) int { return cmp.Compare(a.ID, b.ID) })
	return page, err
}

func (a *api) message(ctx context.Context, channel, id snowflake) (message, error) {
	return get[message](ctx, a, rest.GetMessage.Compile(nil, channel, id))
}

// checkHistoryAccess returns an error if the bot may not read a channel's history. Discord answers such a
// request with an empty page, but it refuses a request for one message.
func (a *api) checkHistoryAccess(ctx context.Context, channel, knownMessage snowflake) error {
	_, err := a.message(ctx, channel, knownMessage)
	if hasCode(err, rest.JSONErrorCodeMissingAccess, rest.JSONErrorCodeLackPermissionsToPerformAction) {
		return errNoHistory
	}
	return unlessGone(err)
}

// A backlogReader makes one pass over the history.
type backlogReader struct {
	*listener
	// The messages after since are answered. Those before missedUntil were sent during downtime.
	since, missedUntil snowflake
}

// readBacklog stores the messages for the bot that were sent after the position. An error in one chat does
// not keep it from reading the others.
func (l *listener) readBacklog(ctx context.Context, missedUntil time.Time) error {
	position, err := connector.GetState[snowflake](ctx, l.client.State, positionKey)
	if err != nil {
		return err
	}
	oldest := snowflakeAt(time.Now().Add(-connector.MaxBacklogAge))
	if position < oldest {
		l.env.Log.Warn("skipped the messages that are more than 24 hours old", "from", position.time(), "to", oldest.time())
	}
	r := backlogReader{listener: l, since: max(position, oldest), missedUntil: snowflakeAt(missedUntil)}
	guilds, err := l.api.guilds(ctx)
	failures := []error{err}
	for _, g := range guilds {
		failures = append(failures, r.readGuild(ctx, g.ID))
	}
	if err := errors.Join(append(failures, r.readDMs(ctx))...); err != nil {
		return err
	}
	l.env.Log.Info("read the history for missed messages", "since", r.since.time())
	return nil
}

// readGuild reads the channels before the threads, because a mention in a channel makes the bot follow the
// thread under it.
func (r *backlogReader) readGuild(ctx context.Context, guild snowflake) error {
	channels, err := get[[]channelInfo](ctx, r.api, rest.GetGuildChannels.Compile(nil, guild))
	failures := []error{r.skipIfRefused(guild, err)}
	threads, err := r.listThreads(ctx, guild, channels)
	failures = append(failures, err)
	for _, c := range slices.Concat(channels, threads) {
		if c.LastMessageID > r.since && !c.isForum() {
			failures = append(failures, r.readChannel(ctx, guild, c.ID, c.LastMessageID))
		}
	}
	return errors.Join(failures...)
}

// listThreads returns the active threads. After a long downtime it adds each channel's most recently
// archived public threads, which costs a call for each channel.
func (r *backlogReader) listThreads(
	ctx context.Context, guild snowflake, channels []channelInfo,
) (threads []channelInfo, _ error) {
	var failures []error
	list := func(chat snowflake, endpoint *rest.CompiledEndpoint) {
		page, err := get[struct {
			Threads []channelInfo `json:"threads"`
		}](ctx, r.api, endpoint)
		threads, failures = append(threads, page.Threads...), append(failures, r.skipIfRefused(chat, err))
	}
	list(guild, rest.GetActiveGuildThreads.Compile(nil, guild))
	for _, c := range channels {
		if c.hasThreads() && time.Since(r.since.time()) >= shortestAutoArchive {
			list(c.ID, rest.GetPublicArchivedThreads.Compile(disgo.QueryValues{"limit": pageSize}, c.ID))
		}
	}
	return threads, errors.Join(failures...)
}

// readDMs reads the DMs that the bot knows, and those of the listed people. Discord has no list of a
// bot's DMs, and limits how fast a bot may open them.
func (r *backlogReader) readDMs(ctx context.Context) error {
	known, err := r.directory.knownDMs(ctx)
	if err != nil {
		return err
	}
	var failures []error
	for _, dm := range known {
		failures = append(failures, r.readChannel(ctx, 0, dm, 0))
	}
	opening := rate.NewLimiter(2, 10)
	for _, person := range r.env.Manifest.Current().People {
		for _, listed := range person.IDs[manifest.ConnectorDiscord] {
			user := parseSnowflake(listed)
			if known[r.directory.dmKey(user)] != 0 {
				continue
			}
			if err := opening.Wait(ctx); err != nil {
				return err
			}
			dm, err := r.directory.openDM(ctx, user)
			if err == nil {
				err = r.readChannel(ctx, 0, dm, 0)
			}
			failures = append(failures, r.skipIfRefused(user, err))
		}
	}
	return errors.Join(failures...)
}

// readChannel stores one chat's messages for the bot. The guild and the chat's last message are zero for a DM.
func (r *backlogReader) readChannel(ctx context.Context, guild, channel, lastMessage snowflake) error {
	messages, complete, err := r.api.messagesAfter(ctx, channel, r.since)
	if err == nil && len(messages) == 0 && lastMessage != 0 {
		err = r.api.checkHistoryAccess(ctx, channel, lastMessage)
	}
	if err != nil {
		return r.skipIfRefused(channel, err)
	}
	if !complete {
		r.env.Log.Warn("skipped part of a long history", "chat", channel, "read", len(messages))
	}
	messages = slices.DeleteFunc(messages, func(m message) bool { return !m.isFromPerson() })
	for i := range messages {
		m := &messages[i]
		m.GuildID = guild // The history leaves it out.
		how := arrival{backlog: m.ID <= r.missedUntil}
		how.moreBehind = i+1 < len(messages) && messages[i+1].ID <= r.missedUntil && messages[i+1].Author.ID == m.Author.ID
		if err := r.storeMessage(ctx, m, how); err != nil {
			return err
		}
	}
	return nil
}

// skipIfRefused logs a refusal that a retry cannot fix, and returns nil for it. Discord also lists the
// channels that the bot may not see, so the refusal of one of those is not logged.
func (r *backlogReader) skipIfRefused(chat snowflake, err error) error {
	if !isPermanent(err) && !errors.Is(err, errNoHistory) {
		return err
	}
	if !hasCode(err, rest.JSONErrorCodeMissingAccess) {
		r.env.Log.Warn("skipped history that Discord refuses to return", "chat", chat, "error", err)
	}
	return nil
}
