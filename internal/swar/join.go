package swar

// A Joint says how Join puts slices together.
type Joint struct {
	Limit   int // every slice ends before this offset
	StopLen int // a slice of this length is not taken
	EndLen  int // 1 if End follows each slice, else 0
	End     byte
}

// joinPortable is the twin of joinSIMD.
func joinPortable(dst []byte, list [][]byte, j Joint) (n, size int) {
	const ahead = 32 // slices: about as many cache misses as a core keeps in flight
	for _, b := range list {
		end := size + len(b)
		if end >= j.Limit || len(b) == j.StopLen {
			break
		}
		if n%ahead == 0 && len(b) > Slack {
			Prefetch(list[n:min(n+ahead, len(list))])
		}
		Copy(dst[size:], b)
		dst[end] = j.End
		size = end + j.EndLen
		n++
	}
	return n, size
}
