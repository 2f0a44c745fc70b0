package erase

import (
	"regexp"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/openstation-dev/openstation/internal/lazy"
	"github.com/openstation-dev/openstation/internal/markdown"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// approverLists match the platform's sentences that name approvers. The groups of each are the text before
// the names, the names, and the text after them.
var approverLists = []*lazy.Regexp{
	lazy.Compile(`(?m)(^Allowed (?:once|for this session) by |needs approval, and was denied by )(.+)(\.$)`),
	lazy.Compile(`(?m)(^Denied by )(.+)(\.$)`),
	lazy.Compile(`(?m)(^- Who may answer: )(.+)($)`),
	lazy.Compile(`(waiting for )(.+?)( to approve a call to )`),
}

// rename returns the pseudonym for the person's name, and any other name as it is.
func (p *Plan) rename(name string) string {
	if name != "" && name == p.who.name {
		return p.pseudonym
	}
	return name
}

func (p *Plan) renameAll(names []string) (renamed []string) {
	for _, name := range names {
		renamed = append(renamed, p.rename(name))
	}
	return renamed
}

// renameApprover replaces the person's name where the platform has listed them as an approver. It leaves the
// rest of the text alone, because a name can also be an ordinary word.
func (p *Plan) renameApprover(text string) string {
	name, escaped := p.who.name, markdown.Escape(p.who.name)
	if name == "" || !strings.Contains(text, name) && !strings.Contains(text, escaped) {
		return text
	}
	item := regexp.MustCompile(`(^|^any \d+ of |, | and | or )(?:` + regexp.QuoteMeta(name) + `|` +
		regexp.QuoteMeta(escaped) + `)($|, | and | or )`)
	for _, list := range approverLists {
		text = list.ReplaceAllStringFunc(text, func(sentence string) string {
			parts := list.FindStringSubmatch(sentence)
			return parts[1] + item.ReplaceAllString(parts[2], "${1}"+p.pseudonym+"${2}") + parts[3]
		})
	}
	return text
}

// namesApprover reports whether renameApprover would change a text.
func (p *Plan) namesApprover(text string) bool { return p.renameApprover(text) != text }

// withApproverRenamed returns an event with the pseudonym wherever it names the person as an approver. If it
// does not name them, it returns the event itself.
func (p *Plan) withApproverRenamed(event *pb.Event) *pb.Event {
	if event.GetAsked() == nil && event.GetDecided() == nil && !p.namesApprover(event.GetReturned().GetResult()) &&
		!p.namesApprover(event.GetEnded().GetOutcome().GetText()) {
		return event
	}
	kept := proto.CloneOf(event)
	switch kind := kept.Kind.(type) {
	case *pb.Event_Asked:
		kind.Asked.Approvers = p.renameAll(kind.Asked.Approvers)
	case *pb.Event_Decided:
		kind.Decided.Approver = p.rename(kind.Decided.Approver)
		kind.Decided.CoApprovers = p.renameAll(kind.Decided.CoApprovers)
	case *pb.Event_Returned:
		kind.Returned.Result = p.renameApprover(kind.Returned.Result)
	case *pb.Event_Ended:
		kind.Ended.Outcome.Text = p.renameApprover(kind.Ended.Outcome.Text)
	}
	return kept
}
