package console

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/openstation-dev/openstation/internal/manifest"
)

const (
	// sessionTimeout limits the look-up of a session, which is the first thing that a request needs of NATS.
	sessionTimeout = 8 * time.Second
	// requestTimeout limits a route that is not slow, and each refresh of a live page.
	requestTimeout = 30 * time.Second
	// maxFormSize limits the body of a request, unless its route sets maxBody.
	maxFormSize = 64 << 10
	// connectionInterval is how often a waiting request checks that NATS is still connected.
	connectionInterval = 200 * time.Millisecond
)

// access says who may use a route. The zero value admits nobody.
type access int

const (
	anyone   access = iota + 1 // strangers too
	signedIn                   // The handler must still check whose data it shows, with viewer.Sees.
	admins                     // the admins and the operator
)

func (a access) admits(v viewer) bool {
	return a == anyone || a == signedIn && v.SignedIn() || a == admins && v.Admin
}

// A route is one row of the console's table. It has either page or handle.
type route struct {
	// pattern is in the syntax of http.ServeMux, and includes the method.
	pattern string
	access  access
	// page returns a page, and changes nothing. It is called again for each refresh of a live page.
	page func(*request) (page, error)
	// watch is optional. A live page is refreshed whenever the channel delivers, and also at its interval.
	// The request's context ends with the stream.
	watch func(*request) (changed <-chan struct{}, stop func(), err error)
	// handle writes any other response. An error that it returns is shown as a page.
	handle func(http.ResponseWriter, *request) error
	// slow exempts handle from requestTimeout. It is for uploads and downloads.
	slow bool
	// maxBody replaces maxFormSize.
	maxBody int64
}

// routes is the table of everything that the console serves. TestAccess needs a row for each.
func (c *console) routes() []route {
	return slices.Concat(
		[]route{
			{pattern: "GET /static/{name}", access: anyone, handle: c.serveAsset},
			{pattern: "/", access: signedIn, handle: func(http.ResponseWriter, *request) error { return errNotFound() }},
		},
		c.loginRoutes(), c.overviewRoutes(), c.agentRoutes(), c.recordRoutes(), c.chatRoutes(),
	)
}

// A request is an HTTP request whose route admits its viewer.
type request struct {
	*http.Request
	// viewer is a stranger on a route for anyone.
	viewer viewer
	// manifest is the version in which the viewer was looked up. Use it for every decision of the request.
	manifest *manifest.Manifest
	// session is the token in the viewer's cookie.
	session string
	// access is what the route needs.
	access access
}

func (r *request) withContext(ctx context.Context) *request {
	changed := *r
	changed.Request = r.WithContext(ctx)
	return &changed
}

func (c *console) handler() http.Handler {
	mux := http.NewServeMux()
	for _, rt := range c.routes() {
		mux.HandleFunc(rt.pattern, func(w http.ResponseWriter, plain *http.Request) {
			out := &response{ResponseWriter: w}
			r, err := c.authorize(plain, rt.access)
			if err == nil {
				err = c.dispatch(out, r, rt)
			}
			if err != nil {
				c.showError(out, r, err)
			}
		})
	}
	return c.site.protect(mux)
}

// authorize looks the viewer up, and fails unless they have access. It returns a request in either case.
func (c *console) authorize(plain *http.Request, needed access) (*request, error) {
	r := &request{Request: plain, manifest: c.env.Manifest.Current(), access: needed}
	if needed == anyone {
		return r, nil
	}
	if cookie, err := plain.Cookie(c.site.cookieName); err == nil {
		ctx, cancel := c.whileConnected(plain.Context(), sessionTimeout)
		defer cancel()
		session, err := c.signIns.find(ctx, sessionToken, cookie.Value)
		if err != nil {
			return r, errUnavailable(err)
		}
		r.viewer, r.session = viewerOf(r.manifest, session), cookie.Value
	}
	switch {
	case needed.admits(r.viewer):
		return r, nil
	case r.viewer.SignedIn():
		return r, fail(http.StatusForbidden, "Only admins can use this part of the console.")
	}
	return r, fail(http.StatusUnauthorized, "You are not signed in.")
}

// reauthorize looks the viewer of a long request up again. It fails unless they still have the same rights.
func (c *console) reauthorize(earlier *request) (*request, error) {
	r, err := c.authorize(earlier.Request, earlier.access)
	if err == nil && r.viewer != earlier.viewer {
		err = fail(http.StatusForbidden, "Your access has changed.")
	}
	return r, err
}

func (c *console) dispatch(w *response, r *request, rt route) error {
	if rt.page != nil && r.Header.Get("Accept") == eventStream {
		return c.stream(w, r, rt)
	}
	limit, timeout := int64(maxFormSize), requestTimeout
	if rt.maxBody > 0 {
		limit = rt.maxBody
	}
	if rt.slow {
		timeout = time.Hour
	}
	r.Body = http.MaxBytesReader(w.ResponseWriter, r.Body, limit)
	if r.ContentLength != 0 {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(timeout)) // Every net/http connection has it.
	}
	ctx, cancel := c.whileConnected(r.Context(), timeout)
	defer cancel()
	r = r.withContext(ctx)
	if rt.page == nil {
		return explain(ctx, rt.handle(w, r))
	}
	p, err := rt.page(r)
	if err != nil {
		return explain(ctx, err)
	}
	return c.render(w, r, p)
}

var errDisconnected = errors.New("not connected to NATS")

// whileConnected returns a context that ends after timeout, or once the connection to NATS is lost. The
// stores retry for as long as their context lasts, so without it a page would hang during an outage.
func (c *console) whileConnected(parent context.Context, timeout time.Duration) (context.Context, func()) {
	connected, disconnect := context.WithCancelCause(parent)
	ctx, cancel := context.WithTimeout(connected, timeout)
	if !c.env.Bus.IsConnected() {
		disconnect(errDisconnected)
	}
	go func() {
		for ticks := time.Tick(connectionInterval); c.env.Bus.IsConnected(); {
			select {
			case <-ticks:
			case <-ctx.Done():
				return
			}
		}
		disconnect(errDisconnected)
	}()
	return ctx, func() { cancel(); disconnect(nil) }
}

// A response remembers whether anything has been sent, after which no error page can follow.
type response struct {
	http.ResponseWriter
	started bool
}

func (w *response) WriteHeader(status int) {
	w.started = true
	w.ResponseWriter.WriteHeader(status)
}

func (w *response) Write(p []byte) (int, error) {
	w.started = true
	return w.ResponseWriter.Write(p)
}

// Unwrap lets http.ResponseController reach the connection.
func (w *response) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// redirect ends a POST by sending the browser to a page.
func redirect(w http.ResponseWriter, r *request, path string) error {
	http.Redirect(w, r.Request, path, http.StatusSeeOther)
	return nil
}
