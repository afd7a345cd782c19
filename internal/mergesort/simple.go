package mergesort

import (
	"cmp"
	"context"
	"iter"
)

// Add adds a row, and keeps neither slice. Call it from one goroutine, and do not mix it with
// builders: it uses them itself, to sort and spill in the background.
func (s *Sorter) Add(key, payload []byte) error {
	if s.feeder == nil {
		if err := s.checkOpen(); err != nil {
			return err
		}
		s.feeder = newFeeder(s)
	}
	f := s.feeder
	if len(f.current.entries) > 0 && !f.current.holds(1, len(key)+len(payload)) {
		if err := f.rotate(); err != nil {
			return err
		}
	}
	return f.current.Add(key, payload)
}

// A feeder fills one builder while the others are flushed. It takes them in rotation, so that none
// runs far ahead of one that is slow.
type feeder struct {
	sorter          *Sorter
	current         *Builder
	first, sequence int64 // its first stretch, and how many came since
	builders        []*Builder
	flushed         []chan error // each builder's last flush, unless it is current
}

func newFeeder(s *Sorter) *feeder {
	f := &feeder{sorter: s, first: s.next}
	for i := range s.plan.Workers {
		f.builders, f.flushed = append(f.builders, s.NewBuilder()), append(f.flushed, make(chan error, 1))
		if i > 0 {
			f.flushed[i] <- nil
		}
	}
	f.current = f.builders[0]
	f.current.Begin(f.first)
	return f
}

func (f *feeder) index() int { return int(f.sequence % int64(len(f.builders))) }

func (f *feeder) flush(b *Builder) (err error) {
	defer f.sorter.remember(&err)
	return guard(b.Flush)
}

func (f *feeder) rotate() error {
	full, flushed := f.current, f.flushed[f.index()]
	f.sorter.background.Go(func() { flushed <- f.flush(full) })
	f.sequence++
	err := <-f.flushed[f.index()]
	f.current = f.builders[f.index()]
	f.current.Begin(f.first + f.sequence)
	return err
}

// finish closes all builders. A nil feeder has none.
func (f *feeder) finish() error {
	if f == nil {
		return nil
	}
	err := f.flush(f.current)
	for i, b := range f.builders {
		if b != f.current {
			err = cmp.Or(<-f.flushed[i], err)
		}
		b.release()
	}
	f.sorter.feeder = nil
	return err
}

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

// A relay passes the ranges of a merge, in order, to one goroutine.
type relay struct {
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

// relay starts the merge. prepare, if not nil, sees each range on its worker first.
func (s *Sorter) relay(prepare func(*Range) error) *relay {
	l := &relay{sorter: s, ranges: make(chan *Range), done: make(chan struct{}), stop: make(chan struct{})}
	if l.err = s.endInput(false); l.err != nil {
		l.stopped, l.drained = true, true
		return l
	}
	s.result = l
	s.background.Go(func() {
		defer close(l.ranges)
		l.err = guard(func() error {
			return s.mergeAll(func(r *Range) error { return l.send(r, prepare) })
		})
	})
	return l
}

func (l *relay) send(r *Range, prepare func(*Range) error) error {
	if prepare != nil {
		if err := prepare(r); err != nil {
			return err
		}
	}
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

// next returns the next range, or nil and what ended the merge.
func (l *relay) next() (*Range, error) {
	if l.drained {
		return nil, l.err
	} else if l.stopped {
		return nil, errClosed
	}
	if l.held {
		l.done <- struct{}{}
	}
	var r *Range
	if r, l.held = <-l.ranges; !l.held {
		l.drained = true
		return nil, l.err
	}
	return r, nil
}

func (l *relay) close() {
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
	relay   *relay
	current *Range
	row     int
	err     error
}

// Iter ends the input and returns an iterator that stands before the first row.
func (s *Sorter) Iter() *Iterator {
	l := s.relay(nil)
	l.reader = &Iterator{relay: l}
	return l.reader
}

// Next moves to the next row, and reports whether there is one. Check Err when there is not.
func (it *Iterator) Next() bool {
	if it.row++; it.current == nil || it.row >= it.current.Len() {
		it.row = 0
		it.current, it.err = it.relay.next()
	}
	return it.current != nil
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

// Err returns what stopped Next, or nil at the end of the result.
func (it *Iterator) Err() error { return it.err }

// Close stops the merge. Closing the sorter does that too.
func (it *Iterator) Close() { it.relay.close() }
