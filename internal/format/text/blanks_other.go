//go:build !amd64 || purego

package text

func markBlanks(data []byte, marks []uint16, limit int) int {
	return markBlanksPortable(data, marks, limit)
}
