//go:build !(amd64 || arm64) || purego

package lightcodec

func markChanges(changes, src []byte)         { markChangesPortable(changes, src) }
func dropRepeats(dst, changes, src []byte)    { dropRepeatsPortable(dst, changes, src) }
func restoreRepeats(dst, changes, src []byte) { restoreRepeatsPortable(dst, changes, src) }

func pack(dst, misses, src []byte, _ *alphabet, codes *codeTable) {
	packPortable(dst, misses, src, codes)
}
func unpack(dst, src []byte, letters *alphabet) { unpackPortable(dst, src, letters) }
