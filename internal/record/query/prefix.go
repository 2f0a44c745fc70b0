package query

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/internal/store"
)

// A Prefix is an id or the start of one.
type Prefix string

// prefixShape also matches the words around an id that is copied from a notice or a log line.
var prefixShape = lazy.Compile(`^\W*(?:(?:ref|turn|conversation)\W+)?([0-9a-f]{4,32})\W*$`)

// ParsePrefix reads an id or its start as a person gives it, such as "3f9a1c07" or "(ref 3f9a1c07)".
func ParsePrefix(text string) (Prefix, error) {
	match := prefixShape.FindStringSubmatch(strings.ToLower(text))
	if match == nil {
		return "", fmt.Errorf("%q is not an id: give 4 to 32 of its hex digits, such as 3f9a1c07", text)
	}
	return Prefix(match[1]), nil
}

func (p Prefix) starts(id string) bool { return strings.HasPrefix(id, string(p)) }

// ErrNotFound means that no id in the record starts with a prefix.
var ErrNotFound = errors.New("it is not in the record")

// An AmbiguousError means that several ids start with a prefix.
type AmbiguousError struct {
	// Matches has the time of each id's first event.
	Matches map[string]time.Time
}

func (e *AmbiguousError) Error() string { return fmt.Sprintf("it matches %d ids", len(e.Matches)) }

// onlyMatch returns the one id that the events have.
func onlyMatch(events []store.StoredEvent, idOf func(store.StoredEvent) string, prefix Prefix) (string, error) {
	matches := map[string]time.Time{}
	for _, event := range slices.Backward(events) {
		if prefix.starts(idOf(event)) {
			matches[idOf(event)] = timeOf(event)
		}
	}
	switch len(matches) {
	case 0:
		return "", ErrNotFound
	case 1:
		return slices.Collect(maps.Keys(matches))[0], nil
	}
	return "", &AmbiguousError{matches}
}
