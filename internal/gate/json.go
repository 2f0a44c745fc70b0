package gate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/openstation-dev/openstation/internal/manifest"
)

// kind is a JSON type, named as a message would name it.
type kind string

const (
	object  kind = "an object"
	list    kind = "a list"
	text    kind = "a string"
	number  kind = "a number"
	boolean kind = "true or false"
	null    kind = "null"
)

// node is a JSON value that knows its line. Unlike a struct it matches keys by
// their exact case, as Claude does. The zero node is a value that is not there.
type node struct {
	place
	key      string // in the object that holds it
	kind     kind
	raw      json.RawMessage
	text     string // a string's value
	children []node
}

func (n node) get(key string) node {
	for _, child := range n.children {
		if child.key == key {
			return child
		}
	}
	return node{}
}

func (n node) exists() bool { return n.kind != "" }

func (n node) isTrue() bool { return string(n.raw) == "true" }

// texts returns the strings in a list.
func (n node) texts() []string {
	var texts []string
	for _, child := range n.children {
		if child.kind == text {
			texts = append(texts, child.text)
		}
	}
	return texts
}

// members returns an object's values by key.
func (n node) members() map[string]json.RawMessage {
	members := make(map[string]json.RawMessage, len(n.children))
	for _, child := range n.children {
		members[child.key] = child.raw
	}
	return members
}

// parseJSON reads a file that must hold one object, with no key given twice.
func parseJSON(file string, data []byte) (node, manifest.Problems) {
	data = bytes.TrimPrefix(data, []byte("\xef\xbb\xbf"))
	p := jsonParser{Decoder: json.NewDecoder(bytes.NewReader(data)), data: data, at: place{file, 1}}
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			p.advance(max(0, int(syntax.Offset)-1))
		}
		return node{}, manifest.Problems{p.at.problem("invalid JSON: "+err.Error(),
			"make it one JSON object in UTF-8, with no comments and no comma before a closing bracket")}
	}
	p.UseNumber()
	root := p.value()
	if root.kind != object {
		return node{}, manifest.Problems{root.problem("invalid file: it must hold a JSON object", "put its content between { and }")}
	}
	return root, p.problems
}

// jsonParser walks data that is known to be valid JSON.
type jsonParser struct {
	*json.Decoder
	data     []byte
	offset   int
	at       place
	problems manifest.Problems
}

func (p *jsonParser) advance(offset int) {
	p.at.line += bytes.Count(p.data[p.offset:offset], []byte("\n"))
	p.offset = offset
}

func (p *jsonParser) next() json.Token {
	token, _ := p.Token()
	p.advance(int(p.InputOffset()))
	return token
}

func (p *jsonParser) value() node {
	start := p.offset
	token := p.next()
	n := node{place: p.at, kind: null}
	switch token := token.(type) {
	case string:
		n.kind, n.text = text, token
	case json.Number:
		n.kind = number
	case bool:
		n.kind = boolean
	case json.Delim:
		if n.kind = list; token == '{' {
			n.kind = object
		}
		for p.More() {
			n.children = append(n.children, p.child(n))
		}
		p.next()
	}
	n.raw = bytes.TrimLeft(p.data[start:p.offset], " \t\r\n:,")
	return n
}

func (p *jsonParser) child(parent node) node {
	if parent.kind == list {
		return p.value()
	}
	key, _ := p.next().(string)
	if first := parent.get(key); first.exists() {
		p.problems = append(p.problems, p.at.problem(
			fmt.Sprintf("invalid file: %q is also on line %d, and Claude would keep only the last", key, first.line), "join the two"))
	}
	child := p.value()
	child.key = key
	return child
}

func encode[T any](value T) []byte { return encodeIndented(value, "") }

// encodeIndented returns value as JSON in which & < and > stay readable.
func encodeIndented[T any](value T, indent string) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		panic(err) // only strings, numbers and JSON that was already parsed get here
	}
	return out.Bytes()
}
