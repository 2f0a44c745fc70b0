package console

import "github.com/openstation-dev/openstation/internal/record/query"

// recordRoutes returns the routes of the screens that read the record.
func (c *console) recordRoutes() []route {
	return []route{
		{pattern: "GET /turns", access: signedIn, page: c.turnsPage},
		{pattern: "GET /turns/{id}", access: signedIn, page: c.turnPage},
		{pattern: "GET /audit.csv", access: admins, handle: c.exportAudit(csvAudit), slow: true},
		{pattern: "GET /audit.json", access: admins, handle: c.exportAudit(jsonAudit), slow: true},
		{pattern: "GET /conversations", access: signedIn, page: c.conversationsPage},
		{pattern: "GET /conversations/{id}", access: signedIn, page: c.conversationPage},
		{pattern: "GET /people", access: admins, page: c.peoplePage},
		{pattern: "GET /usage", access: signedIn, page: c.usagePage},
	}
}

// recordOf returns the part of the record that a request's viewer may see. A page that members can open
// must read the record through it, and then needs no check of its own.
func (c *console) recordOf(r *request) query.View {
	reader := query.NewReader(c.stores.Events)
	if r.viewer.Admin {
		return reader.ViewAll()
	}
	return reader.ViewOf(r.viewer.Person)
}
