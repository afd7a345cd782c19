//go:build !purego

package swar

import "golang.org/x/sys/cpu"

// Prefetch starts to bring the start, middle and end of each slice into the cache, so that their misses overlap.
//
//go:noescape
func Prefetch(list [][]byte)

// CommonPrefix returns how many leading bytes a and b share.
//
//go:noescape
func CommonPrefix(a, b []byte) int

// Join copies slices that may be far apart in memory to dst, which has Slack bytes past j.Limit and overlaps none of
// them. It returns how many it took, and the bytes written.
func Join(dst []byte, list [][]byte, j Joint) (n, size int) {
	if !cpu.X86.HasAVX || len(list) == 0 || j.Limit <= 0 {
		return joinPortable(dst, list, j)
	}
	return joinAVX(&dst[:j.Limit+Slack][0], list, &j)
}

//go:noescape
func joinAVX(dst *byte, list [][]byte, j *Joint) (n, size int)
