package console

import (
	"net/http"
	"strings"

	"github.com/openstation-dev/openstation/internal/record/query"
)

// beforeParameter holds the cursor of a list's page.
const beforeParameter = "before"

func requestedCursor(r *request) (query.Cursor, error) {
	cursor, err := query.ParseCursor(r.URL.Query().Get(beforeParameter))
	if err != nil {
		return cursor, fail(http.StatusBadRequest, "This address names no page of the list. Open the list again.")
	}
	return cursor, nil
}

// pageLinks is the data of the template "page-links". A link that does not apply is empty.
type pageLinks struct{ Newest, Older string }

// linksAround returns links that keep the request's filters.
func linksAround(r *request, next query.Cursor) (links pageLinks) {
	values := r.URL.Query()
	if values.Get(beforeParameter) != "" {
		values.Del(beforeParameter)
		links.Newest = strings.TrimSuffix(r.URL.EscapedPath()+"?"+values.Encode(), "?")
	}
	if !next.IsZero() {
		values.Set(beforeParameter, next.String())
		links.Older = r.URL.EscapedPath() + "?" + values.Encode()
	}
	return links
}
