package window

import (
	"encoding/binary"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
)

// A record is a row with all that the operations need of it. Checkpoints store records.
//
//	record  [position] [order key] number... value... key... row
//	number  uvarint(scale<<2 | state), then a Small one's coefficient as a varint, or a Big one's text as a value
//	value   uvarint 0 for null; else uvarint(length<<4 | inRow<<3 | kind+1), then the bytes or,
//	        if they are in the row, their distance from its end as a uvarint
//	key     as a value
const recordVersion = 1

const (
	stateBits = 2
	kindMask  = 1<<3 - 1
	inRow     = 1 << 3
	valueBits = 4
	// longestCopied is the longest value that is worth no search in its row.
	longestCopied = 32
	// fieldFrame is the most that a field takes besides its bytes.
	fieldFrame = 16
)

// A shape says what the records of a job hold.
type shape struct {
	positions, orders bool
	numbers, values   []string
	keys              []key.Spec
}

func (s *shape) fields() int { return 2 + len(s.numbers) + len(s.values) + len(s.keys) }

// distanceInRow returns how far from a row's end a long value starts, or 0 if it does not lie in the row.
func distanceInRow(value, row []byte) int {
	at := cap(row) - cap(value)
	if len(value) <= longestCopied || at < 0 || at+len(value) > len(row) || &row[at] != &value[0] {
		return 0
	}
	return len(row) - at
}

// copiedSize returns the bytes of a value that a record has twice.
func copiedSize(value, row []byte) int {
	if distanceInRow(value, row) > 0 {
		return 0
	}
	return len(value)
}

func appendValue(dst, value []byte, kind key.Kind, row []byte) []byte {
	if value == nil {
		return append(dst, 0)
	}
	head := uint64(len(value))<<valueBits | uint64(kind+1)
	if distance := distanceInRow(value, row); distance > 0 {
		return binary.AppendUvarint(binary.AppendUvarint(dst, head|inRow), uint64(distance))
	}
	return append(binary.AppendUvarint(dst, head), value...)
}

func appendNumber(dst []byte, n decimal.Number, text, row []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(n.Scale)<<stateBits|uint64(n.State))
	switch n.State {
	case decimal.Small:
		return binary.AppendVarint(dst, n.Coef)
	case decimal.Big:
		return appendValue(dst, text, key.Text, row)
	}
	return dst
}

type value struct {
	bytes []byte // nil for null
	kind  key.Kind
}

type number struct {
	decimal.Number
	text []byte // only of a Big one
}

// A record is one that has been taken apart. Its slices point into its bytes.
type record struct {
	shape   *shape
	pos     uint64
	order   []byte
	numbers []number
	values  []value
	keys    []value
	row     []byte
}

func (s *shape) newRecord() record {
	return record{shape: s, numbers: make([]number, len(s.numbers)), values: make([]value, len(s.values)), keys: make([]value, len(s.keys))}
}

func (r *record) decode(data []byte) {
	at := 0
	if r.shape.positions {
		r.pos, at = uvarint(data, at)
	}
	if r.shape.orders {
		var order value
		at = order.decode(data, at)
		r.order = order.bytes
	}
	for i := range r.numbers {
		at = r.numbers[i].decode(data, at)
	}
	for i := range r.values {
		at = r.values[i].decode(data, at)
	}
	for i := range r.keys {
		at = r.keys[i].decode(data, at)
	}
	r.row = data[at:]
}

func uvarint(data []byte, at int) (v uint64, end int) {
	for shift := 0; ; shift += 7 {
		c := data[at]
		at++
		v |= uint64(c&0x7f) << (shift & 63)
		if c < 0x80 {
			return v, at
		}
	}
}

func (v *value) decode(data []byte, at int) (end int) {
	head, at := uvarint(data, at)
	length := int(head >> valueBits)
	v.kind = key.Kind(head&kindMask) - 1
	switch {
	case head == 0:
		*v = value{}
	case head&inRow != 0:
		var distance uint64
		distance, at = uvarint(data, at)
		v.bytes = data[len(data)-int(distance):][:length]
	default:
		v.bytes = data[at : at+length]
		at += length
	}
	return at
}

func (n *number) decode(data []byte, at int) (end int) {
	head, at := uvarint(data, at)
	n.Number = decimal.Number{Scale: int32(head >> stateBits), State: decimal.State(head & (1<<stateBits - 1))}
	switch n.State {
	case decimal.Small:
		var zigzag uint64
		zigzag, at = uvarint(data, at)
		n.Coef = int64(zigzag>>1) ^ -int64(zigzag&1)
	case decimal.Big:
		var text value
		at = text.decode(data, at)
		n.text = text.bytes
	}
	return at
}
