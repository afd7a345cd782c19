// Package typed is the form in which rows of Parquet travel, and which raw files can hold: each value in its own
// type, with null apart from the empty string. It also gives a value its text form, and reads that back.
//
// A row is its fields end to end, so rows can be cut and joined without a schema:
//
//	0                      null
//	n+1, n bytes           a value of up to 253 bytes
//	255, uint32 n, n bytes a longer one
//
// The value of a number, a date or a time is a word: see AppendWord. That of a nested column is described in
// nested.go. Functions trust the rows that they are given, so those from a file must pass Type.Check first.
// They may read the spare capacity of a value, and write that of a destination.
package typed

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	// Null is the whole field of a null.
	Null = 0
	// MaxHead is the most that a field takes besides its value.
	MaxHead = 5
	// WordRoom is the room that PutWord needs.
	WordRoom = 9

	longHead = 255
	maxShort = longHead - 2
)

// At returns the value of the field at row[at], nil for a null, and where the next field starts.
func At(row []byte, at int) (value []byte, next int) {
	size := int(row[at]) - 1
	at++
	switch size {
	case Null - 1:
		return nil, at
	case longHead - 1:
		size = int(binary.LittleEndian.Uint32(row[at:]))
		at += 4
	}
	return row[at : at+size], at + size
}

// CheckedAt is At for bytes that need not hold a whole field there.
func CheckedAt(row []byte, at int) (value []byte, next int, ok bool) {
	left := len(row) - at
	switch {
	case left < 1:
	case row[at] != longHead:
		ok = int(row[at]) <= left
	case left >= MaxHead:
		ok = int64(binary.LittleEndian.Uint32(row[at+1:])) <= int64(left-MaxHead)
	}
	if ok {
		value, next = At(row, at)
	}
	return value, next, ok
}

// Fields appends the fields of a row, each with its head.
func Fields(dst [][]byte, row []byte) [][]byte {
	for at := 0; at < len(row); {
		_, next := At(row, at)
		dst, at = append(dst, row[at:next]), next
	}
	return dst
}

// Append appends the field of a value, which is nil for a null.
func Append(dst, value []byte) []byte {
	switch {
	case value == nil:
		return append(dst, Null)
	case len(value) <= maxShort:
		dst = append(dst, byte(len(value)+1))
	default:
		dst = binary.LittleEndian.AppendUint32(append(dst, longHead), uint32(len(value)))
	}
	return append(dst, value...)
}

// Begin starts a field whose value the caller appends. It is to be passed to End with the length that dst had.
func Begin(dst []byte) []byte { return append(dst, Null) }

// End ends the field that starts at dst[start]. It may need MaxHead more bytes.
func End(dst []byte, start int) []byte {
	size := len(dst) - start - 1
	if size <= maxShort {
		dst[start] = byte(size + 1)
		return dst
	}
	var length [4]byte
	binary.LittleEndian.PutUint32(length[:], uint32(size))
	dst[start] = longHead
	return slices.Insert(dst, start+1, length[:]...)
}

// AppendWord appends the field of an integer: its two's complement, lowest byte first, in as few bytes as keep its sign.
func AppendWord(dst []byte, word int64) []byte {
	at := len(dst)
	dst = slices.Grow(dst, WordRoom)
	return dst[:PutWord(dst[:cap(dst)], at, word)]
}

// PutWord is AppendWord for a buffer that has WordRoom bytes from at. It returns where the field ends.
func PutWord(buf []byte, at int, word int64) int {
	size := bits.Len64(uint64(word^word>>63))>>3 + 1
	field := (*[WordRoom]byte)(buf[at:])
	field[0] = byte(size + 1)
	binary.LittleEndian.PutUint64(field[1:], uint64(word))
	return at + 1 + size
}

// Word returns the integer in a value of one to eight bytes.
func Word(value []byte) int64 {
	spare := uint(64-8*len(value)) & 63
	if cap(value) >= 8 {
		return int64(binary.LittleEndian.Uint64(value[:8])<<spare) >> spare
	}
	var word [8]byte
	copy(word[:], value)
	return int64(binary.LittleEndian.Uint64(word[:])<<spare) >> spare
}

// AppendBigEndian appends the field of an integer of any size, given in two's complement with its highest byte first.
func AppendBigEndian(dst, number []byte) []byte {
	for len(number) > 1 && int8(number[0]) == int8(number[1])>>7 {
		number = number[1:]
	}
	if len(number) == 0 {
		return AppendWord(dst, 0)
	}
	dst = Append(dst, number)
	slices.Reverse(dst[len(dst)-len(number):])
	return dst
}

// PutBigEndian fills dst with the integer in a value that is no longer, highest byte first.
func PutBigEndian(dst, value []byte) {
	sign := byte(int8(value[len(value)-1]) >> 7)
	for i := range dst[:len(dst)-len(value)] {
		dst[i] = sign
	}
	for i, b := range value {
		dst[len(dst)-1-i] = b
	}
}
