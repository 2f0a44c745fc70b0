package workspace

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/internal/manifest"
)

// The syntax of an env_file is parsed here because the dotenv libraries change
// secrets without an error. Both godotenv and compose-go read `A= # none` as a
// value. The first drops the quote of a final \", and the second drops the $word from
// an unquoted pa$word.

// space matches white space within a line, including the no-break space.
const space = `[\t\v\f \x{85}\x{A0}]`

var (
	// ignored matches blank lines and comments.
	ignored = lazy.Compile(`^(?:` + space + `|\n|#.*)*`)
	// assignment matches NAME=value. Its groups are the name, and the value in
	// single quotes, in double quotes and without quotes.
	assignment = lazy.Compile(`^(?:export` + space + `+)?([\pL\pN_.]+)` + space + `*[=:](?:` +
		space + `*'((?:\\'|[^'])*)'(?:` + space + `|\n|#.*|$)|` +
		space + `*"((?:\\(?s:.)|[^"\\])*)"(?:` + space + `|\n|#.*|$)|` +
		`(.*))`)
	openQuote       = lazy.Compile(`^` + space + `*['"]`)
	trailingComment = lazy.Compile(space + `#.*`)

	// These patterns match the escapes and variables in a value. Only names in capitals are variables,
	// so that most passwords with a $ need no quotes.
	reference       = `\$\{[A-Z0-9_]+(?::-[^}]*)?\}|\$[A-Z0-9_]+`
	unquotedSpecial = lazy.Compile(`\\\$|` + reference)
	quotedSpecial   = lazy.Compile(`\\.|` + reference)
)

// parseEnvFile reads NAME=value lines. A value can refer to the lines above it,
// and to process. The error is manifest.Problems, and never quotes a value.
func parseEnvFile(path, text string, process Env) (map[string]string, error) {
	vars := map[string]string{}
	lookup := func(name string) (string, bool) {
		if value, set := vars[name]; set {
			return value, true
		}
		return process.Lookup(name)
	}
	var problems manifest.Problems
	for rest := text; ; {
		rest = rest[len(ignored.FindString(rest)):]
		if rest == "" {
			return vars, problems.Err()
		}
		line := 1 + strings.Count(text[:len(text)-len(rest)], "\n")
		match := assignment.FindStringSubmatch(rest)
		if match == nil || openQuote.MatchString(match[4]) || strings.Contains(match[0], "\x00") {
			return nil, append(problems, manifest.Problem{
				File: path, Line: line,
				Message: "this line is not NAME=value", Fix: "close its quotes, or start it with # to make it a comment",
			})
		}
		rest = rest[len(match[0]):]

		name, single, double := match[1], match[2], match[3]
		written, special := strings.TrimSpace(trailingComment.ReplaceAllString(match[4], "")), unquotedSpecial
		if double != "" {
			written, special = double, quotedSpecial
		}
		value, complete := expand(written, special, lookup)
		switch {
		case single != "":
			vars[name] = strings.ReplaceAll(single, `\'`, `'`)
		case complete:
			vars[name] = value
		case written != "$"+name && written != "${"+name+"}": // NAME=$NAME passes a variable on if it is set.
			problems = append(problems, manifest.Problem{
				File: path, Line: line,
				Message: fmt.Sprintf("the value of %s refers to a variable that is not set", name),
				Fix:     "if its $ is meant literally, put the value in single quotes",
			})
		}
	}
}

// expand replaces the escapes and variables that special matches. It reports
// whether every variable was set or had a default.
func expand(written string, special *lazy.Regexp, lookup func(string) (string, bool)) (value string, complete bool) {
	complete = true
	value = special.ReplaceAllStringFunc(written, func(match string) string {
		switch {
		case match == `\n`:
			return "\n"
		case match == `\r`:
			return "\r"
		case match[0] == '\\':
			return match[1:]
		}
		name, fallback, hasDefault := strings.Cut(strings.TrimSuffix(strings.TrimLeft(match, "${"), "}"), ":-")
		value, set := lookup(name)
		complete = complete && (set || hasDefault)
		return cmp.Or(value, fallback)
	})
	return value, complete
}
