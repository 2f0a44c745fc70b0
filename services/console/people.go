package console

import (
	"time"

	"github.com/openstation-dev/openstation/internal/cli/escape"
	"github.com/openstation-dev/openstation/internal/cli/people"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/record/query"
)

// mostStrangers keeps a flood of strangers from slowing the page.
const mostStrangers = 50

// peopleView is the data of the People screen.
type peopleView struct{ *people.List }

// Visible returns a stranger's text, in which no character is hidden.
func (peopleView) Visible(text string) string { return escape.Line(text) }

// Command returns the command that adds a stranger. It is empty if their id cannot be listed, or cannot be read.
func (peopleView) Command(s query.Stranger) string {
	if escape.Line(s.ID) != s.ID {
		return ""
	}
	return manifest.AddPersonCommand("NAME", s.Connector, s.ID)
}

func (c *console) peoplePage(r *request) (page, error) {
	list, err := people.ReadLatest(r.Context(), query.NewReader(c.stores.Events), r.manifest, time.Now(), mostStrangers)
	return page{template: "people", title: "People", section: "/people", data: peopleView{list}}, err
}
