//go:build !purego

package table

import (
	"math/bits"
	"sync"

	"golang.org/x/sys/cpu"
)

// vector says whether the assembly routines run. Tests clear it to try the portable twins.
var vector = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasPCLMULQDQ && cpu.X86.HasPOPCNT

// bitPlaces returns, for each byte, the places of its set bits, counted from 1.
var bitPlaces = sync.OnceValue(func() *[256]uint64 {
	var places [256]uint64
	for b := 1; b < len(places); b++ {
		places[b] = places[b&(b-1)]<<8 | uint64(bits.TrailingZeros(uint(b))+1)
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

// matchPlainAVX2 relies on the last hole having no value.
//
//go:noescape
func matchPlainAVX2(holes []hole, text []byte, i int, values []span) (done, end int)

//go:noescape
func markFieldsAVX2(data []byte, marks *uint16, m *marking, places *[256]uint64)

//go:noescape
func markLinesAVX2(data []byte, marks *uint16, limit int, end byte, places *[256]uint64) int

// countLineEndsAVX2 takes one or more whole steps, and reads one byte after them.
//
//go:noescape
func countLineEndsAVX2(data []byte) (lines int, quotes bool)
