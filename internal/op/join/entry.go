package join

import (
	"encoding/binary"
	"slices"
)

// An entry is a row of the lookup, ready to be matched and written.
//
// Its range is from <= point < limit, as bytes. An open start is empty, and an open end is noLimit.
type entry struct {
	text        []byte // the taken columns, as they follow a row in the output
	key         []byte
	from, limit []byte
	keyValues   []byte // under --full, its place, and what goes into the key columns if no row takes it
	inert       bool   // nothing can match it: its key is null, or its range is empty
}

// noLimit is above every encoded value.
var noLimit = []byte{0xFF}

// recordAlign is the unit in which records are addressed, so that 31 bits reach 8 GiB of them.
const recordAlign = 4

// A record is an entry as bytes: its five fields, each after its length, then the flag, and padding. The text
// comes first because most readers want nothing else. Both text and key values are rendered in place, so a
// record is made in steps: the text, prefixLength, appendBounds, the key values, endRecord.

func (e *entry) appendBounds(dst []byte) []byte {
	return appendField(appendField(appendField(dst, e.key), e.from), e.limit)
}

// endRecord ends a record that is all of dst, and whose key values are dst[keyValues:].
func (e *entry) endRecord(dst []byte, keyValues int) []byte {
	var flag byte
	if e.inert {
		flag = 1
	}
	dst = append(prefixLength(dst, keyValues), flag, 0, 0, 0)
	return dst[:len(dst)&^(recordAlign-1)]
}

// decode points e into the record at the front of b, and returns that record's size.
func (e *entry) decode(b []byte) int {
	var rest []byte
	e.text, rest = cutField(b)
	e.key, rest = cutField(rest)
	e.from, rest = cutField(rest)
	e.limit, rest = cutField(rest)
	e.keyValues, rest = cutField(rest)
	e.inert = rest[0] != 0
	return recordSize(b, rest)
}

// skim is decode for those who want only the key and the flag.
func skim(b []byte) (key []byte, inert bool, size int) {
	_, rest := cutField(b)
	if key, rest = cutField(rest); binary.LittleEndian.Uint32(rest) == 0 { // no bounds, as in a plain join
		return key, false, recordSize(b, rest[3:])
	}
	for range 3 {
		_, rest = cutField(rest)
	}
	return key, rest[0] != 0, recordSize(b, rest)
}

// recordSize is given a record and what follows its fields.
func recordSize(b, flag []byte) int { return (len(b) - len(flag) + recordAlign) &^ (recordAlign - 1) }

func appendField(dst, field []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(field))), field...)
}

// cutField is small enough to be inlined, which binary.Uvarint would prevent.
func cutField(b []byte) (field, rest []byte) {
	for n, i := 0, 0; ; i++ {
		if n |= int(b[i]&0x7f) << (7 * i); b[i] < 0x80 {
			return b[i+1:][:n], b[i+1+n:]
		}
	}
}

// prefixLength makes a field of dst[start:].
func prefixLength(dst []byte, start int) []byte {
	if start == len(dst) {
		return append(dst, 0)
	}
	var length [binary.MaxVarintLen64]byte
	return slices.Insert(dst, start, length[:binary.PutUvarint(length[:], uint64(len(dst)-start))]...)
}
