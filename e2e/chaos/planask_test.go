package chaos

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// timeoutFor returns how long a request waits for that many approvers. Only those that need one approver
// are left to expire. The others must outlast a restart of every process, however long that takes.
func timeoutFor(needed int) time.Duration {
	if needed == 1 {
		return 30 * time.Second
	}
	return time.Hour
}

// The people of the manifest. Ada is an approver who also sends messages, and dan is no approver.
const (
	ada = "ada"
	bob = "bob"
	cy  = "cy"
	dan = "dan"
	// sender stands for whoever sent the message that asks.
	sender = "sender"
)

var approvers = []string{ada, bob, cy}

// neededIn returns how many approvers must allow a call in a conversation, or 0 if its agent has none.
func neededIn(conversation int) int { return []int{1, 0, 2, 0}[conversation%4] }

// A script is what the approvers do about a request.
type script string

const (
	allows         script = "allow"
	allowsSession  script = "allow for the session"
	allowsTwice    script = "one approver allows twice"
	denies         script = "deny, then allow"
	staysSilent    script = "silence"
	stops          script = "stop, then allow"
	allowsAndStops script = "allow, then stop"
)

// scripts has each script as often as a round of requests uses it.
var scripts = []script{allows, allows, allows, allowsSession, allowsTwice, denies, staysSilent, stops, allowsAndStops}

// The fake claude's words for a call that needs approval. Only the first kind of call can be parked.
const (
	askAlone      = "ask"
	askInSubagent = "subagent-ask"
	askInParallel = "parallel-ask"
)

// A plannedAsk is a call that needs approval, and what people do about its request.
type plannedAsk struct {
	word, name string
	script     script
	// steps are in the order of their times.
	steps []step
	// lasts is how long the request stays open if no fault delays it.
	lasts time.Duration
	// afterRestart is set if the steps begin only after the first restart of every process.
	afterRestart bool
}

func (a plannedAsk) command() string { return "deploy " + a.name }

// A step is one person's act, some time after the request has appeared in its group.
type step struct {
	after  time.Duration
	person string
	act    act
	place  place
}

// An askPlanner plans requests in rounds, each of which has all the scripts in a new order.
type askPlanner struct {
	random *rand.Rand
	round  []script
}

// thinking is the longest that the approvers take, unless they stay silent.
const thinking = 20 * time.Second

// first plans the request of a conversation's first message. Some of these expire, and some are allowed
// only after the first restart.
func (p *askPlanner) first(conversation int, name string) *plannedAsk {
	switch conversation % 8 {
	case 0:
		return new(p.plan(staysSilent, askAlone, name, neededIn(conversation), thinking))
	case 2:
		ask := p.plan(allows, askAlone, name, neededIn(conversation), thinking/4)
		ask.afterRestart = true
		return &ask
	}
	return p.next(conversation, name, timeoutFor(1))
}

// quick plans a request that is decided within a few seconds.
func (p *askPlanner) quick(conversation int, name string) *plannedAsk {
	s, word := []script{allows, allowsSession, denies, allows}[conversation/2%4], askAlone
	if s == allows {
		word = []string{askInSubagent, askInParallel}[conversation/4%2]
	}
	if conversation%12 == 0 {
		s, word = stops, askAlone
	}
	ask := p.plan(s, word, name, neededIn(conversation), time.Second)
	if s == allowsSession {
		ask.steps[len(ask.steps)-1].place = inDeliverChat
	}
	return &ask
}

// next plans a request that stays open for no longer than limit. It returns nil if no script fits.
func (p *askPlanner) next(conversation int, name string, limit time.Duration) *plannedAsk {
	if len(p.round) == 0 {
		p.round = slices.Clone(scripts)
		p.random.Shuffle(len(p.round), func(i, j int) { p.round[i], p.round[j] = p.round[j], p.round[i] })
	}
	words := []string{askAlone, askAlone, askAlone, askAlone, askInSubagent, askInParallel}
	word := words[p.random.IntN(len(words))]
	// The round's own scripts come first. If none of them fits, the approvers allow the call.
	for i, s := range append(slices.Clone(p.round), allows) {
		// A /stop drops queued messages without a reply to each, so it is sent only where none can be queued.
		if (s == stops || s == allowsAndStops) && modeOf(conversation) != "refuse" {
			continue
		}
		if ask := p.plan(s, word, name, neededIn(conversation), thinking); ask.lasts <= limit {
			if i < len(p.round) {
				p.round = slices.Delete(p.round, i, i+1)
			}
			return &ask
		}
	}
	return nil
}

func (p *askPlanner) plan(s script, word, name string, needed int, thinking time.Duration) plannedAsk {
	ask := plannedAsk{word: word, name: name, script: s}
	var now time.Duration
	add := func(within time.Duration, person string, a act) {
		now += time.Duration(p.random.Int64N(int64(within)))
		where := inGroup
		if person == bob || person == cy {
			where = []place{inGroup, inDM, inDM, inDeliverChat}[p.random.IntN(4)]
		}
		ask.steps = append(ask.steps, step{after: now, person: person, act: a, place: where})
	}
	button := pressAllow
	if s == allowsSession {
		button = pressSession
	}
	allow := func(within time.Duration) {
		for _, person := range []string{bob, cy}[:needed] {
			add(within/time.Duration(needed), person, button)
		}
	}
	if s == staysSilent || p.random.IntN(2) == 0 {
		add(time.Second, sender, pressAllow)
		add(time.Second, dan, pressAllow)
	}
	switch s {
	case allows, allowsSession:
		allow(thinking)
	case allowsTwice:
		add(thinking, bob, pressAllow)
		add(time.Second, bob, pressAllow)
		if needed > 1 {
			now += 3 * time.Second
			add(time.Second, cy, pressDeny)
		}
	case denies:
		add(thinking, cy, pressDeny)
		allow(time.Second)
	case stops:
		add(thinking, dan, sendStop)
		allow(time.Second)
	case allowsAndStops:
		allow(thinking)
		add(100*time.Millisecond, dan, sendStop)
	case staysSilent:
	}
	ask.lasts = now
	if s == staysSilent {
		ask.lasts = timeoutFor(needed)
	}
	return ask
}

func TestTheShortPlanHasEveryKindOfRequest(t *testing.T) {
	missing := map[string]bool{askAlone: true, askInSubagent: true, askInParallel: true}
	for _, s := range scripts {
		missing[string(s)] = true
	}
	for _, d := range short.deployments() {
		for _, p := range slices.Concat(newPlan(shortSeed, d).posts...) {
			if p.ask != nil {
				delete(missing, p.ask.word)
				delete(missing, string(p.ask.script))
			}
		}
	}
	if len(missing) > 0 {
		t.Errorf("the plan lacks %v", missing)
	}
}
