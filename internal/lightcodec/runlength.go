package lightcodec

import (
	"math/bits"
	"sync"
)

// markChangesPortable sets a bit for each byte of src[1:] that differs from the one before.
func markChangesPortable(changes, src []byte) {
	const lowBits = 0x7f * eachByte
	for i := range changes {
		differ := le.Uint64(src[8*i:]) ^ le.Uint64(src[8*i+1:])
		changes[i] = highBits(differ&lowBits + lowBits | differ)
	}
}

// A shuffleTable says, for the marks of eight bytes, from where each byte of the result comes.
type shuffleTable [256][8]byte

type shuffles struct {
	drop    shuffleTable // the marked bytes, in order
	restore shuffleTable // for each byte, how many are marked up to it
}

var shuffleTables = sync.OnceValue(func() *shuffles {
	s := new(shuffles)
	for marks := range 256 {
		count := byte(0)
		for i := range byte(8) {
			if marks>>i&1 != 0 {
				s.drop[marks][count] = i
				count++
			}
			s.restore[marks][i] = count
		}
	}
	return s
})

// dropRepeatsPortable copies the bytes that are marked. dst has room for padding after them.
func dropRepeatsPortable(dst, changes, src []byte) {
	table, at := &shuffleTables().drop, 0
	for i, marks := range changes {
		to, from, s := (*[8]byte)(dst[at:]), (*[8]byte)(src[8*i:]), &table[marks]
		to[0], to[1], to[2], to[3] = from[s[0]&7], from[s[1]&7], from[s[2]&7], from[s[3]&7]
		to[4], to[5], to[6], to[7] = from[s[4]&7], from[s[5]&7], from[s[6]&7], from[s[7]&7]
		at += bits.OnesCount8(marks)
	}
}

// restoreRepeatsPortable undoes that. src starts one byte before the marked bytes, and has padding after them.
func restoreRepeatsPortable(dst, changes, src []byte) {
	table, at := &shuffleTables().restore, 0
	for i, marks := range changes {
		to, from, s := (*[8]byte)(dst[8*i:]), (*[16]byte)(src[at:]), &table[marks]
		to[0], to[1], to[2], to[3] = from[s[0]&15], from[s[1]&15], from[s[2]&15], from[s[3]&15]
		to[4], to[5], to[6], to[7] = from[s[4]&15], from[s[5]&15], from[s[6]&15], from[s[7]&15]
		at += int(s[7])
	}
}
