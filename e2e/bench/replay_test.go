package bench

import (
	"context"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/openstation-dev/openstation/internal/testkit/servicetest"
)

// A replay holds the requests that serve has sent to its stores, and sends them again to a NATS server in
// this process. Its CPU time is a lower bound for a turn's, because none of OpenStation's code runs.
type replay struct {
	*station
	js            jetstream.JetStream
	writes, reads []*nats.Msg
}

// newReplay collects the requests of cpuTurns turns. It then stops serve, and hosts its stores.
func newReplay(s *station, idle chan *chat) *replay {
	b := s.b
	b.Helper()
	const readPrefix = "$JS.API.STREAM.MSG.GET."
	listener, js, leave := s.connect()
	subjects := []string{readPrefix + ">"}
	streams := js.ListStreams(b.Context())
	for info := range streams.Info() {
		subjects = append(subjects, info.Config.Subjects...)
	}
	servicetest.Must(b, streams.Err())

	seen := make(chan *nats.Msg, 100*cpuTurns)
	for _, subject := range subjects {
		_, err := listener.ChanSubscribe(subject, seen)
		servicetest.Must(b, err)
	}
	servicetest.Must(b, listener.Flush())
	s.cpuPerTurn(idle, cpuTurns)
	servicetest.Must(b, listener.Flush())
	leave()
	s.process.Stop()

	r := &replay{station: s}
	for len(seen) > 0 {
		if request := <-seen; strings.HasPrefix(request.Subject, readPrefix) {
			r.reads = append(r.reads, request)
		} else {
			r.writes = append(r.writes, request)
		}
	}
	_, r.js, _ = s.connect()
	return r
}

// writeCPU returns the milliseconds of CPU time that a turn's writes take. It leaves out their headers,
// because the conditions in them no longer hold.
func (r *replay) writeCPU() float64 {
	return r.measure(r.writes, func(ctx context.Context, write *nats.Msg) error {
		_, err := r.js.Publish(ctx, write.Subject, write.Data)
		return err
	})
}

// readCPU returns the milliseconds of CPU time that a turn's reads take. It decodes no answer.
func (r *replay) readCPU() float64 {
	return r.measure(r.reads, func(ctx context.Context, read *nats.Msg) error {
		_, err := r.js.Conn().RequestWithContext(ctx, read.Subject, read.Data)
		return err
	})
}

func (r *replay) measure(requests []*nats.Msg, send func(context.Context, *nats.Msg) error) float64 {
	before := r.ownCPU()
	all, ctx := errgroup.WithContext(r.b.Context())
	all.SetLimit(writersAtOnce)
	for _, request := range requests {
		all.Go(func() error { return send(ctx, request) })
	}
	servicetest.Must(r.b, all.Wait())
	return milliseconds(r.ownCPU()-before) / cpuTurns
}

// ownCPU returns the user and system time that this process has used.
func (r *replay) ownCPU() time.Duration {
	var usage syscall.Rusage
	servicetest.Must(r.b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
