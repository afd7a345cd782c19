//go:build !purego

package decimal

import "golang.org/x/sys/cpu"

var vector = cpu.X86.HasAVX2 && cpu.X86.HasBMI1

// parseShort must be given a text.
func parseShort(texts [][]byte, out []Number, mark byte) int {
	if !vector {
		return parseShortPortable(texts, out, mark)
	}
	return parseShortAVX2(texts, &out[:len(texts)][0], mark)
}

//go:noescape
func parseShortAVX2(texts [][]byte, out *Number, mark byte) int
