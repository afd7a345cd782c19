package mergesort

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/swar"
)

// A span is neighbouring rows of one block. A list of spans is in the order that breaks ties: by run, then by block.
type span struct {
	block    *rawfile.Block
	from, to int32
}

func wholeSpan(block *rawfile.Block) span { return span{block, 0, int32(block.Len())} }

func (s span) rows() int { return int(s.to - s.from) }

func (s span) size() int { return s.block.Size(int(s.from), int(s.to)) }

func total(spans []span, weight func(span) int) (sum int) {
	for _, s := range spans {
		sum += weight(s)
	}
	return sum
}

// A bound is the last row of some front of a list of spans, in merged order. Equal keys can be divided by span and row,
// so no input keeps a front from being small.
type bound struct {
	key       []byte
	span, row int32
	// wholeKey says that the front has all rows with that key, whichever span they are in.
	wholeKey bool
}

func (b *bound) compare(other *bound) int {
	if order := bytes.Compare(b.key, other.key); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(b.lastTie(), other.lastTie()), cmp.Compare(b.row, other.row))
}

// lastTie returns the last span whose rows with the bound's key are in the front.
func (b *bound) lastTie() int32 {
	if b.wholeKey {
		return math.MaxInt32
	}
	return b.span
}

// boundAt returns bounds[i], or outside if there is none.
func boundAt(bounds []bound, i int, outside *bound) *bound {
	if i < 0 || i >= len(bounds) {
		return outside
	}
	return &bounds[i]
}

// cutFront takes the rows up to last out of spans, and appends those spans of them that are not empty to front.
// A nil last takes all. Each span is expected to give about stride rows.
func cutFront(front, spans []span, last *bound, stride int) []span {
	front = slices.Grow(front, len(spans))
	var ends [batchRows]int32
	for first := 0; first < len(spans); first += batchRows {
		some := spans[first:min(first+batchRows, len(spans))]
		findEnds(ends[:len(some)], some, first, last, int32(min(stride, maxBlockRows)))
		for i, s := range some {
			if ends[i] > s.from {
				front = append(front, span{s.block, s.from, ends[i]})
				some[i].from = ends[i]
			}
		}
	}
	return front
}

// A search gallops from the front of a span, and then bisects. The answer is between low and high.
type search struct{ low, high, step, probe int32 }

func (s *search) start(in span, stride int32) {
	s.low, s.high, s.step = in.from, in.to, stride
	s.probe = in.from + stride - 1
	if 2*stride >= in.to-in.from { // it may well be taken whole, which one probe shows
		s.probe = in.to - 1
	}
}

// narrow takes note of whether the row at probe is in the front, and picks the next.
func (s *search) narrow(inFront bool) {
	if inFront {
		s.low = s.probe + 1
		s.step = min(2*s.step, maxBlockRows)
	} else {
		s.high = s.probe
	}
	s.probe = min(s.low+s.step-1, (s.low+s.high)/2)
}

// findEnds sets ends[i] to the first row of spans[i] that comes after last. first is the number of spans[0] in its list.
//
// Nearly every probe misses the cache, so the searches advance together and their misses overlap.
func findEnds(ends []int32, spans []span, first int, last *bound, stride int32) {
	var searches [batchRows]search
	var keys [batchRows][]byte
	open := make([]uint8, 0, batchRows) // the spans whose search goes on
	for i, s := range spans {
		switch {
		case last == nil || s.from == s.to:
			ends[i] = s.to
		case int32(first+i) == last.lastTie():
			ends[i] = last.row + 1
		default:
			searches[i].start(s, stride)
			open = append(open, uint8(i))
		}
	}
	for len(open) > 0 {
		for n, i := range open {
			keys[n] = spans[i].block.Key(int(searches[i].probe))
		}
		swar.Prefetch(keys[:len(open)])
		lastTie, unfinished := last.lastTie()-int32(first), open[:0]
		for n, i := range open {
			s := &searches[i]
			order := bytes.Compare(keys[n], last.key)
			s.narrow(order < 0 || order == 0 && int32(i) < lastTie)
			ends[i] = s.low
			if s.low < s.high {
				unfinished = append(unfinished, i)
			}
		}
		open = unfinished
	}
}
