//go:build !purego

package text

import (
	"sync"

	"golang.org/x/sys/cpu"
)

// vector says whether the assembly routines run. Tests clear it to try the portable twins.
var vector = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPCLMULQDQ && cpu.X86.HasPOPCNT

// A placeTable has the places of the set bits of each byte, counted from 1, and again counted from 9.
type placeTable [2][256][8]uint16

var bitPlaces = sync.OnceValue(func() *placeTable {
	var places placeTable
	for b := range 256 {
		flatten(places[0][b][:], 0, 0, uint64(b))
		flatten(places[1][b][:], 0, 8, uint64(b))
	}
	return &places
})

func markFields(data []byte, marks []uint16, m *marking) {
	if !vector {
		markFieldsPortable(data, marks, m)
		return
	}
	_ = marks[m.limit+markSlack-1]
	markFieldsAVX2(data, &marks[0], m, bitPlaces())
}

func markLines(data []byte, marks []uint16, limit int, end byte) int {
	if !vector {
		return markLinesPortable(data, marks, limit, end)
	}
	_ = marks[limit+markSlack-1]
	return markLinesAVX2(data, &marks[0], limit, end, bitPlaces())
}

func countLineEnds(data []byte) (lines int, quotes bool) {
	if !vector || len(data) <= step {
		return countLineEndsPortable(data)
	}
	whole := (len(data) - 1) / step * step
	lines, quotes = countLineEndsAVX2(data[:whole])
	tailLines, tailQuotes := countLineEndsPortable(data[whole:])
	return lines + tailLines, quotes || tailQuotes
}

func matchPlain(holes []hole, text []byte, i int, values []span) (done, end int) {
	if !vector {
		return matchPlainPortable(holes, text, i, values)
	}
	return matchPlainAVX2(holes, text, i, values)
}

func slicePlainFields(fields [][]byte, text []byte, marks []uint16, stride int) int {
	if !vector {
		return slicePlainFieldsPortable(fields, text, marks, stride)
	}
	_ = marks[(len(fields)-1)*stride+1]
	return slicePlainFieldsAMD64(fields, text, &marks[0], stride)
}

//go:noescape
func slicePlainFieldsAMD64(fields [][]byte, text []byte, marks *uint16, stride int) int

// matchPlainAVX2 relies on the last hole having no value.
//
//go:noescape
func matchPlainAVX2(holes []hole, text []byte, i int, values []span) (done, end int)

//go:noescape
func markFieldsAVX2(data []byte, marks *uint16, m *marking, places *placeTable)

//go:noescape
func markLinesAVX2(data []byte, marks *uint16, limit int, end byte, places *placeTable) int

// countLineEndsAVX2 takes one or more whole steps, and reads one byte after them.
//
//go:noescape
func countLineEndsAVX2(data []byte) (lines int, quotes bool)
