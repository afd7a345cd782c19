//go:build !purego

package text

func markBlanks(data []byte, marks []uint16, limit int) int {
	if !vector {
		return markBlanksPortable(data, marks, limit)
	}
	_ = marks[limit+markSlack-1]
	return markBlanksAVX2(data, &marks[0], limit, bitPlaces())
}

//go:noescape
func markBlanksAVX2(data []byte, marks *uint16, limit int, places *placeTable) int
