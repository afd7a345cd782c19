package state

import (
	"encoding/binary"
	"math/bits"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/op/agg/slab"
)

// Within a record each field starts where the last one ends, so reading or writing one record is a
// chain of waits. Where nearly every row is a group, records are therefore handled a step at a time and
// part by part. This file has only the usual short forms of the parts, and leaves the rest to encode and merge.

// A stateBatch is the records of one step, each with the place that has been reached in it.
type stateBatch struct {
	at      [slab.MaxStep]int
	records [][]byte // being read
	buf     []byte   // being written

	// The values of a picker.
	by      [slab.MaxStep][]byte
	kinds   [slab.MaxStep]key.Kind
	pos     [slab.MaxStep]uint64
	numbers [slab.MaxStep]decimal.Number
}

// putUint writes a whole number whatever v is, since Merge trusts the shape of a record. Only sums of forged counts are too large.
func putUint(buf []byte, at int, v uint64) int {
	v = min(v, maxUint)
	more := (bits.Len64(v) + 2) >> 3
	binary.LittleEndian.PutUint64(buf[at:at+8], v<<3|uint64(more))
	return at + more + 1
}

// takeUint reads what putUint wrote. The data must have the capacity for 8 bytes there.
func takeUint(data []byte, at int) (v uint64, next int) {
	w := binary.LittleEndian.Uint64(data[at : at+8])
	return w << (^w & 7 * 8) >> (^w&7*8 + 3), at + int(w&7) + 1
}

// ShortRecords sets records[i] to the state of group first+i, unless some state may hold more than its
// fixed part. They are valid until the next call. It takes at most a step of groups.
func (s *Store) ShortRecords(first uint32, records [][]byte) bool {
	if !s.slab.OnlyRecords() || s.values != s.slab {
		return false
	}
	// No part is longer in a record than half as much again as in a slab, even with the word that it may spoil.
	h, room := s.needBatch(), s.layout.width*3/2+24
	if len(h.buf) < len(records)*room {
		h.buf = make([]byte, s.slab.Step()*room)
	}
	at := h.at[:len(records)]
	for i := range at {
		h.buf[i*room], at[i] = 0, i*room+1
	}
	for _, a := range s.parts {
		switch a := a.(type) {
		case *counter:
			a.encodeAll(h.buf, at, first)
		case *adder:
			a.encodeAll(h.buf, at, first)
		case *picker:
			a.encodeAll(h.buf, at, first)
		default:
			for i := range at {
				at[i] = len(a.encode(h.buf[:at[i]], first+uint32(i)))
			}
		}
	}
	for i, end := range at {
		records[i] = h.buf[i*room : end]
	}
	return true
}

func (s *Store) needBatch() *stateBatch {
	if s.batch == nil {
		s.batch = new(stateBatch)
	}
	return s.batch
}

func (c *counter) encodeAll(buf []byte, at []int, first uint32) {
	cells := c.cells
	for i := range at {
		at[i] = putUint(buf, at[i], *cells.At(first + uint32(i)))
	}
}

func (a *adder) encodeAll(buf []byte, at []int, first uint32) {
	cells := a.cells
	for i := range at {
		s := cells.At(first + uint32(i))
		if coef := zigzag(int64(s.small.lo)); s.places > 0 && s.small.isInt64() && coef <= maxUint {
			at[i] = putUint(buf, putUint(buf, at[i], uint64(s.places)<<1), coef)
		} else {
			at[i] = len(a.encode(buf[:at[i]], first+uint32(i)))
		}
	}
}

func (p *picker) encodeAll(buf []byte, at []int, first uint32) {
	choices, single := p.choices, len(p.columns) == 1
	for i := range at {
		held := choices.At(first + uint32(i))
		if held.by.null() || !single {
			at[i] = len(p.encode(buf[:at[i]], first+uint32(i)))
			continue
		}
		length := int(held.by[15] - 1)
		start := putUint(buf, at[i], uint64(length)<<3|uint64(held.by.kind()+1))
		*(*heldText)(buf[start:]) = held.by
		at[i] = putUint(buf, start+length, held.pos)
	}
}

