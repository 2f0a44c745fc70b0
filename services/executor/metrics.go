package executor

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// The ways in which a turn can come by its process.
const (
	startWarm  = "warm"
	startSpare = "spare"
	startCold  = "cold"
)

type metrics struct {
	starts, cost, refused *prometheus.CounterVec
}

func newMetrics(registry prometheus.Registerer, sessions *sessions, spares *spares) metrics {
	factory := promauto.With(registry)
	counter := func(name, help, label string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	}
	factory.NewGaugeFunc(
		prometheus.GaugeOpts{Name: "openstation_warm_processes", Help: "Processes that wait for their session's next turn."},
		func() float64 { return float64(len(sessions.warm())) })
	factory.NewGaugeFunc(
		prometheus.GaugeOpts{Name: "openstation_spare_processes", Help: "Processes that are ready for a new session's first turn."},
		func() float64 { return float64(spares.count()) })
	m := metrics{
		starts:  counter("openstation_executor_starts_total", "Turns by the state of the process that they began in.", "start"),
		cost:    counter("openstation_cost_usd_total", "What turns have cost, in US dollars.", "agent"),
		refused: counter("openstation_tool_calls_refused_total", "Tool calls that a gate or an approver refused.", "agent"),
	}
	for _, start := range []string{startWarm, startSpare, startCold} {
		m.starts.WithLabelValues(start)
	}
	return m
}
