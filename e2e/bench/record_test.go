package bench

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/openstation-dev/openstation/internal/bus"
	"github.com/openstation-dev/openstation/internal/record/query"
	"github.com/openstation-dev/openstation/internal/store"
	"github.com/openstation-dev/openstation/internal/testkit"
	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

const (
	// The small record has 100,000 events, and the large one a million.
	smallRecordDays, largeRecordDays = 8, 80
	whyRounds, auditRounds           = 40, 5
	// indexTimeout is how long serve may take to index the whole record.
	indexTimeout = 10 * time.Minute
)

// BenchmarkRecord compares the commands that read the record, on two records with the same traffic a day.
func BenchmarkRecord(b *testing.B) {
	small, large := serveRecord(b, smallRecordDays), serveRecord(b, largeRecordDays)
	compare := func(name string, taken []samples, want target) {
		results.baseline(name+", 100,000 events", taken[0])
		results.compare(name+", 1,000,000 events", taken[1], taken[0], want)
	}
	once := func(measure func(*recordStation) float64) []samples {
		return []samples{{measure(small)}, {measure(large)}}
	}
	flat := atMost(1.2)

	results.heading("The record, beside serve (ms)")
	compare("index all events", once(func(s *recordStation) float64 { return s.indexing }), target{})
	compare("audit of one day", interleave(auditRounds, small.auditDay, large.auditDay), flat)

	results.heading("NATS messages that are read, where a day has 12,500 events")
	compare("audit of one day", once((*recordStation).messagesForOneDay), flat)

	peaks := map[string][]samples{}
	results.heading("Commands that read all days (ms)")
	lists := []string{"audit", "conversations", "people"}
	for _, name := range lists {
		compare(name, once(func(s *recordStation) float64 {
			run := s.list(name)
			peaks[name] = append(peaks[name], samples{run.peak})
			return run.took
		}), target{})
	}
	results.heading("Peak memory (MiB)")
	for _, name := range lists {
		compare(name, peaks[name], flat)
	}
	servePeaks := func() []samples { return []samples{small.peakMemory(), large.peakMemory()} }
	compare("serve, up to here", servePeaks(), flat)

	results.heading("One message, beside serve (ms)")
	var startUpCPU samples
	startUp := func() float64 {
		run := large.command("version")
		startUpCPU = append(startUpCPU, run.cpu)
		return run.took
	}
	serveCPU := func() float64 { return large.metric("process_cpu_seconds_total") * 1000 }
	before := serveCPU()
	taken := interleave(whyRounds, startUp, small.why, large.why)
	serveCPUPerWhy := (serveCPU() - before) / whyRounds
	results.baseline("version, which only starts the binary", taken[0])
	results.figure("  the command's CPU time", startUpCPU, target{})
	results.figure("why, 100,000 events", taken[1], atMost(100))
	results.figure("why, 1,000,000 events", taken[2], atMost(100))
	results.figure("  the command's CPU time", large.whyCPU, target{})
	results.figure("  serve's mean CPU time", samples{serveCPUPerWhy}, target{})
	compare("serve's peak memory in MiB afterwards", servePeaks(), flat)

	small.stop()
	large.stop()
	results.heading("One message, without serve (ms)")
	compare("why", interleave(whyRounds/2, small.why, large.why), target{})
}

// A recordStation is a station with a generated record.
type recordStation struct {
	*station
	record generatedRecord
	// bus and events are a connection of the benchmark to the server that serve hosts.
	bus    *bus.Bus
	events store.Events
	stop   func()
	// indexing is how many milliseconds serve took to index the record.
	indexing float64
	// whyCPU has the milliseconds of CPU time of each run of why.
	whyCPU samples
}

// A keptRecord is the folder of a NATS server with an indexed record, which the next benchmark uses again.
type keptRecord struct {
	dir    string
	record generatedRecord
	// indexing is how many milliseconds serve took to index the record.
	indexing float64
}

// keptRecords holds the records by their number of days.
var keptRecords = map[int]keptRecord{}

func removeKeptRecords() {
	for _, kept := range keptRecords {
		_ = os.RemoveAll(kept.dir) // There is nowhere to report to.
	}
}

// newRecordStation returns a station with an indexed record of that many days. No process runs.
func newRecordStation(b *testing.B, days int) *recordStation {
	s := &recordStation{station: newStation(b, defaultCap, "spares: 0")}
	s.UseFakeClaude()
	kept, exists := keptRecords[days]
	storage := filepath.Join(s.serverDir(), "jetstream")
	if exists {
		servicetest.Must(b, os.MkdirAll(s.serverDir(), 0o700))
		servicetest.Must(b, os.Rename(filepath.Join(kept.dir, "jetstream"), storage))
	} else {
		s.record = recordOfDays(days)
		s.fillRecord(s.record)
		kept = keptRecord{record: s.record, indexing: s.index()}
		var err error
		kept.dir, err = os.MkdirTemp("", "bench-record")
		servicetest.Must(b, err)
		keptRecords[days] = kept
	}
	b.Cleanup(func() { servicetest.Must(b, os.Rename(storage, filepath.Join(kept.dir, "jetstream"))) })
	s.record, s.indexing = kept.record, kept.indexing
	return s
}

