//go:build slow

package console_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/openstation-dev/openstation/e2e/harness"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

// A display is a window size and a colour scheme.
type display struct {
	device, scheme string
	width, height  int64
}

var (
	desktopLight = display{"desktop", "light", 1280, 800}
	desktopDark  = display{"desktop", "dark", 1280, 800}
	phoneLight   = display{"phone", "light", 360, 740}
	phoneDark    = display{"phone", "dark", 360, 740}
)

func (b tab) emulate(d display) {
	b.t.Helper()
	runAction(b, chromedp.EmulateViewport(d.width, d.height))
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{
			{Name: "prefers-color-scheme", Value: d.scheme}, {Name: "prefers-reduced-motion", Value: "reduce"},
		},
	})
	servicetest.Must(b.t, err)
}

// readAxe returns the source of axe-core, which `make test-slow` installs.
func readAxe(t *testing.T) string {
	t.Helper()
	source, err := os.ReadFile(filepath.Join(harness.Checkout(t), ".tools/axe/node_modules/axe-core/axe.min.js"))
	if err != nil {
		skipWithout(t, "axe-core, which `make axe` installs")
	}
	return string(source)
}

// axeViolations returns what axe-core finds, one to a line. Only colours change in the dark scheme, so only the
// rules about colour run there.
func (b tab) axeViolations(axe string, d display) string {
	b.t.Helper()
	if !evaluate[bool](b, `"axe" in window`) {
		evaluate[chromedp.Void](b, axe)
	}
	rules := `rules: {"target-size": {enabled: true}}`
	if d.scheme == "dark" {
		rules = `runOnly: ["color-contrast", "link-in-text-block"]`
	}
	return evaluate[string](b, `axe.run({preload: false, resultTypes: ["violations"], `+rules+`}).then(({violations}) =>
		violations.flatMap((v) => v.nodes.map((n) => v.id + " at " + n.target + ": " + n.failureSummary)).join("\n"))`)
}

// overflowing names the parts of the page that scroll sideways. Code and tables in a reply may do so.
func (b tab) overflowing() string {
	b.t.Helper()
	return evaluate[string](b, `[...document.querySelectorAll("html, .card, .chat-scroll")]
		.filter((e) => e.scrollWidth > e.clientWidth + 1).map((e) => e.localName + "." + e.className).join(", ")`)
}

// checkScreen checks the open page on each display. It saves screenshots if OPENSTATION_SCREENSHOTS names a folder.
func (s *browserSuite) checkScreen(b tab, name string) {
	b.t.Helper()
	const fromHostileText = `main :is(img, script, [onerror], [href^="javascript:"])`
	testkit.Equal(b.t, evaluate[int](b, `document.querySelectorAll(`+jsString(fromHostileText)+`).length`), 0,
		name+": elements made from hostile text")
	for _, d := range []display{phoneDark, phoneLight, desktopDark, desktopLight} {
		label := strings.Join([]string{name, d.device, d.scheme}, "-")
		b.emulate(d)
		if parts := b.overflowing(); parts != "" {
			b.t.Errorf("%s is too wide: %s", label, parts)
		}
		if d != phoneDark { // It has the layout of one other display, and the colours of another.
			if violations := b.axeViolations(s.axe, d); violations != "" {
				b.t.Errorf("%s is not accessible:\n%s", label, violations)
			}
		}
		if folder := os.Getenv("OPENSTATION_SCREENSHOTS"); folder != "" {
			image := runAction(b, chromedp.FullScreenshot(100))
			servicetest.Must(b.t, os.WriteFile(filepath.Join(folder, label+".png"), image, 0o644))
		}
	}
}

// A screen is a page, with a text that it must show.
type screen struct{ name, path, text string }

func (s *browserSuite) checkScreens(b tab, screens []screen) {
	b.t.Helper()
	for _, page := range screens {
		b.open(page.path)
		b.see("main", page.text)
		s.checkScreen(b, page.name)
	}
}

func (s *browserSuite) emptyScreens(t *testing.T) {
	s.checkScreens(s.tabOf(t, "ada"), []screen{
		{"empty-overview", "/", "Nothing is running"},
		{"empty-chat", "/chat", "Write a message below"},
		{"empty-approvals", "/approvals", "Nothing waits for you"},
		{"empty-turns", "/turns?q=nothing", "No turn matches"},
		{"not-found", "/turns/0123456789abcdef", "Not found"},
	})
}

func (s *browserSuite) screensWithData(t *testing.T) {
	ada := s.tabOf(t, "ada")
	s.checkScreens(ada, []screen{
		{"turns", "/turns", hostileMarkup},
		{"decisions", "/approvals/decided", "touch denied.txt"},
		{"agents", "/agents", "Bash(git status)"},
		{"people", "/people", hostileMarkup},
		{"usage", "/usage", "By person"},
		{"jobs", "/jobs", hostileMarkup},
		{"conversations", "/conversations", hostileMarkup},
	})
	ada.open("/turns?person=bob&channel=telegram")
	ada.click("tbody a", hostileMarkup)
	ada.see(".said.by-agent", hostileMarkup)
	s.checkScreen(ada, "turn")
	ada.click("a", "Read it in its conversation")
	ada.see(".exchange-reply", hostileMarkup)
	s.checkScreen(ada, "conversation")
}

// The checks of every other step would pass unnoticed if they had stopped working.
func (s *browserSuite) checksFindFaults(t *testing.T) {
	ada := s.tabOf(t, "ada")
	ada.open("/people")
	evaluate[chromedp.Void](ada, `{
		const add = (tag) => document.querySelector("main").appendChild(document.createElement(tag));
		add("button").style.width = "200vw";
		add("script").textContent = "document.title = 'an inline script ran'";
		setTimeout(() => { throw new Error("thrown by the test") });
	}`)
	testkit.Contains(t, ada.axeViolations(s.axe, desktopLight), "button-name")
	testkit.Contains(t, ada.overflowing(), "html")
	var reported string
	servicetest.Eventually(t, "the script error and the policy violation", func() bool {
		reported += ada.errors.take()
		return strings.Contains(reported, "thrown by the test") && strings.Contains(reported, "Content Security Policy")
	})
	testkit.Contains(t, runAction(ada, chromedp.Title()), "People")
}
