// Package swar reads and copies short byte strings a machine word at a time.
//
// Its functions may load bytes between a slice's length and its capacity. They never use them.
package swar

import "encoding/binary"

// Slack is the room that a destination of [Copy] needs past the bytes copied: one vector.
const Slack = 32

// Load returns the first 8 bytes of b as a big-endian number, with zeros for those it lacks.
func Load(b []byte) uint64 {
	if cap(b) < 8 {
		return loadShort(b)
	}
	return binary.BigEndian.Uint64(b[:8]) &^ (^uint64(0) >> (uint(len(b)) * 8))
}

func loadShort(b []byte) (w uint64) {
	for i, c := range b {
		w |= uint64(c) << (56 - 8*i)
	}
	return w
}

// Copy is copy for a dst whose first len(src)+Slack bytes may be overwritten. A short src takes no
// call and no branch on its length.
func Copy(dst, src []byte) {
	if IsShort(src) {
		CopyShort(dst, src)
		return
	}
	copy(dst, src)
}

// IsShort reports whether CopyShort takes b.
func IsShort(b []byte) bool { return len(b) <= Slack && cap(b) >= Slack }

// CopyShort copies Slack bytes, of which a short src is the front.
func CopyShort(dst, src []byte) {
	to, from := (*[Slack]byte)(dst), (*[Slack]byte)(src[:Slack])
	*(*[16]byte)(to[:]) = [16]byte(from[:])
	*(*[16]byte)(to[16:]) = [16]byte(from[16:])
}

// linePairs numbers the stretches of two cache lines in a span. They are about as many misses as a core can have under way.
var linePairs = [...]uint32{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23}

// PrefetchSpanToWrite starts to bring the first few KiB of b into the cache, as PrefetchRecordsToWrite does.
func PrefetchSpanToWrite(b []byte) {
	const line = 64
	pairs := min((len(b)+2*line-1)/(2*line), len(linePairs))
	PrefetchRecordsToWrite(b, 2*line, line+1, linePairs[:pairs])
}
