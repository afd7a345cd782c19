package turn

import "sync/atomic"

// ForEach calls do for each number below n, in no order, on up to so many workers. It stops when a call fails.
func ForEach(workers, n int, do func(worker, i int) error) error {
	var taken atomic.Int64
	var q Queue
	return q.Run(min(workers, n), func(worker int) error {
		for q.Err() == nil {
			i := int(taken.Add(1)) - 1
			if i >= n {
				break
			}
			if err := do(worker, i); err != nil {
				return err
			}
		}
		return nil
	})
}
