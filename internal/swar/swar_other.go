//go:build !(amd64 || arm64) || purego

package swar

import (
	"encoding/binary"
	"math/bits"
	"runtime"
)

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

// PrefetchRecords brings the first and the last of width bytes into the cache, for each of some records
// that lie stride apart in memory.
func PrefetchRecords(memory []byte, stride, width int, records []uint32) {
	var sum byte
	for _, record := range records {
		at := int(record) * stride
		sum += memory[at] + memory[min(at+width, len(memory))-1]
	}
	runtime.KeepAlive(sum)
}

// PrefetchRecordsToWrite is PrefetchRecords, for records that are about to be written.
func PrefetchRecordsToWrite(memory []byte, stride, width int, records []uint32) {
	PrefetchRecords(memory, stride, width, records)
}

// PrefetchSpanToWrite does nothing here. Only a load could prefetch, and another core may be writing b, or may have freed it.
func PrefetchSpanToWrite([]byte) {}

// PrefetchToWrite does nothing here, for the same reason.
func PrefetchToWrite[T any](*T) {}

// CommonPrefix returns how many leading bytes a and b share.
func CommonPrefix(a, b []byte) int {
	n := min(len(a), len(b))
	words := min(n+7, cap(a), cap(b)) &^ 7
	x, y := a[:words], b[:words]
	for i := 0; i < words; i += 8 {
		if diff := binary.LittleEndian.Uint64(x[i:]) ^ binary.LittleEndian.Uint64(y[i:]); diff != 0 {
			return min(n, i+bits.TrailingZeros64(diff)>>3)
		}
	}
	for i := words; i < n; i++ {
		if a[i] != b[i] {
			return i
		}
	}
	return n
}

// Join copies slices that may be far apart in memory to dst, which has Slack bytes past j.Limit and overlaps none of
// them. It returns how many it took, and the bytes written.
func Join(dst []byte, list [][]byte, j Joint) (n, size int) { return joinPortable(dst, list, j) }
