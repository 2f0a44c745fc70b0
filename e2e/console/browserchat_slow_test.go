//go:build slow

package console_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/openstation-dev/openstation/internal/scripted"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

// write adds text to the message box, which must already have the focus.
func (b tab) write(text string) {
	b.t.Helper()
	b.see("textarea:focus", "")
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	servicetest.Must(b.t, err)
}

// send writes a message in the open conversation, and waits until the page shows it.
func (b tab) send(text string) {
	b.t.Helper()
	b.write(text)
	// press would send the character as an event of its own, which the page could not prevent.
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{
		Type: "keyDown", Key: "Enter", Code: "Enter", Text: "\r",
	})
	servicetest.Must(b.t, err)
	b.see(".chat-message", text)
}

func (b tab) startChat(text string) {
	b.t.Helper()
	b.open("/chat")
	b.send(text)
}

func (b tab) draft() string {
	b.t.Helper()
	return evaluate[string](b, `document.querySelector("textarea").value`)
}

const markdownReply = "Here is the **plan** for the week.\n\n1. Order paper\n2. Call the printer\n\n" +
	"| Item | Count |\n|---|--:|\n| Paper | 12 |\n| Ink | 3 |\n\n" +
	"```sh\norder --item paper --count 12 --deliver-to 'the back door of the shop' --before friday --confirm\n```\n\n" +
	"That is all."

func (s *browserSuite) chatStreams(t *testing.T) {
	bob := s.tabOf(t, "bob")
	finish := make(chan struct{})
	s.workspace.Script(scripted.When("Plan the week",
		scripted.Bash("sh tools/wait.sh"), scripted.Step{Say: markdownReply, Until: finish}))
	bob.startChat("Plan the week")
	bob.see(".chat-status", "Using Bash")
	testkit.Lacks(t, bob.text("main"), "wait.sh") // A member sees a tool's name, and not its input.
	s.workspace.Write("go-on", "")
	bob.see(".chat-working li", "Order paper")
	bob.write("A draft")
	runAction(bob, chromedp.Reload())
	bob.see(".chat-working", "Call the printer")
	testkit.Equal(t, bob.draft(), "A draft")
	bob.withoutReload(func() {
		close(finish)
		bob.see(".chat-reply", "That is all.")
		bob.seeNo(".chat-working")
	})
	testkit.Equal(t, bob.draft(), "A draft")
	testkit.Equal(t, bob.text(".chat-message"), "Plan the week")
	testkit.Equal(t, strings.Count(bob.text(".chat-reply"), "Order paper"), 1, "copies of the reply")
	s.checkScreen(bob, "chat")
}

func (s *browserSuite) chatFilesAndButtons(t *testing.T) {
	bob := s.tabOf(t, "bob")
	s.workspace.Script(scripted.When("my list",
		scripted.Say("Here it is.\n\n```send-files\nreport.txt\n```\n\n```send-buttons\npick:a|Take it\n```")))
	upload, downloads := filepath.Join(t.TempDir(), "list.csv"), t.TempDir()
	servicetest.Must(t, os.WriteFile(upload, []byte("pears,7\n"), 0o600))
	_, err := chromedp.CallBrowser(bob.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: downloads,
		BrowserContextID: chromedp.FromContext(bob.ctx).BrowserContextID,
	})
	servicetest.Must(t, err)

	bob.open("/chat")
	runAction(bob, chromedp.SetUploadFiles(chromedp.CSS("[type=file]"), []string{upload}))
	bob.see("#composer-files", "list.csv")
	bob.send("Check my list")
	bob.see(".chat-reply", "Here it is.")
	given := regexp.MustCompile(`/[^\s"]*list\.csv`).FindString(strings.Join(s.workspace.Model.Last().UserTexts(), "\n"))
	testkit.Contains(t, given, "list.csv")
	for name, content := range map[string]string{"list.csv": "pears,7\n", "report.txt": "the report\n"} {
		bob.click(".chat-files a", name)
		servicetest.Eventually(t, "the download of "+name, func() bool {
			saved, _ := os.ReadFile(filepath.Join(downloads, name)) // It does not exist at first.
			return string(saved) == content
		})
	}

	s.workspace.Script(scripted.When("pick:a", scripted.Say("It is yours.")))
	bob.withoutReload(func() {
		bob.click(".chat-buttons button", "Take it")
		bob.see(".chat-reply", "It is yours.")
		bob.see(".pressed", "Take it")
	})
	s.checkScreen(bob, "chat-files")
}

