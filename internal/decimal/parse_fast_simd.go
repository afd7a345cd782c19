//go:build (amd64 || arm64) && !purego

package decimal

import (
	"runtime"

	"golang.org/x/sys/cpu"
)

var vector = runtime.GOARCH == "arm64" || cpu.X86.HasAVX2 && cpu.X86.HasBMI1

// parseShort must be given a text.
func parseShort(texts [][]byte, out []Number, mark byte) int {
	if !vector {
		return parseShortPortable(texts, out, mark)
	}
	return parseShortSIMD(texts, &out[:len(texts)][0], mark)
}

//go:noescape
func parseShortSIMD(texts [][]byte, out *Number, mark byte) int
