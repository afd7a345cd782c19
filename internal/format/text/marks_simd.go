//go:build (amd64 || arm64) && !purego

package text

import "sync"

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
	markFieldsSIMD(data, &marks[0], m, bitPlaces())
}

func markLines(data []byte, marks []uint16, limit int, end byte) int {
	if !vector {
		return markLinesPortable(data, marks, limit, end)
	}
	_ = marks[limit+markSlack-1]
	return markLinesSIMD(data, &marks[0], limit, end, bitPlaces())
}

func markBlanks(data []byte, marks []uint16, limit int) int {
	if !vector {
		return markBlanksPortable(data, marks, limit)
	}
	_ = marks[limit+markSlack-1]
	return markBlanksSIMD(data, &marks[0], limit, bitPlaces())
}

func countLineEnds(data []byte) (lines int, quotes bool) {
	if !vector || len(data) <= step {
		return countLineEndsPortable(data)
	}
	whole := (len(data) - 1) / step * step
	lines, quotes = countLineEndsSIMD(data[:whole])
	tailLines, tailQuotes := countLineEndsPortable(data[whole:])
	return lines + tailLines, quotes || tailQuotes
}

//go:noescape
func markFieldsSIMD(data []byte, marks *uint16, m *marking, places *placeTable)

//go:noescape
func markLinesSIMD(data []byte, marks *uint16, limit int, end byte, places *placeTable) int

//go:noescape
func markBlanksSIMD(data []byte, marks *uint16, limit int, places *placeTable) int

// countLineEndsSIMD takes one or more whole steps, and reads one byte after them.
//
//go:noescape
func countLineEndsSIMD(data []byte) (lines int, quotes bool)
