package console

import (
	"testing"

	"github.com/openstation-dev/openstation/internal/testkit"
)

func TestWithCode(t *testing.T) {
	t.Parallel()
	for message, want := range map[string]string{
		"":                       "",
		"run `a` or `b`":         "run <code>a</code> or <code>b</code>",
		"<i> `<b>` and a lone `": "&lt;i&gt; <code>&lt;b&gt;</code> and a lone `",
		"`<script>":              "`&lt;script&gt;",
	} {
		testkit.Equal(t, string(withCode(message)), want)
	}
}

func TestPreviewOfAnAnswerToAnApprovalRequest(t *testing.T) {
	t.Parallel()
	testkit.Equal(t, previewOf("os:deny:0123456789"), "(Deny, in answer to an approval request)")
	testkit.Equal(t, previewOf("os:session:0123456789"), "(Allow, in answer to an approval request)")
	testkit.Equal(t, previewOf("os:deny:  that"), "os:deny: that")
}
