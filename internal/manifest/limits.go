package manifest

import "fmt"

func (l *Limits) decode(v value) {
	l.Reserved = -1
	v.fields(keys{
		"concurrency":         atLeast(1, &l.Concurrency),
		"reserved":            atLeast(0, &l.Reserved),
		"waiting":             atLeast(0, &l.Waiting),
		"turn_timeout":        into(&l.TurnTimeout, value.duration),
		"messages_per_minute": atLeast(1, &l.MessagesPerMinute),
		"when_busy":           into(&l.WhenBusy, value.whenBusy),
	})
	if l.Reserved < 0 {
		l.Reserved = min(1, l.Concurrency-1)
	}
}

func (e *Executor) decode(v value) {
	v.fields(keys{
		"kind": func(v value) {
			e.Kind = ExecutorKind(v.word())
			if e.Kind != Resident && e.Kind != Oneshot && e.Kind != "" {
				v.fail(fmt.Sprintf("is %q", e.Kind),
					didYouMean(string(e.Kind), []string{string(Resident), string(Oneshot)}))
			}
		},
		"slots":        atLeast(1, &e.Slots),
		"max_warm":     atLeast(0, &e.MaxWarm),
		"spares":       atLeast(0, &e.Spares),
		"idle_timeout": into(&e.IdleTimeout, value.duration),
		"sandbox":      into(&e.Sandbox, value.sandboxMode),
	})
}

// agentConcurrency returns the limits of the agents that have one, or nil if none has.
func agentConcurrency(agents map[string]Agent) (limits map[string]int) {
	for name, agent := range agents {
		if agent.Concurrency == 0 {
			continue
		}
		if limits == nil {
			limits = map[string]int{}
		}
		limits[name] = agent.Concurrency
	}
	return limits
}
