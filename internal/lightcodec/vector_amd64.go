//go:build !purego

package lightcodec

import "golang.org/x/sys/cpu"

var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasPOPCNT

func markChanges(changes, src []byte) {
	if !hasAVX2 {
		markChangesPortable(changes, src)
		return
	}
	markChangesAVX2(changes, &src[0])
}

func dropRepeats(dst, changes, src []byte) {
	if !hasAVX2 {
		dropRepeatsPortable(dst, changes, src)
		return
	}
	dropRepeatsAVX2(&dst[0], changes, &src[0], &shuffleTables().drop)
}

func restoreRepeats(dst, changes, src []byte) {
	if !hasAVX2 {
		restoreRepeatsPortable(dst, changes, src)
		return
	}
	restoreRepeatsAVX2(&dst[0], changes, &src[0], &shuffleTables().restore)
}

func pack(dst, misses, src []byte, letters *alphabet, codes *codeTable) {
	if !hasAVX2 {
		packPortable(dst, misses, src, codes)
		return
	}
	packAVX2(&dst[0], &misses[0], src, letters)
}

func unpack(dst, src []byte, letters *alphabet) {
	if !hasAVX2 {
		unpackPortable(dst, src, letters)
		return
	}
	unpackAVX2(dst, &src[0], letters)
}

//go:noescape
func markChangesAVX2(changes []byte, src *byte)

//go:noescape
func dropRepeatsAVX2(dst *byte, changes []byte, src *byte, table *shuffleTable)

//go:noescape
func restoreRepeatsAVX2(dst *byte, changes []byte, src *byte, table *shuffleTable)

//go:noescape
func packAVX2(dst, misses *byte, src []byte, letters *alphabet)

//go:noescape
func unpackAVX2(dst []byte, src *byte, letters *alphabet)
