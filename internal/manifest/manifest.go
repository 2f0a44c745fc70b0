// Package manifest reads openstation.yaml: who may talk to which agent, over
// which channel, and within which limits.
package manifest

import "time"

// FileName is the manifest's name in the root of a workspace.
const FileName = "openstation.yaml"

// Operator is the person behind the terminal and the embedding API. The name
// is reserved: a manifest cannot list it under people.
const Operator = "operator"

// GatePath returns the path of an agent's gate, relative to the workspace.
func GatePath(agent string) string { return ".claude/settings." + agent + ".json" }

// Manifest is a validated openstation.yaml with its defaults filled in. It is
// never modified after loading, so it may be shared between goroutines.
type Manifest struct {
	Name    string
	Env     map[string]Template
	EnvFile string // as written: it may start with ~/
	// Timezone is the time zone of the people and schedules that have none of their own. It defaults to UTC.
	Timezone *time.Location

	Roles  map[string]Rules
	Agents map[string]Agent
	People map[string]Person
	Groups map[string][]string // each group's members
	Routes []Route
	// Admins are the people who are told when a stranger asks for access or a budget
	// runs low. They see everything in the console. WrittenAdmins is the same list before
	// its groups were expanded.
	Admins, WrittenAdmins []string

	Connectors      Connectors
	InboundHandlers []InboundHandler // bridge.inbound
	Schedules       map[string]Schedule
	Triggers        map[string]Trigger
	Transcribe      *Transcribe // nil if voice notes are not transcribed
	Console         *Console    // nil if the workspace has no web console

	Limits    Limits
	Executor  Executor
	Record    Record
	Retention Retention

	positions  positions
	firstAgent string
	ignored    ignoredKeys
	// otherSecrets are the secret variables of connectors and triggers that
	// were in the file at some point since it was opened, but are not in force.
	otherSecrets []string
	// formerAgentVariables are the variables that an agent's env referred to at
	// some point since the file was opened.
	formerAgentVariables []string
	// revokedTokens are the people who have had an HTTP token since the file was
	// opened, and have none that works now.
	revokedTokens []string
}

// Rules are permission rules in Claude's own syntax. A list is nil when its key
// was left out, and empty when it was written with nothing in it.
type Rules struct {
	Allow []string
	Deny  []string
}

// Agent points at Claude's files and says what the agent may do.
type Agent struct {
	Definition string // workspace-relative path of the agent file; optional
	Role       string
	// Allow and Deny add to the role's rules. As in Rules, nil means left out.
	Allow, Deny []string
	// Approvers are people, and perhaps the operator. WrittenApprovers is the same
	// list before its groups were expanded.
	Approvers, WrittenApprovers []string
	// Ask holds the rules for the calls that are put to the approvers. If it is
	// nil, every call that no rule allows or denies is put to them.
	Ask      []string
	Approval Approval

	Env         map[string]Template // for this agent alone; it overrides the manifest's Env
	Sandbox     Sandbox
	Budget      Budget
	WhenBusy    WhenBusy // empty unless the agent overrides the limits
	Concurrency int      // zero unless the agent has a limit of its own
}

// Budget caps spending per UTC day, per UTC month and per turn. A nil cap is no cap.
type Budget struct {
	DailyUSD   *float64
	MonthlyUSD *float64
	TurnUSD    *float64
}

// Person holds one person's ids, budget and time zone.
type Person struct {
	IDs      map[string][]string // by connector; mail addresses are in lower case
	Budget   Budget
	Timezone *time.Location // nil if the person has none of their own; see [Manifest.TimezoneOf]
}

// Route sends the messages that match all of its conditions to an agent.
type Route struct {
	// People is WrittenPeople with its groups expanded. It is also empty when the
	// route names only empty groups, so use NamesPeople to test for the condition.
	People, WrittenPeople []string

	Connectors []string
	Chats      []string
	Direct     bool
	Anyone     bool

	// Agents are all the agents that the route reaches, whether it has the key `agent` or `agents`.
	// Agent is the first of them, which answers unless the sender chooses another.
	Agents []string
	Agent  string
}

// NamesPeople reports whether only the route's People can match it.
func (r Route) NamesPeople() bool { return len(r.WrittenPeople)+len(r.People) > 0 }

// An InboundHandler answers messages that start with one of its prefixes, in
// place of the agent. Exactly one of Reply and Run is set.
type InboundHandler struct {
	Prefixes []string
	Reply    string
	Run      []string
	Sandbox  Sandbox // for Run
}

// Job is what schedules and triggers share: a background turn, and where its
// reply goes.
type Job struct {
	Agent   string
	Message string
	Deliver *Destination // nil: the reply is only recorded
	// Resume makes a reply to the delivered post continue the session of the run. It needs Deliver.
	Resume bool
}

// Destination is a chat on a connector. For email, Chat is an address.
type Destination struct {
	Connector string
	Chat      string
}

// Schedule runs a job by the clock.
type Schedule struct {
	Cron     string
	Timezone *time.Location // defaults to the manifest's
	// When is a program and its arguments. If it is set, the job runs only when the program prints something.
	When    []string
	Sandbox Sandbox // for When
	Job
}

// Trigger runs a job when a webhook arrives.
type Trigger struct {
	Secret Template
	// Cooldown is the least time between two runs. Webhooks that arrive within it share one later run.
	Cooldown time.Duration
	Job
}

// Limits bound the whole workspace, across all of its processes.
type Limits struct {
	Concurrency       int
	Reserved          int
	Waiting           int
	TurnTimeout       time.Duration
	MessagesPerMinute int
	WhenBusy          WhenBusy // empty unless the manifest sets it
	// AgentConcurrency repeats the Concurrency of each agent that has one.
	AgentConcurrency map[string]int
}

// ExecutorKind says how long a claude process lives.
type ExecutorKind string

// The executor kinds.
const (
	Resident ExecutorKind = "resident" // a process per session
	Oneshot  ExecutorKind = "oneshot"  // a process per turn
)

// Executor bounds each executor process.
type Executor struct {
	Kind        ExecutorKind
	Slots       int
	MaxWarm     int
	Spares      int
	IdleTimeout time.Duration
	Sandbox     SandboxMode
}
