//go:build slow

package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

// readerZone has an offset that no test machine is likely to have, and no summer time.
const readerZone = "Asia/Kathmandu"

// skipWithout skips the browser tests for a missing prerequisite, or fails them where they are required.
func skipWithout(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("OPENSTATION_REQUIRE_BROWSER") == "1" {
		t.Fatal("the browser tests need " + what)
	}
	fmt.Fprintln(os.Stderr, "SKIPPED: the browser tests need "+what)
	t.Skip("the browser tests need " + what)
}

// startChromium starts a headless browser that can reach only 127.0.0.1, and returns its context.
func startChromium(t *testing.T) context.Context {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		skipWithout(t, "chromium on the PATH")
	}
	// Chromium's child processes can still write here just after it has ended, which would fail t.TempDir's cleanup.
	home, err := os.MkdirTemp("", "chromium")
	servicetest.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	var output servicetest.Buffer
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.UserDataDir(home), chromedp.CombinedOutput(&output),
		chromedp.NoInheritEnv, chromedp.Env("PATH="+os.Getenv("PATH"), "HOME="+home),
		chromedp.WSURLReadTimeout(servicetest.Timeout), chromedp.DisableGPU, chromedp.NoFirstRun,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-sync", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Getuid() == 0),
	)
	allocator, kill := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(kill)
	browser, _ := chromedp.NewContext(allocator)
	t.Cleanup(func() { _ = chromedp.Cancel(browser) }) // If it fails to close, it is killed.
	if err := chromedp.Do(browser); err != nil {
		t.Fatalf("chromium did not start: %v\n%s", err, output.String())
	}
	return browser
}

// A tab is a browser tab with cookies of its own. A copy with another t is the same tab.
type tab struct {
	t      *testing.T
	ctx    context.Context
	site   string
	errors *pageErrors
}

// pageErrors collects script errors, violations of the content policy, and assets that did not load.
type pageErrors struct {
	mu   sync.Mutex
	list []string
}

func (e *pageErrors) add(text string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.list = append(e.list, text)
}

// take returns the errors since the last call, one to a line.
func (e *pageErrors) take() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	text := strings.Join(e.list, "\n")
	e.list = nil
	return text
}

func (e *pageErrors) watch(ctx context.Context) {
	exceptions, entries := chromedp.Events(ctx, runtime.ExceptionThrown), chromedp.Events(ctx, cdplog.EntryAdded)
	go func() {
		for event, err := range exceptions {
			if err == nil {
				e.add(event.ExceptionDetails.Text + " " + event.ExceptionDetails.Exception.Description)
			}
		}
	}()
	go func() {
		for event, err := range entries {
			if err != nil || event.Entry.Level != cdplog.EntryLevelError {
				continue
			}
			// Chromium also logs a page's own status, such as 401 or 503, which some tests cause on purpose.
			if event.Entry.Source != cdplog.EntrySourceNetwork || strings.Contains(event.Entry.URL, "/static/") {
				e.add(event.Entry.URL + ": " + event.Entry.Text)
			}
		}
	}()
}

func openTab(browser context.Context, t *testing.T, site string) tab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(browser, chromedp.WithNewBrowserContext())
	t.Cleanup(closeTab)
	servicetest.Must(t, chromedp.Do(ctx))
	b := tab{t: t, ctx: ctx, site: site, errors: &pageErrors{}}
	b.errors.watch(ctx)
	_, err := chromedp.Call(ctx, emulation.SetTimezoneOverride,
		emulation.SetTimezoneOverrideParams{TimezoneID: readerZone})
	servicetest.Must(t, err)
	_, err = chromedp.Call(ctx, emulation.SetLocaleOverride, emulation.SetLocaleOverrideParams{Locale: "en_GB"})
	servicetest.Must(t, err)
	// A live page pauses while its tab is hidden, and the tests use several tabs at once.
	_, err = chromedp.Call(ctx, emulation.SetFocusEmulationEnabled,
		emulation.SetFocusEmulationEnabledParams{Enabled: true})
	servicetest.Must(t, err)
	b.emulate(desktopLight)
	return b
}

func tryAction[T any](b tab, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(b.ctx, servicetest.Timeout)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func runAction[T any](b tab, action chromedp.Action[T]) T {
	b.t.Helper()
	result, err := tryAction(b, action)
	servicetest.Must(b.t, err)
	return result
}

// evaluate returns the value of a JavaScript expression. The page's content policy does not apply to it.
func evaluate[T any](b tab, expression string) T {
	b.t.Helper()
	return runAction(b, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

func jsString(text string) string {
	quoted, _ := json.Marshal(text) // A string never fails.
	return string(quoted)
}

// visibleElement returns an expression for the first visible element that matches selector and contains text.
func visibleElement(selector, text string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%s)].find((e) => e.checkVisibility() && e.innerText.includes(%s))`,
		jsString(selector), jsString(text))
}

// await waits until the page has loaded and a JavaScript condition holds. The tab may navigate meanwhile.
func (b tab) await(condition string) {
	b.t.Helper()
	check := chromedp.Evaluate[bool](`document.readyState === "complete" && Boolean(` + condition + `)`)
	for deadline := time.Now().Add(servicetest.Timeout); ; time.Sleep(50 * time.Millisecond) {
		holds, err := tryAction(b, check)
		if holds {
			return
		} else if time.Now().After(deadline) {
			b.t.Fatalf("gave up waiting for %s (last error: %v). %s shows:\n%s", condition, err, b.path(), b.text("body"))
		}
	}
}

func (b tab) see(selector, text string) {
	b.t.Helper()
	b.await(visibleElement(selector, text))
}

func (b tab) seeNo(selector string) {
	b.t.Helper()
	b.await("!" + visibleElement(selector, ""))
}

func (b tab) open(path string) {
	b.t.Helper()
	runAction(b, chromedp.Navigate(b.site+path))
}

// path returns the page's path, with its query and fragment.
func (b tab) path() string {
	b.t.Helper()
	return strings.TrimPrefix(evaluate[string](b, "location.href"), b.site)
}

// text returns the text of every element that matches selector, one to a line.
func (b tab) text(selector string) string {
	b.t.Helper()
	return evaluate[string](b, `[...document.querySelectorAll(`+jsString(selector)+`)].map((e) => e.innerText).join("\n")`)
}

// click waits for an element that nothing covers, and clicks it. Both happen in one script, because a live page
// could move the element between measuring it and sending a mouse event.
func (b tab) click(selector, text string) {
	b.t.Helper()
	b.await(`((element) => {
		if (!element || element.disabled) return false;
		element.scrollIntoView({block: "center"});
		const {x, y, width, height} = element.getClientRects()[0];
		if (!element.contains(document.elementFromPoint(x + width / 2, y + height / 2))) return false;
		element.click();
		return true;
	})(` + visibleElement(selector, text) + `)`)
}

// press sends key events to the element that has the focus.
func (b tab) press(keys string, options ...chromedp.KeyOption) {
	b.t.Helper()
	runAction(b, chromedp.KeyEvent(keys, options...))
}

// withoutReload fails the test if the tab loads a page during steps.
func (b tab) withoutReload(steps func()) {
	b.t.Helper()
	loadedAt := evaluate[float64](b, "performance.timeOrigin")
	steps()
	if evaluate[float64](b, "performance.timeOrigin") != loadedAt {
		b.t.Errorf("%s was loaded again, and should have changed in place", b.path())
	}
}
