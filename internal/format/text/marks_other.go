//go:build !(amd64 || arm64) || purego

package text

// vector says whether the assembly routines run. Here there are none.
var vector = false

func markFields(data []byte, marks []uint16, m *marking) { markFieldsPortable(data, marks, m) }

func markLines(data []byte, marks []uint16, limit int, end byte) int {
	return markLinesPortable(data, marks, limit, end)
}

func markBlanks(data []byte, marks []uint16, limit int) int {
	return markBlanksPortable(data, marks, limit)
}

func countLineEnds(data []byte) (lines int, quotes bool) { return countLineEndsPortable(data) }
