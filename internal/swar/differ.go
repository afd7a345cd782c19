package swar

import (
	"bytes"
	"encoding/binary"
)

// Differ returns 1 if a and b differ, and else 0. Up to 16 bytes it takes no branch that depends on them.
func Differ(a, b []byte) int {
	n := uint(len(a))
	if n > 16 || cap(a) < 16 || cap(b) < 16 {
		if bytes.Equal(a, b) {
			return 0
		}
		return 1
	}
	a16, b16 := a[:16], b[:16]
	lo := (binary.LittleEndian.Uint64(a16) ^ binary.LittleEndian.Uint64(b16)) & (1<<(8*n) - 1)
	hi := (binary.LittleEndian.Uint64(a16[8:]) ^ binary.LittleEndian.Uint64(b16[8:])) & (1<<(8*(max(n, 8)-8)) - 1)
	return int(min(lo|hi|uint64(len(a)^len(b)), 1))
}
