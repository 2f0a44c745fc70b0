package markdown

import "testing"

func TestPage(t *testing.T) {
	t.Parallel()
	const newTab = ` target="_blank" rel="noopener noreferrer">`
	for source, want := range map[string]string{
		"# A\n###### B\n**b**\n`c`":           "<h3>A</h3>\n<h6>B</h6>\n<p><b>b</b><br>\n<code>c</code></p>\n",
		"<script>x</script><p style=x>":       "<p>&lt;script&gt;x&lt;/script&gt;&lt;p style=x&gt;</p>\n",
		"![a](https://x.io/a.png)":            `<p><a href="https://x.io/a.png"` + newTab + "a</a></p>\n",
		"[a](mailto:a@x.io)":                  `<p><a href="mailto:a@x.io"` + newTab + "a</a></p>\n",
		"[a](JavaScript:x) <data:text/html,>": "<p>a (JavaScript:x) data:text/html,</p>\n",
		"[a](/sign-out) [b](//x.io)":          "<p>a (/sign-out) b (//x.io)</p>\n",
		`[a](https://x.io/"onclick="x)`:       `<p><a href="https://x.io/%22onclick=%22x"` + newTab + "a</a></p>\n",
		"```go\na<b\n```":                     `<pre tabindex="0"><code class="language-go">a&lt;b</code></pre>` + "\n",
		"a|b\n-|-:\n1|<i>": "<table tabindex=\"0\">\n<tr><th>a</th><th class=\"align-right\">b</th></tr>\n" +
			"<tr><td>1</td><td class=\"align-right\">&lt;i&gt;</td></tr>\n</table>\n",
	} {
		if got := Page(source); got != want {
			t.Errorf("%q became %q, want %q", source, got, want)
		}
	}
}
