package telegram

import (
	"strings"
	"testing"
)

func TestVisibleText(t *testing.T) {
	for source, want := range map[string]string{
		"plain":                           "plain",
		"<b>a <i>&lt;b&gt;</i></b> &amp;": "a <b> &",
		`<pre><code class="language-go">x</code></pre>`:                "x",
		`<blockquote><a href="https://example.com">x</a></blockquote>`: "x",
	} {
		if got, err := visibleText(source); err != nil || got != want {
			t.Errorf("visibleText(%q) = %q, %v; want %q", source, got, err, want)
		}
	}
}

func TestBadHTMLIsRefused(t *testing.T) {
	for _, source := range []string{
		"a < b", "a > b", "a & b", "&nbsp;", "<p>x</p>", "<b>x", "x</b>", "<b><i>x</b></i>", "\xff",
		"<code><b>x</b></code>", `<a href="https://example.com"><code>x</code></a>`,
		"<blockquote><blockquote>x</blockquote></blockquote>", strings.Repeat("<b>x</b>", 101),
	} {
		if text, err := visibleText(source); err == nil {
			t.Errorf("visibleText(%q) = %q, want an error", source, text)
		}
	}
}
