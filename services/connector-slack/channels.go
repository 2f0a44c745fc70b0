package slack

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/openstation-dev/openstation/internal/connector"
)

const channelsKey = "channels"

// knownChannels lists the DMs and channels in which someone has written to the bot, so that their
// history can be read without the scopes for listing them. It also keeps their former ids.
type knownChannels struct {
	state *connector.StateBucket

	mu sync.Mutex
	// former has each channel's earlier ids, newest first.
	former map[string][]string
}

func (k *knownChannels) load(ctx context.Context) error {
	former, err := connector.GetState[map[string][]string](ctx, k.state, channelsKey)
	k.mu.Lock()
	defer k.mu.Unlock()
	k.former = former
	return err
}

func (k *knownChannels) list() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Collect(maps.Keys(k.former))
}

// ids returns a channel's id, followed by its former ids.
func (k *knownChannels) ids(channel string) []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return append([]string{channel}, k.former[channel]...)
}

// firstID returns the id under which a channel's sessions and receipts are stored.
func (k *knownChannels) firstID(channel string) string {
	ids := k.ids(channel)
	return ids[len(ids)-1]
}

func (k *knownChannels) add(ctx context.Context, channel string) error {
	k.mu.Lock()
	_, known := k.former[channel]
	k.mu.Unlock()
	if known {
		return nil
	}
	return k.change(ctx, func(former map[string][]string) { former[channel] = slices.Clone(former[channel]) })
}

func (k *knownChannels) rename(ctx context.Context, change idChange) error {
	return k.change(ctx, func(former map[string][]string) {
		if !slices.Contains(former[change.New], change.Old) {
			former[change.New] = append([]string{change.Old}, former[change.Old]...)
			delete(former, change.Old)
		}
	})
}

// change edits the stored list first, so that memory never has a channel that the store lacks.
func (k *knownChannels) change(ctx context.Context, edit func(former map[string][]string)) error {
	err := connector.ChangeState(ctx, k.state, channelsKey, func(stored *map[string][]string) {
		if *stored == nil {
			*stored = map[string][]string{}
		}
		edit(*stored)
	})
	if err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.former == nil {
		k.former = map[string][]string{}
	}
	edit(k.former)
	return nil
}

// An idChange is a channel_id_changed event. Slack sends it when a private channel is first shared with
// another organization.
type idChange struct {
	Type string `json:"type"`
	Old  string `json:"old_channel_id"`
	New  string `json:"new_channel_id"`
}

func readIDChange(payload json.RawMessage) (change idChange, ok bool) {
	var callback struct {
		Event idChange `json:"event"`
	}
	err := json.Unmarshal(payload, &callback)
	change = callback.Event
	return change, err == nil && change.Type == "channel_id_changed" && change.Old != "" && change.New != ""
}
