package agg

import (
	"bytes"
	"cmp"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/op/agg/slab"
	"github.com/xsort/xsort/internal/op/agg/state"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/turn"
)

// Rows in key order come in segments, each a turn: the chunks of sorted input, or the ranges of a merge.
// A segment's first and last group may go on in its neighbours, and the groups between are its own:
//
//	| first | inner inner ... inner | last |
//
// A worker reduces the first group on its own, and writes the inner groups to its buffer. When it gets
// the turn, it merges the first into the carry, the group that earlier segments left open; the carry is
// written if it ends here; the buffer follows; and the last group becomes the carry. Only the carry has
// room for a large group or a long row, so a worker that meets one takes the turn early and feeds the
// carry directly.

// A batch is consecutive rows of a segment. Each kind of reducer uses its own fields.
type batch struct {
	keys [][]byte
	long bool

	rows    *state.Rows // or else:
	records [][]byte
	stored  *source.Batch // where the records come from, if that is a file
	wait    func() error  // waits for the segment's turn

	texts, orders [][]byte // whole rows, and their keys of --order-by
	pos           []uint64
}

// A reducer turns groups into output. It has at most one open group.
type reducer interface {
	// extend adds rows to the open group, whose key is given.
	extend(key []byte, b *batch, from, to int) error
	// finish writes the open group.
	finish(key []byte) error
	// whole writes the groups between each two of the bounds. None is open.
	whole(b *batch, bounds []int) error
	// moveTo adds the open group to that of the carry, and forgets it.
	moveTo(carry reducer, key []byte) error
	// full reports whether the open group should go to the carry.
	full() bool
	close()
}

// An outlet takes what reducers write, in the order of the turns.
type outlet interface {
	Begin(turn.Waiter)
	End() error
}

// A role says what a reducer is for.
type role uint8

const (
	firstGroup  role = iota // writes nothing
	innerGroups             // and the last
	carryGroup
)

// A lane is a reducer with the key of its open group.
type lane struct {
	reducer
	open   bool
	key    []byte
	keys   slab.Buffer
	bounds []int
}

func (l *lane) start(key []byte) (err error) {
	l.key, err = l.keys.Room(l.keys.Start(), len(key))
	l.key, l.open = append(l.key, key...), true
	return err
}

// end writes the open group, if there is one.
func (l *lane) end() error {
	if !l.open {
		return nil
	}
	l.open = false
	defer l.keys.Start()
	return l.finish(l.key)
}

// run returns where the keys from a row on first differ from that of the open group.
func (l *lane) run(keys [][]byte, from int) int {
	if bytes.Equal(keys[len(keys)-1], l.key) {
		return len(keys)
	}
	for bytes.Equal(keys[from], l.key) {
		from++
	}
	return from
}

// feed takes the rows of a batch from the given one on, and writes each group that they end.
func (l *lane) feed(b *batch, from int) error {
	keys := b.keys
	if l.open {
		to := l.run(keys, from)
		if to > from {
			if err := l.extend(l.key, b, from, to); err != nil || to == len(keys) {
				return err
			}
		}
		if err := l.end(); err != nil {
			return err
		}
		from = to
	}
	if l.bounds = groupBounds(l.bounds, keys, from); len(l.bounds) > 1 {
		if err := l.whole(b, l.bounds); err != nil {
			return err
		}
	}
	last := l.bounds[len(l.bounds)-1]
	if err := l.start(keys[last]); err != nil {
		return err
	}
	return l.extend(l.key, b, last, len(keys))
}

// groupBounds lists the rows, from the given one on, at which a group starts.
func groupBounds(bounds []int, keys [][]byte, from int) []int {
	if cap(bounds) < len(keys)+1 {
		bounds = make([]int, len(keys)+1)
	}
	bounds = bounds[:len(keys)+1]
	bounds[0] = from
	n := 1
	for i := from + 1; i < len(keys); i++ {
		bounds[n] = i
		n += differ(keys[i-1], keys[i])
	}
	return bounds[:n]
}

// absorb takes over another lane's open group, which follows this one's or continues it.
func (l *lane) absorb(other *lane) error {
	if !other.open {
		return nil
	}
	if !l.open || !bytes.Equal(l.key, other.key) {
		if err := cmp.Or(l.end(), l.start(other.key)); err != nil {
			return err
		}
	}
	other.open = false
	return other.moveTo(l.reducer, l.key)
}

// A stream is the state that the segments share.
type stream struct {
	carry   lane
	out     outlet // the carry's
	workers []*worker
}

// A worker takes one segment at a time.
type worker struct {
	stream       *stream
	first, inner lane
	out          outlet
	turn         turn.Waiter
	settled      bool // it has the turn, and the first group is in the carry
	pastFirst    bool
	direct       bool // it feeds the carry

	batch          batch
	keys, payloads [slab.MaxStep][]byte
	_              [64]byte // keeps the next worker off these cache lines
}

