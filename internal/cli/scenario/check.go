package scenario

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/openstation-dev/openstation/internal/chat/notice"
	"github.com/openstation-dev/openstation/internal/chat/reply"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// A Failure is an expectation that was not met.
type Failure struct {
	Line    int // zero for the scenario as a whole
	Message string
}

// A result is what a turn did.
type result struct {
	outcome      *pb.Outcome
	reachedModel bool
	changed      []string
	root         string
	requests     []*pb.ApprovalRequest
	// told has the outcome of each of the turn's answers. It is empty if the turn made no request.
	told []*pb.Outcome
}

func (t Turn) check(r result) (failures []Failure) {
	for i, answer := range t.Answers {
		if i == len(r.told) {
			failures = append(failures, answer.check(nil)...)
			break
		}
		failures = append(failures, answer.check(r.told[i])...)
	}
	want := t.Expect
	fail := func(key, got, wanted string) {
		failures = append(failures, Failure{
			Line:    cmp.Or(want.lines[key], t.line),
			Message: fmt.Sprintf("%s, after %q\n  want: %s\n  got:  %s", key, cmp.Or(t.Send, t.Run), wanted, got),
		})
	}
	if got, wanted := notice.Name(r.outcome.Status), cmp.Or(want.Outcome, "answered"); got != wanted {
		fail("outcome", fmt.Sprintf("%s, with the reply %q", got, r.outcome.Text), wanted)
	}
	if want.Agent != nil && *want.Agent != r.outcome.Agent {
		fail("agent", cmp.Or(r.outcome.Agent, "no agent"), *want.Agent)
	}
	if want.ReachesModel != nil && *want.ReachesModel != r.reachedModel {
		fail("reaches_model", strconv.FormatBool(r.reachedModel), strconv.FormatBool(*want.ReachesModel))
	}
	if want.Requests != nil && *want.Requests != len(r.requests) {
		fail("requests", strconv.Itoa(len(r.requests)), strconv.Itoa(*want.Requests))
	}
	for _, list := range []struct {
		key  string
		want *List
		got  []string
	}{
		{"allowed", want.Allowed, r.calls(false)},
		{"refused", want.Refused, r.calls(true)},
		{"asked", want.Asked, r.asked()},
		{"changed", want.Changed, r.changed},
		{"buttons", want.Buttons, each(r.outcome.Buttons, (*pb.Button).GetId)},
		{"files", want.Files, each(r.outcome.Files, (*pb.File).GetName)},
	} {
		if list.want != nil && !pairUp(*list.want, list.got) {
			fail(list.key, show(list.got), show(*list.want))
		}
	}
	shown, silent := reply.ForPeople(r.outcome), !reply.ShouldSend(r.outcome)
	if silent {
		shown = "" // The outcome of a run that said NO_REPLY keeps its text for the record.
	}
	if want.Silent != nil && *want.Silent != silent {
		fail("silent", fmt.Sprintf("%t, with the reply %q", silent, shown), strconv.FormatBool(*want.Silent))
	}
	for _, text := range want.Reply {
		if !strings.Contains(shown, text) {
			fail("reply", strconv.Quote(shown), fmt.Sprintf("text that holds %q", text))
		}
	}
	for _, file := range slices.Sorted(maps.Keys(want.Contains)) {
		content, err := fs.ReadFile(os.DirFS(r.root), path.Clean(file))
		for _, text := range want.Contains[file] {
			if wanted := fmt.Sprintf("%s to hold %q", file, text); err != nil {
				fail("contains", "no such file", wanted)
			} else if !bytes.Contains(content, []byte(text)) {
				fail("contains", fmt.Sprintf("%.400q", content), wanted)
			}
		}
	}
	return failures
}

// calls formats the turn's calls as Tool(target), with paths relative to the workspace.
func (r result) calls(refused bool) (calls []string) {
	for _, c := range r.outcome.Calls {
		if c.Refused != refused {
			continue
		}
		if target := strings.ReplaceAll(c.Target, r.root+"/", ""); target != "" {
			calls = append(calls, c.Tool+"("+target+")")
		} else {
			calls = append(calls, c.Tool)
		}
	}
	return calls
}

// asked returns the approvers of all the turn's requests, each once.
func (r result) asked() (people []string) {
	for _, request := range r.requests {
		people = append(people, request.Approvers...)
	}
	return slices.Compact(slices.Sorted(slices.Values(people)))
}

// pairUp reports whether each pattern can be given a value of its own, with no
// value left over.
func pairUp(patterns, values []string) bool {
	if len(patterns) != len(values) {
		return false
	}
	// This is bipartite matching. A pattern takes a free value, or a value whose
	// current pattern can be assigned another one.
	owner := slices.Repeat([]int{-1}, len(values))
	var assign func(pattern int, tried []bool) bool
	assign = func(pattern int, tried []bool) bool {
		for i, value := range values {
			if tried[i] || !matches(patterns[pattern], value) {
				continue
			}
			tried[i] = true
			if owner[i] < 0 || assign(owner[i], tried) {
				owner[i] = pattern
				return true
			}
		}
		return false
	}
	for pattern := range patterns {
		if !assign(pattern, make([]bool, len(values))) {
			return false
		}
	}
	return true
}

func matches(pattern, value string) bool {
	expression := strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")
	return regexp.MustCompile(`(?s)^` + expression + `$`).MatchString(value)
}

func each[T any](items []T, name func(T) string) (names []string) {
	for _, item := range items {
		names = append(names, name(item))
	}
	return names
}

func show(list []string) string {
	return cmp.Or(strings.Join(each(list, strconv.Quote), ", "), "none")
}
