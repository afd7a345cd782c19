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
