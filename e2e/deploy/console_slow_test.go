//go:build slow

package deploy_test

import (
	"archive/zip"
	"bytes"
	"html"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/openstation-dev/openstation/e2e/fake/mail"
	"github.com/openstation-dev/openstation/e2e/fake/telegram"
	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/claudetest"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

const consoleManifest = `name: shop
agents: {a: {allow: [Skill, "Bash(git status)"]}}
admins: [ada]
people: {ada: {telegram: 1001}, bob: {email: bob@example.com}}
schedules: {digest: {cron: "0 9 30 6 *", agent: a, message: Sum it up., deliver: {connector: telegram, chat: 1001}}}
executor: {spares: 0}
console: {listen: "${CONSOLE_LISTEN:-127.0.0.1:8090}"}
connectors:
`

func TestTheConsoleWithTheShippedRights(t *testing.T) {
	t.Parallel()
	tg, mailbox, ada := telegram.New(t), mail.Start(t), telegram.Person(1001, "Ada")
	w := harness.New(t, map[string]string{"openstation.yaml": consoleManifest +
		`  telegram: {token: "` + telegram.Token + `", api_url: "` + tg.URL + "\"}\n  " + mailbox.Connector() + "\n"})
	model := strings.Join(w.Model.Environ("", ""), "\n") + "\nOPENSTATION_CLAUDE=" + claudetest.Fake(t)
	d := deploy(t, w, map[string]string{"executor": strings.NewReplacer("HOME=\n", "", "PATH=\n", "").Replace(model)})
	contains(t, read(t, filepath.Join(d.dir, ".env")), "COMPOSE_PROFILES=telegram,email,console,scheduler")
	nats := d.start("nats")
	var services []*harness.Process
	for _, name := range []string{"console", "bridge", "turnrunner", "executor", "scheduler", "telegram", "email"} {
		services = append(services, d.start(name))
	}
	for _, p := range services {
		p.AwaitReady()
	}
	reply := func(text, want string) (answer string) {
		t.Helper()
		before := len(tg.Replies(ada.ID))
		tg.Say(telegram.DM(ada), ada, text)
		servicetest.Eventually(t, want, func() bool { return len(tg.Replies(ada.ID)) > before })
		answer = tg.Replies(ada.ID)[before].Text
		contains(t, answer, want)
		return answer
	}

	link := reply("/login", "works once")
	reply("Is this safe? "+link, "signin-removed")
	admin := harness.SignIn(t, link)
	mailbox.Deliver(mail.Letter{
		From: "bob@example.com", Subject: "Hi", Text: "/login", ID: "1@example.com",
		Fields: []string{"Cc: eve@example.com", "Reply-To: eve@example.com"},
	}.String())
	member := harness.SignIn(t, mailbox.Await("bob@example.com", "works once").Text)
	contains(t, member.Page("/"), "bob", "Member")
	testkit.Equal(t, len(mailbox.SentTo("eve@example.com")), 0, "mails to Cc and Reply-To")
	operator := harness.SignIn(t, run(t, d.command("operator", "console")))
	contains(t, harness.SignIn(t, run(t, d.command("operator", "console", "--as", "bob"))).Page("/"), "console as")
	member.AwaitLive(member.StartChat("By console, with "+link), "echo: By console")
	status, _ := admin.Post("/jobs/schedule:digest/run", nil)
	testkit.Equal(t, status, http.StatusOK, "Run now")
	servicetest.Eventually(t, "the job's reply", func() bool {
		return strings.Contains(tg.Replies(ada.ID)[len(tg.Replies(ada.ID))-1].Text, "Sum it up.")
	})

	contains(t, admin.Page("/agents"), "Bash(git status)", "schedule digest")
	live := admin.AwaitLive("/", "Everything is working")
	contains(t, admin.Page("/"), "B free")
	opened := openEveryLink(admin)
	for _, screen := range []string{"/turns/", "/conversations/", "/chat", "/approvals", "/people", "/usage", "/jobs"} {
		if !slices.ContainsFunc(opened, func(path string) bool { return strings.HasPrefix(path, screen) }) {
			t.Errorf("no link leads to %s", screen)
		}
	}
	openEveryLink(member)
	contains(t, run(t, d.command("operator", "status", "--check")), "console")
	contains(t, run(t, d.command("operator", "doctor")), "its links lead to http://127.0.0.1:8090")

	run(t, d.command("operator", "backup", "/backups/all.zip"))
	archive, err := zip.OpenReader(filepath.Join(d.dir, "backups", "all.zip"))
	servicetest.Must(t, err)
	defer archive.Close()
	for _, file := range archive.File {
		testkit.Lacks(t, file.Name, store.SignInStore)
	}

	nats.Stop()
	logs := nats.Log()
	live.Await("event: unavailable")
	status, body := admin.Get("/turns")
	testkit.Equal(t, status, http.StatusServiceUnavailable)
	contains(t, body, "cannot reach NATS")
	status, _ = services[0].Admin("/readyz")
	testkit.Equal(t, status, http.StatusServiceUnavailable)
	tokens := []string{admin.Token, member.Token, operator.Token}
	expectInNoFile(t, filepath.Join(d.dir, "volumes"), "Is this safe?", tokens)
	nats = d.start("nats")
	live.Await("event: current")
	admin.Page("/turns")

	w.Write("openstation.yaml", strings.Replace(w.Read("openstation.yaml"), "admins: [ada]", "admins: [bob]", 1))
	live.Await("event: reload")
	contains(t, run(t, d.command("operator", "forget", "bob", "--yes")), "bob")
	status, _ = member.Post("/logout", url.Values{})
	testkit.Equal(t, status, http.StatusUnauthorized, "a forgotten person's session")

	for _, p := range append(services, nats) {
		logs += p.Log()
	}
	testkit.Lacks(t, logs, append(tokens, "Violation")...)
}

// openEveryLink follows the links from the overview, and returns their paths. It leaves out their queries.
func openEveryLink(v *harness.Visitor) (paths []string) {
	link := regexp.MustCompile(`href="(/[^"?#]*)`)
	paths = []string{"/"}
	for i := 0; i < len(paths); i++ {
		for _, match := range link.FindAllStringSubmatch(v.Page(paths[i]), -1) {
			if next := html.UnescapeString(match[1]); !slices.Contains(paths, next) {
				paths = append(paths, next)
			}
		}
	}
	return paths
}

// expectInNoFile searches the files under dir for secrets. Finding known proves that it can read stored text.
func expectInNoFile(t *testing.T, dir, known string, secrets []string) {
	t.Helper()
	foundKnown := false
	servicetest.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil // An executor may remove its files at any time.
		}
		content, _ := os.ReadFile(path)
		foundKnown = foundKnown || bytes.Contains(content, []byte(known))
		for _, secret := range secrets {
			if bytes.Contains(content, []byte(secret)) {
				t.Errorf("%s holds a sign-in link's token", path)
			}
		}
		return nil
	}))
	if !foundKnown {
		t.Errorf("no file under %s holds %q", dir, known)
	}
}
