package state

import (
	"cmp"

	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
)

// A long row becomes a record without passing through a slab. Where several parts hold the same long value, as
// first, last, list and set do, the record has it once, and the later parts refer back to it. Only the job that
// wrote such a record reads it: back references are no part of the stored format.
//
// A back reference is uint length × 8 + backReference, the kind, and the value's offset in the record.
// In a value set, referencePiece stands where a piece has its length, and a back reference and a position follow.
const (
	backReference  = 7 // no kind plus one is as large
	referencePiece = maxUint
)

func (r *reader) earlierValue(head uint64) ([]byte, key.Kind) {
	kind := key.Kind(r.uint())
	return r.data[r.uint():][:head>>3], kind
}

// A LongRowEncoder turns single rows into records.
type LongRowEncoder struct {
	// Store is empty, and is left so.
	Store  *Store
	Buffer *mem.Buffer
	// Stored says that the records will be kept in a file, and so must not have back references.
	Stored bool

	packer
	rows    *Rows
	row     int
	offsets map[int]int // in the record, of the long value of each column
}

// Encode hands the state of one row to emit, as one record or more. Each is valid during the call.
// A record is no longer than the row's values, or than its longest part, by more than a batch of rows.
func (e *LongRowEncoder) Encode(rows *Rows, row int, emit func(record []byte) error) error {
	e.packer, e.rows, e.row = newPacker(e.Buffer, emit), rows, row
	room := 2 * recordSize
	for _, values := range rows.Values[:len(e.Store.layout.values.items)] {
		room += len(values[row])
	}
	if e.offsets == nil {
		e.offsets = map[int]int{}
	}
	clear(e.offsets)
	for i, p := range e.Store.layout.parts {
		var err error
		if e.copiesLongValue(p) {
			err = e.addLongPart(p, room)
		} else {
			err = e.addShortPart(i, room)
		}
		if err != nil {
			return err
		}
	}
	return e.flush()
}

func (e *LongRowEncoder) value(column int) ([]byte, key.Kind) {
	return e.rows.Values[column][e.row], e.rows.kind(column, e.row)
}

func (e *LongRowEncoder) copiesLongValue(p *part) bool {
	if !p.holdsText() || p.onlyCounts() {
		return false
	}
	first, kind := e.value(p.columns[0])
	last, _ := e.value(p.columns[len(p.columns)-1])
	return !p.skips(first, kind) && max(len(first), len(last)) > recordSize
}

// makeRoom starts a new record unless size more bytes keep it within room.
func (e *LongRowEncoder) makeRoom(part, size, room int) (err error) {
	if len(e.record)+size > room {
		clear(e.offsets)
		if err := e.flush(); err != nil {
			return err
		}
	}
	// Growing by steps would hold the record twice.
	if size > recordSize && len(e.record) <= recordSize {
		if e.record, err = e.Buffer.Grow(e.record, max(room, size)+2*maxUintSize-len(e.record)); err != nil {
			return err
		}
	}
	return e.extend(part, size)
}

func (e *LongRowEncoder) addShortPart(part, room int) error {
	s := e.Store
	s.slab.Extend(1)
	defer s.slab.Reset()
	defer s.endStep()
	a := s.parts[part]
	a.add(e.rows, e.row, []uint32{0})
	if err := cmp.Or(s.slab.Err(), e.makeRoom(part, a.size(0), room)); err != nil {
		return err
	}
	e.record = a.encode(e.record, 0)
	return nil
}

// addLongPart writes what add and then encode would.
func (e *LongRowEncoder) addLongPart(p *part, room int) error {
	size := 0
	for _, column := range p.columns {
		size += entrySlack
		if _, written := e.offsets[column]; !written {
			size += len(e.rows.Values[column][e.row])
		}
	}
	if err := e.makeRoom(p.index, size, room); err != nil {
		return err
	}
	column := p.columns[0]
	_, written := e.offsets[column]
	switch {
	case p.kind == pick:
		e.appendValue(column)
		e.record = appendUint(e.record, e.rows.Pos[e.row])
		if len(p.columns) == 2 {
			e.appendValue(p.columns[1])
		}
		return nil
	case written:
		e.record = appendUint(e.record, referencePiece)
		e.appendValue(column)
	default:
		e.appendPiece(p)
	}
	if p.positional() {
		e.record = appendUint(e.record, e.rows.Pos[e.row])
	}
	return nil
}

// appendPiece starts a piece of one entry, whose position is still to come.
func (e *LongRowEncoder) appendPiece(p *part) {
	value, kind := e.value(p.columns[0])
	var headBytes, posBytes [2 * maxUintSize]byte
	head := appendValueHead(headBytes[:0], value, kind)
	length := len(head) + len(value)
	if p.positional() {
		length += len(appendUint(posBytes[:0], e.rows.Pos[e.row]))
	}
	e.record = appendUint(e.record, uint64(length))
	e.record = append(e.record, head...)
	e.record = append(e.record, value...)
	e.remember(p.columns[0])
}

func (e *LongRowEncoder) appendValue(column int) {
	value, kind := e.value(column)
	offset, written := e.offsets[column]
	if !written {
		e.record = appendValue(e.record, value, kind)
		e.remember(column)
		return
	}
	e.record = appendUint(e.record, uint64(len(value))<<3|backReference)
	e.record = appendUint(e.record, uint64(kind))
	e.record = appendUint(e.record, uint64(offset))
}

// remember notes that the record ends in the value of a column.
func (e *LongRowEncoder) remember(column int) {
	if length := len(e.rows.Values[column][e.row]); length > recordSize && !e.Stored {
		e.offsets[column] = len(e.record) - length
	}
}
