// Package note encodes the values that services store as JSON in a [pb.Note].
package note

import (
	"bytes"
	"cmp"
	"encoding/json"

	"google.golang.org/protobuf/proto"

	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// Replace returns a note that holds value in place of what is stored, which may be nil. The new note keeps
// the stored fields that T does not have, because a newer release may have written them. It keeps them at any
// depth, except in a list's item that has changed.
func Replace[T any](stored *pb.Note, value T) (*pb.Note, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var old T
	if whole := []byte(stored.GetValue()); json.Unmarshal(whole, &old) == nil {
		known, err := json.Marshal(old)
		if err != nil {
			return nil, err
		}
		encoded = merge(whole, known, encoded)
	}
	next := proto.CloneOf(cmp.Or(stored, &pb.Note{}))
	next.Value = string(encoded)
	return next, nil
}

// merge returns next, with the fields that stored has and known lacks. The caller makes known by decoding
// stored and encoding it again, which drops the fields of a newer release.
func merge(stored, known, next json.RawMessage) json.RawMessage {
	if bytes.Equal(stored, known) {
		return next
	}
	if s, k, n, ok := decodeAll[map[string]json.RawMessage](stored, known, next); ok && n != nil {
		for name, field := range s {
			switch isKnown, isSet := k[name] != nil, n[name] != nil; {
			case isKnown && isSet:
				n[name] = merge(field, k[name], n[name])
			case !isKnown && !isSet:
				n[name] = field
			}
		}
		next, _ = json.Marshal(n) // What was just decoded can be encoded.
	} else if s, k, n, ok := decodeAll[[]json.RawMessage](stored, known, next); ok && len(s) == len(k) {
		// An item's position may have changed, so it is recognised by its known fields.
		originals := map[string][]json.RawMessage{}
		for i, item := range k {
			originals[string(item)] = append(originals[string(item)], s[i])
		}
		for i, item := range n {
			if same := originals[string(item)]; len(same) > 0 {
				n[i], originals[string(item)] = same[0], same[1:]
			}
		}
		next, _ = json.Marshal(n)
	}
	return next
}

func decodeAll[T any](stored, known, next json.RawMessage) (s, k, n T, ok bool) {
	ok = json.Unmarshal(stored, &s) == nil && json.Unmarshal(known, &k) == nil && json.Unmarshal(next, &n) == nil
	return s, k, n, ok
}
