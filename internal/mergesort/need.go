package mergesort

import "github.com/xsort/xsort/internal/mem"

// RunNeed declares what a sort with this codec and input takes while rows are added.
func (c Config) RunNeed(stage string) mem.Need {
	// With less, a further builder costs more in short runs than it brings.
	const perBuilder = 2 << 20
	return mem.Need{Stage: stage, Least: MinMemory, PerWorker: perBuilder, More: mem.Unbounded, Share: mem.DataShare}
}

// MergeNeed declares what such a sort takes while it gives its result.
func (c Config) MergeNeed(stage string) mem.Need {
	// A range's codes and the blocks that are read ahead for it, beside a decoder.
	const perMerger = 512 << 10
	// The next row of each of two runs, and the last of the range before.
	const longRows = 3
	return mem.Need{Stage: stage, Least: MinMemory + MinMemory/2, PerWorker: perMerger, LongRows: longRows, More: mem.Unbounded, Share: mem.DataShare}
}
