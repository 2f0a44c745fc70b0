package slack

import "sync"

// queues runs jobs of one key in order, and those of different keys at once.
// The zero value is ready for use.
type queues struct {
	jobs sync.WaitGroup
	mu   sync.Mutex
	last map[string]chan struct{} // closed when the key's latest job is done
}

// add never blocks.
func (q *queues) add(key string, job func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.last == nil {
		q.last = map[string]chan struct{}{}
	}
	previous, done := q.last[key], make(chan struct{})
	q.last[key] = done
	q.jobs.Go(func() {
		if previous != nil {
			<-previous
		}
		job()
		close(done)
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.last[key] == done {
			delete(q.last, key)
		}
	})
}

func (q *queues) wait() { q.jobs.Wait() }
