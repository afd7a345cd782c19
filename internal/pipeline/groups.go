package pipeline

import (
	"cmp"

	"github.com/xsort/xsort/internal/distsort"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/swar"
	"github.com/xsort/xsort/internal/turn"
)

// A GroupStream takes rows in key order, gives each group of equal keys to a [Reducer], and keeps the reducers'
// output in order. T is what an operator wants to know of a batch's rows besides their keys.
//
// The rows come in segments, each a turn: the chunks of sorted input, or the ranges of a merge. A segment's
// first and last group may go on in its neighbours, and the groups between are its own:
//
//	| first | inner inner ... inner | last |
//
// A worker reduces the first group apart, and writes the inner groups to its buffer. When it gets the turn,
// it adds the first group to the carry, which is the group that earlier segments left open. The carry is written
// if it ends there, the buffer follows, and the last group becomes the carry. A segment that is known to start
// and end between keys needs none of this.
//
// Only the carry has room for a large group or a long row. A worker that meets one takes the turn early, and
// feeds the carry directly.
type GroupStream[T any] struct {
	carry    openGroup[T]
	carryOut Outlet
	workers  []*groupWorker[T]
}

// A GroupBatch is consecutive rows of a segment, text.BatchRows at most.
type GroupBatch[T any] struct {
	Keys [][]byte
	Rows T
	// Long says that only the carry has room for the rows.
	Long bool
	// Wait waits for the segment's turn.
	Wait func() error
}

// A Reducer turns groups into output. It serves one goroutine at a time, and has at most one open group.
type Reducer[T any] interface {
	// Extend adds some rows to the open group, whose key is given.
	Extend(key []byte, b *GroupBatch[T], from, to int) error
	// Finish writes the open group, and forgets it.
	Finish(key []byte) error
	// Whole writes the groups between each two of the bounds. None is open.
	Whole(b *GroupBatch[T], bounds []int) error
	// MoveTo adds the open group to that of the carry's reducer, and forgets it.
	MoveTo(carry Reducer[T], key []byte) error
	// Full reports whether the open group should go to the carry before the next batch.
	// A reducer that cannot work on part of a group holds the rows, and says so when it has no room for more.
	Full() bool
	Close()
}

// An Outlet takes what reducers write, and passes it on in the order of the turns. A sink.Writer is one.
type Outlet interface {
	Begin(turn.Waiter)
	End() error
}

// A Role says which groups a reducer gets.
type Role uint8

// The roles.
const (
	FirstGroup  Role = iota // must not write: its rows may follow others of the group
	InnerGroups             // and the start of the last
	CarriedGroup
)

// GroupConfig says how to make a GroupStream.
type GroupConfig[T any, O Outlet] struct {
	Workers int
	// LongRows has room for the key of the carry.
	LongRows *mem.Scope
	// NewOutlet is called for each worker, and for the carry.
	NewOutlet func() O
	// NewReducer is given the outlet to write to, and a function that waits until it may use the memory of the carry.
	NewReducer func(role Role, out O, permit func() error) (Reducer[T], error)
}

// GroupWorkerHeap is what a GroupStream takes for each worker: the lists of a batch, and two keys of usual length.
const GroupWorkerHeap = 32 << 10

// NewGroupStream makes the reducers of each worker and of the carry. Close it afterwards.
func NewGroupStream[T any, O Outlet](c GroupConfig[T, O]) (*GroupStream[T], error) {
	var failure error
	newGroup := func(role Role, out O, permit func() error) openGroup[T] {
		reducer, err := c.NewReducer(role, out, permit)
		failure = cmp.Or(failure, err)
		return openGroup[T]{reducer: reducer, keyBuffer: mem.Buffer{Scope: c.LongRows, Permit: permit}}
	}
	carryOut := c.NewOutlet()
	s := &GroupStream[T]{carryOut: carryOut, carry: newGroup(CarriedGroup, carryOut, func() error { return nil })}
	for range mem.Apart(c.Workers) {
		out := c.NewOutlet()
		w := &groupWorker[T]{stream: s, out: out}
		w.batch.Wait = func() error { return w.turn.Wait() }
		w.first = newGroup(FirstGroup, out, w.batch.Wait)
		w.inner = newGroup(InnerGroups, out, w.Wait)
		s.workers = append(s.workers, w)
	}
	if failure != nil {
		s.Close()
		return nil, failure
	}
	return s, nil
}

