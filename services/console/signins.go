package console

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/openstation-dev/openstation/internal/store"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A tokenKind keeps links and sessions apart in their store, so that neither works as the other.
type tokenKind string

const (
	linkToken    tokenKind = "link"
	sessionToken tokenKind = "session"
)

const (
	linkLifetime    = 5 * time.Minute
	sessionLifetime = store.SignInTTL
)

// signIns holds the links and the sessions, each under the hash of its random token.
type signIns struct {
	bucket *store.Bucket[string, *pb.SignIn]
}

func (kind tokenKind) key(token string) string {
	sum := sha256.Sum256([]byte(token))
	return string(kind) + "." + hex.EncodeToString(sum[:])
}

// create stores a link or a session, and returns its token.
func (s signIns) create(ctx context.Context, kind tokenKind, record *pb.SignIn, expires time.Time) (string, error) {
	token := rand.Text()
	record.Expires = timestamppb.New(expires)
	return token, s.bucket.Set(ctx, kind.key(token), record)
}

// find returns a token's record, or nil if it has none or has expired.
func (s signIns) find(ctx context.Context, kind tokenKind, token string) (*pb.SignIn, error) {
	entry, err := s.bucket.Get(ctx, kind.key(token))
	if err != nil || hasExpired(entry.Record) {
		return nil, err
	}
	return entry.Record, nil
}

// take is like find, but it also deletes the record. Of several callers at once, only one gets it.
func (s signIns) take(ctx context.Context, kind tokenKind, token string) (*pb.SignIn, error) {
	entry, err := s.bucket.Get(ctx, kind.key(token))
	if err != nil || hasExpired(entry.Record) {
		return nil, err
	}
	if err := s.bucket.Delete(ctx, entry); errors.Is(err, store.ErrConflict) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return entry.Record, nil
}

func hasExpired(record *pb.SignIn) bool { return !time.Now().Before(record.GetExpires().AsTime()) }
