package bench

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"
)

// results is printed once, after the last benchmark.
var results table

func TestMain(m *testing.M) {
	m.Run()
	removeKeptRecords()
	results.print()
}

// samples are measurements of one thing.
type samples []float64

func (s samples) quantile(q float64) float64 {
	return slices.Sorted(slices.Values(s))[int(math.Ceil(q*float64(len(s))))-1]
}

func (s samples) median() float64 { return s.quantile(0.5) }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// interleave takes rounds samples of each measure. The order rotates, so that no measure always
// follows the same one.
func interleave(rounds int, measures ...func() float64) []samples {
	taken := make([]samples, len(measures))
	for round := range rounds {
		for i := range measures {
			next := (round + i) % len(measures)
			taken[next] = append(taken[next], measures[next]())
		}
	}
	return taken
}

// A target bounds a figure. The zero value is no target.
type target struct {
	text  string
	holds func(float64) bool
}

func atMost(limit float64) target {
	return target{fmt.Sprint("<= ", limit), func(v float64) bool { return v <= limit }}
}

func atLeast(limit float64) target {
	return target{fmt.Sprint(">= ", limit), func(v float64) bool { return v >= limit }}
}

func (t target) judge(figure float64) string {
	switch {
	case t.holds == nil:
		return ""
	case t.holds(figure):
		return t.text + " holds"
	}
	return t.text + " MISSED"
}

type table struct{ rows []string }

func (t *table) add(cells ...string) { t.rows = append(t.rows, strings.Join(cells, "\t")) }

func (t *table) heading(text string) { t.add(text, "", "", "", "", "", "") }

// baseline adds a row that later ones are compared to.
func (t *table) baseline(name string, s samples) { t.row(name, s, nil, "") }

// compare adds a row whose median is judged as a multiple of the baseline's.
func (t *table) compare(name string, s, baseline samples, want target) {
	verdict := want.judge(s.median() / baseline.median())
	if verdict != "" {
		verdict = "ratio " + verdict
	}
	t.row(name, s, baseline, verdict)
}

// figure adds a row whose median is judged as it is.
func (t *table) figure(name string, s samples, want target) { t.beside(name, s, nil, want) }

// beside adds a row whose median is judged as it is, and shows a baseline too.
func (t *table) beside(name string, s, baseline samples, want target) {
	t.row(name, s, baseline, want.judge(s.median()))
}

func (t *table) row(name string, s, baseline samples, verdict string) {
	var p95, base, ratio string
	if len(s) >= 20 { // With fewer it would only be the maximum.
		p95 = fmt.Sprintf("%.1f", s.quantile(0.95))
	}
	if baseline != nil {
		base, ratio = fmt.Sprintf("%.1f", baseline.median()), fmt.Sprintf("%.2f", s.median()/baseline.median())
	}
	t.add("  "+name, fmt.Sprint(len(s)), fmt.Sprintf("%.1f", s.median()), p95, base, ratio, verdict)
}

func (t *table) print() {
	if len(t.rows) == 0 {
		return
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(out, "\n\tn\tmedian\tp95\tbaseline\tratio\ttarget\n%s\n\n", strings.Join(t.rows, "\n"))
	_ = out.Flush() // There is nowhere else to report to.
}
