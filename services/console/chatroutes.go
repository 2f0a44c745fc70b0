package console

import (
	"encoding/hex"
	"net/http"

	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/services/console/internal/chat"
)

// chatRoutes returns the routes of Chat, Approvals and Jobs, and the one that stops a turn.
func (c *console) chatRoutes() []route {
	return []route{
		{pattern: "GET /chat", access: signedIn, page: c.newChatPage},
		{pattern: "POST /chat", access: signedIn, handle: c.sendChatMessage, slow: true, maxBody: maxChatForm},
		{pattern: "GET /chat/{id}", access: signedIn, page: c.chatPage, watch: c.watchChat},
		{pattern: "POST /chat/{id}", access: signedIn, handle: c.sendChatMessage, slow: true, maxBody: maxChatForm},
		{pattern: "POST /chat/{id}/entries/{entry}/press", access: signedIn, handle: c.pressChatButton, slow: true},
		{pattern: "GET /chat/{id}/entries/{entry}/files/{number}", access: signedIn, handle: c.downloadChatFile, slow: true},

		{pattern: "GET /approvals", access: signedIn, page: c.approvalsPage, watch: c.watchApprovals},
		{pattern: "GET /approvals/decided", access: signedIn, page: c.decisionsPage},
		{pattern: "POST /approvals/{id}", access: signedIn, handle: c.answerApproval},

		{pattern: "POST /turns/{id}/stop", access: signedIn, handle: c.stopTurn},

		{pattern: "GET /jobs", access: signedIn, page: c.jobsPage},
		{pattern: "POST /jobs/{job}/run", access: admins, handle: c.runJob},
		{pattern: "POST /reminders/{id}/cancel", access: signedIn, handle: c.cancelReminder},
	}
}

// sender returns who the viewer is to the bridge.
func (v viewer) sender() chat.Sender {
	if v.Impersonated {
		return chat.Sender{Person: manifest.Operator, ViewingAs: v.Person}
	}
	return chat.Sender{Person: v.Person}
}

// isFullID reports whether text is a whole id. Any other text could be a wildcard in a store's key.
func isFullID(text string) bool {
	decoded, err := hex.DecodeString(text)
	return err == nil && len(decoded) == 16 && hex.EncodeToString(decoded) == text
}

// finishPost ends a POST by sending the browser to a page. The chat's script, which asks for plain text, is
// only told where that is.
func finishPost(w http.ResponseWriter, r *request, path string) error {
	if r.Header.Get("Accept") != "text/plain" {
		return redirect(w, r, path)
	}
	w.Header().Set("Location", path)
	w.WriteHeader(http.StatusNoContent)
	return nil
}
