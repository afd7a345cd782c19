//go:build (amd64 || arm64) && !purego

package lightcodec

import (
	"runtime"

	"golang.org/x/sys/cpu"
)

var vector = runtime.GOARCH == "arm64" || cpu.X86.HasAVX2 && cpu.X86.HasPOPCNT

func markChanges(changes, src []byte) {
	if !vector {
		markChangesPortable(changes, src)
		return
	}
	markChangesSIMD(changes, &src[0])
}

func dropRepeats(dst, changes, src []byte) {
	if !vector {
		dropRepeatsPortable(dst, changes, src)
		return
	}
	dropRepeatsSIMD(&dst[0], changes, &src[0], &shuffleTables().drop)
}

func restoreRepeats(dst, changes, src []byte) {
	if !vector {
		restoreRepeatsPortable(dst, changes, src)
		return
	}
	restoreRepeatsSIMD(&dst[0], changes, &src[0], &shuffleTables().restore)
}

func pack(dst, misses, src []byte, letters *alphabet, codes *codeTable) {
	if !vector {
		packPortable(dst, misses, src, codes)
		return
	}
	packSIMD(&dst[0], &misses[0], src, letters)
}

func unpack(dst, src []byte, letters *alphabet) {
	if !vector {
		unpackPortable(dst, src, letters)
		return
	}
	unpackSIMD(dst, &src[0], letters)
}

//go:noescape
func markChangesSIMD(changes []byte, src *byte)

//go:noescape
func dropRepeatsSIMD(dst *byte, changes []byte, src *byte, table *shuffleTable)

//go:noescape
func restoreRepeatsSIMD(dst *byte, changes []byte, src *byte, table *shuffleTable)

//go:noescape
func packSIMD(dst, misses *byte, src []byte, letters *alphabet)

//go:noescape
func unpackSIMD(dst []byte, src *byte, letters *alphabet)
