package console

import (
	"context"
	"net"

	"github.com/openstation-dev/openstation/internal/service"
	"github.com/openstation-dev/openstation/internal/service/diagnosis"
)

// Diagnose checks the console's settings for `doctor`. It opens no port, because a running console has it.
func Diagnose(_ context.Context, w service.Workspace) []diagnosis.Finding {
	const subject = "console"
	address, at, err := readSettings(w, w.Manifest.Current().Console)
	if err != nil {
		return diagnosis.Fail(subject, err.Error(), "correct that under `console`, or set its variable")
	}
	if at == nil {
		_, port, _ := net.SplitHostPort(address) // readSettings has checked it.
		at = localURL(address, port)
	}
	if at.Scheme == "https" || at.Hostname() == "localhost" || net.ParseIP(at.Hostname()).IsLoopback() {
		return diagnosis.Pass(subject, "listens on "+address+", and its links lead to "+at.String())
	}
	return []diagnosis.Finding{{
		Level: diagnosis.Warning, Subject: subject, Detail: at.String() + " sends sessions over the network unencrypted",
		Fix: "put a proxy with TLS in front of the console, and give its https address as console.url",
	}}
}
