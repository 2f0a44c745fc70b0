//go:build slow

package release_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-telegram/bot/models"

	"github.com/openstation-dev/openstation/e2e/fake/telegram"
	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/internal/scripted"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/claudetest"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

const manifest = `name: upgrade
connectors: {telegram: {token: %q, api_url: %q}}
people: {ada: {telegram: 1001}, bob: {telegram: 1002}, cy: {telegram: 1003}, dee: {telegram: 1004}}
agents: {helper: {allow: [Skill]}}
limits: {concurrency: 1, reserved: 0}
executor: {spares: 0}
`

// Each person's message is in a different state when the release is killed.
var (
	ada = telegram.Person(1001, "Ada") // Her message has been answered.
	bob = telegram.Person(1002, "Bob") // His reply, which has a file, is stored but not sent.
	cy  = telegram.Person(1003, "Cy")  // His turn is running.
	dee = telegram.Person(1004, "Dee") // Her message, which has an attachment, waits in the queue.
)

func TestWhatTheReleaseStoredOpensWhole(t *testing.T) {
	released := harness.ReleasedBinary(t)

	t.Run("state folder", func(t *testing.T) {
		t.Parallel()
		u := runRelease(t, released)
		u.checkState()
	})
	t.Run("backup", func(t *testing.T) {
		t.Parallel()
		u := runRelease(t, released)
		servicetest.Must(t, os.RemoveAll(u.StateDir))
		u.Setenv("OPENSTATION_STATE_DIR", t.TempDir())
		u.command("restore", u.backup)
		u.checkState()
	})
	t.Run("forget", func(t *testing.T) {
		t.Parallel()
		runRelease(t, released).checkForget()
	})
}

// An upgrade is a workspace that the release has used, with what the release left.
type upgrade struct {
	*harness.Workspace
	t        *testing.T
	telegram *telegram.Server
	// backup is the path of the release's backup, and usage is its usage report.
	backup, usage string
	// answered is Ada's message.
	answered telegram.Update
}

// runRelease fills the stores through the released binary, takes a backup with
// it, and kills it. After that the workspace runs today's binary.
func runRelease(t *testing.T, released string) *upgrade {
	u := &upgrade{t: t, telegram: telegram.New(t), backup: filepath.Join(t.TempDir(), "backup.zip")}
	u.Workspace = harness.New(t, nil)
	u.Openstation = released
	u.Write("openstation.yaml", fmt.Sprintf(manifest, telegram.Token, u.telegram.URL))
	u.Write("report.txt", "the report\n")
	u.command("gates", "write")
	u.Script(
		scripted.When("send the report", scripted.Say("Here it is.\n\n```send-files\nreport.txt\n```")),
		scripted.When("think for ever", scripted.Step{Say: "never", Until: make(chan struct{})}),
	)
	serve := u.Serve()

	u.answered = u.say(ada, "remember the walrus")
	u.expect(ada, 0, "echo: remember the walrus")

	var refused atomic.Bool
	u.telegram.Intercept(func(call telegram.Call) *telegram.Refusal {
		if call.Chat != bob.ID {
			return nil
		}
		if strings.Contains(call.Form.Get("text"), "Here it is.") && call.Form.Get("disable_notification") != "true" {
			refused.Store(true)
		}
		return &telegram.Refusal{Code: http.StatusBadGateway}
	})
	u.say(bob, "send the report")
	servicetest.Eventually(t, "an attempt to send Bob's reply", refused.Load)

	u.say(cy, "think for ever")
	claudetest.Await(t, u.Model, "think for ever")

	message := u.telegram.Compose(telegram.DM(dee), dee, "keep the list")
	update := u.telegram.Post(u.telegram.WithDocument(message, "list.csv", "text/csv", []byte("pears,7\n")))
	servicetest.Eventually(t, "Dee's message to be confirmed and queued", func() bool {
		_, metrics := serve.Admin("/metrics")
		return u.telegram.Confirmed(update) && strings.Contains(metrics, `openstation_queue_depth{workspace="upgrade"} 1`)
	})

	u.usage = u.command("usage", "--json")
	u.command("backup", u.backup)
	serve.Kill()

	// From here on, both files can come only from the store.
	servicetest.Must(t, os.Remove(filepath.Join(u.Dir, "report.txt")))
	u.telegram.Intercept(func(call telegram.Call) *telegram.Refusal {
		if call.Method == "getFile" {
			t.Error("the attachment was downloaded again")
		}
		return nil
	})
	u.Openstation = ""
	return u
}

