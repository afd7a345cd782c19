package mergesort

import "github.com/xsort/xsort/internal/mem"

// How one worker merges its part of a partition, a range at a time.

const (
	// placeSize is what a row takes in a decoded block even if it is empty.
	placeSize = 12
	// rangeRowMemory is a row's code and its rowRef.
	rangeRowMemory = 8 + 4
	// spareRows lets the tree load codes past the last one.
	spareRows = 4
	// maxDivisions bounds the sample that one worker takes. Larger parts are divided again.
	maxDivisions = 8
)

// largestRange is the size beyond which a range that should have the given size is divided.
func largestRange(size int) int { return size * 3 / 2 }

// rangeRows is the most rows in such a range.
func rangeRows(size int) int { return largestRange(size) / placeSize }

// rangeMemory is the memory in which so many rows are merged. It keeps what follows it aligned.
func rangeMemory(rows int) int { return ((rows + spareRows + 1) &^ 1) * rangeRowMemory }

// A divider holds what a Range needs to keep itself small.
type divider struct {
	size, maxRows int
	splitter      splitter
	levels        []*level // one for each depth of division
}

type level struct {
	spans  []span
	bounds []bound
}

// newRange returns a range that aims at the given size, and has memory from rangeMemory.
func newRange(worker, size int, memory []byte) *Range {
	rows := len(memory) / rangeRowMemory
	r := &Range{worker: worker, divider: divider{size: size, maxRows: rows - spareRows}}
	r.memory = mem.View[uint64](memory)
	r.tree.codes = mem.View[code](take(&memory, rows*8))
	r.order = mem.View[rowRef](memory)[:0]
	return r
}

func (d *divider) level(depth int) *level {
	for len(d.levels) <= depth {
		d.levels = append(d.levels, &level{})
	}
	return d.levels[depth]
}

// mergePart calls use with the rows of one part of p, in one range or, if they are too many, in several.
func (r *Range) mergePart(p *partition, index int, use func(*Range) error) error {
	rest, own := r.divider.level(0), r.divider.level(1)
	own.spans, rest.spans = p.find(index, own.spans, rest.spans)
	return r.mergeLevel(1, boundAt(p.bounds, index-1, p.previous), boundAt(p.bounds, index, p.last), use)
}

// mergeLevel calls use with the rows of the spans at that depth.
func (r *Range) mergeLevel(depth int, previous, last *bound, use func(*Range) error) error {
	d := &r.divider
	own := d.level(depth)
	rows, size := total(own.spans, span.rows), total(own.spans, span.size)
	if rows == 1 || rows <= d.maxRows && size <= largestRange(d.size) {
		r.previous, r.last, r.size = previous, last, size
		r.merge(own.spans)
		return use(r)
	}
	parts := min(1+max(size/d.size, largestRange(rows)/d.maxRows), maxDivisions)
	own.bounds = d.splitter.split(own.bounds[:0], own.spans, parts, span.rows)
	part := d.level(depth + 1)
	for i := range len(own.bounds) + 1 {
		part.spans = cutFront(part.spans[:0], own.spans, boundAt(own.bounds, i, nil), 1+rows/parts/len(own.spans))
		if err := r.mergeLevel(depth+1, boundAt(own.bounds, i-1, previous), boundAt(own.bounds, i, last), use); err != nil {
			return err
		}
	}
	return nil
}
