// Package record is the form in which xjoin holds a row of the lookup, in memory and on disk:
//
//	ordinal<<1 | inert   text   key   from   limit   key values   padding
//
// The first is a 64-bit word, and the others are fields: bytes after their length as a uvarint. The text comes first
// because most readers want nothing else. A record is made in place, with AppendHead, the fields in order, and Pad.
package record

import (
	"encoding/binary"
	"slices"
)

// An Entry is a record, decoded.
//
// Its range is From <= point < Limit, as bytes. An open start is empty, and an open end is NoLimit.
type Entry struct {
	Ordinal     uint64 // grows in lookup order
	Inert       bool   // nothing can match it: its key is null, or its range is empty
	Text        []byte // the taken columns, as they follow a row in the output
	Key         []byte
	From, Limit []byte
	KeyValues   []byte // under --full, what goes into the key columns if no row takes it
}

// NoLimit is above every encoded value.
var NoLimit = []byte{0xFF}

const (
	// HeadSize is where the first field starts.
	HeadSize = 8
	// Align is the unit in which records are addressed, so that 31 bits reach 8 GiB of them.
	Align = 4
	// Frame is the most that a record takes besides the bytes of its fields.
	Frame = HeadSize + 5*binary.MaxVarintLen32 + Align
)

// AppendHead starts a record.
func AppendHead(dst []byte, ordinal uint64, inert bool) []byte {
	head := ordinal << 1
	if inert {
		head |= 1
	}
	return binary.LittleEndian.AppendUint64(dst, head)
}

// Pad ends a record that is all of dst.
func Pad(dst []byte) []byte {
	var zeros [Align]byte
	return append(dst, zeros[:-len(dst)&(Align-1)]...)
}

// Ordinal returns the Entry.Ordinal of a record.
func Ordinal(record []byte) uint64 { return binary.LittleEndian.Uint64(record) >> 1 }

// IsInert returns the Entry.Inert of a record.
func IsInert(record []byte) bool { return record[0]&1 != 0 }

// Decode returns the entry whose record starts b.
func Decode(b []byte) (e Entry) {
	e.Ordinal, e.Inert = Ordinal(b), IsInert(b)
	e.Text, b = CutField(b[HeadSize:])
	e.Key, b = CutField(b)
	e.From, b = CutField(b)
	e.Limit, b = CutField(b)
	e.KeyValues, _ = CutField(b)
	return e
}

// Cut takes the first record off some that lie back to back, and also returns its key.
func Cut(records []byte) (record, key, rest []byte) {
	_, rest = CutField(records[HeadSize:])
	key, rest = CutField(rest)
	_, rest = CutField(rest)
	_, rest = CutField(rest)
	_, rest = CutField(rest)
	size := (len(records) - len(rest) + Align - 1) &^ (Align - 1)
	return records[:size], key, records[size:]
}

// AppendField appends a field.
func AppendField(dst, field []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(field)))
	return append(dst, field...)
}

// CutField takes the first field off b. It is small enough to be inlined, which binary.Uvarint would prevent.
func CutField(b []byte) (field, rest []byte) {
	for n, i := 0, 0; ; i++ {
		n |= int(b[i]&0x7f) << (7 * i)
		if b[i] < 0x80 {
			return b[i+1:][:n], b[i+1+n:]
		}
	}
}

// BeginField starts a field whose length is not known yet. The caller appends its bytes, and passes start to EndField.
func BeginField(dst []byte) (_ []byte, start int) { return append(dst, 0), len(dst) }

// EndField makes a field of all that follows start.
func EndField(dst []byte, start int) []byte {
	size := len(dst) - start - 1
	if size < 0x80 {
		dst[start] = byte(size)
		return dst
	}
	var length [binary.MaxVarintLen64]byte
	n := binary.PutUvarint(length[:], uint64(size))
	return slices.Replace(dst, start, start+1, length[:n]...)
}
