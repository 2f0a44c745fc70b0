package manifest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/internal/manifest/yamledit"
)

// An Addition is a new person, or more ids and groups for a listed one.
type Addition struct {
	Name   string
	IDs    map[string][]string // by connector
	Groups []string
	// TokenVariable is the variable that holds the person's HTTP token, as NAME or ${NAME}. It is optional.
	TokenVariable string
	// AnotherID allows an id on a connector where the person has one. Without it, two people who happen to
	// be given the same name cannot become one person by mistake.
	AnotherID bool
}

// AddPerson edits the manifest of the workspace in dir. It keeps the file's comments and layout.
func AddPerson(dir string, a Addition) (Edit, error) { return editFile(dir, a.apply) }

func (a Addition) apply(e *editor) error {
	if err := a.addName(e); err != nil {
		return err
	}
	for _, spec := range ConnectorSpecs() {
		if err := a.addIDs(e, spec); err != nil {
			return err
		}
	}
	if err := a.addToken(e); err != nil {
		return err
	}
	for _, group := range sortedSet(slices.Clone(a.Groups)) {
		members, exists := e.before.Groups[group]
		if !exists {
			return fmt.Errorf("there is no group %q: add it under `groups` in the manifest first", group)
		}
		if !slices.Contains(members, a.Name) {
			e.doc.Append(yamledit.Path{"groups", group}, a.Name)
			e.changed("Added %s to the group %s.", a.Name, group)
		}
	}
	return nil
}

func (a Addition) addName(e *editor) error {
	if _, listed := e.before.People[a.Name]; listed {
		return nil
	}
	if _, err := readArgument("the name", a.Name, func(v value) string {
		v.checkPersonName(a.Name)
		return ""
	}); err != nil {
		return err
	}
	if a.Name != strings.TrimSpace(a.Name) {
		return fmt.Errorf("%q cannot be a person's name: remove the space at its end", a.Name)
	}
	for _, other := range slices.Sorted(maps.Keys(e.before.People)) {
		if strings.EqualFold(other, a.Name) {
			return fmt.Errorf("%s is already listed: write the name in that way, or choose another name", other)
		}
	}
	e.doc.AddMapping(yamledit.Path{"people", a.Name})
	e.changed("Added %s to people.", a.Name)
	return nil
}

func (a Addition) addIDs(e *editor, spec ConnectorSpec) error {
	listed := e.before.People[a.Name].IDs[spec.Name]
	var added []string
	for _, given := range a.IDs[spec.Name] {
		id, err := readArgument("the "+spec.Name+" id", given, spec.readID)
		if err != nil {
			return err
		}
		switch owner, taken := e.before.Identify(spec.Name, id); {
		case owner == a.Name || slices.Contains(added, id):
			continue
		case taken:
			return fmt.Errorf("the %s id %s already belongs to %s", spec.Name, id, owner)
		case len(listed) > 0 && !a.AnotherID:
			return fmt.Errorf("%s is already listed, with the %s id %s: choose another name, "+
				"or pass --another-id if both ids are the same person's", a.Name, spec.Name, listed[0])
		}
		added = append(added, id)
		e.doc.Append(yamledit.Path{"people", a.Name, spec.Name}, id)
		e.changed("Gave %s the %s id %s.", a.Name, spec.Name, id)
	}
	return nil
}

// tokenVariable allows only capitals, so that a token that is passed by mistake is unlikely to match.
var tokenVariable = lazy.Compile(`^(?:([A-Z_][A-Z0-9_]*)|\$\{([A-Za-z_][A-Za-z0-9_]*)\})$`)

func (a Addition) addToken(e *editor) error {
	if a.TokenVariable == "" {
		return nil
	}
	name := tokenVariable.FindStringSubmatch(a.TokenVariable)
	if name == nil { // The error does not quote the value, which may be the token.
		return errors.New("give the name of the variable that holds the HTTP token, such as ADA_TOKEN: " +
			"agents can read the manifest, so the token itself must not be in it")
	}
	token := Template("${" + name[1] + name[2] + "}")
	switch current, has := e.before.Connectors.tokens()[a.Name]; {
	case current == token:
	case has:
		return fmt.Errorf("%s already has an HTTP token: change it under connectors.http.tokens", a.Name)
	case e.before.Connectors[ConnectorHTTP] == nil:
		return errors.New("the HTTP connector is not configured: add `http: {}` under `connectors` first")
	default:
		e.doc.Append(yamledit.Path{"connectors", ConnectorHTTP, "tokens", a.Name}, string(token))
		e.changed("Gave %s the HTTP token %s.", a.Name, token)
	}
	return nil
}

// readArgument validates a text from the command line as the decoder would validate it in the file.
func readArgument(name, text string, read func(value) string) (string, error) {
	v := value{decoder: &decoder{}, node: &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}, name: name}
	result := read(v)
	if problems := v.decoder.problems; len(problems) > 0 {
		return "", fmt.Errorf("%s\n  fix: %s", problems[0].Message, problems[0].Fix)
	}
	return result, nil
}
