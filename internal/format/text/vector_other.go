//go:build !amd64 || purego

package text

// vector says whether the assembly routines run. Here there are none.
var vector = false

func markFields(data []byte, marks []uint16, m *marking) { markFieldsPortable(data, marks, m) }

func markLines(data []byte, marks []uint16, limit int, end byte) int {
	return markLinesPortable(data, marks, limit, end)
}

func countLineEnds(data []byte) (lines int, quotes bool) { return countLineEndsPortable(data) }

func matchPlain(holes []hole, text []byte, i int, values []span) (done, end int) {
	return matchPlainPortable(holes, text, i, values)
}

func slicePlainFields(fields [][]byte, text []byte, marks []uint16, stride int) int {
	return slicePlainFieldsPortable(fields, text, marks, stride)
}
