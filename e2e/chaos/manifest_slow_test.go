//go:build slow

package chaos

import (
	"fmt"
	"slices"
	"strings"

	fake "github.com/openstation-dev/openstation/e2e/fake/telegram"
)

const (
	// Each executor has slots for the whole cap, so only the permits keep it. The rate limit is high because
	// ada writes in half of the conversations.
	manifestStart = `name: chaos
connectors: {telegram: {token: %q, api_url: %q}}
limits: {concurrency: %d, waiting: 256, messages_per_minute: 100000}
executor: {spares: %d, max_warm: 32}
`
	askingAgent = `  %s:
    allow: [Skill, "mcp__station__*"]
    when_busy: %s
    ask: ["Bash(deploy:*)"]
    approvers: [%s]
    approval: {self: false, direct: true, needed: %d, timeout: %s, deliver: {connector: telegram, chat: %d}}
`
	// gatedAgent is the agent whose gate the faults break.
	gatedAgent = "gated"
)

// These groups have no conversation of the plan.
const (
	// deliverChat gets a copy of every request.
	deliverChat int64 = -900
	// gatedChat reaches the gatedAgent, and admits only ada.
	gatedChat int64 = -901
	// closedChat admits only ada, and unroutedChat admits nobody. Strangers write in both.
	closedChat   int64 = -902
	unroutedChat int64 = -903
)

var people = []string{ada, bob, cy, dan}

// idOf returns a listed person's id, which is also that of their DM.
func idOf(person string) int64 { return int64(501 + slices.Index(people, person)) }

// chatOf is a group, since there each reply names the message that it answers.
func chatOf(conversation int) int64 { return int64(-1000 - conversation) }

func agentName(mode string, needed int) string { return fmt.Sprintf("%s-%d", mode, needed) }

func manifestFor(telegram *fake.Server, d deployment) string {
	yaml := fmt.Sprintf(manifestStart, fake.Token, telegram.URL, d.concurrency, d.spares) + "people:\n"
	for _, person := range people {
		yaml += fmt.Sprintf("  %s: {telegram: %d}\n", person, idOf(person))
	}
	yaml += "agents:\n  " + gatedAgent + ": {allow: [Skill]}\n"
	for _, mode := range modes {
		yaml += fmt.Sprintf("  %s: {allow: [Skill], when_busy: %s}\n", agentName(mode, 0), mode)
		for needed := 1; needed <= 2; needed++ {
			yaml += fmt.Sprintf(askingAgent, agentName(mode, needed), mode, strings.Join(approvers, ", "), needed,
				timeoutFor(needed), deliverChat)
		}
	}
	yaml += "routes:\n"
	for _, chat := range []int64{gatedChat, closedChat} {
		yaml += fmt.Sprintf("  - {connector: telegram, chat: %d, people: [ada], agent: %s}\n", chat, gatedAgent)
	}
	for c := range d.conversations() {
		yaml += fmt.Sprintf("  - {connector: telegram, chat: %d, anyone: true, agent: %s}\n",
			chatOf(c), agentName(modeOf(c), neededIn(c)))
	}
	return yaml
}