// checkState runs today's binary, which must continue where the release stopped.
func (u *upgrade) checkState() {
	t := u.t
	testkit.Contains(t, u.usage, `"ada"`, `"bob"`)
	// Today's report has more fields. Each field of the release's report must be unchanged.
	var released, today map[string]json.RawMessage
	servicetest.Must(t, json.Unmarshal([]byte(u.usage), &released))
	servicetest.Must(t, json.Unmarshal([]byte(u.command("usage", "--json")), &today))
	for field, value := range released {
		testkit.Equal(t, string(today[field]), string(value), "usage", field)
	}
	testkit.Contains(t, string(today["people_by_agent"]), `"ada"`, `"bob"`)
	testkit.Contains(t, u.command("people"), "telegram 1001")
	testkit.Contains(t, u.command("audit"), "The record has no")
	testkit.Contains(t, u.command("conversations"), "The record has no")
	serve := u.Serve()

	u.expect(bob, 0, "Here it is.")
	if file := u.expect(bob, 1, "").File; file == nil || string(file.Content) != "the report\n" {
		t.Errorf("Bob was sent the file %v", file)
	}
	u.expect(cy, 0, "I was interrupted")

	u.expect(dee, 0, "keep the list")
	prompt := strings.Join(claudetest.Await(t, u.Model, "keep the list").UserTexts(), "\n")
	u.Script(scripted.When("read the list", scripted.Read(regexp.MustCompile(`/[^\s"]*list\.csv`).FindString(prompt))))
	u.say(dee, "read the list")
	u.expect(dee, 1, "pears,7")

	u.telegram.Redeliver(u.answered)
	u.say(ada, "which animal?")
	testkit.Equal(t, u.expect(ada, 1, "").Text, "echo: which animal?", "a reply with no notice about its history")
	if request := claudetest.Await(t, u.Model, "which animal?"); !request.Contains("echo: remember the walrus") {
		t.Errorf("the conversation lost its history: the model was sent %q", request.UserTexts())
	}

	testkit.Equal(t, serve.Stop(), 0, "serve's exit status")
	testkit.Lacks(t, serve.Log(), "history is damaged", "could not store the transcript")
	turns := strings.Join(u.Model.Turns(), "\n")
	for _, text := range []string{"remember the walrus", "send the report", "think for ever", "keep the list"} {
		testkit.Equal(t, strings.Count(turns, text), 1, "runs of", text)
	}
	testkit.Equal(t, len(u.replies(ada)), 2, "replies to Ada")

	// The record has no arrival of Dee's first message, because the release received it.
	testkit.Contains(t, u.command("audit", "--person", "dee"), "Read", "list.csv")
	var conversation struct{ ID string }
	servicetest.Must(t, json.Unmarshal([]byte(u.command("conversations", "--person", "dee", "--json")), &conversation))
	testkit.Contains(t, u.command("transcript", conversation.ID), "keep the list", "read the list", "pears,7")
}

// checkForget erases each person before today's binary has run a turn. Ada has left the manifest by then.
func (u *upgrade) checkForget() {
	u.Write("openstation.yaml", strings.Replace(u.Read("openstation.yaml"), "ada: {telegram: 1001}, ", "", 1))
	testkit.Contains(u.t, u.command("forget", "ada", "--yes"), "cannot be linked to anybody", "telegram:ID")
	for _, erased := range []struct{ person, words string }{
		{"telegram:1001", "walrus"}, {"bob", "the report"}, {"cy", "think for ever"}, {"dee", "pears"},
	} {
		if len(servicetest.Grep(u.t, u.StateDir, erased.words)) == 0 {
			u.t.Errorf("%q is gone before %s is erased", erased.words, erased.person)
		}
		u.command("forget", erased.person, "--yes")
		testkit.Equal(u.t, servicetest.Grep(u.t, u.StateDir, erased.words), nil, "the files with", erased.words)
	}
	testkit.Lacks(u.t, u.command("usage"), "ada", "bob")
}

// command runs openstation, which must succeed, and returns its standard output.
func (u *upgrade) command(args ...string) string {
	u.t.Helper()
	result := u.Run(args...)
	if result.Status != 0 {
		u.t.Fatalf("%s exited with status %d:\n%s", args, result.Status, result.Stdout)
	}
	return result.Stdout
}

func (u *upgrade) say(from models.User, text string) telegram.Update {
	return u.telegram.Say(telegram.DM(from), from, text)
}

// expect waits for the reply with that index in a person's chat, which must contain text.
func (u *upgrade) expect(to models.User, index int, text string) telegram.Sent {
	u.t.Helper()
	servicetest.Eventually(u.t, "a reply to "+to.FirstName, func() bool { return len(u.replies(to)) > index })
	reply := u.replies(to)[index]
	testkit.Contains(u.t, reply.Text, text)
	return reply
}

// replies leaves out the notice that a message is in line. Whether Dee gets one depends on how soon the
// permit of the killed turn expires.
func (u *upgrade) replies(to models.User) []telegram.Sent {
	return slices.DeleteFunc(u.telegram.Replies(to.ID), func(sent telegram.Sent) bool {
		return strings.Contains(sent.Text, "Your message is in line")
	})
}
