package discord

import (
	"context"
	"slices"
	"sync"
)

// maxKnownPosts is how many of its latest posts the connector remembers.
const maxKnownPosts = 1000

// knownPosts remembers which part of which reply each recent post carries. The history cannot tell, because
// it has no nonces. The zero value is ready for concurrent use.
type knownPosts struct {
	mu     sync.Mutex
	recent []knownPost
	// highest is the highest id of all posts, in any chat.
	highest snowflake
	// sending has a channel for each post that is under way, which is closed when the call ends.
	sending map[postContent]chan struct{}
}

type knownPost struct {
	id    snowflake
	nonce string
}

// A postContent is all that the history shows of a post.
type postContent struct {
	channel  snowflake
	text     string
	fileSize int64
}

func (k *knownPosts) add(id snowflake, nonce string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	// Answers from different chats arrive in any order, and a retry can find an old message.
	k.highest = max(k.highest, id)
	k.recent = append(k.recent[max(len(k.recent)+1-maxKnownPosts, 0):], knownPost{id, nonce})
}

func (k *knownPosts) highestID() snowflake {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.highest
}

// carriesAnotherPart reports whether a message is known to have been posted with a different nonce.
func (k *knownPosts) carriesAnotherPart(id snowflake, nonce string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.ContainsFunc(k.recent, func(post knownPost) bool { return post.id == id && post.nonce != nonce })
}

// lock waits until no other post with the same content is under way. Such a post could already be in the
// history before its id is known.
func (k *knownPosts) lock(ctx context.Context, content postContent) (unlock func(), err error) {
	k.mu.Lock()
	for k.sending[content] != nil {
		other := k.sending[content]
		k.mu.Unlock()
		select {
		case <-other:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		k.mu.Lock()
	}
	defer k.mu.Unlock()
	if k.sending == nil {
		k.sending = map[postContent]chan struct{}{}
	}
	k.sending[content] = make(chan struct{})
	return func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		close(k.sending[content])
		delete(k.sending, content)
	}, nil
}
