//go:build !amd64 || purego

package text

func matchPlain(holes []hole, text []byte, i int, values []span) (done, end int) {
	return matchPlainPortable(holes, text, i, values)
}

func slicePlainFields(fields [][]byte, text []byte, marks []uint16, stride int) int {
	return slicePlainFieldsPortable(fields, text, marks, stride)
}
