package mergesort

import (
	"unsafe"

	"github.com/xsort/xsort/internal/mem"
)

// A workspace is what one worker needs besides the rows, to sort them and to write runs. It lies outside the heap,
// so it is resident only as far as it is used, and is gone when the merge starts.
type workspace struct {
	memory   []byte
	counters *counters
	writer   *runWriter
	ranges   *Range // merges batches into a shared run
}

// sharedRangeRows is the most rows of a shared run that are merged at a time: their codes stay in the
// second-level cache, and there are still some dozens from each batch.
const sharedRangeRows = 12 << 10

func (p Plan) workspaceSize() int {
	size := int(unsafe.Sizeof(counters{})) + writerMemory(p.BlockSize, p.writeBuffer)
	if p.SharedRun > 0 {
		size += rangeMemory(sharedRangeRows)
	}
	return (size + mem.PageSize - 1) &^ (mem.PageSize - 1)
}

func (p Plan) newWorkspace(memory []byte) *workspace {
	w := &workspace{memory: memory}
	if p.SharedRun > 0 {
		w.ranges = newRange(0, 2*maxRangeSize, take(&memory, rangeMemory(sharedRangeRows)))
	}
	w.counters = &mem.View[counters](take(&memory, int(unsafe.Sizeof(counters{}))))[0]
	w.writer = newRunWriter(p.BlockSize, take(&memory, writerMemory(p.BlockSize, p.writeBuffer)))
	return w
}

// take cuts n bytes off the front of memory.
func take(memory *[]byte, n int) []byte {
	front := (*memory)[:n:n]
	*memory = (*memory)[n:]
	return front
}
