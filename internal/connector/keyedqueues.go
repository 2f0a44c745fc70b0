package connector

import "sync"

// KeyedQueues runs the functions that share a key in order, and those of different keys concurrently.
// The zero value is ready for use.
type KeyedQueues struct {
	workers sync.WaitGroup
	mu      sync.Mutex
	waiting map[string][]func() // A key is present for as long as its worker runs.
}

// Add queues run, and starts a worker for the key if it has none. It never blocks.
func (q *KeyedQueues) Add(key string, run func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.waiting == nil {
		q.waiting = map[string][]func(){}
	}
	waiting, hasWorker := q.waiting[key]
	q.waiting[key] = append(waiting, run)
	if !hasWorker {
		q.workers.Go(func() {
			for run := q.next(key); run != nil; run = q.next(key) {
				run()
			}
		})
	}
}

// next removes and returns the key's first function. If there is none, it deletes the key and returns nil.
func (q *KeyedQueues) next(key string) func() {
	q.mu.Lock()
	defer q.mu.Unlock()
	waiting := q.waiting[key]
	if len(waiting) == 0 {
		delete(q.waiting, key)
		return nil
	}
	q.waiting[key] = waiting[1:]
	return waiting[0]
}

// Wait returns once every queued function has run.
func (q *KeyedQueues) Wait() { q.workers.Wait() }
