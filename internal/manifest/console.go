package manifest

import (
	"errors"
	"net/url"
	"slices"
	"strings"
)

const defaultConsoleListen = "127.0.0.1:8090"

// Console holds the settings of the web console.
type Console struct {
	Listen Template
	// URL is where browsers reach the console. If it is empty, they use the address that it listens on.
	URL Template
}

// SignsInWithoutRoute reports whether a person can get a sign-in link even if no route takes them to an agent.
// Admins and approvers can, because they have other work in the console.
func (m *Manifest) SignsInWithoutRoute(person string) bool {
	return m.Console != nil && (slices.Contains(m.Admins, person) || m.IsApprover(person))
}

// IsApprover reports whether a person may answer some agent's approval requests.
func (m *Manifest) IsApprover(person string) bool {
	for _, agent := range m.Agents {
		if slices.Contains(agent.Approvers, person) {
			return true
		}
	}
	return false
}

func decodeConsole(v value) *Console {
	c := &Console{Listen: defaultConsoleListen}
	v.fields(keys{"listen": into(&c.Listen, value.listenAddress), "url": into(&c.URL, value.consoleURL)})
	return c
}

func (v value) consoleURL() Template {
	text := v.template()
	if _, err := ParseConsoleURL(string(text)); err != nil && text != "" && len(text.Variables()) == 0 {
		v.fail(err.Error(), "write it like https://agents.example.com")
	}
	return text
}

// ParseConsoleURL reads the value of console.url. The result has only a scheme and a host. An error
// continues a sentence whose subject is the key, and does not repeat the value, which may hold a password.
func ParseConsoleURL(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("is not an http or https URL")
	case u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("has more than a host and a port, but the console cannot be served under a path")
	}
	return &url.URL{Scheme: u.Scheme, Host: strings.ToLower(u.Host)}, nil
}

func (c *Console) settings() []Setting {
	if c == nil {
		return nil
	}
	return []Setting{
		{Path: []string{ConnectorConsole, "listen"}, Value: c.Listen},
		{Path: []string{ConnectorConsole, "url"}, Value: c.URL},
	}
}
