// Package yamledit changes single entries of a YAML file, and leaves every other byte as it is. Encoding
// the parser's tree again would lose blank lines, alignment and line ends.
//
// Each edit is made twice: in the text, and in a copy of the content that has no aliases. [Document.Bytes]
// compares the two, so an edit that would have any other effect is refused.
package yamledit

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"gopkg.in/yaml.v3"

	"github.com/openstation-dev/openstation/internal/lazy"
)

// A Path leads to a value. Each step is a key, or an index in a list.
type Path []string

func (p Path) String() string { return strings.Join(p, ".") }

// split returns the path of the value's parent, and the last step.
func (p Path) split() (Path, string) { return p[:len(p)-1], p[len(p)-1] }

// A Document is a YAML file that is being edited. After an edit has failed, later edits do nothing, and
// Bytes returns the error.
type Document struct {
	source
	root     *yaml.Node
	want     *content
	encoding encoding.Encoding
	newline  string
	err      error
}

// Open reads a file. The caller must have checked that it holds one document, and that its aliases form no cycle.
func Open(data []byte) (*Document, error) {
	d := &Document{encoding: encodingOf(data)}
	text, err := d.encoding.NewDecoder().Bytes(data)
	if err != nil {
		return nil, err
	}
	d.newline = cmp.Or(newline.FindString(string(text)), "\n")
	if err := d.parse(string(text)); err != nil {
		return nil, err
	}
	d.want = contentOf(d.root)
	return d, nil
}

var newline = lazy.Compile(`\r\n?|\n`)

func encodingOf(data []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(data, []byte("\xef\xbb\xbf")):
		return unicode.UTF8BOM
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return unicode.UTF8
}

func (d *Document) parse(text string) error {
	for stream := yaml.NewDecoder(strings.NewReader(newline.ReplaceAllString(text, "\n"))); ; {
		var document yaml.Node
		if err := stream.Decode(&document); err != nil {
			return err
		}
		if root := document.Content[0]; !isNull(root) {
			d.source, d.root = newSource(text), root
			return nil
		}
	}
}

// Bytes returns the edited file, in its original encoding.
func (d *Document) Bytes() ([]byte, error) {
	if d.err != nil {
		return nil, d.err
	}
	if path, differs := d.want.difference(contentOf(d.root), nil); differs {
		if anchor := d.anchorOn(path); anchor != "" {
			return nil, fmt.Errorf("the edit would also change %s, which uses the anchor &%s", path, anchor)
		}
		return nil, fmt.Errorf("the edit would have an unintended effect on %s, because of how that is written", path)
	}
	return d.encoding.NewEncoder().Bytes([]byte(d.text))
}

// anchorOn returns the name of an anchor that is defined or used on the way to a path, or "".
func (d *Document) anchorOn(path Path) string {
	for n := len(path); n > 0; n-- {
		if at, found := d.find(path[:n]); found {
			if anchor := cmp.Or(resolve(at.value()).Anchor, at.parent.Anchor); anchor != "" {
				return anchor
			}
		}
	}
	return ""
}

// IsList reports whether the value at path is written as a list.
func (d *Document) IsList(path Path) bool {
	at, found := d.find(path)
	return found && resolve(at.value()).Kind == yaml.SequenceNode
}

// A splice replaces the text between two offsets.
type splice struct {
	from, to int
	text     string
}

var unknownAnchor = lazy.Compile(`unknown anchor '(.*)' referenced`)

// apply makes splices, which must be in the text's order, and parses the result. Every node and offset
// from before the call is then out of date. An error names the value at path.
func (d *Document) apply(path Path, splices ...splice) {
	text := d.text
	for _, s := range slices.Backward(splices) {
		text = text[:s.from] + s.text + text[s.to:]
	}
	if err := d.parse(text); err == nil {
		return
	} else if anchor := unknownAnchor.FindStringSubmatch(err.Error()); anchor != nil {
		d.err = fmt.Errorf("%s defines the anchor &%s, which other entries use", path, anchor[1])
	} else {
		d.err = fmt.Errorf("%s is written in a form that cannot be edited safely", path)
	}
}
