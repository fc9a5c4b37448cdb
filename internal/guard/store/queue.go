package store

import (
	"slices"
	"sync"
)

// A commit carries so many records at most, and stops growing at so many bytes.
const (
	maxBatch      = 64
	maxBatchBytes = 4 << 20
)

// queue gathers the records that arrive during a commit for the next one. The
// chain admits one writer at a time, so this is what lets many sessions run at once.
type queue struct {
	mu      sync.Mutex
	waiting []*link
	busy    bool
	last    string // the session of the last record that was taken
}

// add reports whether the caller has to flush.
func (q *queue) add(l *link) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, l)
	wasBusy := q.busy
	q.busy = true
	return !wasBusy
}

// hasSeveralSessions reports whether sessions are taking turns. One that is alone has nobody to wait for.
func (q *queue) hasSeveralSessions() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.waiting[0].session != q.last
}

func (q *queue) take() []*link {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := 0
	for size := 0; n < min(len(q.waiting), maxBatch) && size < maxBatchBytes; n++ {
		size += len(q.waiting[n].record)
	}
	batch := slices.Clone(q.waiting[:n])
	q.last = batch[n-1].session
	q.waiting = slices.Delete(q.waiting, 0, n)
	return batch
}

// more reports whether the caller has to flush again.
func (q *queue) more() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.busy = len(q.waiting) > 0
	return q.busy
}
