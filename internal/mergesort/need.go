package mergesort

import (
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
)

// RunNeed declares what a sort with this codec takes while rows are added. A long row is written from where it lies.
func (c Config) RunNeed(stage string) mem.Need {
	// With less, buffers and codecs would take most of what a further builder gets, and runs would shrink.
	perBuilder := int64(2 << 20)
	if c.Codec == rawfile.Zstd {
		perBuilder = max(perBuilder, zstdPerWorker()+MinMemory)
	}
	return mem.Need{Stage: stage, Least: MinMemory, PerWorker: perBuilder, More: mem.Unbounded, Share: mem.DataShare}
}

// MergeNeed declares what such a sort takes while it gives its result.
func (c Config) MergeNeed(stage string) mem.Need {
	const (
		// The slots, the codecs and the buffers of a pass that merges two runs into one, and a short list of runs.
		least = 3 << 19
		// The smallest range with its codes and the blocks that are read ahead for it, a decoder, and the spans of a thousand runs.
		perMerger = 512 << 10
		// The next row of each of two runs, and the last of the range before. The eighth is for
		// the list of runs, which grows with the memory.
		longRows = 3 + 1.0/8
	)
	decoder := int64(rawfile.DecompressorHeap(c.Codec))
	return mem.Need{
		Stage: stage, Least: least + decoder, PerWorker: perMerger + decoder, LongRows: longRows,
		More: mem.Unbounded, Share: mem.DataShare,
	}
}
