//go:build (amd64 || arm64) && !purego

package key

import (
	"runtime"

	"golang.org/x/sys/cpu"
)

// Every x86 processor with these also has LZCNT and MOVBE.
var vector = runtime.GOARCH == "arm64" || cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2

// putColumn appends a value to each row, and returns the rows where it could not.
func (g *group) putColumn(c *column, values [][]byte, kinds []Kind) (left uint64) {
	rows := allRows(len(values))
	if vector {
		rows = putColumnSIMD(g, c, values, &kinds[:len(values)][0])
	}
	return g.putValues(rows, c, values, kinds)
}

func formatIntegers(keys [][]byte, desc uint64, text []byte, starts []uint8) int {
	if !vector || len(keys) == 0 {
		return formatIntegersPortable(keys, desc, text, starts)
	}
	return formatIntegersSIMD(keys, desc, &text[:len(keys)*integerStride][0], &starts[:len(keys)][0])
}

// putColumnSIMD is putValues for texts of up to 31 bytes and numbers of up to 16.
//
//go:noescape
func putColumnSIMD(rows *group, c *column, values [][]byte, kinds *Kind) (left uint64)

//go:noescape
func formatIntegersSIMD(keys [][]byte, desc uint64, text *byte, starts *uint8) (n int)
