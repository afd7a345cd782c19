package join

import (
	"bytes"
	"cmp"
	"math/bits"
	"slices"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/swar"
)

// The ranges of one key cut the line of values into steps, inside each of which every point has the
// same matches. One binary search finds a point's step, and the step names the match to take and says
// whether there are others. So only a join that writes them all pays for ranges that overlap.
//
// A key's first step has no bound and no match. Its word locates the key's spans: start<<32 | count.
type step struct {
	word  uint64 // of the bound at which the step starts
	bound ref    // the row that has this bound; flagged if it is that row's limit
	match ref    // flagged if there are several
}

// A span is a range in terms of steps. The spans of a key whose ranges overlap are sorted by first,
// and read as a binary tree with the root in the middle.
type span struct {
	first, end uint32
	reach      uint32 // the greatest end in the subtree
	row        ref
}

// A stepBuilder fills one block with steps from its front and spans from its back.
type stepBuilder struct {
	x                    *index
	stepsEnd, spansStart int
	open                 []uint32 // a heap of the spans that have begun, the earliest row on top
	compare              func(a, b step) int
}

func newStepBuilder(x *index, free *region, largestGroup int) *stepBuilder {
	b := &stepBuilder{x: x, compare: x.compareSteps}
	if x.rule.ranges == between {
		b.open = carve[uint32](free, largestGroup)
	}
	block := free.rest()
	x.steps, x.spans = mem.View[step](block), mem.View[span](block)
	b.spansStart = len(x.spans)
	return b
}

// add makes the steps of one key's rows and points its slot at them. It reports whether there was room.
func (b *stepBuilder) add(group []uint64, s *slot) bool {
	var count int
	switch room := b.spansStart - b.stepsEnd - 1; {
	case b.x.rule.ranges == asOf && room >= len(group):
		count = b.addStarts(group)
	case b.x.rule.ranges == between && room >= 3*len(group):
		count = b.addRanges(group)
	default:
		return false
	}
	s.start, s.count = uint32(b.stepsEnd), uint32(count)
	b.stepsEnd += count
	return true
}

// addStarts makes a step of each row. Of equal starts a search finds the last, which is the one to take.
func (b *stepBuilder) addStarts(group []uint64) int {
	steps := b.x.steps[b.stepsEnd:][:1+len(group)]
	steps[0] = step{}
	for i, member := range group {
		steps[1+i] = step{swar.Load(b.x.bound(ref(member))), ref(member), ref(member)}
	}
	slices.SortFunc(steps[1:], func(p, q step) int { return cmp.Or(b.compare(p, q), cmp.Compare(p.match, q.match)) })
	return len(steps)
}

// addRanges sorts the ends of the ranges, and turns them into steps in place.
func (b *stepBuilder) addRanges(group []uint64) int {
	x := b.x
	steps := x.steps[b.stepsEnd:][:1+2*len(group)]
	spans := x.spans[b.spansStart-len(group) : b.spansStart]
	ends := steps[1:] // until an end becomes a step, its match is the number of its span
	var e entry
	for i, member := range group {
		row := ref(member)
		e.decode(x.record(row))
		ends[2*i] = step{swar.Load(e.from), row, ref(i)}
		ends[2*i+1] = step{swar.Load(e.limit), row | refFlag, ref(i)}
		spans[i] = span{row: row}
	}
	slices.SortFunc(ends, b.compare)

	open, depth, overlap, count := b.open[:0], 0, false, uint32(1)
	for i, end := range ends {
		if end.bound&refFlag == 0 {
			spans[end.match].first = count
			open = pushHeap(open, uint32(end.match))
			depth++
		} else {
			spans[end.match].end = count
			depth--
		}
		if i+1 < len(ends) && b.compare(end, ends[i+1]) == 0 {
			continue
		}
		for len(open) > 0 && spans[open[0]].end != 0 {
			open = popHeap(open)
		}
		end.match = 0
		if depth > 0 {
			end.match = spans[open[0]].row
		}
		if depth > 1 {
			end.match |= refFlag
			overlap = true
		}
		steps[count] = end
		count++
	}

	steps[0] = step{}
	if overlap && x.rule.pick == pickAll {
		slices.SortFunc(spans, func(p, q span) int { return cmp.Compare(p.first, q.first) })
		setReach(spans)
		b.spansStart -= len(spans)
		steps[0].word = uint64(b.spansStart)<<32 | uint64(len(spans))
	}
	return int(count)
}

// bound returns the start of a row's range, or its limit if the ref is flagged.
func (x *index) bound(r ref) []byte {
	_, rest := cutField(x.record(r &^ refFlag))
	_, rest = cutField(rest)
	bound, rest := cutField(rest)
	if r&refFlag != 0 {
		bound, _ = cutField(rest)
	}
	return bound
}

func (x *index) compareSteps(a, b step) int {
	if a.word != b.word {
		return cmp.Compare(a.word, b.word)
	}
	return bytes.Compare(x.bound(a.bound), x.bound(b.bound))
}

func setReach(spans []span) uint32 {
	if len(spans) == 0 {
		return 0
	}
	middle := len(spans) / 2
	root := &spans[middle]
	root.reach = max(root.end, setReach(spans[:middle]), setReach(spans[middle+1:]))
	return root.reach
}

// appendCovering appends the rows of the spans that cover a step, and reports whether dst had room.
func appendCovering(dst []ref, spans []span, at uint32) ([]ref, bool) {
	for len(spans) > 0 {
		middle := len(spans) / 2
		root := &spans[middle]
		if root.reach <= at {
			break
		}
		if root.first > at {
			spans = spans[:middle]
			continue
		}
		var fits bool
		if dst, fits = appendCovering(dst, spans[:middle], at); !fits {
			return dst, false
		}
		if at < root.end {
			if len(dst) == cap(dst) {
				return dst, false
			}
			dst = append(dst, root.row)
		}
		spans = spans[middle+1:]
	}
	return dst, true
}

// pushHeap and popHeap keep the least value first. container/heap would allocate for each.
func pushHeap(heap []uint32, value uint32) []uint32 {
	at := len(heap)
	heap = append(heap, value)
	for ; at > 0 && heap[(at-1)/2] > value; at = (at - 1) / 2 {
		heap[at] = heap[(at-1)/2]
	}
	heap[at] = value
	return heap
}

func popHeap(heap []uint32) []uint32 {
	last := len(heap) - 1
	value, at := heap[last], 0
	for child := 1; child < last; child = 2*at + 1 {
		if child+1 < last && heap[child+1] < heap[child] {
			child++
		}
		if value < heap[child] {
			break
		}
		heap[at], at = heap[child], child
	}
	heap[at] = value
	return heap[:last]
}

// notAbove returns all ones if a <= b, and else 0, without a branch to mispredict.
func notAbove(a, b uint64) uint32 {
	_, borrow := bits.Sub64(b, a, 0)
	return uint32(borrow) - 1
}
