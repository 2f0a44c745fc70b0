package scripted

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func FuzzCutHistory(f *testing.F) {
	for _, seed := range []string{"", "messages", `\`, `\"`, `"}]`, `{"messages":[{"a`, `{"messages":[{}]`, "]}["} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		cutHistory([]byte(text)) // no input may panic

		q := quote(text)
		first, second := `{"content":`+q+`}`, `{"content":[{"messages":[`+q+`]}]}`
		before, after := `{"model":`+q+`,"tools":[{"messages":[{}]}], "messages" : [`, `],"system":[`+q+`]}`
		messages, rest := cutHistory([]byte(before + first + " , " + second + after))
		if diff := cmp.Diff([]json.RawMessage{[]byte(first), []byte(second)}, messages); diff != "" {
			t.Error(diff)
		}
		if string(rest) != before+after {
			t.Errorf("the rest is %s", rest)
		}
	})
}
