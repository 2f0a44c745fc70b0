package chaos

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/e2e/stack"
	"github.com/openstation-dev/openstation/internal/testkit"
)

const (
	// firstRestart comes before all other faults, so that the requests which wait through it were made in calm times.
	firstRestart = 4 * time.Second
	// closingConversations is how many conversations go on after the last fault.
	closingConversations = 24
	// conversationLifetime is short enough for most turns of a long run to find a warm process, which costs
	// less CPU than a new one.
	conversationLifetime = time.Minute
)

// modes are the values of when_busy.
var modes = []string{"refuse", "queue", "steer"}

func modeOf(conversation int) string { return modes[conversation%len(modes)] }

// sentFiles has the size of each file that an answer can name. The largest takes several chunks in NATS.
var sentFiles = []int{100, 5_000, 300_000}

func sentFile(i int) string { return fmt.Sprintf("out/file%d.txt", i) }

// A plan is all that a seed decides for one deployment. How it interleaves is up to the machine.
type plan struct {
	posts [][]post // by conversation
	// closing holds two rounds of posts, by conversation, which are sent after the last fault. They have
	// every kind of message, so that faults cannot leave a kind unchecked.
	closing [2][][]post
	// faults are by member. The last entry has the workspace's.
	faults [][]plannedFault
	// restarts are those of every process at once.
	restarts []plannedFault
}

// A post is a message, to be sent no sooner than at.
type post struct {
	at   time.Duration
	text string
	// An immediate post is sent after the last without waiting for its reply. It waits only for the delay
	// or, with duringLast, until the last has reached claude.
	immediate, duringLast bool
	delay                 time.Duration
	// A redelivered post is handed to the connector again once it is answered.
	redelivered bool
	// fromOther is set if a second person in the group sends it.
	fromOther bool
	// ask is set if the text makes a call that needs approval.
	ask *plannedAsk
}

func (p *post) setAsk(ask *plannedAsk) {
	p.ask = ask
	p.text += fmt.Sprintf(" %s:%s wait:100", ask.word, ask.name)
	if ask.script == allowsSession {
		p.text += " again:" + ask.name
	}
}

// A plannedFault is a fault to inject, starting no sooner than at.
type plannedFault struct {
	at, lasts time.Duration
	action    action
	// awaitsEffect makes the fault last until the process has noticed it, if that takes longer.
	awaitsEffect bool
}

type planner struct {
	*rand.Rand
	deployment
	asks askPlanner
}

func newPlan(seed uint64, d deployment) plan {
	random := rand.New(rand.NewPCG(seed, uint64(len(d.members))))
	pl := &planner{Rand: random, deployment: d, asks: askPlanner{random: random}}
	p := plan{faults: pl.planFaults()}
	for c, n := 0, d.conversations(); c < n; c++ {
		p.posts = append(p.posts, pl.planPosts(c, (d.messages+n-1-c)/n))
	}
	for c := range closingConversations {
		p.closing[0] = append(p.closing[0], pl.planBusyClosing(c))
		p.closing[1] = append(p.closing[1], planContentClosing(c))
	}
	for i := range d.restarts {
		p.restarts = append(p.restarts, plannedFault{
			at:     firstRestart + time.Duration(i)*d.span/time.Duration(d.restarts),
			action: []action{restart, kill}[(seed+uint64(i))%2],
		})
	}
	return p
}

func (pl *planner) between(least, most time.Duration) time.Duration {
	return least + time.Duration(pl.Int64N(int64(most-least)))
}

func (pl *planner) oneIn(n int) bool { return pl.IntN(n) == 0 }

// aroundLease returns a time that is somewhat shorter or longer than a lease.
func (pl *planner) aroundLease() time.Duration {
	return time.Duration(float64(pl.between(10*time.Second, 22*time.Second)) * pl.timeScale)
}

func (pl *planner) planPosts(c, count int) (posts []post) {
	var free time.Duration // when the conversation's last request ends
	lifetime := min(pl.span, conversationLifetime)
	slot, start := lifetime/time.Duration(count), time.Duration(0)
	if c >= closingConversations {
		start = (pl.span - lifetime) * time.Duration(c) / time.Duration(pl.conversations())
	}
	for i := range count {
		work := pl.between(0, pl.work)
		if pl.oneIn(20 * pl.askOneIn) { // The turn is long enough to need its lease renewed.
			work = pl.aroundLease()
		}
		immediateOneIn := 2
		if modeOf(c) == "refuse" {
			immediateOneIn = 12
		}
		next, name := post{
			at:          start + time.Duration(i)*slot + pl.between(0, slot),
			text:        fmt.Sprintf("%d/%d wait:%[3]d tool wait:%[3]d", c, i, work.Milliseconds()/2),
			immediate:   i > 0 && pl.oneIn(immediateOneIn),
			fromOther:   pl.oneIn(5),
			redelivered: pl.oneIn(20),
		}, fmt.Sprintf("r%d-%d", c, i)
		if next.immediate && pl.oneIn(2) {
			next.delay = pl.between(0, pl.work)
		}
		next.text += pl.planContent(name, neededIn(c) > 0 && !next.fromOther)

		// Requests end within the span, or the run would take much longer.
		switch begins := max(next.at, free); {
		case neededIn(c) == 0:
		case i == 0 && c < closingConversations:
			// These wait through the first restart. Only they may outlast the span.
			next.at = pl.between(0, firstRestart/2)
			next.setAsk(pl.asks.first(c, name))
			free = next.ask.lasts
		case pl.oneIn(pl.askOneIn):
			if ask := pl.asks.next(c, name, pl.span-begins); ask != nil {
				next.setAsk(ask)
				free = begins + ask.lasts
			}
		}
		posts = append(posts, next)
	}
	return posts
}