// newStream makes the reducers of each worker and of the carry. Their permit waits for the turn.
func newStream[O outlet](env *job.Env, newOutlet func() O, newReducer func(r role, out O, permit func() error) (reducer, error)) (*stream, error) {
	var failure error
	newLane := func(r role, out O, permit func() error) lane {
		made, err := newReducer(r, out, permit)
		failure = cmp.Or(failure, err)
		return lane{reducer: made, keys: slab.Buffer{Arena: env.Memory, Permit: permit}}
	}
	carryOut := newOutlet()
	s := &stream{out: carryOut, carry: newLane(carryGroup, carryOut, func() error { return nil })}
	for range env.Workers {
		out := newOutlet()
		w := &worker{stream: s, out: out}
		w.batch.wait = func() error { return w.turn.Wait() }
		w.first, w.inner = newLane(firstGroup, out, w.batch.wait), newLane(innerGroups, out, w.Wait)
		s.workers = append(s.workers, w)
	}
	if failure != nil {
		s.close()
		return nil, failure
	}
	return s, nil
}

// end writes the last group.
func (s *stream) end() error {
	s.out.Begin(nil)
	return cmp.Or(s.carry.end(), s.out.End())
}

func (s *stream) close() {
	lanes := []*lane{&s.carry}
	for _, w := range s.workers {
		lanes = append(lanes, &w.first, &w.inner)
	}
	for _, l := range lanes {
		l.keys.Start()
		l.close()
	}
}

// segment does one segment, whose batches fill hands to w.add. After an error in the input, it still
// writes the groups before that.
func (w *worker) segment(t turn.Waiter, fill func() error) error {
	w.turn, w.settled, w.pastFirst, w.direct = t, false, false, false
	w.out.Begin(w)
	err := fill()
	if !w.direct {
		if earlier := w.handOver(); earlier != nil {
			return earlier
		}
	}
	if w.Wait() != nil {
		return cmp.Or(err, w.Wait())
	}
	return cmp.Or(w.stream.out.End(), err)
}

// Wait waits for the turn, and then writes all that comes before the inner groups.
func (w *worker) Wait() error {
	if err := w.turn.Wait(); err != nil || w.settled {
		return err
	}
	w.settled = true
	s := w.stream
	s.out.Begin(nil)
	if err := s.carry.absorb(&w.first); err != nil || !w.pastFirst {
		return err
	}
	return cmp.Or(s.carry.end(), s.out.End())
}

// handOver writes the inner groups, and leaves the open group with the carry.
func (w *worker) handOver() error {
	if err := cmp.Or(w.Wait(), w.out.End()); err != nil {
		return err
	}
	w.direct = true
	w.stream.out.Begin(nil)
	return w.stream.carry.absorb(&w.inner)
}

func (w *worker) add(b *batch) error {
	if !w.direct && (b.long || w.first.full() || w.inner.full()) {
		if err := w.handOver(); err != nil {
			return err
		}
	}
	switch {
	case w.direct:
		return w.stream.carry.feed(b, 0)
	case w.pastFirst:
		return w.inner.feed(b, 0)
	case !w.first.open:
		if err := w.first.start(b.keys[0]); err != nil {
			return err
		}
	}
	to := w.first.run(b.keys, 0)
	if to > 0 {
		if err := w.first.extend(w.first.key, b, 0, to); err != nil || to == len(b.keys) {
			return err
		}
	}
	w.pastFirst = true
	return w.inner.feed(b, to)
}

// fromInput feeds the stream with sorted input. prepare fills a worker's batch.
func (s *stream) fromInput(in *source.Input, prepare func(worker int, from *source.Batch, b *batch) error) error {
	return in.Each(func(worker int, c *source.Chunk) error {
		w := s.workers[worker]
		return w.segment(c, func() error {
			return c.Each(func(from *source.Batch) error {
				b := &w.batch
				b.long = isLong(from) || from.Opaque != nil && len(from.Keys[0][0]) > text.BatchBytes
				if err := prepare(worker, from, b); err != nil {
					return err
				}
				return w.add(b)
			})
		})
	})
}

// fromMerge feeds the stream with the result of a sort. prepare fills a worker's batch.
func (s *stream) fromMerge(sorter *mergesort.Sorter, prepare func(worker int, keys, payloads [][]byte, b *batch)) error {
	return sorter.Merge(func(r *mergesort.Range) error {
		w := s.workers[r.Worker()]
		return w.segment(r, func() error {
			for from := 0; from < r.Len(); {
				n := r.Rows(from, w.keys[:], w.payloads[:])
				for start := 0; start < n; {
					end, size := start, 0
					for ; end < n && size <= text.BatchBytes; end++ {
						size += len(w.keys[end]) + len(w.payloads[end])
					}
					w.batch.long = size > 2*text.BatchBytes
					prepare(r.Worker(), w.keys[start:end], w.payloads[start:end], &w.batch)
					if err := w.add(&w.batch); err != nil {
						return err
					}
					start = end
				}
				from += n
			}
			return nil
		})
	})
}
