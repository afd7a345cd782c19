package state

import (
	"cmp"
	"encoding/binary"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
)

// Within a record each field starts where the last one ends, so the processor cannot overlap the work on one
// record's fields. Where nearly every row is a group, records are therefore handled a step at a time and
// part by part. This file has only the usual short forms of the parts, and leaves the rest to encode and merge.

// A stateBatch is the records that are merged in one step, each with the place that has been reached in it.
type stateBatch struct {
	records [][]byte
	at      [slab.MaxStep]int

	// The values of an extremum.
	by      [slab.MaxStep][]byte
	kinds   [slab.MaxStep]key.Kind
	pos     [slab.MaxStep]uint64
	numbers [slab.MaxStep]decimal.Number
}

// A BatchEncoder writes the records of a step of short states, all of one layout.
type BatchEncoder struct {
	buf  []byte
	room int // for each record
	at   [slab.MaxStep]int
}

// Encode sets records[i] to the state of group first+i, unless some state of the store may hold more than its
// fixed part. They are valid until the next call. It takes at most a step of groups.
func (e *BatchEncoder) Encode(s *Store, first uint32, records [][]byte) bool {
	if !s.slab.OnlyRecords() || s.values != s.slab {
		return false
	}
	at := e.begin(s.layout, len(records))
	for _, a := range s.parts {
		a.encodeAll(e.buf, at, first)
	}
	e.end(records)
	return true
}

// begin starts n records, and returns where each goes on.
func (e *BatchEncoder) begin(l *Layout, n int) []int {
	// In a record a part is at most half as long again as in a slab, and the last may spoil a few words.
	room := l.width*3/2 + 3*maxUintSize
	if e.buf == nil { // it stays zero where a record starts, which is the number of the first part
		e.buf, e.room = make([]byte, slab.StepOf(l.width)*room), room
	}
	at := e.at[:n]
	for i := range at {
		at[i] = i*room + 1
	}
	return at
}

func (e *BatchEncoder) end(records [][]byte) {
	buf, room := e.buf, e.room
	for i, end := range e.at[:len(records)] {
		records[i] = buf[i*room : end]
	}
}

func (v *valueSet) encodeAll(buf []byte, at []int, first uint32) {
	for i := range at {
		at[i] = len(v.encode(buf[:at[i]], first+uint32(i)))
	}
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

func (p *extremum) encodeAll(buf []byte, at []int, first uint32) {
	choices, single := p.choices, len(p.columns) == 1
	for i := range at {
		held := choices.At(first + uint32(i))
		if held.by.null() || !single {
			at[i] = len(p.encode(buf[:at[i]], first+uint32(i)))
			continue
		}
		length := int(held.by[stateByte] - 1)
		start := putUint(buf, at[i], uint64(length)<<3|uint64(held.by.kind()+1))
		*(*heldText)(buf[start:]) = held.by
		at[i] = putUint(buf, start+length, held.pos)
	}
}

// Merge adds records[i], which this job wrote, to groups[i]. It takes at most slab.MaxStep of them.
func (s *Store) Merge(records [][]byte, groups []uint32) (err error) {
	if s.batch == nil {
		s.batch = new(stateBatch)
	}
	s.batch.records = records
	at := s.batch.at[:len(records)]
	for i, record := range records {
		at[i] = 1
		// The short forms load a whole heldText at a time, and know neither pieces of a state nor back references.
		if record[0] != 0 || len(record) > recordSize || cap(record)-len(record) < len(heldText{}) {
			err = cmp.Or(err, s.merge(reader{data: record}, groups[i], nil))
			at[i] = len(record)
		}
	}
	s.reader = reader{}
	for _, a := range s.parts {
		a.mergeAll(s, groups)
	}
	s.endStep()
	return cmp.Or(err, s.reader.err)
}

func (s *Store) mergeOne(a accumulator, i int, group uint32) {
	if b, r := s.batch, &s.reader; b.at[i] < len(b.records[i]) {
		r.data, r.at = b.records[i], b.at[i]
		a.merge(group, r)
		b.at[i] = r.at
	}
}

func (v *valueSet) mergeAll(s *Store, groups []uint32) {
	var queue shortQueue
	at, queued := s.batch.at[:len(groups)], 0
	for i, record := range s.batch.records[:len(groups)] {
		if at[i] >= len(record) {
			continue
		}
		piece := record[at[i] : at[i]+1+shortEntry]
		if size := int(piece[0] >> 3); piece[0]&7 == 0 && uint(size-1) < shortEntry {
			queue.set(queued, groups[i], binary.LittleEndian.Uint64(piece[1:]), binary.LittleEndian.Uint64(piece[9:]), size)
			queued++
			at[i] += 1 + size
		} else {
			s.mergeOne(v, i, groups[i])
		}
	}
	v.putQueued(&queue, queued)
}

func (s *Store) mergeEach(a accumulator, groups []uint32) {
	for i, group := range groups {
		s.mergeOne(a, i, group)
	}
}

func (c *counter) mergeAll(s *Store, groups []uint32) {
	if c.keepsLargest() {
		s.mergeEach(c, groups)
		return
	}
	cells, at, all := c.cells, s.batch.at[:len(groups)], uint64(0)
	for i, record := range s.batch.records[:len(groups)] {
		if at[i] < len(record) {
			var n uint64
			n, at[i] = takeUint(record, at[i])
			n += *cells.At(groups[i])
			*cells.At(groups[i]) = n
			all |= n
		}
	}
	if all > maxUint {
		s.reader.fail()
	}
}

func (a *adder) mergeAll(s *Store, groups []uint32) {
	cells, at := a.cells, s.batch.at[:len(groups)]
	for i, record := range s.batch.records[:len(groups)] {
		if at[i] >= len(record) {
			continue
		}
		head, next := takeUint(record, at[i])
		sum, places := cells.At(groups[i]), int32(head>>1)
		if head&1 == 1 || places == 0 || !sum.takes(places) {
			s.mergeOne(a, i, groups[i])
			continue
		}
		var coef uint64
		coef, at[i] = takeUint(record, next)
		sum.small, sum.places = sum.small.add(int128Of(unzigzag(coef))), places
	}
}

func (p *extremum) mergeAll(s *Store, groups []uint32) {
	if len(p.columns) > 1 || p.ranking == byKey {
		s.mergeEach(p, groups)
		return
	}
	b, n := s.batch, len(groups)
	at, by, kinds, pos := b.at[:n], b.by[:n], b.kinds[:n], b.pos[:n]
	var allKinds key.Kind
	for i, record := range b.records[:n] {
		by[i] = nil
		if at[i] >= len(record) {
			continue
		}
		head, start := takeUint(record, at[i])
		at[i] = start
		if head != 0 {
			end := start + int(head>>3)
			by[i], kinds[i] = record[start:end], key.Kind(head&7-1)
			pos[i], at[i] = takeUint(record, end)
			allKinds |= kinds[i]
		}
	}
	column := candidates{by: by, kinds: kinds, pos: pos}
	if p.ranking == byValue {
		column.numbers = b.numbers[:n]
		s.parser.rankAll(by, kinds, column.numbers, p.class.holdsNumbers() && (allKinds == key.Text || s.parser.format == decimal.Format{}))
	}
	p.offerAll(&column, groups)
}
