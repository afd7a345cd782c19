package mergesort

import (
	"bytes"
	"slices"

	"github.com/xsort/xsort/internal/turn"
)

// A Range is a stretch of the sorted result, about a MiB at most unless it is one long row, and
// never empty. Rows with equal keys may lie in neighbouring ranges. A range and its rows are valid
// until the function that received it returns.
type Range struct {
	worker int
	turn   *turn.Turn
	// The last row before the range and the last in it. They are nil at the ends of the result.
	previous, last *bound
	unique         bool // repeats have been dropped
	size           int
	pieces         []piece
	order          []rowRef
	words          wordKeys // if set, the rows are these, and order counts them
	memory         []uint64 // of the tree's codes, and then of order

	tree    tree
	divider divider
}

// A rowRef is a row's place in its block, its piece, and whether it repeats the key before it.
type rowRef uint32

const (
	rowBits      = 16
	maxBlockRows = 1<<rowBits - 1
	repeatBit    = 1 << 31
)

func refTo(leaf, row int) rowRef { return rowRef(leaf<<rowBits | row) }

func (ref rowRef) leaf() int { return int(ref>>rowBits) & (maxLeaves - 1) }
func (ref rowRef) row() int  { return int(uint16(ref)) }
func (ref rowRef) word() int { return int(ref &^ repeatBit) }

// Len returns the number of rows.
func (r *Range) Len() int { return len(r.order) }

// Key returns the key of row i.
func (r *Range) Key(i int) []byte {
	ref := r.order[i]
	if r.words != nil {
		return r.words.key(ref.word())
	}
	return r.pieces[ref.leaf()].key(ref.row())
}

// Payload returns the payload of row i.
func (r *Range) Payload(i int) []byte {
	ref := r.order[i]
	if r.words != nil {
		return r.words[:0]
	}
	return r.pieces[ref.leaf()].payload(ref.row())
}

// Rows fills keys and payloads with the rows that start at from, and returns how many. Either list may be nil.
func (r *Range) Rows(from int, keys, payloads [][]byte) int {
	order, pieces := r.order[from:], r.pieces
	order = order[:min(len(order), max(len(keys), len(payloads)))]
	if words := r.words; words != nil {
		for i, ref := range order[:min(len(order), len(keys))] {
			keys[i] = words.key(ref.word())
		}
		for i := range payloads[:min(len(order), len(payloads))] {
			payloads[i] = words[:0]
		}
		return len(order)
	}
	if keys != nil {
		for i, ref := range order {
			keys[i] = pieces[ref.leaf()].key(ref.row())
		}
	}
	if payloads != nil {
		for i, ref := range order {
			payloads[i] = pieces[ref.leaf()].payload(ref.row())
		}
	}
	return len(order)
}

// Same reports whether row i has the key of the row before it, which for row 0 is in the range before.
func (r *Range) Same(i int) bool { return r.order[i]&repeatBit != 0 }

// Prev returns the last key before the range, unless the range is the first.
func (r *Range) Prev() (key []byte, ok bool) {
	if r.previous == nil {
		return nil, false
	}
	return r.previous.key, true
}

// SplitsKey reports whether the range's last key may go on in the next range. Ranges end between keys where they can.
func (r *Range) SplitsKey() bool { return r.last != nil && !r.last.wholeKey && !r.unique }

// ContinuesKey is SplitsKey of the range before.
func (r *Range) ContinuesKey() bool { return r.previous != nil && !r.previous.wholeKey && !r.unique }

// Worker returns a number below Plan.MergeWorkers that no other range in progress has.
func (r *Range) Worker() int { return r.worker }

// Wait blocks until all earlier ranges are done. From then until the function that received the
// range returns, no other gets past Wait, so it may write output. An error means that the merge has failed: return it.
func (r *Range) Wait() error { return r.turn.Wait() }

// Defer implements [turn.Deferrer]. The action may run after the range is gone, and so must not touch its rows.
func (r *Range) Defer(action func() error) error { return r.turn.Defer(action) }

// merge puts the rows of spans in order. None is empty.
func (r *Range) merge(spans []span) {
	r.words = nil
	r.pieces = slices.Grow(r.pieces[:0], len(spans))
	for _, s := range spans {
		buf, places := s.block.Layout()
		r.pieces = append(r.pieces, piece{buf, places, int(s.from), int(s.to)})
	}
	if r.piecesFollow() {
		r.concatenate()
	} else if !r.mergeAsWords() {
		r.order = r.tree.merge(r.pieces, r.order[:cap(r.order)])
	}
	if previous, ok := r.Prev(); ok && bytes.Equal(previous, r.Key(0)) {
		r.order[0] |= repeatBit
	}
}

// piecesFollow reports whether the pieces are in order as they are, as those of sorted input are.
func (r *Range) piecesFollow() bool {
	for i, p := range r.pieces[1:] {
		if before := r.pieces[i]; bytes.Compare(before.key(before.to-1), p.key(p.from)) > 0 {
			return false
		}
	}
	return true
}

func (r *Range) concatenate() {
	r.order = r.order[:0]
	for leaf, p := range r.pieces {
		ref := refTo(leaf, p.from)
		if leaf > 0 && bytes.Equal(r.Key(r.Len()-1), p.key(p.from)) {
			ref |= repeatBit
		}
		r.order = append(r.order, ref)
		for row := p.from + 1; row < p.to; row++ {
			ref = refTo(leaf, row)
			if int(p.places[row].Shared) == len(p.key(row)) {
				ref |= repeatBit
			}
			r.order = append(r.order, ref)
		}
	}
}

func (r *Range) dropRepeats() {
	r.order = slices.DeleteFunc(r.order, func(ref rowRef) bool { return ref&repeatBit != 0 })
	r.unique = true
}
