package console

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/testkit"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// statuses holds the status that each visitor gets. The data that the rows ask for belongs to bob.
type statuses struct {
	stranger, bob, otherMember, admin int
	// asBob is the operator's session from `openstation console --as bob`.
	asBob int
}

func forEveryone(status int) statuses { return statuses{status, status, status, status, status} }
func forSignedIn(status int) statuses { return statuses{401, status, status, status, status} }
func forAdmins(status int) statuses   { return statuses{401, 403, 403, status, 403} }

// An accessRow is one request that every visitor makes. A route may have several.
type accessRow struct {
	// pattern is the route's own, and path is a request that it serves.
	pattern, path string
	form          url.Values
	// prepare is optional. It runs before each visitor's request, and returns the path and the form.
	prepare func() (path string, form url.Values)
	want    statuses
	// public, bobs and adminOnly are texts in the response. A visitor who gets a 200 must see those that
	// they may see, and no visitor may see the others. Every signed-in visitor may see public.
	public, bobs, adminOnly []string
}

type visitor struct {
	name            string
	open            func() *browser
	status          func(statuses) int
	seesBobs, admin bool
}

func visitors(f *fixture) []visitor {
	return []visitor{
		{"a stranger", f.stranger, func(s statuses) int { return s.stranger }, false, false},
		{"cy", func() *browser { return f.signIn("cy") }, func(s statuses) int { return s.otherMember }, false, false},
		{"--as bob", func() *browser { return f.impersonate("bob") }, func(s statuses) int { return s.asBob }, true, false},
		{"bob", func() *browser { return f.signIn("bob") }, func(s statuses) int { return s.bob }, true, false},
		{"an admin", func() *browser { return f.signIn("ada") }, func(s statuses) int { return s.admin }, true, true},
	}
}

// accessManifest is the workspace of TestAccess.
const accessManifest = teamManifest

// TestAccess makes every row's request as each visitor, and opens the stream of every page too. A text that
// one row marks as private must not appear in any row's response to a visitor who may not see it.
func TestAccess(t *testing.T) {
	t.Parallel()
	f := startConsole(t, accessManifest)
	rows := slices.Concat(baseAccessRows(f), recordAccessRows(f), chatAccessRows(f))

	routes, mux := map[string]route{}, http.NewServeMux()
	for _, rt := range (&console{}).routes() {
		routes[rt.pattern] = rt
		mux.Handle(rt.pattern, http.NotFoundHandler())
		if !slices.ContainsFunc(rows, func(row accessRow) bool { return row.pattern == rt.pattern }) {
			t.Errorf("the route %q has no row in this test", rt.pattern)
		}
	}
	for _, v := range visitors(f) {
		var hidden []string
		for _, row := range rows {
			_, private := row.textsFor(v)
			hidden = append(hidden, private...)
		}
		for _, row := range rows {
			t.Run(v.name+" "+row.pattern, func(t *testing.T) {
				b := v.open() // Each request has its own session, because one of them signs out.
				b.t = t
				req := row.request(b)
				if _, served := mux.Handler(req); served != row.pattern {
					t.Fatalf("%s is served by %q", req.URL.Path, served)
				}
				got := b.do(req)
				testkit.Equal(t, got.status, v.status(row.want), "the status of "+req.URL.RequestURI())
				testkit.Equal(t, got.header.Get("X-Content-Type-Options"), "nosniff")
				testkit.Contains(t, got.header.Get("Content-Security-Policy"), "default-src 'none'")
				testkit.Lacks(t, got.body+got.header.Get("Location")+got.header.Get("Content-Disposition"), hidden...)
				if shown, _ := row.textsFor(v); got.status == http.StatusOK {
					testkit.Contains(t, got.body, shown...)
				}
				if routes[row.pattern].page != nil {
					events := b.stream(req.URL.RequestURI())
					testkit.Equal(t, events.status, got.status, "the status of the stream")
					testkit.Lacks(t, events.firstRefresh(), hidden...)
				}
			})
		}
	}
}

func (row accessRow) request(b *browser) *http.Request {
	path, form := row.path, row.form
	if row.prepare != nil {
		path, form = row.prepare()
	}
	method, _, hasMethod := strings.Cut(row.pattern, " ")
	if !hasMethod {
		method = http.MethodGet
	}
	req := b.request(method, path, strings.NewReader(form.Encode()))
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return req
}

func (row accessRow) textsFor(v visitor) (shown, hidden []string) {
	switch {
	case v.admin:
		return slices.Concat(row.public, row.bobs, row.adminOnly), nil
	case v.seesBobs:
		return slices.Concat(row.public, row.bobs), row.adminOnly
	}
	return row.public, slices.Concat(row.bobs, row.adminOnly)
}

// firstRefresh returns the regions that a stream starts with, and closes it.
func (e *eventReader) firstRefresh() (regions string) {
	defer e.body.Close()
	for event, data := e.next(); event == eventRegion; event, data = e.next() {
		regions += data
	}
	return regions
}

func baseAccessRows(f *fixture) []accessRow {
	notes := &pb.AgentReview{Name: "notes", May: []*pb.ReviewEntry{{Subject: "a-private-rule"}}}
	f.serveReview(&pb.Review{Agents: []*pb.AgentReview{notes}})
	f.addTicket(&pb.Ticket{Turn: "b0b7e57b0b7e57", Agent: "notes", Running: true, Sender: id.Hash("bob")})
	f.addTicket(&pb.Ticket{Turn: "10b7e5710b7e57", Agent: "notes", Background: true})
	return []accessRow{
		{pattern: "GET /static/{name}", path: "/static/console.css", want: forEveryone(200)},
		{pattern: "/", path: "/no-such-page", want: forSignedIn(404)},
		{pattern: "GET /login", path: "/login", want: forEveryone(200)},
		{pattern: "POST /login", path: "/login", form: url.Values{"token": {"WRONG"}}, want: forEveryone(401)},
		{pattern: "POST /logout", path: "/logout", want: forSignedIn(303)},
		{
			pattern: "GET /{$}", path: "/", want: forSignedIn(200),
			bobs: []string{"b0b7e57b"}, adminOnly: []string{"10b7e571", "Storage"},
		},
		{pattern: "GET /agents", path: "/agents", want: forAdmins(200), adminOnly: []string{"a-private-rule"}},
	}
}
