package executor

import (
	"errors"
	"net/http"

	"github.com/openstation-dev/openstation/internal/claude"
	"github.com/openstation-dev/openstation/internal/notice"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// What a person is told when their turn goes wrong.
const (
	sayNoClaude       = "Claude Code is not installed where I run, so the operator has to set it up before I can answer."
	sayNoStart        = "Claude Code did not start, so I could not answer."
	sayBadGate        = "My permission settings are not valid, so I cannot run until the operator fixes them."
	sayBadEnvironment = "My environment is not set up correctly, so I cannot run until the operator fixes it."
	sayLoggedOut      = "I am not logged in to Claude, so the operator has to add credentials before I can answer."
	sayUnauthorized   = "Claude rejected my credentials, so the operator has to renew them before I can answer."
	sayRateLimited    = "Claude's rate limit has been reached, so please try again in a little while."
	sayOverloaded     = "Claude is overloaded right now, so please try again in a little while."
	sayUnreachable    = "I could not get an answer from Claude, so please try again in a little while."
	sayBadRequest     = "Claude refused the request, and if that happens again a new session may help."
	sayCrashed        = "Claude Code stopped unexpectedly, and some of the work may be done."
	sayNoHistory      = "I could not load our conversation, so please try again."
	sayNoAttachment   = "I could not fetch an attachment, so please send it again."
	sayStageFailed    = "The command that handles this message failed."
	sayTimedOut       = "I ran out of time and was stopped, and some of the work may be done."
	sayUnknown        = "Something went wrong before I could finish, and some of the work may be done."
)

// A failure is an error that comes with a sentence for the user. Its cause is
// for the operator alone.
type failure struct {
	sentence string
	error
}

func fail(sentence string, cause error) error { return failure{sentence, cause} }

func (f failure) Unwrap() error { return f.error }

// explain finds the sentence for a turn that claude itself gave up.
func explain(err *claude.TurnError) error {
	switch {
	case err.LoggedOut():
		return fail(sayLoggedOut, err)
	case err.Status == http.StatusUnauthorized, err.Status == http.StatusForbidden:
		return fail(sayUnauthorized, err)
	case err.Status == http.StatusTooManyRequests:
		return fail(sayRateLimited, err)
	case err.Overloaded():
		return fail(sayOverloaded, err)
	case err.Status/100 == 4:
		return fail(sayBadRequest, err)
	case err.Reason == "api_error":
		return fail(sayUnreachable, err)
	}
	return fail(sayUnknown, err)
}

// noticeFor turns the error that ended a turn or a stage into its outcome.
func (t *task) noticeFor(err error) *pb.Outcome {
	switch {
	case errors.Is(err, errStopped):
		return notice.Stopped(t.Id)
	case errors.Is(err, errDraining):
		t.log.Warn("turn interrupted", "error", err)
		return notice.Interrupted()
	case errors.Is(err, errTimedOut):
		t.log.Warn("turn timed out")
		return notice.New(t.Id, pb.Status_STATUS_TIMED_OUT, sayTimedOut)
	}
	known := failure{sentence: sayUnknown}
	errors.As(err, &known)
	return notice.Failure(t.log, t.Id, known.sentence, err)
}
