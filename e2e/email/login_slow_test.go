//go:build slow

package email_test

import (
	"fmt"
	"testing"

	"github.com/openstation-dev/openstation/e2e/fake/mail"
	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/internal/testkit"
)

func TestAdminsAndApproversSignInWithoutARoute(t *testing.T) {
	t.Parallel()
	const cy, di = "cy@example.com", "di@example.com"
	server := mail.Start(t)
	s := station{harness.New(t, map[string]string{"openstation.yaml": `name: post
console: {listen: "127.0.0.1:0"}
agents: {helper: {allow: [], approvers: [bob]}}
admins: [ada]
people: {ada: {email: ` + ada + `}, bob: {email: ` + bob + `}, cy: {email: ` + cy + `}, di: {email: ` + di + `}}
routes: [{people: di, agent: helper}]
executor: {spares: 0}
connectors:
  ` + server.Connector() + "\n"}), server, t}
	s.UseFakeClaude()
	serve := s.Serve()

	for from, text := range map[string]string{ada: "hello", cy: "/login"} {
		uid := s.post(mail.Letter{From: from, Subject: "Hi", Text: text, ID: "dropped." + from})
		serve.AwaitLog(fmt.Sprintf(`dropped a mail.*uid\W+%d\b.*no route admits`, uid))
	}
	for from, role := range map[string]string{ada: "Admin", bob: "Member"} {
		s.post(mail.Letter{From: from, Subject: "Hi", Text: "/login", ID: "login." + from})
		testkit.Contains(t, harness.SignIn(t, s.Await(from, "works once").Text).Page("/"), role)
	}
}
