package discord

import (
	"context"
	"slices"
	"strings"

	disgo "github.com/disgoorg/disgo/discord"
	"github.com/disgoorg/disgo/rest"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/id"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

const (
	cacheSize     = 4096
	guildPageSize = 200
	dmKeyPrefix   = "dm."
)

// A guild is a server, as the bot's list of servers describes it.
type guild struct {
	ID          snowflake         `json:"id"`
	Name        string            `json:"name"`
	Permissions disgo.Permissions `json:"permissions"`
}

func (a *api) guilds(ctx context.Context) (all []guild, _ error) {
	for query := (disgo.QueryValues{"limit": guildPageSize}); ; query["after"] = all[len(all)-1].ID {
		page, err := get[[]guild](ctx, a, rest.GetCurrentUserGuilds.Compile(query))
		if all = append(all, page...); err != nil || len(page) < guildPageSize {
			return all, err
		}
	}
}

// A channelInfo describes a server's channel, a thread or a DM.
type channelInfo struct {
	ID   snowflake         `json:"id"`
	Type disgo.ChannelType `json:"type"`
	// ParentID is a thread's channel. For any other channel it is the category.
	ParentID      snowflake `json:"parent_id"`
	OwnerID       snowflake `json:"owner_id"`
	LastMessageID snowflake `json:"last_message_id"`
	Recipients    []user    `json:"recipients"`

	// underOwnPost is set for a thread whose first message is the bot's.
	underOwnPost bool
}

func (c channelInfo) isThread() bool {
	return c.Type == disgo.ChannelTypeGuildPublicThread || c.Type == disgo.ChannelTypeGuildPrivateThread ||
		c.Type == disgo.ChannelTypeGuildNewsThread
}

// isForum reports whether the channel has only threads, and no messages of its own.
func (c channelInfo) isForum() bool {
	return c.Type == disgo.ChannelTypeGuildForum || c.Type == disgo.ChannelTypeGuildMedia
}

func (c channelInfo) hasThreads() bool {
	return c.Type == disgo.ChannelTypeGuildText || c.Type == disgo.ChannelTypeGuildNews || c.isForum()
}

type role struct {
	ID   snowflake `json:"id"`
	Name string    `json:"name"`
	Tags struct {
		// BotID is set in the role that Discord creates for a bot.
		BotID snowflake `json:"bot_id"`
	} `json:"tags"`
}

// A directory looks up channels, roles and DMs, and caches them. It is safe for concurrent use.
type directory struct {
	api   *api
	bot   snowflake
	state *connector.StateBucket

	channels *lru.Cache[snowflake, channelInfo]
	roles    *lru.Cache[snowflake, role]
	dms      *lru.Cache[snowflake, snowflake] // by user; each entry is also stored
}

func newDirectory(api *api, bot snowflake, state *connector.StateBucket) *directory {
	d := &directory{api: api, bot: bot, state: state}
	// These fail only for a size that is not positive.
	d.channels, _ = lru.New[snowflake, channelInfo](cacheSize)
	d.roles, _ = lru.New[snowflake, role](cacheSize)
	d.dms, _ = lru.New[snowflake, snowflake](cacheSize)
	return d
}

func (d *directory) channel(ctx context.Context, channel snowflake) (channelInfo, error) {
	if info, ok := d.channels.Get(channel); ok {
		return info, nil
	}
	info, err := get[channelInfo](ctx, d.api, rest.GetChannel.Compile(nil, channel))
	if err != nil {
		return info, err
	}
	if info.isThread() {
		// A thread has the id of the message that it is under, if there is one.
		first, err := d.api.message(ctx, info.ParentID, info.ID)
		if err != nil && !isPermanent(err) {
			return info, err
		}
		info.underOwnPost = first.Author.ID == d.bot
	}
	d.channels.Add(channel, info)
	return info, nil
}

// findRoles returns those of the roles that exist. It makes at most one call.
func (d *directory) findRoles(ctx context.Context, guild snowflake, ids []snowflake) (found []role, _ error) {
	if guild == 0 {
		return nil, nil
	}
	if slices.ContainsFunc(ids, func(id snowflake) bool { return !d.roles.Contains(id) }) {
		all, err := get[[]role](ctx, d.api, rest.GetRoles.Compile(nil, guild))
		if err != nil && !isPermanent(err) {
			return nil, err
		}
		for _, r := range all {
			d.roles.Add(r.ID, r)
		}
	}
	for _, id := range ids {
		if r, ok := d.roles.Get(id); ok {
			found = append(found, r)
		}
	}
	return found, nil
}

// dmKey hides the user's id in a hash, so that `forget` has nothing to remove.
func (d *directory) dmKey(user snowflake) string {
	return dmKeyPrefix + id.Hash(d.bot.String(), user.String())
}

// openDM returns the bot's DM with a user. Opening it shows the user nothing.
func (d *directory) openDM(ctx context.Context, user snowflake) (snowflake, error) {
	if dm, ok := d.dms.Get(user); ok {
		return dm, nil
	}
	dm, err := connector.GetState[snowflake](ctx, d.state, d.dmKey(user))
	if err == nil && dm == 0 {
		var opened channelInfo
		opened, err = call[channelInfo](ctx, d.api, rest.CreateDMChannel.Compile(nil), struct {
			Recipient snowflake `json:"recipient_id"`
		}{user})
		dm = opened.ID
	}
	if err != nil {
		return 0, err
	}
	return dm, d.rememberDM(ctx, user, dm)
}

// rememberDM stores a DM, so that its history is read after downtime.
func (d *directory) rememberDM(ctx context.Context, user, dm snowflake) error {
	if d.dms.Contains(user) {
		return nil
	}
	err := connector.ChangeState(ctx, d.state, d.dmKey(user), func(stored *snowflake) { *stored = dm })
	if err == nil {
		d.dms.Add(user, dm)
	}
	return err
}

// knownDMs returns the stored DMs by their keys.
func (d *directory) knownDMs(ctx context.Context) (map[string]snowflake, error) {
	entries, err := d.state.Select(ctx, func(*pb.Note) bool { return true })
	known := map[string]snowflake{}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Key, dmKeyPrefix) {
			known[entry.Key] = connector.DecodeState[snowflake](entry.Record)
		}
	}
	return known, err
}
