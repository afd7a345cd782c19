package index

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/xsort/xsort/internal/op/join/record"
	"github.com/xsort/xsort/internal/swar"
)

// The ranges of one key cut the line of values into steps, inside each of which every point has the
// same matches. One binary search finds a point's step, and the step names the match to take and says
// whether there are others. So only a join that writes them all pays for ranges that overlap.
//
// A key's first step has no match, and stands for the points below all its ranges. Its other fields locate the
// key's spans: word is their start<<32 | their number, and bound is where the key's rows start in members.
type step struct {
	word  uint64 // the first bytes of the bound at which the step starts
	bound ref    // the row that has this bound; flagged if it is that row's limit
	match ref    // flagged if there are several
}

// A span is a range in terms of steps. The spans of a key whose ranges overlap are sorted by first,
// and read as a binary tree with the root in the middle: an interval tree.
type span struct {
	first, end uint32
	reach      uint32 // the greatest end in the subtree
	rank       uint32 // of the row among those of its key
}

// A stepBuilder makes the steps and spans of one bucket. The bucket has room for the worst case, and fills it from the front.
type stepBuilder struct {
	x                  *Index
	nextStep, nextSpan int
	compare            func(a, b step) int
}

func newStepBuilder(x *Index, b bucket) *stepBuilder {
	steps, spans := x.rule.rangeTables(int64(b.start), int64(b.firstKey))
	return &stepBuilder{x: x, nextStep: int(steps), nextSpan: int(spans), compare: x.compareSteps}
}

// add makes the steps of the key whose rows are members[from:to], and returns where they lie.
func (b *stepBuilder) add(from, to int) (start, count uint32) {
	start = uint32(b.nextStep)
	if b.x.rule.Ranges == AsOf {
		count = b.addStarts(b.x.members[from:to])
	} else {
		count = b.addRanges(from, to)
	}
	b.nextStep += int(count)
	return start, count
}

// addStarts makes a step of each row. Of equal starts a search finds the last, which is the one to take.
func (b *stepBuilder) addStarts(group []member) uint32 {
	steps := b.x.steps[b.nextStep:][:1+len(group)]
	steps[0] = step{}
	starts := steps[1:] // while they are sorted, the match of each is its rank
	for rank, m := range group {
		starts[rank] = step{swar.Load(b.x.bound(m.ref())), m.ref(), ref(rank)}
	}
	slices.SortFunc(starts, func(p, q step) int { return cmp.Or(b.compare(p, q), cmp.Compare(p.match, q.match)) })
	for i := range starts {
		starts[i].match = starts[i].bound
	}
	return uint32(len(steps))
}

// addRanges sorts the ends of the ranges, and turns them into steps in place.
func (b *stepBuilder) addRanges(from, to int) uint32 {
	x, group := b.x, b.x.members[from:to]
	steps := x.steps[b.nextStep:][:1+2*len(group)]
	spans := x.spans[b.nextSpan:][:len(group)]
	ends := steps[1:] // until an end becomes a step, its match is its row's rank
	for rank, m := range group {
		start, limit := m.ref(), m.ref()|refFlag
		ends[2*rank] = step{swar.Load(x.bound(start)), start, ref(rank)}
		ends[2*rank+1] = step{swar.Load(x.bound(limit)), limit, ref(rank)}
		spans[rank] = span{rank: uint32(rank)}
	}
	slices.SortFunc(ends, b.compare)

	begun := x.ranks[b.nextSpan:][:0] // a heap, with the earliest row on top
	depth, overlap, count := 0, false, uint32(1)
	for i, end := range ends {
		if end.bound&refFlag == 0 {
			spans[end.match].first = count
			begun = pushHeap(begun, uint32(end.match))
			depth++
		} else {
			spans[end.match].end = count
			depth--
		}
		if i+1 < len(ends) && b.compare(end, ends[i+1]) == 0 {
			continue
		}
		for len(begun) > 0 && spans[begun[0]].end != 0 {
			begun = popHeap(begun)
		}
		end.match = 0
		if depth > 0 {
			end.match = group[begun[0]].ref()
		}
		if depth > 1 {
			end.match |= refFlag
			overlap = true
		}
		steps[count] = end
		count++
	}

	steps[0] = step{}
	if overlap && x.rule.Pick == PickAll {
		slices.SortFunc(spans, func(p, q span) int { return cmp.Compare(p.first, q.first) })
		setReach(spans)
		steps[0] = step{word: uint64(b.nextSpan)<<32 | uint64(len(spans)), bound: ref(from)}
		b.nextSpan += len(spans)
	}
	return count
}

// spansOf returns the spans and the members of a key whose ranges overlap.
func (x *Index) spansOf(s slot) ([]span, []member) {
	first := x.steps[s.start]
	start, count := first.word>>32, uint32(first.word)
	return x.spans[start:][:count], x.members[first.bound:][:count]
}

// bound returns the start of a row's range, or its limit if the ref is flagged.
func (x *Index) bound(r ref) []byte {
	_, rest := record.CutField(x.record(r &^ refFlag)[record.HeadSize:])
	_, rest = record.CutField(rest)
	bound, rest := record.CutField(rest)
	if r&refFlag != 0 {
		bound, _ = record.CutField(rest)
	}
	return bound
}

func (x *Index) compareSteps(a, b step) int {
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

// appendCovering appends the ranks of the spans that cover a step, and reports whether dst had room.
func appendCovering(dst []uint32, spans []span, at uint32) (_ []uint32, fits bool) {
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
		if dst, fits = appendCovering(dst, spans[:middle], at); !fits {
			return dst, false
		}
		if at < root.end {
			if len(dst) == cap(dst) {
				return dst, false
			}
			dst = append(dst, root.rank)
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
		heap[at] = heap[child]
		at = child
	}
	heap[at] = value
	return heap[:last]
}
