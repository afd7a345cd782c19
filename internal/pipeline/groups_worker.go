package pipeline

import (
	"bytes"
	"cmp"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/swar"
	"github.com/xsort/xsort/internal/turn"
)

// A segment is a turn's stretch of a GroupStream.
type segment struct {
	turn turn.Waiter
	// Its first key may be in the segment before, and its last in the next.
	continuesKey, splitsKey bool
}

// A groupWorker takes one segment at a time.
type groupWorker[T any] struct {
	stream       *GroupStream[T]
	first, inner openGroup[T]
	out          Outlet
	hadRows      bool

	turn       turn.Waiter
	pastFirst  bool // the first group has ended
	settled    bool // it has the turn, and the first group is in the carry
	feedsCarry bool

	batch          GroupBatch[T]
	keys, payloads [text.BatchRows][]byte
	_              [mem.CacheLine]byte // keeps the next worker off these cache lines
}

// run does one segment, whose batches fill hands to w.add. After an error in the input, it still
// writes the groups before that.
func (w *groupWorker[T]) run(s segment, fill func() error) error {
	w.turn, w.pastFirst, w.settled, w.feedsCarry = s.turn, !s.continuesKey, false, false
	if s.continuesKey {
		w.out.Begin(w)
	} else {
		w.out.Begin(s.turn) // no carry has to be written first
	}
	err := fill()
	if err == nil && !s.splitsKey && w.pastFirst && !w.feedsCarry {
		err = w.inner.finish()
		if err == nil && !s.continuesKey {
			return w.out.End()
		}
	}
	if !w.feedsCarry {
		if earlier := w.handOver(); earlier != nil {
			return earlier
		}
	}
	if failed := w.Wait(); failed != nil {
		return cmp.Or(err, failed)
	}
	if err == nil && !s.splitsKey {
		err = w.stream.carry.finish()
	}
	return cmp.Or(w.stream.carryOut.End(), err)
}

// Wait waits for the turn, and then writes all that comes before the inner groups.
func (w *groupWorker[T]) Wait() error {
	if err := w.turn.Wait(); err != nil || w.settled {
		return err
	}
	w.settled = true
	s := w.stream
	s.carryOut.Begin(nil)
	if err := s.carry.absorb(&w.first); err != nil || !w.pastFirst {
		return err
	}
	return cmp.Or(s.carry.finish(), s.carryOut.End())
}

// handOver writes the inner groups, and leaves the open group with the carry.
func (w *groupWorker[T]) handOver() error {
	if err := cmp.Or(w.Wait(), w.out.End()); err != nil {
		return err
	}
	w.feedsCarry = true
	w.stream.carryOut.Begin(nil)
	return w.stream.carry.absorb(&w.inner)
}

func (w *groupWorker[T]) add(b *GroupBatch[T]) error {
	w.hadRows = true
	if !w.feedsCarry && (b.Long || w.first.reducer.Full() || w.inner.reducer.Full()) {
		if err := w.handOver(); err != nil {
			return err
		}
	}
	switch {
	case w.feedsCarry:
		return w.stream.carry.feed(b, 0)
	case w.pastFirst:
		return w.inner.feed(b, 0)
	case !w.first.open:
		if err := w.first.start(b.Keys[0]); err != nil {
			return err
		}
	}
	end, err := w.first.extend(b, 0)
	if err != nil || end == len(b.Keys) {
		return err
	}
	w.pastFirst = true
	return w.inner.feed(b, end)
}

// An openGroup is a reducer with the key of the group that it has begun, if any.
type openGroup[T any] struct {
	reducer   Reducer[T]
	open      bool
	key       []byte
	keyBuffer mem.Buffer
	bounds    []int
}

func (g *openGroup[T]) start(key []byte) (err error) {
	g.key, err = g.keyBuffer.Copy(key)
	g.open = err == nil
	return err
}

// extend adds the rows from the given one on that have the group's key, and returns where they end.
func (g *openGroup[T]) extend(b *GroupBatch[T], from int) (end int, err error) {
	end = len(b.Keys)
	if !bytes.Equal(b.Keys[end-1], g.key) {
		end = from
		for bytes.Equal(b.Keys[end], g.key) {
			end++
		}
	}
	if end > from {
		err = g.reducer.Extend(g.key, b, from, end)
	}
	return end, err
}

// finish writes the group, if one is open.
func (g *openGroup[T]) finish() error {
	if !g.open {
		return nil
	}
	g.open = false
	defer g.keyBuffer.Reset()
	return g.reducer.Finish(g.key)
}

// feed takes the rows of a batch from the given one on, and writes each group that they end.
func (g *openGroup[T]) feed(b *GroupBatch[T], from int) (err error) {
	if g.open {
		if from, err = g.extend(b, from); err != nil || from == len(b.Keys) {
			return err
		}
		if err := g.finish(); err != nil {
			return err
		}
	}
	g.bounds = groupBounds(g.bounds, b.Keys, from)
	if len(g.bounds) > 1 {
		if err := g.reducer.Whole(b, g.bounds); err != nil {
			return err
		}
	}
	last := g.bounds[len(g.bounds)-1]
	if err := g.start(b.Keys[last]); err != nil {
		return err
	}
	return g.reducer.Extend(g.key, b, last, len(b.Keys))
}

// groupBounds lists the rows, from the given one on, at which a group starts. It reuses bounds.
func groupBounds(bounds []int, keys [][]byte, from int) []int {
	if cap(bounds) < len(keys)+1 {
		bounds = make([]int, max(len(keys), text.BatchRows)+1)
	}
	bounds = bounds[:len(keys)+1]
	bounds[0] = from
	n := 1
	for i := from + 1; i < len(keys); i++ {
		bounds[n] = i // which stays only if n moves on
		n += swar.Differ(keys[i-1], keys[i])
	}
	return bounds[:n]
}

// absorb takes over another's open group, which follows this one or continues it.
func (g *openGroup[T]) absorb(other *openGroup[T]) error {
	if !other.open {
		return nil
	}
	if !g.open || !bytes.Equal(g.key, other.key) {
		if err := cmp.Or(g.finish(), g.start(other.key)); err != nil {
			return err
		}
	}
	other.open = false
	other.keyBuffer.Reset()
	return other.reducer.MoveTo(g.reducer, g.key)
}

func (g *openGroup[T]) close() {
	g.keyBuffer.Reset()
	if g.reducer != nil {
		g.reducer.Close()
	}
}
