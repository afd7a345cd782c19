//go:build !purego

package word

// Prefetch starts to bring the start, middle and end of each slice into the cache, so that their misses overlap.
//
//go:noescape
func Prefetch(list [][]byte)

// CommonPrefix returns how many leading bytes a and b share.
//
//go:noescape
func CommonPrefix(a, b []byte) int
