package mergesort

import (
	"context"
	"iter"

	"github.com/xsort/xsort/internal/swar"
)

// All ends the input and yields each key and payload in order, valid until the next. Check Err afterwards.
func (s *Sorter) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, payload []byte) bool) {
		it := s.Iter()
		defer it.Close()
		for it.Next() && yield(it.Key(), it.Payload()) {
		}
		s.err = it.Err()
	}
}

// Err returns what ended All early, if anything but the caller did.
func (s *Sorter) Err() error { return s.err }

// A Relay passes the ranges of a merge, in order, to one goroutine.
type Relay struct {
	sorter  *Sorter
	ranges  chan *Range
	done    chan struct{} // the receiver has finished with a range
	stop    chan struct{}
	stopped bool
	held    bool
	drained bool
	reader  *Iterator // if there is one
	err     error     // set before ranges is closed
}

// Relay ends the input and starts the merge. prepare sees each range on its worker first.
func (s *Sorter) Relay(prepare func(*Range)) *Relay {
	l := &Relay{sorter: s, ranges: make(chan *Range), done: make(chan struct{}), stop: make(chan struct{})}
	l.err = s.endInput(false)
	if l.err != nil {
		l.stopped, l.drained = true, true
		return l
	}
	s.result = l
	s.background.Go(func() {
		defer close(l.ranges)
		l.err = guard(func() error {
			return s.mergeAll(func(r *Range) error {
				prepare(r)
				return l.send(r)
			})
		})
	})
	return l
}

func (l *Relay) send(r *Range) error {
	if err := r.Wait(); err != nil {
		return err
	}
	select {
	case l.ranges <- r:
	case <-l.stop:
		return context.Canceled
	}
	// Not even a cancelled context may free the rows while the receiver reads them.
	select {
	case <-l.done:
		return nil
	case <-l.stop:
		return context.Canceled
	}
}

// Next returns the next range, valid until the next call, or nil and what ended the merge.
func (l *Relay) Next() (*Range, error) {
	if l.drained {
		return nil, l.err
	} else if l.stopped {
		return nil, errClosed
	}
	if l.held {
		l.done <- struct{}{}
	}
	r, held := <-l.ranges
	l.held = held
	if !held {
		l.drained = true
		return nil, l.err
	}
	return r, nil
}

// Close stops the merge.
func (l *Relay) Close() {
	if l.reader != nil {
		l.reader.current = nil
	}
	if !l.stopped {
		l.stopped = true
		close(l.stop)
		l.sorter.cancel()
		l.sorter.background.Wait()
	}
}

// An Iterator pulls the result row by row, while the workers merge ahead of it. It serves one goroutine.
type Iterator struct {
	relay    *Relay
	current  *Range
	row      int
	prepared []int // for each worker, the rows of its range that the caller has no need to read
	err      error
}

// Iter ends the input and returns an iterator that stands before the first row.
func (s *Sorter) Iter() *Iterator { return s.IterPrepared(func(*Range) int { return 0 }) }

// IterPrepared is Iter for a caller that works on each range's first rows on the range's worker. prepare returns their number.
func (s *Sorter) IterPrepared(prepare func(*Range) (rows int)) *Iterator {
	it := &Iterator{prepared: make([]int, s.plan.MergeWorkers)}
	it.relay = s.Relay(func(r *Range) { it.prepared[r.worker] = prepare(r) })
	it.relay.reader = it
	return it
}

// Prepared reports whether prepare has taken the current row, and gives the range's worker and the row's index.
func (it *Iterator) Prepared() (worker, row int, ok bool) {
	return it.current.worker, it.row, it.row < it.prepared[it.current.worker]
}

// Next moves to the next row, and reports whether there is one. Check Err when there is not.
func (it *Iterator) Next() bool {
	it.row++
	if it.current == nil || it.row >= it.current.Len() {
		it.row = 0
		it.current, it.err = it.relay.Next()
	}
	if it.current == nil {
		return false
	}
	if it.row%batchRows == 0 && it.row >= it.prepared[it.current.worker] {
		it.prefetch()
	}
	return true
}

// prefetch starts the next rows on their way from the cache of the worker that merged them.
func (it *Iterator) prefetch() {
	var batch rowBatch
	n := it.current.Rows(it.row, batch.keys[:], batch.payloads[:])
	swar.Prefetch(batch.keys[:n])
	swar.Prefetch(batch.payloads[:n])
}

// Key returns the current key, valid until the next call of Next.
func (it *Iterator) Key() []byte {
	if it.current == nil {
		return nil
	}
	return it.current.Key(it.row)
}

// Payload returns the current payload, valid until the next call of Next.
func (it *Iterator) Payload() []byte {
	if it.current == nil {
		return nil
	}
	return it.current.Payload(it.row)
}

// Same reports whether the current row has the key of the row before it.
func (it *Iterator) Same() bool { return it.current != nil && it.current.Same(it.row) }

// Err returns what stopped Next, or nil at the end of the result.
func (it *Iterator) Err() error { return it.err }

// Close stops the merge. Closing the sorter does that too.
func (it *Iterator) Close() { it.relay.Close() }