// Merge adds records[i], which this job wrote, to groups[i]. It takes at most slab.MaxStep of them.
func (s *Store) Merge(records [][]byte, groups []uint32) error {
	h, intact := s.needBatch(), true
	h.records = records
	at := h.at[:len(records)]
	for i, record := range records {
		// Loads run a little past a record, and a piece of a state starts at another part.
		if at[i] = 1; record[0] != 0 || cap(record)-len(record) < 16 {
			intact, at[i] = s.merge(record, groups[i], 0) && intact, len(record)
		}
	}
	s.reader.base, s.reader.failed = 0, false
	for _, a := range s.parts {
		switch a := a.(type) {
		case *counter:
			a.mergeAll(s, groups)
		case *adder:
			a.mergeAll(s, groups)
		case *picker:
			a.mergeAll(s, groups)
		default:
			s.mergeEach(a, groups)
		}
	}
	if !intact || s.reader.failed {
		return ErrDamaged
	}
	return nil
}

func (s *Store) mergeOne(a accumulator, i int, group uint32) {
	if h, r := s.batch, &s.reader; h.at[i] < len(h.records[i]) {
		r.data, r.at = h.records[i], h.at[i]
		a.merge(group, r)
		h.at[i] = r.at
	}
}

func (s *Store) mergeEach(a accumulator, groups []uint32) {
	for i, group := range groups {
		s.mergeOne(a, i, group)
	}
}

func (c *counter) mergeAll(s *Store, groups []uint32) {
	if c.kind > numberCount {
		s.mergeEach(c, groups)
		return
	}
	cells, at, all := c.cells, s.batch.at[:len(groups)], uint64(0)
	for i, record := range s.batch.records[:len(groups)] {
		if at[i] < len(record) {
			var n uint64
			n, at[i] = takeUint(record, at[i])
			n += *cells.At(groups[i])
			*cells.At(groups[i]), all = n, all|n
		}
	}
	s.reader.failed = s.reader.failed || all > maxUint
}

func (a *adder) mergeAll(s *Store, groups []uint32) {
	cells, at := a.cells, s.batch.at[:len(groups)]
	for i, record := range s.batch.records[:len(groups)] {
		if at[i] >= len(record) {
			continue
		}
		head, next := takeUint(record, at[i])
		sum, places := cells.At(groups[i]), uint32(head>>1)
		if head&1 == 1 || places == 0 || min(uint32(sum.places), uint32(sum.places)^places) != 0 {
			s.mergeOne(a, i, groups[i])
			continue
		}
		var coef uint64
		coef, at[i] = takeUint(record, next)
		sum.small, sum.places = sum.small.add(int128Of(unzigzag(coef))), int32(places)
	}
}

func (p *picker) mergeAll(s *Store, groups []uint32) {
	if len(p.columns) > 1 || p.ranking == byKey {
		s.mergeEach(p, groups)
		return
	}
	h, n := s.batch, len(groups)
	at, by, kinds, pos := h.at[:n], h.by[:n], h.kinds[:n], h.pos[:n]
	var allKinds key.Kind
	for i, record := range h.records[:n] {
		if by[i] = nil; at[i] >= len(record) {
			continue
		}
		head, start := takeUint(record, at[i])
		if at[i] = start; head != 0 {
			end := start + int(head>>3)
			by[i], kinds[i] = record[start:end], key.Kind(head&7-1)
			pos[i], at[i] = takeUint(record, end)
			allKinds |= kinds[i]
		}
	}
	column := candidates{by: by, kinds: kinds, pos: pos}
	if p.ranking == byValue {
		column.numbers = h.numbers[:n]
		s.parser.rankAll(by, kinds, column.numbers, p.class.holdsNumbers() && (allKinds == key.Text || s.parser.format == decimal.Format{}))
	}
	p.offerAll(&column, groups)
}
