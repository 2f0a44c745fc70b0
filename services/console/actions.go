package console

import (
	"cmp"
	"net/http"

	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/internal/markdown"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
	"github.com/openstation-dev/openstation/services/console/internal/chat"
)

// bridgeRequest returns a request of the viewer's. The form's field `key` is a nonce, with which a double
// submit takes effect once.
func bridgeRequest(r *request, text string, action *pb.ConsoleAction) chat.Request {
	key := id.Hash(cmp.Or(r.PostFormValue("key"), id.Random()), text)
	return chat.Request{From: r.viewer.sender(), Key: key, Text: text, Action: action}
}

// askBridge has the bridge decide and record a request. It fails if the bridge forbids it.
func (c *console) askBridge(r *request, asked chat.Request) (*pb.Outcome, error) {
	outcome, err := c.chat.Ask(r.Context(), asked)
	switch {
	case err != nil:
		return nil, &failure{
			status: http.StatusServiceUnavailable, cause: err,
			sentence: "The bridge did not answer, so that may not have been done. Check, and try again if it was not.",
		}
	case outcome.Status == pb.Status_STATUS_FORBIDDEN:
		return nil, fail(http.StatusForbidden, cmp.Or(markdown.Plain(outcome.Text), "You may not do that."))
	case outcome.Status == pb.Status_STATUS_RATE_LIMITED:
		return nil, fail(http.StatusTooManyRequests, "That had no effect, and you are over the limit of messages a minute.")
	}
	return outcome, nil
}

// actionResult tells the viewer what their last request did.
type actionResult struct {
	Text string
	Done bool
}

// withResult returns the address of a page that shows a request's outcome. The address holds no text, so
// nobody can make a link that claims something else.
func withResult(path string, asked chat.Request) string { return path + "?result=" + asked.Key }

// readResult returns the outcome that withResult has named, or nil.
func (c *console) readResult(r *request) (*actionResult, error) {
	key := r.URL.Query().Get("result")
	if key == "" {
		return nil, nil
	}
	stored, err := c.stores.Turns.Get(r.Context(), chat.Request{From: r.viewer.sender(), Key: key}.Turn())
	if stored.GetOutcome() == nil {
		return nil, err
	}
	return &actionResult{
		Text: markdown.Plain(stored.Outcome.Text), Done: stored.Outcome.Status == pb.Status_STATUS_ANSWERED,
	}, nil
}

// stopTurn stops one turn, and returns to the page in the form's field `back`. A turn that has already
// ended is no error, because that page shows it.
func (c *console) stopTurn(w http.ResponseWriter, r *request) error {
	turn := r.PathValue("id")
	if !isFullID(turn) {
		return errNotFound()
	}
	if _, err := c.askBridge(r, bridgeRequest(r, "/stop "+id.Short(turn), &pb.ConsoleAction{StopTurn: turn})); err != nil {
		return err
	}
	back := r.PostFormValue("back")
	if !localPath.MatchString(back) {
		back = "/turns/" + turn
	}
	return finishPost(w, r, back)
}

// localPath matches the paths of the console's pages. It allows no other characters, because a browser drops
// or replaces some, and the rest could then name another site.
var localPath = lazy.Compile(`^/(?:[a-z0-9]+/?)*$`)
