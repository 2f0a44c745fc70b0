package console

import (
	"context"
	"errors"
	"net/http"

	"github.com/openstation-dev/openstation/internal/id"
)

// A failure is an error whose sentence the viewer may read. Any other error is only logged.
type failure struct {
	status   int
	sentence string
	cause    error
}

func (f *failure) Error() string { return f.sentence }

// fail returns an error that is shown as a page with that status and sentence.
func fail(status int, sentence string) error { return &failure{status: status, sentence: sentence} }

// errNotFound is also the answer for something that the viewer may not see, so that it stays unknown whether it exists.
func errNotFound() error {
	return fail(http.StatusNotFound, "There is nothing at this address, or it is not yours to see.")
}

func errUnavailable(cause error) error {
	return &failure{
		status: http.StatusServiceUnavailable, cause: cause,
		sentence: "The console cannot reach NATS, which holds its data.",
	}
}

// explain turns an error into errUnavailable if ctx, which is from whileConnected, has ended.
func explain(ctx context.Context, err error) error {
	if _, known := errors.AsType[*failure](err); known || err == nil || ctx.Err() == nil {
		return err
	}
	return errUnavailable(err)
}

// statusOf returns the HTTP status that an error is shown with.
func statusOf(err error) int {
	if f, known := errors.AsType[*failure](err); known {
		return f.status
	}
	return http.StatusInternalServerError
}

// errorView is the data of the error page.
type errorView struct {
	Title, Sentence string
	// Retries makes the script reload the page once it is available again.
	Retries bool
}

// showError answers a request that has failed. A script that asks for text/plain gets only the sentence.
func (c *console) showError(w *response, r *request, err error) {
	f, known := errors.AsType[*failure](err)
	if !known {
		reference := id.Short(id.Random())
		f = &failure{status: statusOf(err), sentence: "The console's log has the cause, under " + reference + "."}
		if r.Context().Err() == nil {
			c.env.Log.Error("a console request failed", "route", r.Pattern, "reference", reference, "error", err)
		}
	} else if f.cause != nil {
		c.env.Log.Debug("a console request could not reach NATS", "route", r.Pattern, "error", f.cause)
	}
	if w.started {
		panic(http.ErrAbortHandler) // The browser must not take half a download for the whole.
	}
	w.Header().Del("Content-Disposition")
	w.Header().Del("Content-Length")
	if accept := r.Header.Get("Accept"); accept == "text/plain" || accept == eventStream {
		http.Error(w, f.sentence, f.status)
		return
	}
	if err := c.render(w, r, errorPage(r, f)); err != nil {
		http.Error(w, f.sentence, f.status)
	}
}

func errorPage(r *request, f *failure) page {
	view := errorView{Title: "That did not work", Sentence: f.sentence}
	switch f.status {
	case http.StatusUnauthorized:
		return loginPageWith(f.status, "")
	case http.StatusNotFound:
		view.Title = "Not found"
	case http.StatusForbidden:
		view.Title = "Not allowed"
	case http.StatusInternalServerError:
		view.Title = "Something went wrong"
	case http.StatusServiceUnavailable:
		view.Title, view.Retries = "Not available right now", r.Method == http.MethodGet
	}
	return page{template: "error", title: view.Title, status: f.status, bare: !r.viewer.SignedIn(), data: view}
}
