// Package sortkey builds keys whose bytes compare as their values do.
//
// Each function appends one value to a key. No value's encoding is a prefix of
// another's of the same type, so a key made of several values orders by the
// first, then by the second, and so on. Keys that are compared must hold the
// same types in the same order. The encodings never change: keys may be stored.
//
// [Desc], [NullsFirst] and [NullsLast] turn one such function into another. Package textkey has
// those for decimal numbers and for the alphabets of languages.
//
// The functions allocate only to grow dst, and write only the bytes they append.
package sortkey

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"time"
)

// A string ends in a zero byte. Inside it, the bytes 0 and 1 are written as
// escape followed by 1 and 2.
const (
	terminator = 0
	escape     = 1
)

// AppendBytes appends b so that it orders as bytes.Compare does. It takes
// BytesLen(b) bytes, of which the last, and no other, is zero.
func AppendBytes(dst, b []byte) []byte {
	at, n := len(dst), len(b)
	if cap(dst)-at <= n {
		dst = slices.Grow(dst, n+1)
	}
	out := dst[at : at+n+1]
	// Copy in words, the last one overlapping, and look for 0 and 1 on the way.
	var low uint64
	switch {
	case n >= 8:
		for i := 0; i < n-8; i += 8 {
			word := binary.LittleEndian.Uint64(b[i:])
			binary.LittleEndian.PutUint64(out[i:], word)
			low |= lowBytes(word)
		}
		word := binary.LittleEndian.Uint64(b[n-8:])
		binary.LittleEndian.PutUint64(out[n-8:], word)
		low |= lowBytes(word)
	case n >= 4:
		first, last := binary.LittleEndian.Uint32(b), binary.LittleEndian.Uint32(b[n-4:])
		binary.LittleEndian.PutUint32(out, first)
		binary.LittleEndian.PutUint32(out[n-4:], last)
		low = lowBytes(uint64(first)<<32 | uint64(last))
	case n > 0:
		out[0], out[n/2], out[n-1] = b[0], b[n/2], b[n-1]
		if min(b[0], b[n/2], b[n-1]) <= escape {
			low = 1
		}
	}
	if low != 0 {
		return appendEscaped(dst, b)
	}
	out[n] = terminator
	return dst[:at+n+1]
}

// lowBytes is not zero if a byte of word is 0 or 1.
func lowBytes(word uint64) uint64 {
	return (word - 0x0202020202020202) &^ word & 0x8080808080808080
}

func appendEscaped[T string | []byte](dst []byte, text T) []byte {
	for i := range len(text) {
		if c := text[i]; c <= escape {
			dst = append(dst, escape, c+1)
		} else {
			dst = append(dst, c)
		}
	}
	return append(dst, terminator)
}

// AppendString appends s exactly as AppendBytes would append its bytes.
func AppendString(dst []byte, s string) []byte {
	for i := range len(s) {
		if s[i] <= escape {
			return appendEscaped(dst, s)
		}
	}
	return append(append(dst, s...), terminator)
}

// BytesLen returns the number of bytes that AppendBytes appends for b: one more
// than its length, and one more for each byte below 2.
func BytesLen(b []byte) int {
	return len(b) + 1 + bytes.Count(b, []byte{terminator}) + bytes.Count(b, []byte{escape})
}

// CutBytes decodes the string at the front of key, appends it to dst, and
// returns the rest of key. It reports false if no whole string is there.
// To decode in place, pass key[:0] as dst.
func CutBytes(dst, key []byte) (text, rest []byte, ok bool) {
	encoded, rest, ok := bytes.Cut(key, []byte{terminator})
	for ok {
		plain, after, escaped := bytes.Cut(encoded, []byte{escape})
		dst = append(dst, plain...)
		if !escaped {
			return dst, rest, true
		}
		if ok = len(after) > 0 && after[0]-1 <= escape; ok {
			dst, encoded = append(dst, after[0]-1), after[1:]
		}
	}
	return dst, key, false
}

// AppendUint appends v as a byte that counts its significant bytes, and those.
func AppendUint(dst []byte, v uint64) []byte {
	n := byteLen(v)
	return appendLow(append(dst, byte(n)), v, n)
}

// AppendInt appends v in one to nine bytes, fewer the nearer it is to zero.
func AppendInt(dst []byte, v int64) []byte {
	if v < 0 {
		n := byteLen(uint64(^v))
		return appendLow(append(dst, byte(0x7f-n)), uint64(v), n)
	}
	n := byteLen(uint64(v))
	return appendLow(append(dst, byte(0x80+n)), uint64(v), n)
}

func byteLen(v uint64) int { return (bits.Len64(v) + 7) / 8 }

func appendLow(dst []byte, v uint64, n int) []byte {
	var word [8]byte
	binary.BigEndian.PutUint64(word[:], v)
	return append(dst, word[8-n:]...)
}

// AppendFloat appends v in eight bytes, ordered as by cmp.Compare: all NaNs are
// equal and come first, and -0 equals 0.
func AppendFloat(dst []byte, v float64) []byte {
	var word uint64
	switch {
	case v < 0:
		word = ^math.Float64bits(v)
	case v >= 0:
		word = math.Float64bits(v) | 1<<63
	}
	return binary.BigEndian.AppendUint64(dst, word)
}

// AppendBool appends one byte; false comes before true.
func AppendBool(dst []byte, v bool) []byte {
	if v {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// AppendTime appends the instant of t, to the nanosecond. Its zone and its
// monotonic clock reading play no part.
func AppendTime(dst []byte, t time.Time) []byte {
	return AppendUint(AppendInt(dst, t.Unix()), uint64(t.Nanosecond()))
}

// Descending reverses the order of the values that part holds, in place.
// Doing it again restores them. [Desc] calls it for the value just appended.
func Descending(part []byte) {
	for len(part) >= 8 {
		binary.LittleEndian.PutUint64(part, ^binary.LittleEndian.Uint64(part))
		part = part[8:]
	}
	for i := range part {
		part[i] = ^part[i]
	}
}
