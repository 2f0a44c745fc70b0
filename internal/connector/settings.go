package connector

import (
	"cmp"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/backoff"
	"github.com/openstation-dev/openstation/internal/manifest"
	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/service/diagnosis"
	"github.com/openstation-dev/openstation/internal/service/telemetry"
)

// BadSetting returns a configuration error, which a retry cannot fix. The fix tells the operator what to do.
func BadSetting(problem, fix string) error { return settingError{problem, fix} }

// IsBadSetting reports whether an error comes from [BadSetting].
func IsBadSetting(err error) bool {
	_, ok := errors.AsType[settingError](err)
	return ok
}

type settingError struct{ problem, fix string }

func (e settingError) Error() string { return e.problem + ": " + e.fix }

// LoginFailure turns an error into a finding for `doctor`. A bad setting has its own fix. For any other
// error, the fix is to check the network and the address under apiURLKey.
func LoginFailure(subject string, err error, apiURLKey string, secrets *telemetry.Secrets) diagnosis.Finding {
	wrong, ok := errors.AsType[settingError](err)
	if !ok {
		wrong = settingError{err.Error(), "check the network, and " + apiURLKey + " if it is set"}
	}
	return diagnosis.Finding{
		Level: diagnosis.Failure, Subject: subject, Detail: secrets.Hide(wrong.problem), Fix: wrong.fix,
	}
}

// ReadToken resolves a token that is sent in a header, and adds it to secrets. An error is a bad setting.
func ReadToken(
	w service.Workspace, secrets *telemetry.Secrets, key string, value manifest.Template, fix string,
) (string, error) {
	token, err := w.Setting(key, value)
	secrets.Add(token)
	switch {
	case err != nil:
		return "", BadSetting(err.Error(), fix)
	case token == "":
		return "", BadSetting(key+" is empty", fix)
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", BadSetting(key+" has a character that no token has", fix)
	}
	return token, nil
}

// ReadAPIURL resolves the base address of a service's API, and returns it without a final slash. An error is
// a bad setting.
func ReadAPIURL(w service.Workspace, key string, value manifest.Template, defaultURL, fix string) (string, error) {
	base, err := w.Setting(key, value)
	if err != nil {
		return "", BadSetting(err.Error(), fix)
	}
	base = strings.TrimRight(cmp.Or(base, defaultURL), "/")
	if u, err := url.Parse(base); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return "", BadSetting(key+" is not an http or https address", fix)
	}
	return base, nil
}

// ReconnectBackoff returns the pauses between a chat connector's attempts to reach its service.
func ReconnectBackoff() backoff.Backoff {
	return backoff.Backoff{Min: 250 * time.Millisecond, Max: 30 * time.Second}
}
