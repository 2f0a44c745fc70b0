package review

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/openstation-dev/openstation/internal/gate"
	"github.com/openstation-dev/openstation/internal/manifest"
)

// approval says who answers an agent's requests, where and for how long. It returns nothing for an agent
// that has neither `ask` nor `approval`.
func (w reviewer) approval(agent string) []string {
	if !w.Manifest.ConfiguresApproval(agent) {
		return nil
	}
	a := w.Manifest.Agents[agent]
	who := fmt.Sprintf("needs %d of %s", a.Approval.Needed, strings.Join(a.Approvers, ", "))
	if a.Approval.Self {
		who += "; an approver may allow their own request"
	} else {
		who += "; the requester's own answer does not count"
	}
	howLong := "times out after " + shortDuration(a.Approval.Timeout)
	if a.Approval.Remember {
		howLong += "; a call can be allowed for the session"
	} else {
		howLong += "; a call is allowed only once"
	}
	return []string{who, w.requestPlaces(a), howLong}
}

func (w reviewer) requestPlaces(a manifest.Agent) string {
	places := []string{"in the conversation"}
	if w.Manifest.Console != nil {
		places = append(places, "in the console")
	}
	var direct []string
	for _, approver := range a.Approvers {
		if to, reachable := w.Manifest.DirectChat(approver); a.Approval.Direct && reachable {
			direct = append(direct, approver+" on "+to.Connector)
		}
	}
	if len(direct) > 0 {
		places = append(places, "by DM to "+strings.Join(direct, ", "))
	}
	if to := a.Approval.Deliver; to != nil {
		places = append(places, "in "+to.Chat+" on "+to.Connector)
	}
	return "is requested " + strings.Join(places, "; ")
}

// shortDuration writes a duration without the zero units at its end.
func shortDuration(d time.Duration) string {
	switch {
	case d%time.Hour == 0:
		return strings.TrimSuffix(d.String(), "0m0s")
	case d%time.Minute == 0:
		return strings.TrimSuffix(d.String(), "0s")
	}
	return d.String()
}

// isRefusedAsk reports whether r is an ask rule from a settings file that the agent's ask list leaves out.
// Claude asks about its calls, and the executor then refuses them.
func (w reviewer) isRefusedAsk(agent string, r gate.Rule) bool {
	list := w.Manifest.Agents[agent].Ask
	return r.Effect == gate.Ask && list != nil && !slices.Contains(list, r.Text)
}

// askWarnings reports the ask rules that do not lead to a request in every case.
func (w reviewer) askWarnings(agent string) (warnings manifest.Problems) {
	rs := w.EffectiveRules(agent)
	rs = slices.Concat(rs, w.SkillGrants(rs))
	for _, r := range rs.With(gate.Ask) {
		if w.isRefusedAsk(agent, r) {
			warnings = append(warnings, r.Problem(
				fmt.Sprintf("%s is not under `ask` of agent %s, so its calls are refused unless that list covers them",
					r.Text, agent), "add the rule to `ask` in the manifest, or make it a deny rule"))
		}
		grant, found := w.GrantAround(r, rs)
		if !r.InAskList || !found || rs.Overrule(r) {
			continue
		}
		way := "writing the file with a shell redirect"
		if r.Tool == "Bash" {
			way = "spelling the command in another way"
		}
		warnings = append(warnings, r.Problem(
			fmt.Sprintf("agent %s can avoid the request for %s by %s, which %s allows", agent, r.Text, way, grant.Text),
			"narrow the grant so that it does not overlap the ask rule"))
	}
	return warnings
}