func (s *browserSuite) chatDoubleSubmit(t *testing.T) {
	bob := s.tabOf(t, "bob")
	s.workspace.Script(scripted.When("Order tape", scripted.Say("It is ordered.")))
	bob.open("/chat")
	bob.write("Order tape")
	evaluate[chromedp.Void](bob, `document.forms.composer.requestSubmit(); document.forms.composer.requestSubmit()`)
	bob.see(".chat-reply", "It is ordered.")
	testkit.Equal(t, bob.text(".chat-message"), "Order tape")
}

func (s *browserSuite) chatDraftMoves(t *testing.T) {
	bob := s.tabOf(t, "bob")
	s.workspace.Script(scripted.When("Order glue", scripted.Say("It is ordered.")))
	bob.open("/chat")
	bob.write("Order glue")
	// One script does both, so that the typing comes before the server's answer.
	evaluate[bool](bob, `document.forms.composer.requestSubmit(); document.execCommand("insertText", false, "And pens")`)
	bob.see(".chat-reply", "It is ordered.")
	testkit.Equal(t, bob.draft(), "And pens")
	bob.open("/chat")
	bob.see("textarea:focus", "")
	testkit.Equal(t, bob.draft(), "", "the draft of the next new conversation")
}

func (s *browserSuite) chatDoubleClick(t *testing.T) {
	bob := s.tabOf(t, "bob")
	s.workspace.Script(
		scripted.When("Thank you", scripted.Say("You are welcome.")),
		scripted.When("order:ink", scripted.Say("It is ordered.")),
		scripted.When("Offer ink", scripted.Say("```send-buttons\norder:ink|Order ink\n```")),
	)
	bob.startChat("Offer ink")
	bob.click(".chat-buttons button", "Order ink")
	// The page has shown the first click, and has the next press's key, when the second click comes.
	bob.see(".pressed", "Order ink")
	evaluate[bool](bob, visibleElement(".pressed", "Order ink")+
		`.dispatchEvent(new MouseEvent("click", {detail: 2, bubbles: true, cancelable: true}))`)
	bob.see(".chat-reply", "It is ordered.")
	bob.send("Thank you")
	bob.see(".chat-reply", "You are welcome.")
	testkit.Equal(t, bob.text(".chat-message"), "Offer ink\nOrder ink\nThank you")
}

func (s *browserSuite) chatStop(t *testing.T) {
	bob := s.tabOf(t, "bob")
	s.workspace.Script(
		scripted.When("short one", scripted.Say("The end.")),
		scripted.When("long story", scripted.Step{Say: "Once upon a time", Until: t.Context().Done()}),
	)
	bob.startChat("Tell a long story")
	bob.see(".chat-working", "Once upon")
	bob.withoutReload(func() {
		bob.send("Or a short one")
		bob.see(".chat-queued", "Queued")
		bob.click(".chat-working button", "Stop")
		bob.see(".chat-reply", "The end.")
		bob.seeNo(".chat-working")
	})
	testkit.Equal(t, bob.draft(), "")
}

func (s *browserSuite) allowAndDeny(t *testing.T) {
	ada, bob := s.tabOf(t, "ada"), s.tabOf(t, "bob")
	s.workspace.Script(
		scripted.When("second file", scripted.Bash("touch denied.txt"), scripted.Say("I could not.")),
		scripted.When("first file", scripted.Bash("touch allowed.txt '"+hostileImage+"'"), scripted.Say("I made it.")),
	)
	ada.open("/approvals")
	ada.withoutReload(func() {
		bob.startChat("Make the first file")
		ada.see(".exact-call", hostileImage)
	})
	s.checkScreen(ada, "approvals")
	bob.see(".chat-status", "Waiting for approval")
	testkit.Lacks(t, bob.text("main"), "allowed.txt")
	s.checkScreen(bob, "chat-approval")
	s.checkScreens(ada, []screen{{"overview", "/", "Largest stores"}})
	ada.click("#requests a.mono", "")
	ada.see("[role=status]", "Waiting for approval")
	ada.click("a", "Open Approvals")
	ada.click("button", "Allow once")
	bob.see(".chat-reply", "I made it.")
	testkit.Equal(t, s.fileExists("allowed.txt"), true, "the allowed call ran")

	bob.send("Make the second file")
	bob.see(".chat-status", "Waiting for approval")
	ada.open("/approvals") // A page from which a request has just left ignores clicks for a moment.
	ada.see(".exact-call", "denied.txt")
	ada.click("button", "Deny")
	bob.see(".chat-reply", "I could not.")
	testkit.Equal(t, s.fileExists("denied.txt"), false, "the denied call ran")
}

func (s *browserSuite) fileExists(name string) bool {
	_, err := os.Stat(filepath.Join(s.workspace.Dir, name))
	return err == nil
}
