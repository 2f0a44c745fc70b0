package manifest

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
)

// The names of the connectors, as routes, deliveries and envelopes spell them.
const (
	ConnectorTelegram = "telegram"
	ConnectorSlack    = "slack"
	ConnectorDiscord  = "discord"
	ConnectorEmail    = "email"
	ConnectorHTTP     = "http"
)

// The terminal and the scheduler also send messages to the bridge. They have no
// settings and no people, so they have no row in the table.
const (
	ConnectorREPL      = "repl"
	ConnectorScheduler = "scheduler"
)

// ConnectorConsole is the web console. Routes can match it like a connector, but its settings are
// under the top-level key `console`, so it has no row in the table.
const ConnectorConsole = "console"

const defaultListen = "127.0.0.1:8080"

// ConnectorSpecs is the table of connectors. Decoding, routing, the secrets that
// are withheld from agents, scenarios and the NATS rights all follow from it.
// See docs/adding-a-connector.md.
func ConnectorSpecs() []ConnectorSpec {
	return []ConnectorSpec{
		{
			Name:          ConnectorTelegram,
			keys:          []settingKey{{name: "token", required: true}, {name: "api_url", public: true}},
			readID:        value.telegramID,
			CanDeliver:    true,
			hasGroupChats: true,
		},
		{
			Name: ConnectorSlack,
			keys: []settingKey{
				{name: "bot_token", required: true},
				{name: "app_token", required: true},
				{name: "threads", public: true, allowed: []string{"follow", "mention"}},
				{name: "api_url", public: true},
			},
			readID:         value.id,
			CanDeliver:     true,
			CommandPrefix:  "!",
			FollowsThreads: true,
			hasGroupChats:  true,
			usesSections:   []string{"bridge"},
		},
		{
			Name:           ConnectorDiscord,
			keys:           []settingKey{{name: "token", required: true}, {name: "api_url", public: true}},
			readID:         value.discordID,
			readChat:       value.discordID,
			CanDeliver:     true,
			FollowsThreads: true,
			hasGroupChats:  true,
			usesSections:   []string{"bridge"},
		},
		{
			Name: ConnectorEmail,
			keys: []settingKey{
				{name: "address", required: true, public: true},
				{
					name: "provider", public: true,
					allowed: []string{"gmail", "microsoft", "fastmail", "icloud", "yahoo"},
				},
				{name: "imap", public: true},
				{name: "smtp", public: true},
				{name: "username", public: true, defaultFrom: "address"},
				{name: "password"},
				{name: "tenant_id", public: true},
				{name: "client_id", public: true},
				{name: "client_secret"},
				{name: "token_url", public: true},
				{name: "authserv_id", public: true},
				{name: "trust_unauthenticated", kind: flagKey, warning: Problem{
					Message: "trust_unauthenticated lets anyone who forges a From header act as a listed person",
					Fix:     "remove it, and set `authserv_id` or `provider`",
				}},
			},
			check:          checkEmail,
			readID:         value.mailAddress,
			readChat:       value.mailAddress,
			idsIgnoreCase:  true,
			CanDeliver:     true,
			IgnoresRefused: true,
		},
		{
			Name: ConnectorHTTP,
			keys: []settingKey{
				{name: "listen", kind: listenKey, public: true, defaultValue: defaultListen},
				{name: "tokens", kind: tokensKey},
			},
			senderIsPerson: true,
			usesSections:   []string{"people", "triggers"},
		},
	}
}

// A ConnectorSpec describes one connector. A field that is left out has the
// safer meaning: a key is a secret, no sender is recognised, and nothing is delivered.
type ConnectorSpec struct {
	// Name is the connector's key under `connectors` and under a person. It is
	// also its NATS user, so it consists of lower-case letters.
	Name string
	// CanDeliver says that schedules and triggers may send their replies here.
	CanDeliver bool
	// CommandPrefix starts a chat command on a channel that reserves "/".
	CommandPrefix string
	// FollowsThreads says that the bot answers every message in a thread that it has joined. Such a
	// connector has the command /leave, and must act on it.
	FollowsThreads bool
	// IgnoresRefused says that a sender who is refused never gets an answer.
	IgnoresRefused bool

	keys []settingKey
	// check reports problems that involve several keys. It is optional.
	check func(value, *Settings)
	// readID reads a person's id on the channel.
	readID func(value) string
	// readChat reads the chat of a delivery. The default is value.id.
	readChat      func(value) string
	idsIgnoreCase bool
	// hasGroupChats says that several people can see and answer a request in one conversation.
	hasGroupChats bool
	// senderIsPerson says that the connector authenticates people itself,
	// and passes on the person's name as the sender's id.
	senderIsPerson bool
	// usesSections lists the top-level sections whose keys the connector reads,
	// besides its own settings. An unknown key in them is an error for it.
	usesSections []string
}