// planContent returns the words that make an answer long, add a file to it, or make further calls.
func (pl *planner) planContent(name string, fromAda bool) (words string) {
	if pl.oneIn(15) {
		words += fmt.Sprint(" lines:", 45+pl.IntN(100))
	} else if pl.oneIn(300) {
		words += " lines:450"
	}
	if pl.oneIn(15) {
		words += " file:" + sentFile(pl.IntN(len(sentFiles)))
	}
	if fromAda && pl.oneIn(15) {
		words += " remind:" + name
	}
	if fromAda && pl.oneIn(20) {
		words += " ungranted:" + name
	}
	return words
}

// planBusyClosing plans a request that is decided at once, or a message that arrives during a turn.
func (pl *planner) planBusyClosing(c int) []post {
	first := post{text: fmt.Sprintf("%d/end0", c)}
	if neededIn(c) > 0 {
		first.setAsk(pl.asks.quick(c, fmt.Sprintf("r%d-end", c)))
		return []post{first}
	}
	first.text += " wait:1500 tool wait:1000 tool"
	return []post{first, {text: fmt.Sprintf("%d/end1 tool", c), immediate: true, duringLast: true}}
}

func planContentClosing(c int) []post {
	words := fmt.Sprintf("lines:%d file:%s", []int{100, 450}[c/2%2], sentFile(c%len(sentFiles)))
	if neededIn(c) > 0 {
		words = fmt.Sprintf("remind:r%d-end ungranted:r%[1]d-end", c)
	}
	return []post{{text: fmt.Sprintf("%d/end2 %s", c, words)}}
}

// planFaults plans rounds, each of which has every kind of fault in a new order.
func (pl *planner) planFaults() [][]plannedFault {
	targets := append(slices.Clone(pl.members), workspaceKind)
	faults := make([][]plannedFault, len(targets))
	const begin = firstRestart + time.Second
	slot := (pl.span - begin) / time.Duration(pl.faults)
	var round []int
	for i := range pl.faults {
		if len(round) == 0 {
			round = pl.Perm(len(pl.kinds))
		}
		kind := pl.kinds[round[0]]
		next := plannedFault{
			at: begin + time.Duration(i)*slot + pl.between(0, slot), lasts: pl.between(0, 4*time.Second),
			action: kind.Action, awaitsEffect: i < len(pl.kinds),
		}
		if kind.Action != restart && pl.oneIn(4) {
			next.lasts = pl.aroundLease()
		}
		// A fault of NATS can excuse any failed turn, so the first third of the run has none.
		if kind.Kind == stack.NATS {
			next.at = pl.span/3 + next.at*2/3
		}
		target := pl.IntN(len(targets))
		for targets[target] != kind.Kind {
			target = pl.IntN(len(targets))
		}
		// The first round spreads its faults evenly, so that no member's faults make a short run long.
		for other, k := range targets {
			if next.awaitsEffect && k == kind.Kind && len(faults[other]) < len(faults[target]) {
				target = other
			}
		}
		faults[target], round = append(faults[target], next), round[1:]
	}
	for _, planned := range faults {
		slices.SortFunc(planned, func(a, b plannedFault) int { return cmp.Compare(a.at, b.at) })
	}
	return faults
}

func TestTheSeedDecidesThePlan(t *testing.T) {
	d := short.deployments()[0]
	if one := newPlan(1, d); !reflect.DeepEqual(one, newPlan(1, d)) || reflect.DeepEqual(one, newPlan(2, d)) {
		t.Error("it does not")
	}
}

func TestAPlanHasItsSizeAndEveryKindOfFault(t *testing.T) {
	for _, s := range []size{short, longSize(1234, 57, time.Minute), longSize(fullMessages, fullFaults, fullSpan)} {
		var messages, faults int
		for _, d := range s.deployments() {
			p, kinds := newPlan(shortSeed, d), map[faultKind]bool{}
			messages += len(slices.Concat(p.posts...))
			for i, target := range append(slices.Clone(d.members), workspaceKind) {
				for _, f := range p.faults[i] {
					faults, kinds[faultKind{target, f.action}] = faults+1, true
				}
			}
			testkit.Equal(t, len(kinds), len(d.kinds), "the kinds of fault in "+d.name)
		}
		testkit.Equal(t, []int{messages, faults}, []int{s.messages, s.faults}, "the messages and faults")
	}
}
