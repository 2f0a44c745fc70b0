package manifest

import (
	"fmt"
	"maps"
	"net"
	"net/mail"
	"slices"
	"strings"
	"unicode"

	"github.com/openstation-dev/openstation/internal/lazy"
)

var (
	// safeName fits in a file name, a URL path, a NATS subject and a bucket name.
	safeName  = lazy.Compile(`^[A-Za-z0-9_][A-Za-z0-9_-]{0,47}$`)
	numericID = lazy.Compile(`^-?[0-9]+$`)
	// personName has no length limit, because a repeat count over Unicode classes
	// takes megabytes to compile at every start. See longestPersonName.
	personName = lazy.Compile(`^[\pL\pN_][\pL\pM\pN ._'@-]*$`)
)

const longestPersonName = 64

// CheckName says why name cannot be that of a workspace, an agent, a schedule
// or a trigger, or returns nil.
func CheckName(name string) error {
	if !safeName.MatchString(name) || strings.Contains(name, "--") {
		return fmt.Errorf("%q cannot be a name: %s", name, nameRule)
	}
	return nil
}

const nameRule = "use 1 to 48 of a-z, A-Z, 0-9, _ and -, with no - first and no --"

func (v value) checkName(name string) {
	if CheckName(name) != nil {
		v.report(fmt.Sprintf("%q cannot be a name", name), nameRule)
	}
}

func (v value) checkPersonName(name string) {
	switch {
	case strings.EqualFold(name, Operator):
		v.report(`a person cannot be named "operator": that is whoever sits at the terminal`, "rename the person")
	case !personName.MatchString(name) || len([]rune(name)) > longestPersonName:
		v.report(fmt.Sprintf("%q cannot be a person's name", name),
			"use up to 64 letters, digits, spaces and . _ - ' @")
	}
}

// id reads the id of a sender or a chat.
func (v value) id() string {
	id := v.word()
	switch {
	case strings.Contains(id, "${"):
		v.fail("cannot use a variable", "write the id itself: it is not a secret")
	case strings.HasPrefix(id, "#"), strings.HasPrefix(id, "@"):
		v.fail(fmt.Sprintf("is the name %q, not an id", id), "use the id, which /whoami shows")
	case strings.ContainsFunc(id, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }):
		v.fail(fmt.Sprintf("is %q, which is not one id", id), "write several ids as a list: [one, two]")
	case strings.ContainsFunc(id, func(r rune) bool { return !unicode.IsPrint(r) }):
		v.fail(fmt.Sprintf("is %q, which has an invisible character", id), "delete the id, and type it again")
	default:
		return id
	}
	return ""
}

func (v value) telegramID() string {
	id := v.id()
	if id != "" && !numericID.MatchString(id) {
		v.fail(fmt.Sprintf("is %q, but a Telegram id is a number", id),
			"have them message the bot, which answers with their id")
	}
	return id
}

func (v value) mailAddress() string {
	text := v.word()
	if text == "" {
		return ""
	}
	address, err := mail.ParseAddress(text)
	if err != nil || strings.Contains(text, "${") || strings.HasPrefix(text, "*@") {
		v.fail(fmt.Sprintf("is %q, which is not one mail address", text),
			"write it as ada@example.com, and several as a list")
		return ""
	}
	return strings.ToLower(address.Address)
}

// isListenAddress refuses an empty address too, which net.Listen would take as any port on every interface.
func isListenAddress(address string) bool {
	_, _, err := net.SplitHostPort(address)
	return err == nil
}

// CheckListenAddress checks the value of a `listen` key, once its variables have been resolved.
func CheckListenAddress(key, address string) error {
	if !isListenAddress(address) {
		return fmt.Errorf("%s: %q is not a host and a port, such as %s", key, address, defaultListen)
	}
	return nil
}

func (v value) listenAddress() Template {
	address := v.template()
	if !isListenAddress(string(address)) && address != "" && len(address.Variables()) == 0 {
		v.fail(fmt.Sprintf("is %q", address), "write a host and a port, such as "+defaultListen)
	}
	return address
}

// UnusedName returns base, with a number after it if that is needed to tell it from every person, every
// group, the operator and the other names that are given.
func (m *Manifest) UnusedName(base string, others ...string) string {
	taken := slices.Concat(slices.Collect(maps.Keys(m.People)), slices.Collect(maps.Keys(m.Groups)), others)
	taken = append(taken, Operator)
	name := base
	for n := 2; slices.ContainsFunc(taken, func(other string) bool { return strings.EqualFold(other, name) }); n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	return name
}