// index runs serve until it has indexed the record, and returns the milliseconds that it took.
func (s *recordStation) index() float64 {
	began := time.Now()
	s.serve()
	defer s.stop()
	for !s.indexed() {
		if time.Since(began) > indexTimeout {
			s.b.Fatal("serve did not index the record")
		}
		time.Sleep(time.Second) // The check reads the whole index, so it must not be frequent.
	}
	return milliseconds(time.Since(began))
}

func serveRecord(b *testing.B, days int) *recordStation {
	s := newRecordStation(b, days)
	s.serve()
	return s
}

// serve starts serve, and connects the benchmark to its server.
func (s *recordStation) serve() {
	b := s.b
	s.process = s.Serve()

	var leave func()
	s.bus, _, leave = s.connect()
	s.stop = sync.OnceFunc(func() {
		leave()
		s.process.Stop()
	})
	b.Cleanup(s.stop)
	stores, err := store.Open(b.Context(), s.bus)
	servicetest.Must(b, err)
	s.events = stores.Events
}

// indexed reports whether the index lacks only the newest block, which is not complete.
func (s *recordStation) indexed() bool {
	const blockEvents = 1000
	blocks, err := s.events.Blocks(s.b.Context())
	servicetest.Must(s.b, err)
	newest := blocks[len(blocks)-1]
	testkit.Equal(s.b, int(newest.Last), s.record.events(), "events in the record")
	return newest.Last-newest.After <= blockEvents
}

// why looks up another turn each time. The turns are far apart, so that the server has not just read them.
func (s *recordStation) why() float64 {
	const stride = 37_987
	number, outcome := (len(s.whyCPU)+1)*stride%s.record.turns(), "Ended: answered"
	if s.record.isRare(number) {
		outcome = "Ended: failed"
	}
	turn := turnID(number)
	run := s.command("why", turn)
	testkit.Contains(s.b, run.output.String(), turn, "Received", "Call 3 returned", outcome, "Delivered")
	s.whyCPU = append(s.whyCPU, run.cpu)
	return run.took
}

func (s *recordStation) middleDay() time.Time { return s.record.start.AddDate(0, 0, s.record.days/2) }

func (s *recordStation) auditDay() float64 {
	date := s.middleDay().Format(time.DateOnly)
	run := s.command("audit", "--json", "--since", date, "--until", date)
	testkit.Equal(s.b, run.output.lines, turnsPerDay*callsPerTurn, "calls of one day")
	return run.took
}

// messagesForOneDay runs the query of `audit` in this process, where its connection counts messages.
func (s *recordStation) messagesForOneDay() float64 {
	before, calls := s.bus.Stats().InMsgs, 0
	filter := query.Filter{Period: query.Period{Since: s.middleDay(), Until: s.middleDay().Add(day)}}
	servicetest.Must(s.b, query.NewReader(s.events).Audit(s.b.Context(), filter, func(query.AuditLine) error {
		calls++
		return nil
	}))
	testkit.Equal(s.b, calls, turnsPerDay*callsPerTurn, "calls of one day")
	return float64(s.bus.Stats().InMsgs - before)
}

// list runs a command that reads all days, and checks that its output is complete.
func (s *recordStation) list(name string) commandRun {
	run := s.watchCommand(true, name, "--json")
	switch name {
	case "audit":
		testkit.Equal(s.b, run.output.lines, s.record.turns()*callsPerTurn, "calls")
	case "conversations":
		testkit.Equal(s.b, run.output.lines, recordConversations, "conversations")
	default:
		testkit.Contains(s.b, run.output.String(), `"people"`)
	}
	return run
}

// A commandRun is a command that has succeeded.
type commandRun struct {
	output *output
	// took and cpu are in milliseconds. peak is the most resident memory, in MiB.
	took, cpu, peak float64
}

// An output counts a command's lines, and keeps only its start.
type output struct {
	start []byte
	lines int
}

func (o *output) Write(data []byte) (int, error) {
	const kept = 64 << 10
	o.start = append(o.start, data[:min(len(data), kept-len(o.start))]...)
	o.lines += bytes.Count(data, []byte("\n"))
	return len(data), nil
}

func (o *output) String() string { return string(o.start) }

func (s *station) command(args ...string) commandRun { return s.watchCommand(false, args...) }

// watchCommand runs openstation to its end. It samples the peak memory from /proc if asked to, because the
// figure that wait reports includes the memory of this process.
func (s *station) watchCommand(sampleMemory bool, args ...string) commandRun {
	s.b.Helper()
	run := commandRun{output: &output{}}
	var log strings.Builder
	cmd := s.Command("openstation", args...)
	cmd.Stdout, cmd.Stderr = run.output, &log
	began := time.Now()
	servicetest.Must(s.b, cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for sampleMemory && len(ended) == 0 {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)) // The command may just have ended.
		if match := peakKiB.FindSubmatch(status); match != nil {
			kibibytes, _ := strconv.ParseFloat(string(match[1]), 64) // It is all digits.
			run.peak = kibibytes / (1 << 10)
		}
		time.Sleep(10 * time.Millisecond)
	}
	if err := <-ended; err != nil || log.Len() > 0 {
		s.b.Fatalf("%s: %v\n%s", args, err, &log)
	}
	run.took = milliseconds(time.Since(began))
	run.cpu = milliseconds(cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime())
	return run
}
