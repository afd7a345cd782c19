package join

import (
	"encoding/binary"
	"slices"
)

// An entry is a row of the lookup, ready to be matched and written.
//
// Its range is from <= point < limit, as bytes. An open start is empty, and an open end is noLimit.
type entry struct {
	ordinal     uint64 // grows in lookup order
	inert       bool   // nothing can match it: its key is null, or its range is empty
	text        []byte // the taken columns, as they follow a row in the output
	key         []byte
	from, limit []byte
	keyValues   []byte // under --full, what goes into the key columns if no row takes it
}

// noLimit is above every encoded value.
var noLimit = []byte{0xFF}

// A record is an entry as bytes:
//
//	ordinal<<1 | inert   text   key   from   limit   keyValues   padding
//
// The first is a 64-bit word, and the others are fields: bytes after their length as a uvarint.
// The text comes first because most readers want nothing else.
const (
	recordHead = 8
	// recordAlign is the unit in which records are addressed, so that 31 bits reach 8 GiB of them.
	recordAlign = 4
	// recordFrame is the most that a record takes besides the bytes of its fields.
	recordFrame = recordHead + 5*binary.MaxVarintLen32 + recordAlign
)

func appendRecordHead(dst []byte, ordinal uint64, inert bool) []byte {
	head := ordinal << 1
	if inert {
		head |= 1
	}
	return binary.LittleEndian.AppendUint64(dst, head)
}

// padRecord ends a record that is all of dst.
func padRecord(dst []byte) []byte {
	var zeros [recordAlign]byte
	return append(dst, zeros[:-len(dst)&(recordAlign-1)]...)
}

func ordinalOf(record []byte) uint64 { return binary.LittleEndian.Uint64(record) >> 1 }

func isInert(record []byte) bool { return record[0]&1 != 0 }

// decodeRecord returns the entry whose record starts b.
func decodeRecord(b []byte) (e entry) {
	e.ordinal, e.inert = ordinalOf(b), isInert(b)
	e.text, b = cutField(b[recordHead:])
	e.key, b = cutField(b)
	e.from, b = cutField(b)
	e.limit, b = cutField(b)
	e.keyValues, _ = cutField(b)
	return e
}

// cutRecord takes the first record off some that lie back to back, and also returns its key.
func cutRecord(records []byte) (record, key, rest []byte) {
	_, rest = cutField(records[recordHead:])
	key, rest = cutField(rest)
	_, rest = cutField(rest)
	_, rest = cutField(rest)
	_, rest = cutField(rest)
	size := alignUp(len(records)-len(rest), recordAlign)
	return records[:size], key, records[size:]
}

// alignUp rounds n up to a multiple of unit, which is a power of two.
func alignUp(n, unit int) int { return (n + unit - 1) &^ (unit - 1) }

func appendField(dst, field []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(field)))
	return append(dst, field...)
}

// cutField is small enough to be inlined, which binary.Uvarint would prevent.
func cutField(b []byte) (field, rest []byte) {
	for n, i := 0, 0; ; i++ {
		n |= int(b[i]&0x7f) << (7 * i)
		if b[i] < 0x80 {
			return b[i+1:][:n], b[i+1+n:]
		}
	}
}

// beginField starts a field whose length is not known yet. The caller appends its bytes, and passes start to endField.
func beginField(dst []byte) (_ []byte, start int) { return append(dst, 0), len(dst) }

func endField(dst []byte, start int) []byte {
	size := len(dst) - start - 1
	if size < 0x80 {
		dst[start] = byte(size)
		return dst
	}
	var length [binary.MaxVarintLen64]byte
	n := binary.PutUvarint(length[:], uint64(size))
	return slices.Replace(dst, start, start+1, length[:n]...)
}
