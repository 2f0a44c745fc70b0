package console

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"
)

//go:embed templates
var templateFiles embed.FS

// A page is what a route shows.
type page struct {
	// template names a file in templates/, without ".html". The file defines "content", which has the
	// page's h1. It may use what the files in templates/shared/ define.
	template string
	title    string
	// section is the path of the navigation's current entry, such as "/turns".
	section string
	// data is the dot of "content" and of the live regions. Each template has its own type for it.
	data any
	// status defaults to 200.
	status int
	// script names a further file in static/.
	script string
	// bare leaves out the navigation.
	bare bool

	// regions names the templates that are kept up to date. Each must render exactly one element, with an
	// id, and "content" must include it.
	regions []string
	// final says that the regions will not change again. An open stream sends them once more, and ends.
	final bool
	// interval replaces refreshInterval.
	interval time.Duration
}

// templates holds a set for each file in templates/, by the file's name.
type templates map[string]*template.Template

func parseTemplates() (templates, error) {
	shared, err := template.New("").Funcs(templateFuncs()).ParseFS(templateFiles, "templates/shared/*.html")
	if err != nil {
		return nil, err
	}
	files, err := fs.Glob(templateFiles, "templates/*.html")
	if err != nil {
		return nil, err
	}
	all := templates{}
	for _, file := range files {
		set, err := shared.Clone()
		if err != nil {
			return nil, err
		}
		if all[strings.TrimSuffix(path.Base(file), ".html")], err = set.ParseFS(templateFiles, file); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// execute renders one of the templates that a file defines.
func (t templates) execute(w io.Writer, file, name string, data any) error {
	if t[file] == nil {
		return fmt.Errorf("there is no templates/%s.html", file)
	}
	return t[file].ExecuteTemplate(w, name, data)
}

// layoutView is the data of the layout around every page.
type layoutView struct {
	Title, Workspace, Script string
	Viewer                   viewer
	Navigation               []navigationEntry
	Stylesheets              []string
	Bare, Live               bool
	Data                     any
}

type navigationEntry struct {
	Label, Path, Icon string
	Current           bool
	access            access
}

// navigation returns the screens that a viewer can open.
func navigation(v viewer, section string) []navigationEntry {
	entries := slices.DeleteFunc([]navigationEntry{
		{Label: "Overview", Path: "/", Icon: "overview", access: signedIn},
		{Label: "Chat", Path: "/chat", Icon: "chat", access: signedIn},
		{Label: "Approvals", Path: "/approvals", Icon: "approvals", access: signedIn},
		{Label: "Turns", Path: "/turns", Icon: "turns", access: signedIn},
		{Label: "Conversations", Path: "/conversations", Icon: "conversations", access: signedIn},
		{Label: "Jobs", Path: "/jobs", Icon: "jobs", access: signedIn},
		{Label: "Usage", Path: "/usage", Icon: "usage", access: signedIn},
		{Label: "Agents", Path: "/agents", Icon: "agents", access: admins},
		{Label: "People", Path: "/people", Icon: "people", access: admins},
	}, func(entry navigationEntry) bool { return !entry.access.admits(v) })
	for i := range entries {
		entries[i].Current = entries[i].Path == section
	}
	return entries
}

// render writes a whole page. It sends nothing if the template fails.
func (c *console) render(w http.ResponseWriter, r *request, p page) error {
	view := layoutView{
		Title: p.title, Script: p.script, Viewer: r.viewer, Navigation: navigation(r.viewer, p.section),
		Stylesheets: c.assets.stylesheets, Bare: p.bare, Live: len(p.regions) > 0 && !p.final, Data: p.data,
	}
	if r.viewer.SignedIn() {
		view.Workspace = r.manifest.Name
	}
	var html bytes.Buffer
	if err := c.pages.execute(&html, p.template, "layout", view); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(cmp.Or(p.status, http.StatusOK))
	_, _ = html.WriteTo(w) // It fails only if the browser has gone.
	return nil
}
