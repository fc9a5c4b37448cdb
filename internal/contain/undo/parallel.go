package undo

import (
	"cmp"
	"sync"
	"sync/atomic"
)

// inParallel calls do with each number below n, roughly in order, and stops at an error.
func inParallel(n int, do func(i int) error) error {
	const workers = 8 // more than the processors, since on a cold cache they wait for the disk
	var next atomic.Int64
	errs := make([]error, max(1, min(n, workers)))
	work := func(worker int) {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			if errs[worker] = do(i); errs[worker] != nil {
				next.Store(int64(n))
			}
		}
	}
	var others sync.WaitGroup
	for worker := 1; worker < len(errs); worker++ {
		others.Go(func() { work(worker) })
	}
	work(0)
	others.Wait()
	return cmp.Or(errs...)
}