// A settingKey is one key under connectors.<name>.
type settingKey struct {
	name     string
	kind     keyKind
	required bool
	// public says that the value is no secret, so it may be written in clear.
	// The variables of every key are withheld from agents, public or not.
	public bool
	// allowed lists the values that a text key may have. It is optional. A value with a variable is
	// known only to the connector, which must check it too.
	allowed []string
	// A key that is left out gets defaultValue, or the value of the key defaultFrom.
	defaultValue Template
	defaultFrom  string
	// warning is what `check` prints when a flag is set. It is optional.
	warning Problem
}

type keyKind int

const (
	textKey   keyKind = iota // text, stored in Settings.Values
	listenKey                // a host and a port, stored in Settings.Values
	flagKey                  // true or false, stored in Settings.Flags
	tokensKey                // a token for each person, stored in Settings.Tokens
)

// discordID reads the id of a Discord user, channel or thread.
func (v value) discordID() string {
	id := v.id()
	if _, err := strconv.ParseUint(id, 10, 64); id != "" && err != nil {
		v.fail(fmt.Sprintf("is %q, but a Discord id is a number", id),
			"turn on Developer Mode in Discord, and copy the id from the menu of the user or the channel")
	}
	return id
}

// checkEmail reports the keys that are missing. Which are needed depends on the provider. The
// connector checks the values, because they may come from variables.
func checkEmail(v value, s *Settings) {
	has := func(key string) bool {
		_, present := s.Values[key]
		return present
	}
	required := []string{"password"}
	if has("client_secret") || s.Values["provider"] == "microsoft" {
		required = []string{"provider", "tenant_id", "client_id", "client_secret"}
	} else if !has("provider") {
		required = []string{"imap", "smtp", "password"}
	}
	for _, key := range required {
		if !has(key) && v.isMapping() {
			v.fail("has no "+key, "add `"+key+":`")
		}
	}
	if !has("provider") && s.Values["authserv_id"] == "" && !s.Flags["trust_unauthenticated"] {
		v.fail("has no authserv_id, so no sender could be verified",
			"add `authserv_id:` with the first word of the top Authentication-Results header "+
				"in a mail this mailbox received, or add `provider:` with gmail, microsoft, fastmail, icloud or yahoo")
	}
}

// HasIDs reports whether people are listed with their ids on this connector.
func (spec ConnectorSpec) HasIDs() bool { return spec.readID != nil }

// IsID reports whether a person could be listed with exactly this id.
func (spec ConnectorSpec) IsID(id string) bool {
	if !spec.HasIDs() {
		return false
	}
	read, err := readArgument("the id", id, spec.readID)
	return err == nil && read == id
}

// sharedSpecs builds the table once for SpecOf, which each message calls many times.
var sharedSpecs = sync.OnceValue(ConnectorSpecs)

// SpecOf returns a connector's row, or one that describes the console. For any
// other name it returns the zero row, which allows nothing.
func SpecOf(connector string) ConnectorSpec {
	if connector == ConnectorConsole {
		return ConnectorSpec{Name: ConnectorConsole, senderIsPerson: true}
	}
	specs := sharedSpecs()
	if i := slices.IndexFunc(specs, func(spec ConnectorSpec) bool { return spec.Name == connector }); i >= 0 {
		return specs[i]
	}
	return ConnectorSpec{}
}

// ConnectorNames returns the names in the table, in its order.
func ConnectorNames() []string {
	var names []string
	for _, spec := range ConnectorSpecs() {
		names = append(names, spec.Name)
	}
	return names
}

// RoutedNames returns the connectors over which people write, which are those that a route can name.
func RoutedNames() []string { return append(ConnectorNames(), ConnectorConsole) }

// CallerNames returns every role that sends messages to the bridge. Each has its own stores.
func CallerNames() []string { return append(RoutedNames(), ConnectorScheduler, ConnectorREPL) }
