package text

import (
	"encoding/binary"
	"math/bits"
)

// Searches that look at eight bytes a step. They serve short stretches and sets of bytes, where
// bytes.IndexByte does not pay or does not apply.

const (
	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

func word(b []byte, i int) uint64 { return binary.LittleEndian.Uint64(b[i : i+8]) }

func spread(c byte) uint64 { return lowBits * uint64(c) }

// zeroBytes sets the high bit of exactly those bytes of w that are zero.
func zeroBytes(w uint64) uint64 { return ^((w&^highBits + ^uint64(highBits)) | w) & highBits }

// firstBelow sets the high bit of the first byte of w that is below limit, and perhaps of later bytes.
func firstBelow(w uint64, limit byte) uint64 { return (w - spread(limit)) &^ w & highBits }

// firstEqual sets the high bit of the first byte of w that is c, and perhaps of later bytes.
func firstEqual(w uint64, c byte) uint64 { return firstBelow(w^spread(c), 1) }

// fieldEnd returns the index of the first sep, CR or LF in b from i on, or len(b).
func fieldEnd(b []byte, i int, sep byte) int {
	for ; i+8 <= len(b); i += 8 {
		w := word(b, i)
		if m := firstEqual(w, sep) | firstEqual(w, '\n') | firstEqual(w, '\r'); m != 0 {
			return i + bits.TrailingZeros64(m)/8
		}
	}
	for i < len(b) && b[i] != sep && !isLineEnd(b[i]) {
		i++
	}
	return i
}

// afterLast returns the index after the last x or y in b, or 0.
func afterLast(b []byte, x, y byte) int {
	n := len(b)
	for ; n >= 8; n -= 8 {
		w := word(b, n-8)
		if m := zeroBytes(w^spread(x)) | zeroBytes(w^spread(y)); m != 0 {
			return n - bits.LeadingZeros64(m)/8
		}
	}
	for n > 0 && b[n-1] != x && b[n-1] != y {
		n--
	}
	return n
}

// afterLineEnd returns the index after the LF, CRLF or CR at b[i], or i at the end of b.
func afterLineEnd(b []byte, i int) int {
	if i == len(b) {
		return i
	}
	if b[i] == '\r' && i+1 < len(b) && b[i+1] == '\n' {
		return i + 2
	}
	return i + 1
}
