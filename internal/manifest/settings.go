package manifest

import (
	"maps"
	"slices"
	"strings"
)

// Connectors holds the settings of each configured connector, by its name. The
// HTTP connector is also configured, with its defaults, when there are triggers.
type Connectors map[string]*Settings

// Settings are the values under connectors.<name>, with their defaults filled
// in. The connector's row in [ConnectorSpecs] lists the keys.
type Settings struct {
	Values map[string]Template // by key
	Flags  map[string]bool     // by key
	Tokens map[string]Template // by person
}

// A Setting is one value that may refer to variables, and its place in the manifest.
type Setting struct {
	Path   []string
	Value  Template
	secret bool
}

// SettingsOf returns every value of a connector that may refer to variables.
func (m *Manifest) SettingsOf(connector string) []Setting {
	if connector == ConnectorConsole {
		return m.Console.settings()
	}
	settings := m.Connectors[connector]
	if settings == nil {
		return nil
	}
	var all []Setting
	for _, key := range SpecOf(connector).keys {
		path := []string{"connectors", connector, key.name}
		if text, set := settings.Values[key.name]; set {
			all = append(all, Setting{Path: path, Value: text, secret: !key.public})
		}
		if key.kind != tokensKey {
			continue
		}
		for _, person := range slices.Sorted(maps.Keys(settings.Tokens)) {
			tokenPath := append(slices.Clip(path), person)
			all = append(all, Setting{Path: tokenPath, Value: settings.Tokens[person], secret: true})
		}
	}
	return all
}

// withheldSettings returns the values whose variables no agent may see: those of
// every connector and trigger, and the key of the transcription server.
func (m *Manifest) withheldSettings() []Setting {
	var all []Setting
	for connector := range m.Connectors {
		all = append(all, m.SettingsOf(connector)...)
	}
	for name, trigger := range m.Triggers {
		all = append(all, Setting{Path: []string{"triggers", name, "secret"}, Value: trigger.Secret, secret: true})
	}
	if m.Transcribe != nil && m.Transcribe.Key != "" {
		all = append(all, Setting{Path: []string{"transcribe", "key"}, Value: m.Transcribe.Key, secret: true})
	}
	return all
}

func decodeConnectors(v value) Connectors {
	var connectors Connectors
	known := keys{}
	for _, spec := range ConnectorSpecs() {
		known[spec.Name] = func(v value) {
			if connectors == nil {
				connectors = Connectors{}
			}
			connectors[spec.Name] = spec.decode(v)
		}
	}
	known[ConnectorConsole] = func(v value) {
		v.report("the console is not configured under `connectors`", "move `console` to the top level of the manifest")
	}
	v.fields(known)
	return connectors
}

// defaults returns the settings of a connector for which no key is written.
func (spec ConnectorSpec) defaults() *Settings {
	s := &Settings{Values: map[string]Template{}, Flags: map[string]bool{}}
	for _, key := range spec.keys {
		if key.defaultValue != "" {
			s.Values[key.name] = key.defaultValue
		}
	}
	return s
}

func (spec ConnectorSpec) decode(v value) *Settings {
	s := spec.defaults()
	known := keys{}
	var required []string
	for _, key := range spec.keys {
		known[key.name] = func(v value) { key.decode(v, s) }
		if key.required {
			required = append(required, key.name)
		}
	}
	v.fields(known, required...)
	for _, key := range spec.keys {
		if key.defaultFrom != "" && s.Values[key.name] == "" {
			s.Values[key.name] = s.Values[key.defaultFrom]
		}
	}
	if spec.check != nil {
		spec.check(v, s)
	}
	return s
}

func (key settingKey) decode(v value, s *Settings) {
	switch key.kind {
	case textKey:
		s.Values[key.name] = v.template()
		key.checkAllowed(v, s.Values[key.name])
	case listenKey:
		s.Values[key.name] = v.listenAddress()
	case flagKey:
		s.Flags[key.name] = v.boolean()
	case tokensKey:
		s.Tokens = mapOf(value.template)(v)
	}
}

// checkAllowed reports a value that the key does not allow. An empty value counts as left out.
func (key settingKey) checkAllowed(v value, text Template) {
	if len(key.allowed) == 0 || text == "" || len(text.Variables()) > 0 || slices.Contains(key.allowed, string(text)) {
		return
	}
	v.fail("has an unknown value", "write one of "+strings.Join(key.allowed, ", "))
}

// HasToken reports whether a person has an HTTP token.
func (m *Manifest) HasToken(person string) bool {
	_, has := m.Connectors.tokens()[person]
	return has
}
