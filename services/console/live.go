package console

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/backoff"
)

// eventStream is the Accept header that asks for a page's live regions in place of the page.
const eventStream = "text/event-stream"

const (
	refreshInterval = 2 * time.Second
	// minRefreshPause keeps a page whose watch fires constantly from using a whole core.
	minRefreshPause = 100 * time.Millisecond
	// sendTimeout ends the stream of a browser that has stopped reading.
	sendTimeout = 30 * time.Second
)

// The events of a stream. The script in static/console.js handles them.
const (
	eventRegion      = "region"      // The data is a region's HTML.
	eventCurrent     = "current"     // The regions are up to date.
	eventUnavailable = "unavailable" // The data says why they are not. The stream continues.
	eventReload      = "reload"      // The viewer's access has changed, and the stream ends.
	eventEnd         = "end"         // The regions are final, and the stream ends.
)

// A liveStream sends one page's regions to one tab.
type liveStream struct {
	console *console
	route   route
	opened  *request
	w       http.ResponseWriter
	// sent holds each region's HTML as the tab has it.
	sent map[string]string
}

// stream serves a page's live regions as server-sent events. Each refresh is authorized and rendered like a
// new request for the page, so a stream never shows more than a reload would.
func (c *console) stream(w http.ResponseWriter, r *request, rt route) error {
	s := &liveStream{console: c, route: rt, opened: r, w: w, sent: map[string]string{}}
	p, err := s.load()
	if err != nil {
		return err
	}
	var changed <-chan struct{}
	if rt.watch != nil {
		var stop func()
		if changed, stop, err = rt.watch(r); err != nil {
			return err
		}
		defer stop()
		p, err = s.load() // A change may have come before the watch began.
	}
	w.Header().Set("Content-Type", eventStream)
	w.Header().Set("X-Accel-Buffering", "no") // Without it, nginx holds the events back.
	for s.update(p, err) && awaitRefresh(r.Context(), changed, cmp.Or(p.interval, refreshInterval)) {
		p, err = s.load()
	}
	if c.running.Err() != nil && rt.watch != nil {
		s.sendLast()
	}
	return nil
}

// sendLast sends what has changed just before a shutdown, such as the reply of the last turn.
func (s *liveStream) sendLast() {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.opened.Context()), shutdownTimeout)
	defer cancel()
	s.opened = s.opened.withContext(ctx)
	if p, err := s.load(); err == nil {
		_ = s.sendRegions(p) // The stream ends either way.
	}
}

// awaitRefresh reports false if ctx ends first.
func awaitRefresh(ctx context.Context, changed <-chan struct{}, interval time.Duration) bool {
	if backoff.Sleep(ctx, minRefreshPause) != nil {
		return false
	}
	select {
	case <-changed:
	case <-time.After(interval - minRefreshPause):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (s *liveStream) load() (page, error) {
	r, err := s.console.reauthorize(s.opened)
	if err != nil {
		return page{}, err
	}
	ctx, cancel := s.console.whileConnected(r.Context(), requestTimeout)
	defer cancel()
	p, err := s.route.page(r.withContext(ctx))
	return p, explain(ctx, err)
}

// update sends the result of a refresh, and reports whether the stream continues.
func (s *liveStream) update(p page, err error) bool {
	if err == nil {
		err = s.sendRegions(p)
	}
	switch status := statusOf(err); {
	case s.opened.Context().Err() != nil:
		return false
	case err == nil && (p.final || len(p.regions) == 0):
		_ = s.send(eventEnd, "") // The stream ends either way.
		return false
	case err == nil:
		return s.send(eventCurrent, "") == nil
	case status == http.StatusServiceUnavailable:
		return s.send(eventUnavailable, err.Error()) == nil
	case status == http.StatusInternalServerError:
		s.console.env.Log.Error("could not refresh a live page", "route", s.route.pattern, "error", err)
		return s.send(eventUnavailable, "This page could not be refreshed.") == nil
	}
	_ = s.send(eventReload, "") // The stream ends either way.
	return false
}

func (s *liveStream) sendRegions(p page) error {
	for _, region := range p.regions {
		var html strings.Builder
		if err := s.console.pages.execute(&html, p.template, region, p.data); err != nil {
			return err
		}
		if html.String() == s.sent[region] {
			continue
		}
		s.sent[region] = html.String()
		if err := s.send(eventRegion, html.String()); err != nil {
			return err
		}
	}
	return nil
}

// send writes one event. Its data is a JSON string, so that no line break in it can start another event.
func (s *liveStream) send(event, data string) error {
	clearDeadline := setSendDeadline(s.w)
	defer clearDeadline()
	fmt.Fprintf(s.w, "event: %s\ndata: ", event)
	encoder := json.NewEncoder(s.w)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(data); err != nil {
		return err
	}
	fmt.Fprintln(s.w)
	return http.NewResponseController(s.w).Flush()
}

// setSendDeadline makes a write fail if the browser has not taken it within sendTimeout. It ignores errors,
// because every net/http connection supports deadlines.
func setSendDeadline(w http.ResponseWriter) (clearDeadline func()) {
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(sendTimeout))
	return func() { _ = control.SetWriteDeadline(time.Time{}) }
}
