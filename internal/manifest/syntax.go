package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sort"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/yaml.v3"

	"github.com/openstation-dev/openstation/internal/lazy"
)

// maxAliased is how many values a manifest's aliases may add to it. It keeps a
// few nested anchors from expanding into billions.
const maxAliased = 100_000

var (
	yamlErrorPrefix  = lazy.Compile(`^yaml: (line \d+: )?`)
	tabIndent        = lazy.Compile(`^[ -]*\t`)
	unquotedVariable = lazy.Compile(`[:,\[]\s*\$\{`)
)

// PlainText converts a text file to UTF-8 with \n line ends and no byte order
// mark. Some editors save files in other forms.
func PlainText(data []byte) []byte {
	if decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
		data = decoded
	}
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	return bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
}

// parseYAML returns the root of the one document in data. The document has no
// alias cycle and a bounded size, so callers may follow aliases freely. The
// caller must fill in the problem's file.
func parseYAML(data []byte) (*yaml.Node, *Problem) {
	if len(data) > maxSize {
		return nil, &Problem{
			Message: "the manifest is over the limit of 1 MiB",
			Fix:     "move long text into the agent's own files",
		}
	}
	data = PlainText(data)
	lines := bytes.SplitAfter(data, []byte("\n"))
	for i, line := range lines {
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, &Problem{Line: i + 1, Message: "this is not UTF-8 text", Fix: "save the file as UTF-8"}
		}
	}
	roots, err := documents(data)
	switch {
	case err != nil:
		return nil, syntaxProblem(lines, err)
	case len(roots) == 0:
		return nil, &Problem{
			Line:    1,
			Message: "the manifest is empty",
			Fix:     "start with `name: notes` and `agents: {notes: {allow: []}}`",
		}
	case len(roots) > 1:
		return nil, &Problem{
			Line:    roots[1].Line,
			Message: "a second YAML document starts here",
			Fix:     "remove the `---` above this line",
		}
	}
	budget := maxAliased
	if alias := aliasOverLimit(roots[0], nil, &budget, map[*yaml.Node]bool{}); alias != nil {
		return nil, &Problem{
			Line:    alias.Line,
			Message: fmt.Sprintf("*%s takes the manifest past the alias limit of %d values", alias.Value, maxAliased),
			Fix:     "nest fewer anchors, and never use one inside itself",
		}
	}
	return roots[0], nil
}

// documents returns the root of each document that has content.
func documents(data []byte) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	for stream := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := stream.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		if root := document.Content[0]; !isNull(root) {
			roots = append(roots, root)
		}
	}
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

// aliasOverLimit walks node, and subtracts one from budget for each value that it
// reaches through an alias. It returns the alias that exhausts the budget or
// forms a cycle, or nil.
func aliasOverLimit(node, via *yaml.Node, budget *int, open map[*yaml.Node]bool) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		if via == nil {
			via = node
		}
		node = node.Alias
	}
	if via != nil {
		*budget--
		if *budget < 0 || open[node] {
			return via
		}
	}
	open[node] = true
	defer delete(open, node)
	for _, child := range node.Content {
		if alias := aliasOverLimit(child, via, budget, open); alias != nil {
			return alias
		}
	}
	return nil
}

// syntaxProblem explains a parser error. The parser's own line is often where
// the enclosing block began, so this finds the first line with which the file
// fails in the same way.
func syntaxProblem(lines [][]byte, err error) *Problem {
	index := sort.Search(len(lines)-1, func(i int) bool {
		_, partial := documents(bytes.Join(lines[:i+1], nil))
		return partial != nil && partial.Error() == err.Error()
	})
	cause := yamlErrorPrefix.ReplaceAllString(err.Error(), "")
	problem := &Problem{Line: index + 1, Message: "invalid YAML: " + cause}
	switch line := lines[index]; {
	case tabIndent.Match(line):
		problem.Message = "this line is indented with a tab"
		problem.Fix = "indent with spaces: YAML does not allow tabs"
	case bytes.HasPrefix(line, []byte("```")):
		problem.Fix = "remove the ``` lines, which belong to the page that this was copied from"
	case bytes.Contains(bytes.Join(lines[max(0, index-1):index+1], nil), []byte("\u00a0")):
		problem.Fix = "this line or the one above has a no-break space: replace it with a plain one"
	case strings.Contains(cause, "expected ','") && unquotedVariable.Match(line):
		problem.Fix = `inside { } or [ ], put a variable in quotes: "${NAME}"`
	case strings.Contains(cause, "unknown anchor"):
		problem.Fix = "define the anchor with & above this line, or put a value that starts with * in quotes"
	default:
		problem.Fix = "check the indentation, close every quote and bracket, " +
			"and put values with : # * @ { or [ in quotes"
	}
	return problem
}
