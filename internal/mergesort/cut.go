package mergesort

import (
	"bytes"
	"slices"

	"github.com/xsort/xsort/internal/rawfile"
)

// A piece is the rows of one block that belong to a range. A range's pieces are in the order that
// breaks ties: by run, then by block.
type piece struct {
	slot     *slot
	input    *input
	from, to int

	// The block's layout, once the range is cut.
	buf    []byte
	places []rawfile.Place
}

func (p *piece) key(row int) []byte {
	two := p.places[row : row+2]
	return p.buf[two[0].Key:two[1].Key]
}

func (p *piece) payload(row int) []byte {
	two := p.places[row : row+2]
	return p.buf[two[0].Payload:two[1].Payload]
}

// largestRange is the size beyond which a range that should have the given size is cut again.
func largestRange(size int) int { return size * 3 / 2 }

// rangeRows is the most rows in such a range, and room to read ahead: a row takes 12 bytes of a block even if it is empty.
func rangeRows(size int) int { return (largestRange(size)/12 + 4) &^ 1 }

// cut moves the next rows before the horizon into r, and reports whether there were any.
func (m *merger) cut(r *Range) bool {
	var horizon *input
	if len(m.idle) > 0 {
		horizon = m.idle[0]
	}
	for _, in := range m.loading {
		if horizon == nil || in.before(horizon) {
			horizon = in
		}
	}
	if horizon != nil && len(horizon.queue) == 0 {
		return false
	}
	r.pieces = r.pieces[:0]
	var last position
	for _, in := range m.inputs {
		from := in.row
		for _, s := range in.queue {
			r.pieces = append(r.pieces, piece{slot: s, input: in, from: from, to: s.Len()})
			from = 0
		}
		if in == horizon {
			last = in.end()
		}
	}
	if len(r.pieces) == 0 {
		return false
	}
	rows := r.trim(last)
	available := r.size
	for ; r.size > largestRange(m.rangeSize) && rows > 1; rows = r.trim(last) {
		last = r.splitter(int(m.random.Uint64()%uint64(rows)), float64(m.rangeSize)/float64(r.size))
	}
	m.fresh = available - r.size
	m.commit(r, last)
	return true
}

// trim drops the rows that come after last, if that is a row, and returns how many are left.
func (r *Range) trim(last position) (rows int) {
	var key []byte
	if last.slot != nil {
		key = last.key()
	}
	kept, tie := r.pieces[:0], 1             // equal keys belong to the range until last's own piece
	stride := 1 + len(r.order)/len(r.pieces) // the last range had about so many rows in each piece
	r.size = 0
	for i := range r.pieces {
		p := &r.pieces[i]
		switch {
		case p.slot == last.slot:
			p.to, tie = last.row+1, 0
		case last.slot != nil:
			p.to = p.search(key, tie, stride)
		}
		if p.to > p.from {
			rows, r.size = rows+p.to-p.from, r.size+p.slot.Size(p.from, p.to)
			kept = append(kept, *p)
		}
	}
	r.pieces = kept
	return rows
}

// search returns the first row whose comparison with key is not below bound. It gallops from the
// front, since with many runs each has only a few rows in a range.
func (p *piece) search(key []byte, bound, stride int) int {
	low, high := p.from, p.to
	for step := stride; low+step <= high; step *= 2 {
		if bytes.Compare(p.slot.Key(low+step-1), key) >= bound {
			high = low + step - 1
			break
		}
		low += step
	}
	for low < high {
		if middle := (low + high) / 2; bytes.Compare(p.slot.Key(middle), key) >= bound {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low
}

// splitter returns the row at the given fraction of the piece that holds row number n. A random n
// keeps any layout of the runs from making the cut slow.
func (r *Range) splitter(n int, fraction float64) position {
	for _, p := range r.pieces {
		if n -= p.to - p.from; n < 0 {
			return position{p.slot, p.from + int(float64(p.to-p.from-1)*fraction)}
		}
	}
	panic("extsort: a range has fewer rows than it counted")
}

// commit takes the rows of r, which end at last, out of the inputs.
func (m *merger) commit(r *Range, last position) {
	for _, p := range r.pieces {
		in := p.input
		if in.row = p.to; p.to < p.slot.Len() {
			p.slot.users++
			continue
		}
		// The range inherits the input's use of the slot.
		in.queue, in.row = slices.Delete(in.queue, 0, 1), 0
		m.queued--
		if p.slot.own != nil {
			in.long--
		}
	}
	r.previous, m.last = m.last, last
	if last.slot != nil {
		last.slot.users++
	}
	r.turn = m.queue.Take()
	m.merging++
}
