//go:build !amd64 || purego

package word

import "runtime"

// Prefetch brings the start, middle and end of each slice into the cache, so that their misses overlap.
func Prefetch(list [][]byte) {
	var sum byte
	for _, b := range list {
		if len(b) > 0 {
			sum += b[0] + b[len(b)/2] + b[len(b)-1]
		}
	}
	runtime.KeepAlive(sum)
}