// FromInput feeds the stream with sorted input. prepare sets Keys and Rows of a worker's batch, and may set Long.
func (s *GroupStream[T]) FromInput(in *source.Input, prepare func(worker int, from *source.Batch, b *GroupBatch[T]) error) error {
	return in.Each(func(worker int, c *source.Chunk) error {
		w := s.workers[worker]
		return w.run(segment{turn: c, continuesKey: true, splitsKey: true}, func() error {
			return c.Each(func(from *source.Batch) error {
				w.batch.Long = IsLong(from)
				if err := prepare(worker, from, &w.batch); err != nil {
					return err
				}
				return w.add(&w.batch)
			})
		})
	})
}

// IsLong reports whether a batch is a long row, for which only the holder of the turn has room.
func IsLong(b *source.Batch) bool {
	last := b.Len() - 1
	return b.LongValues || len(b.Rows[last]) > text.BatchBytes || b.Opaque != nil && len(b.Keys[0][last]) > text.BatchBytes
}

// MergedBatchBytes is the most that the keys and payloads of a batch from a merge take, unless it is Long.
const MergedBatchBytes = 2 * text.BatchBytes

// A PrepareFunc sets Keys and Rows of a worker's batch from the rows of a sort.
type PrepareFunc[T any] func(worker int, keys, payloads [][]byte, b *GroupBatch[T])

// FromMerge feeds the stream with the result of a sort.
// If prepare cuts the keys of the sort down to those of the groups, keysAreGroups must be false.
func (s *GroupStream[T]) FromMerge(sorter *mergesort.Sorter, keysAreGroups bool, prepare PrepareFunc[T]) error {
	return sorter.Merge(func(r *mergesort.Range) error {
		ends := segment{turn: r, continuesKey: !keysAreGroups || r.ContinuesKey(), splitsKey: !keysAreGroups || r.SplitsKey()}
		return s.fromSorted(r.Worker(), ends, r, prepare)
	})
}

// FromPartitions feeds the stream with partitions, which it sorts in so much memory. Their keys are those of the groups.
func (s *GroupStream[T]) FromPartitions(partitions *distsort.Partitions, memory int64, prepare PrepareFunc[T]) error {
	return partitions.Sort(memory, len(s.workers), func(p *distsort.Sorted) error {
		return s.fromSorted(p.Worker, segment{turn: p.Turn}, p, prepare)
	})
}

// sortedRows are the rows of one segment, as a mergesort.Range has them.
type sortedRows interface {
	Len() int
	Rows(from int, keys, payloads [][]byte) int
}

func (s *GroupStream[T]) fromSorted(worker int, ends segment, sorted sortedRows, prepare PrepareFunc[T]) error {
	w := s.workers[worker]
	return w.run(ends, func() error {
		for from := 0; from < sorted.Len(); {
			n := sorted.Rows(from, w.keys[:], w.payloads[:])
			from += n
			for keys, payloads := w.keys[:n], w.payloads[:n]; len(keys) > 0; {
				rows, size := cutBatch(keys, payloads)
				swar.Prefetch(payloads[:rows]) // they lie all over the blocks of the runs
				w.batch.Long = size > MergedBatchBytes
				prepare(worker, keys[:rows], payloads[:rows], &w.batch)
				if err := w.add(&w.batch); err != nil {
					return err
				}
				keys, payloads = keys[rows:], payloads[rows:]
			}
		}
		return nil
	})
}

// cutBatch returns the number and the size of the rows up to the one that passes text.BatchBytes.
func cutBatch(keys, payloads [][]byte) (rows, size int) {
	for ; rows < len(keys) && size <= text.BatchBytes; rows++ {
		size += len(keys[rows]) + len(payloads[rows])
	}
	return rows, size
}

// End writes the last group. With orEmpty, a stream that had no rows writes one group of none.
func (s *GroupStream[T]) End(orEmpty bool) error {
	for _, w := range s.workers {
		orEmpty = orEmpty && !w.hadRows
	}
	s.carry.open = s.carry.open || orEmpty
	s.carryOut.Begin(nil)
	return cmp.Or(s.carry.finish(), s.carryOut.End())
}

// Close closes the reducers.
func (s *GroupStream[T]) Close() {
	s.carry.close()
	for _, w := range s.workers {
		w.first.close()
		w.inner.close()
	}
}
