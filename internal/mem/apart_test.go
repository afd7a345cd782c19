package mem

import (
	"iter"
	"math"
	"runtime"
	"slices"
	"testing"
	"unsafe"
)

func TestApartCountsLikeARange(t *testing.T) {
	for n, want := range [][]int{nil, {0}, {0, 1}, {0, 1, 2}} {
		if got := slices.Collect(Apart(n)); !slices.Equal(got, want) {
			t.Errorf("Apart(%d) gives %v", n, got)
		}
	}
}

// sharedLines makes objects of each small size for each worker, and counts those that share a cache line with another's.
func sharedLines(workers iter.Seq[int]) (shared int) {
	owners := map[uintptr]int{}
	var kept []unsafe.Pointer
	claim := func(worker int, object unsafe.Pointer, size int) {
		kept = append(kept, object)
		for _, at := range []uintptr{uintptr(object), uintptr(object) + uintptr(size) - 1} {
			if owner, taken := owners[at/CacheLine]; taken && owner != worker {
				shared++
			}
			owners[at/CacheLine] = worker
		}
	}
	for worker := range workers {
		for size := 8; size <= 640; size += 8 {
			claim(worker, unsafe.Pointer(&make([]byte, size)[0]), size)
			claim(worker, unsafe.Pointer(&make([]*byte, size/8)[0]), size)
		}
	}
	runtime.KeepAlive(kept)
	return shared
}

func TestWorkersMadeApartShareNoCacheLine(t *testing.T) {
	// A collection may hand out the waste again, so the best of many tries counts.
	apart, together := math.MaxInt, 0
	for range 100 {
		apart = min(apart, sharedLines(Apart(3)))
		together = max(together, sharedLines(slices.Values([]int{0, 1, 2})))
	}
	if apart > 0 || together == 0 {
		t.Errorf("%d objects share a line if made apart, and %d if not", apart, together)
	}
}
