//go:build !purego

package key

import "golang.org/x/sys/cpu"

// Every processor with these also has LZCNT and MOVBE.
var vector = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2

// putColumn appends a value to each row, and returns the rows where it could not.
func (g *group) putColumn(c *column, values [][]byte, kinds []Kind) (left uint64) {
	rows := allRows(len(values))
	if vector {
		rows = putColumnAVX2(g, c, values, &kinds[:len(values)][0])
	}
	return g.putValues(rows, c, values, kinds)
}

func formatIntegers(keys [][]byte, desc uint64, text []byte, starts []uint8) int {
	if !vector || len(keys) == 0 {
		return formatIntegersPortable(keys, desc, text, starts)
	}
	return formatIntegersAVX2(keys, desc, &text[:len(keys)*integerStride][0], &starts[:len(keys)][0])
}

// putColumnAVX2 is putValues for texts of up to 31 bytes and numbers of up to 16.
//
//go:noescape
func putColumnAVX2(rows *group, c *column, values [][]byte, kinds *Kind) (left uint64)

//go:noescape
func formatIntegersAVX2(keys [][]byte, desc uint64, text *byte, starts *uint8) (n int)
