//go:build (amd64 || arm64) && !purego

package swar

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/cpu"
)

var vector = runtime.GOARCH == "arm64" || cpu.X86.HasAVX

// Prefetch starts to bring the start, middle and end of each slice into the cache, so that their misses overlap.
//
//go:noescape
func Prefetch(list [][]byte)

// PrefetchRecords starts to bring the first and the last of width bytes into the cache, for each of some records
// that lie stride apart in memory.
//
//go:noescape
func PrefetchRecords(memory []byte, stride, width int, records []uint32)

// PrefetchRecordsToWrite is PrefetchRecords that also takes the bytes from any other core that has them.
func PrefetchRecordsToWrite(memory []byte, stride, width int, records []uint32) {
	if !vector { // some processors before AVX lack the instruction
		PrefetchRecords(memory, stride, width, records)
		return
	}
	prefetchRecordsToWrite(memory, stride, width, records)
}

// linePairs numbers the stretches of two cache lines in a span. They are about as many misses as a core can have under way.
var linePairs = [...]uint32{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23}

// PrefetchSpanToWrite does that for the first few KiB of b. It reads nothing, so another core may be writing b, or may have freed it.
func PrefetchSpanToWrite(b []byte) {
	const line = 64
	pairs := min((len(b)+2*line-1)/(2*line), len(linePairs))
	PrefetchRecordsToWrite(b, 2*line, line+1, linePairs[:pairs])
}

// PrefetchToWrite is PrefetchSpanToWrite for the first byte of a value.
func PrefetchToWrite[T any](value *T) {
	PrefetchRecordsToWrite(unsafe.Slice((*byte)(unsafe.Pointer(value)), 1), 1, 1, linePairs[:1])
}

//go:noescape
func prefetchRecordsToWrite(memory []byte, stride, width int, records []uint32)

// CommonPrefix returns how many leading bytes a and b share.
//
//go:noescape
func CommonPrefix(a, b []byte) int

// Join copies slices that may be far apart in memory to dst, which has Slack bytes past j.Limit and overlaps none of
// them. It returns how many it took, and the bytes written.
func Join(dst []byte, list [][]byte, j Joint) (n, size int) {
	if !vector || len(list) == 0 || j.Limit <= 0 {
		return joinPortable(dst, list, j)
	}
	return joinSIMD(&dst[:j.Limit+Slack][0], list, &j)
}

//go:noescape
func joinSIMD(dst *byte, list [][]byte, j *Joint) (n, size int)
