package email

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/openstation-dev/openstation/internal/connector"
	"github.com/openstation-dev/openstation/internal/id"
)

// A storedValue is one stored value, kept as JSON.
type storedValue[T any] struct {
	bucket *connector.StateBucket
	key    string
}

// storedPosition is per account, so that another mailbox is a first start.
func (c *channel) storedPosition() storedValue[position] {
	return storedValue[position]{c.client.State, "position." + id.Hash(c.address, c.username)}
}

// storedMailThread holds the thread of a mail that was accepted.
func (c *channel) storedMailThread(sender, messageID string) storedValue[string] {
	return storedValue[string]{c.client.State, "mail." + id.Hash(sender, messageID)}
}

func (c *channel) storedThread(sender, thread string) storedValue[threadState] {
	return storedValue[threadState]{c.client.State, "thread." + id.Hash(sender, thread)}
}

// storedDigests holds the digests of a reply that was sent, by which a quote of it is recognised.
func (c *channel) storedDigests(messageID string) storedValue[[]string] {
	return storedValue[[]string]{c.client.State, "sent." + id.Hash(messageID)}
}

func (c *channel) storedOmissions(sender, thread string) storedValue[[]omission] {
	return storedValue[[]omission]{c.client.State, "omissions." + id.Hash(sender, thread)}
}

// storedLastReported holds the Mail of the last omission that a reply reported. It has a key of its own,
// because replies are sent while new mail is accepted.
func (c *channel) storedLastReported(sender, thread string) storedValue[string] {
	return storedValue[string]{c.client.State, "reported." + id.Hash(sender, thread)}
}

// storedRequest holds the approval request that a reply answers. The key is the Message-ID of the request's
// mail, or the thread if the request started it.
func (c *channel) storedRequest(mailOrThread string) storedValue[sentRequest] {
	return storedValue[sentRequest]{c.client.State, "request." + id.Hash(mailOrThread)}
}

// storedAnswer holds the turn id of the latest message in which a sender answered an approval request.
func (c *channel) storedAnswer(sender, request string) storedValue[id.Turn] {
	return storedValue[id.Turn]{c.client.State, "answer." + id.Hash(strings.ToLower(sender), request)}
}

// storedConfirmation is set once a sender's answer to an approval request has had that text as its reply.
func (c *channel) storedConfirmation(sender, request, text string) storedValue[bool] {
	return storedValue[bool]{c.client.State, "confirmed." + id.Hash(strings.ToLower(sender), request, text)}
}

func (c *channel) storedSenderCount(sender string) storedValue[dailyCount] {
	return storedValue[dailyCount]{c.client.State, "sender." + id.Hash(sender)}
}

func (n storedValue[T]) get(ctx context.Context) (value T, found bool, err error) {
	entry, err := n.bucket.Get(ctx, n.key)
	if err != nil || entry.Record == nil {
		return value, false, err
	}
	if err := json.Unmarshal([]byte(entry.Record.Value), &value); err != nil {
		return value, false, fmt.Errorf("read the note %s: %w", n.key, err)
	}
	return value, true, nil
}

func (n storedValue[T]) set(ctx context.Context, value T) error {
	return connector.SetState(ctx, n.bucket, n.key, value)
}
