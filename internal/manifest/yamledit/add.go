package yamledit

import (
	"fmt"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/openstation-dev/openstation/internal/lazy"
)

// AddMapping creates an empty mapping, and any of its parents, unless the key exists.
func (d *Document) AddMapping(path Path) {
	if _, found := d.find(path); found || d.err != nil {
		return
	}
	parent, _ := path.split()
	d.addKey(path, d.emptyMapping(parent))
}

// AddList creates an empty list, and any of its parents, unless the key exists.
func (d *Document) AddList(path Path) {
	if _, found := d.find(path); !found && d.err == nil {
		d.addKey(path, "[]")
	}
}

// Append adds a word to a list. If the key is missing or has no value, the word becomes its single value.
func (d *Document) Append(list Path, word string) {
	if d.err != nil {
		return
	}
	text := scalar(word)
	switch at, found := d.find(list); {
	case !found:
		d.addKey(list, text)
	case resolve(at.value()).Kind == yaml.SequenceNode:
		d.addEntry(list, resolve(at.value()), text)
	case isNull(resolve(at.value())):
		d.apply(list, splice{d.afterColon(at), d.entryEnd(at), " " + text})
	default:
		from, to := d.start(at.value()), d.end(at.value())
		d.apply(list, splice{from, to, "[" + d.text[from:to] + ", " + text + "]"})
	}
	want := d.want.at(list)
	*want = content{items: append(want.asList(), &content{text: word})}
}

// emptyMapping returns the value of a new mapping under parent: "" for block style, and "{}" for flow
// style. It takes the style of the entry before it. A top-level mapping has block style if the file does.
func (d *Document) emptyMapping(parent Path) string {
	model := d.root
	if len(parent) > 0 {
		at, found := d.find(parent)
		if !found || len(resolve(at.value()).Content) == 0 {
			return "{}"
		}
		siblings := resolve(at.value()).Content
		model = siblings[len(siblings)-1]
	}
	if model.Kind == yaml.MappingNode && !isFlow(model) {
		return ""
	}
	return "{}"
}

// addKey adds a key that does not exist, and the mappings that lead to it. The value is YAML.
func (d *Document) addKey(path Path, value string) {
	parent, key := path.split()
	text := strings.TrimSpace(scalar(key) + ": " + value)
	d.want.at(path)
	if len(parent) == 0 {
		d.addEntry(path, d.root, text)
		return
	}
	d.AddMapping(parent)
	switch at, found := d.find(parent); {
	case d.err != nil:
	case found && resolve(at.value()).Kind == yaml.MappingNode:
		d.addEntry(path, resolve(at.value()), text)
	case !found || at.key() == nil || !isNull(resolve(at.value())):
		d.err = fmt.Errorf("%s is not a mapping", parent)
	case isFlow(at.parent):
		d.apply(path, splice{d.afterColon(at), d.entryEnd(at), " {" + text + "}"})
	default:
		column := d.column(d.entryStart(at))
		d.apply(path, splice{d.afterColon(at), d.entryEnd(at), ""},
			d.lineAfter(at, strings.Repeat(" ", column+d.indentStep())+text))
	}
}

// addEntry adds an item or a "key: value" after the last entry of a collection, and lays it out like that entry.
func (d *Document) addEntry(path Path, parent *yaml.Node, text string) {
	all := entries(parent)
	if len(all) == 0 {
		inside := d.body(parent) + 1
		d.apply(path, splice{inside, inside, text})
		return
	}
	last := all[len(all)-1]
	from, to := d.entryStart(last), d.entryEnd(last)
	indent := strings.Repeat(" ", d.column(from))
	afterComma, hasComma := d.after(",", to)
	switch ownLines := d.startsLine(from) && d.endsLine(afterComma); {
	case !isFlow(parent) && last.key() == nil:
		d.apply(path, d.lineAfter(last, indent+"- "+text))
	case !isFlow(parent):
		d.apply(path, d.lineAfter(last, indent+text))
	case ownLines && hasComma && d.lineStart(afterComma) == d.lineStart(to):
		d.apply(path, d.lineAfter(last, indent+text+","))
	case ownLines && !hasComma:
		d.apply(path, splice{to, to, ","}, d.lineAfter(last, indent+text))
	case isAbsent(last.value()): // A colon needs a space after it.
		d.apply(path, splice{to, to, " , " + text})
	default:
		d.apply(path, splice{to, to, ", " + text})
	}
}

// lineAfter inserts a line below an entry, and below the comments that are indented under that entry.
func (d *Document) lineAfter(e entry, line string) splice {
	column, at := d.column(d.entryStart(e)), d.skip(restOfLine, d.entryEnd(e))
	for {
		next := d.skip(blanks, d.nextLine(at))
		if !strings.HasPrefix(d.text[next:], "#") || d.column(next) <= column {
			return splice{at, at, d.newline + line}
		}
		at = d.skip(restOfLine, next)
	}
}

// indentStep returns by how many spaces the file indents a mapping.
func (d *Document) indentStep() int {
	for _, e := range entries(d.root) {
		if value := e.value(); e.key() != nil && value.Kind == yaml.MappingNode && !isFlow(value) {
			return value.Content[0].Column - e.key().Column
		}
	}
	return 2
}

var (
	plainWord = lazy.Compile(`^(?:-?[0-9]+|\w[\w.@+-]*)$`)
	keyword   = lazy.Compile(`^(?i:null|true|false|yes|no|on|off|y|n)$`)
)

// scalar returns a word as YAML that is valid in both styles. YAML has all the escapes that Go writes.
func scalar(word string) string {
	if plainWord.MatchString(word) && !keyword.MatchString(word) {
		return word
	}
	return strconv.Quote(word)
}
