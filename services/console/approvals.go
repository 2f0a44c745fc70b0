package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/approval"
	"github.com/openstation-dev/openstation/internal/chat/command"
	"github.com/openstation-dev/openstation/internal/cli/escape"
	"github.com/openstation-dev/openstation/internal/id"
	"github.com/openstation-dev/openstation/internal/record/query"
	pb "github.com/openstation-dev/openstation/proto/openstation/v1"
)

// approvalsView is the data of the page of requests that wait.
type approvalsView struct {
	Result   *actionResult
	Key      string
	Requests []approvalView
}

type approvalView struct {
	ID, Tool, Requester, Agent, WhoMayAnswer string
	// Call is the whole input. The executor has already written its invisible characters as escapes.
	Call           string
	Opaque         bool
	Asked, Expires time.Time
	AllowedBy      string
	// Turn is set if the viewer may open the request's turn.
	Turn string
	// Answers are those of the viewer's that would count. Refusal says why they cannot allow the call.
	Answers []approvalAnswer
	Refusal string
}

type approvalAnswer struct{ command.Choice }

// Class returns the style of the answer's button.
func (a approvalAnswer) Class() string {
	switch a.Decision {
	case pb.Decision_DECISION_ALLOW_ONCE:
		return "primary"
	case pb.Decision_DECISION_DENY:
		return "danger"
	}
	return ""
}

func (c *console) approvalRequests() approval.Requests {
	return approval.Requests{Store: c.stores, Bus: c.env.Bus}
}

func (c *console) watchApprovals(*request) (<-chan struct{}, func(), error) {
	return c.approvalRequests().Watch("")
}

func (c *console) approvalsPage(r *request) (page, error) {
	open, err := c.approvalRequests().Open(r.Context())
	if err != nil {
		return page{}, err
	}
	view := approvalsView{Key: id.Random()}
	for _, waiting := range open {
		if isAsked(r, waiting) || r.viewer.Admin {
			view.Requests = append(view.Requests, showApproval(r, waiting))
		}
	}
	view.Result, err = c.readResult(r)
	return page{
		template: "approvals", title: "Approvals", section: "/approvals", script: "chat.js", data: view,
		regions: []string{"approvals-waiting"},
	}, err
}

// isAsked reports whether the viewer's person may answer a request. It tries a denial, which every such person
// may give.
func isAsked(r *request, waiting *pb.ApprovalRequest) bool {
	return approval.CheckConsoleAnswer(r.manifest, waiting, r.viewer.Person, pb.Decision_DECISION_DENY) == nil
}

func showApproval(r *request, waiting *pb.ApprovalRequest) approvalView {
	shown := approvalView{
		ID: waiting.Id, Tool: waiting.Tool, Call: waiting.Shown, Opaque: waiting.Opaque,
		Requester: approval.Requester(waiting), Agent: waiting.Turn.Agent, WhoMayAnswer: approval.WhoMayAnswer(waiting),
		Asked: waiting.Asked.AsTime(), Expires: waiting.Expires.AsTime(),
		AllowedBy: strings.Join(approval.Allowers(r.manifest, waiting), ", "),
	}
	if r.viewer.Sees(waiting.Turn.Person) {
		shown.Turn = waiting.Turn.Id
	}
	if r.viewer.Impersonated {
		shown.Refusal = string(approval.ErrViewingAs)
		return shown
	}
	for _, choice := range command.Choices() {
		if err := approval.CheckConsoleAnswer(r.manifest, waiting, r.viewer.Person, choice.Decision); err == nil {
			shown.Answers = append(shown.Answers, approvalAnswer{choice})
		} else if choice.Decision == pb.Decision_DECISION_ALLOW_ONCE {
			shown.Refusal = err.Error()
		}
	}
	return shown
}

// answerApproval sends the bridge what a chat's button would. The bridge alone decides whether it counts.
func (c *console) answerApproval(w http.ResponseWriter, r *request) error {
	var text string
	for _, choice := range command.Choices() {
		if choice.Word == r.PostFormValue("answer") {
			text = choice.ButtonID(r.PathValue("id"))
		}
	}
	if named, _, ok := command.ParseVerdict(text); !ok || named != r.PathValue("id") {
		return fail(http.StatusBadRequest, "An answer needs a request's id, and must be once, session or deny.")
	}
	asked := bridgeRequest(r, text, nil)
	if _, err := c.askBridge(r, asked); err != nil {
		return err
	}
	return redirect(w, r, withResult("/approvals", asked))
}

// decisionsView is the data of the page of past decisions.
type decisionsView struct {
	Decisions []decisionView
	Links     pageLinks
}

type decisionView struct {
	Time                         time.Time
	Tool, Call, Requester, Agent string
	Verdict, Tone, By            string
	Turn                         id.Turn
}

// Preview returns the start of the call's input.
func (d decisionView) Preview() string { return previewOf(strings.Trim(d.Call, "{}")) }

func (c *console) decisionsPage(r *request) (page, error) {
	before, err := requestedCursor(r)
	if err != nil {
		return page{}, err
	}
	found, err := c.recordOf(r).Decisions(r.Context(), before, 0)
	view := decisionsView{Links: linksAround(r, found.Next)}
	for _, call := range found.Items {
		view.Decisions = append(view.Decisions, showDecision(call))
	}
	return page{template: "decisions", title: "Approvals", section: "/approvals", data: view}, err
}

func showDecision(call query.DecidedCall) decisionView {
	shown := decisionView{
		Time: call.AskedAt, Tool: escape.Line(call.Tool), Requester: cmp.Or(call.Person, call.Job, "an unlisted sender"),
		Agent: call.Agent, Turn: call.Turn, Verdict: "Denied", Tone: "bad",
		By: strings.Join(slices.Concat(call.CoApprovers, []string{call.Approver}), ", "),
	}
	var input bytes.Buffer
	if json.Indent(&input, call.Input, "", "  ") == nil && input.String() != "null" {
		shown.Call = escape.JSONExactly(input.String())
	}
	switch {
	case call.Verdict == query.Approved && call.Decision != nil && call.Decision.ForSession:
		shown.Verdict, shown.Tone = "Allowed for the session", "good"
	case call.Verdict == query.Approved:
		shown.Verdict, shown.Tone = "Allowed once", "good"
	case call.Approver == "":
		shown.Verdict, shown.Tone, shown.By = "Not run", "warn", call.Reason
	}
	return shown
}
