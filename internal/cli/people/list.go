// Package people holds what `openstation people` and its subcommands do and print.
package people

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/openstation-dev/openstation/internal/cli/escape"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/record/query"
)

const (
	// strangerDays is how long a stranger stays in the list after their last message.
	strangerDays = 7
	// mostPrinted keeps a flood of strangers from pushing the listed people off the screen.
	mostPrinted = 50
)

// A List is who has access to a workspace, and who has asked for it.
type List struct {
	People []Person `json:"people"`
	// Strangers leaves out those who have been listed since. The newest is first.
	Strangers []query.Stranger `json:"strangers"`
	// Cut says that the limit may have left out older strangers.
	Cut bool `json:"-"`
}

// A Person is one entry under `people`.
type Person struct {
	Name string `json:"name"`
	// IDs holds the person's ids by connector.
	IDs       map[string][]string `json:"ids"`
	HTTPToken bool                `json:"http_token"`
	Groups    []string            `json:"groups"`
	Admin     bool                `json:"admin"`
	// LastAt is the time of their latest message. It is nil if the record has none.
	LastAt *time.Time `json:"last_at"`
}

// Read lists the manifest's people by name, with what the record says of them and of strangers.
func Read(ctx context.Context, reader query.Reader, m *manifest.Manifest, now time.Time) (*List, error) {
	return ReadLatest(ctx, reader, m, now, 0)
}

// ReadLatest is Read with only the latest strangers, if limit is above zero.
func ReadLatest(
	ctx context.Context, reader query.Reader, m *manifest.Manifest, now time.Time, limit int,
) (*List, error) {
	activity, err := reader.LastActivity(ctx, slices.Collect(maps.Keys(m.People)))
	if err != nil {
		return nil, err
	}
	strangers, err := reader.Strangers(ctx, now.AddDate(0, 0, -strangerDays), limit)
	if err != nil {
		return nil, err
	}
	list := &List{People: []Person{}, Strangers: []query.Stranger{}, Cut: limit > 0 && len(strangers) == limit}
	for _, name := range slices.Sorted(maps.Keys(m.People)) {
		person := Person{
			Name: name, IDs: m.People[name].IDs, HTTPToken: m.HasToken(name),
			Groups: append([]string{}, m.GroupsOf(name)...), Admin: slices.Contains(m.Admins, name),
		}
		if at, active := activity[name]; active {
			person.LastAt = &at
		}
		list.People = append(list.People, person)
	}
	for _, stranger := range strangers {
		if _, listed := m.Identify(stranger.Connector, stranger.ID); !listed {
			list.Strangers = append(list.Strangers, stranger)
		}
	}
	return list, nil
}

// Print writes the list for a person to read.
func (l *List) Print(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = escape.Line(cmp.Or(cell, "-"))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	if len(l.People) == 0 {
		row("Nobody is listed.")
	} else {
		row("NAME", "GROUPS", "ADMIN", "LAST MESSAGE (UTC)", "CHANNELS")
	}
	for _, p := range l.People {
		admin, last := "", ""
		if p.Admin {
			admin = "yes"
		}
		if p.LastAt != nil {
			last = minute(*p.LastAt)
		}
		row(p.Name, strings.Join(p.Groups, ", "), admin, last, p.Channels())
	}
	if len(l.Strangers) == 0 {
		fmt.Fprintf(table, "\nNo stranger has written in the last %d days.\n", strangerDays)
		return table.Flush()
	}
	fmt.Fprintf(table, "\nStrangers who wrote in the last %d days:\n", strangerDays)
	// The display name comes last, so that it cannot pose as another column.
	row("CHANNEL", "ID", "SEEN (UTC)", "DISPLAY NAME")
	for _, s := range l.Strangers[:min(len(l.Strangers), mostPrinted)] {
		row(s.Connector, s.ID, minute(s.LastAt), s.Name)
	}
	if more := len(l.Strangers) - mostPrinted; more > 0 {
		fmt.Fprintf(table, "There are %d more, which --json lists.\n", more)
	}
	fmt.Fprintln(table, "\nTo add one, run `openstation people add NAME --CHANNEL ID`. A display name proves nothing.")
	return table.Flush()
}

// Channels lists the person's ids, each after the name of its connector.
func (p Person) Channels() string {
	var channels []string
	for _, connector := range manifest.ConnectorNames() {
		for _, id := range p.IDs[connector] {
			channels = append(channels, connector+" "+id)
		}
	}
	if p.HTTPToken {
		channels = append(channels, manifest.ConnectorHTTP)
	}
	return strings.Join(channels, ", ")
}

func minute(t time.Time) string { return t.UTC().Format("2006-01-02 15:04") }
