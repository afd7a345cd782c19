//go:build !(amd64 || arm64) || purego

package decimal

func parseShort(texts [][]byte, out []Number, mark byte) int {
	return parseShortPortable(texts, out, mark)
}
