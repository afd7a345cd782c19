package mem

import (
	"iter"
	"slices"
	"sync/atomic"
	"unsafe"
)

// CacheLine is the unit in which cores share memory.
const CacheLine = 64

// Apart is a range over n for a loop that makes the state of each worker. It prevents false sharing.
//
// Go puts small objects of one size side by side, so those of two workers would share cache lines, and each write
// would stall the other core. Apart leaves unused heap around what each round allocates. The elements of one slice
// still need padding of their own.
func Apart(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i <= n; i++ {
			if n > 1 {
				skipCacheLine()
			}
			if i < n && !yield(i) {
				return
			}
		}
	}
}

// skipCacheLine wastes that much in each small size class. Objects with pointers have classes of their own.
func skipCacheLine() {
	const alignedFrom = 512 // larger classes are whole cache lines
	for size := 8; size < alignedFrom; size += 8 {
		for skipped := 0; skipped < CacheLine; skipped += size {
			size = waste[byte](size)
			waste[*byte](size / 8)
		}
	}
}

// wasted keeps the compiler from putting the waste on the stack.
var wasted unsafe.Pointer

// waste allocates n elements, and returns how many their size class holds.
func waste[T any](n int) int {
	s := slices.Grow([]T(nil), n)
	atomic.StorePointer(&wasted, unsafe.Pointer(unsafe.SliceData(s)))
	return cap(s)
}
