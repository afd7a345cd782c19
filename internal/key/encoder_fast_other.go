//go:build !(amd64 || arm64) || purego

package key

func (g *group) putColumn(c *column, values [][]byte, kinds []Kind) (left uint64) {
	return g.putValues(allRows(len(values)), c, values, kinds)
}

func formatIntegers(keys [][]byte, desc uint64, text []byte, starts []uint8) int {
	return formatIntegersPortable(keys, desc, text, starts)
}
