package discord

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"
)

type response struct {
	status    int
	body      []byte
	mediaType string // JSON if empty
}

func (r *response) write(w http.ResponseWriter) {
	if r.body != nil {
		w.Header().Set("Content-Type", cmp.Or(r.mediaType, "application/json"))
	}
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body) // The client may have gone.
}

func ok(body json.RawMessage) *response { return &response{status: http.StatusOK, body: encode(body)} }

func noContent() *response { return &response{status: http.StatusNoContent} }

func refuse(status, code int, message string) *response {
	return &response{status: status, body: object(`{"message":%s,"code":%d}`, encode(message), code)}
}

func missingAccess() *response { return refuse(http.StatusForbidden, 50001, "Missing Access") }
func missingPermissions() *response {
	return refuse(http.StatusForbidden, 50013, "Missing Permissions")
}
func unknownMessage() *response { return refuse(http.StatusNotFound, 10008, "Unknown Message") }
func threadArchived() *response { return refuse(http.StatusBadRequest, 50083, "Thread is archived") }
func threadLocked() *response   { return refuse(http.StatusForbidden, 160005, "Thread is locked") }

func wrongChannelType() *response {
	return refuse(http.StatusBadRequest, 50024, "Cannot execute action on this channel type")
}

// invalid returns error 50035 for one field. Its path has dots between the names, as in "components.0.type".
func invalid(path, code, message string) *response {
	errors := object(`{"_errors":[{"code":%q,"message":%s}]}`, code, encode(message))
	for _, name := range slices.Backward(strings.FieldsFunc(path, func(r rune) bool { return r == '.' })) {
		errors = object(`{%q:%s}`, name, errors)
	}
	return &response{
		status: http.StatusBadRequest,
		body:   object(`{"message":"Invalid Form Body","code":50035,"errors":%s}`, errors),
	}
}

// checkCount returns a response only if a length is out of range. The other check functions do likewise.
func checkCount(path string, n, least, most int) *response {
	switch {
	case n >= least && n <= most:
		return nil
	case least == 0:
		return invalid(path, "BASE_TYPE_MAX_LENGTH", fmt.Sprintf("Must be %d or fewer in length.", most))
	}
	return invalid(path, "BASE_TYPE_BAD_LENGTH", fmt.Sprintf("Must be between %d and %d in length.", least, most))
}

func checkLength(path, text string, least, most int) *response {
	return checkCount(path, utf8.RuneCountInString(text), least, most)
}

func required(path string) *response {
	return invalid(path, "BASE_TYPE_REQUIRED", "This field is required")
}
