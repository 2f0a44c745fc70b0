package reply

import (
	"strings"
	"testing"

	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

func TestPeopleSeeEarlierTextButNotNarration(t *testing.T) {
	t.Parallel()
	short, long := strings.Repeat("é", 199), strings.Repeat("é", 200)
	for _, c := range []struct{ earlier, closing, shown string }{
		{short, long, long},
		{short + "\n", long, long},
		{short, short, short + "\n\n" + short},
		{long, long, long + "\n\n" + long},
		{"two\nlines", long, "two\nlines\n\n" + long},
		{"```sh\nls", "Done.", "```sh\nls\n```\n\nDone."},
		{"Which?", "```send-buttons\na|A\n```", "Which?\n\n" + OnlyButtons},
		{"Here.", "```send-files\na\n```", "Here."},
	} {
		r := Parse(c.earlier, c.closing)
		if shown := ForPeople(&pb.Outcome{Text: r.Text, Earlier: r.Earlier}); shown != c.shown {
			t.Errorf("%q and then %q show %q, want %q", c.earlier, c.closing, shown, c.shown)
		}
		if all := Earlier(r.Earlier); all != strings.TrimSpace(c.earlier) {
			t.Errorf("a program gets %q of %q", all, c.earlier)
		}
	}
}
