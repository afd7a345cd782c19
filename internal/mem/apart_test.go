package mem

import (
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

func TestWorkersMadeApartShareNoCacheLine(t *testing.T) {
	owners, shared := map[uintptr]int{}, 0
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
	for worker := range Apart(8) {
		for size := 8; size <= 640; size += 8 {
			claim(worker, unsafe.Pointer(&make([]byte, size)[0]), size)
			claim(worker, unsafe.Pointer(&make([]*byte, size/8)[0]), size)
		}
	}
	// Without Apart there are over a hundred. A collection in between may hand out the waste again.
	if shared > 20 {
		t.Errorf("%d objects share a cache line with another worker's", shared)
	}
	runtime.KeepAlive(kept)
}
