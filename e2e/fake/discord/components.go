package discord

import (
	"cmp"
	"encoding/json"
	"fmt"
)

const (
	componentRow    = 1
	componentButton = 2
	styleLink       = 5
)

// A component is an action row or a button. The fake has no other kind.
type component struct {
	Type       int             `json:"type"`
	ID         int             `json:"id"`
	Components []component     `json:"components,omitempty"`
	Style      int             `json:"style,omitempty"`
	Label      string          `json:"label,omitempty"`
	Emoji      json.RawMessage `json:"emoji,omitempty"`
	CustomID   string          `json:"custom_id,omitempty"`
	URL        string          `json:"url,omitempty"`
	Disabled   bool            `json:"disabled,omitempty"`
}

func checkRows(rows []component) *response {
	refused, seen := checkCount("components", len(rows), 0, 5), map[string]bool{}
	for i, row := range rows {
		path := fmt.Sprint("components.", i)
		refused = cmp.Or(refused, row.checkType(path, componentRow),
			checkCount(path+".components", len(row.Components), 1, 5))
		for j, button := range row.Components {
			path := fmt.Sprint(path, ".components.", j)
			refused = cmp.Or(refused, button.checkType(path, componentButton), button.checkButton(path, seen))
		}
	}
	return refused
}

func (c component) checkType(path string, want int) *response {
	if c.Type == want {
		return nil
	}
	return invalid(path, "UNION_TYPE_CHOICES", fmt.Sprintf(`Value of field "type" must be one of (%d,).`, want))
}

func (c component) checkButton(path string, seen map[string]bool) *response {
	switch {
	case c.Style < 1 || c.Style > styleLink:
		return invalid(path+".style", "ENUM_TYPE_COERCE", "Value is not a valid enum value.")
	case c.Label == "" && c.Emoji == nil:
		return required(path + ".label")
	case c.URL != "" && c.CustomID != "":
		return invalid(path, "BUTTON_COMPONENT_CUSTOM_ID_URL_MUTUALLY_EXCLUSIVE",
			"A custom id and url cannot both be specified")
	case c.Style == styleLink:
		return cmp.Or(checkLength(path+".label", c.Label, 0, 80), checkLength(path+".url", c.URL, 1, 512))
	case seen[c.CustomID]:
		return invalid(path+".custom_id", "COMPONENT_CUSTOM_ID_DUPLICATED", "Component custom id cannot be duplicated")
	}
	seen[c.CustomID] = true
	return cmp.Or(checkLength(path+".label", c.Label, 0, 80), checkLength(path+".custom_id", c.CustomID, 1, 100))
}

// numberRows gives an id to each component that has none, as Discord does, and lists the buttons.
func numberRows(rows []component) (numbered []component, buttons []Button) {
	next := 0
	for _, row := range rows {
		next++
		row.ID = cmp.Or(row.ID, next)
		for i, b := range row.Components {
			next++
			row.Components[i].ID = cmp.Or(b.ID, next)
			buttons = append(buttons, Button{CustomID: b.CustomID, Label: b.Label, Style: b.Style, Disabled: b.Disabled})
		}
		numbered = append(numbered, row)
	}
	return numbered, buttons
}
