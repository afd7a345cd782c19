package mergesort

import (
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
)

// A demand is what merging some runs at once takes.
type demand struct {
	runs, files int
	sources     int64
	// A row that outgrows its slot takes a mapping of its own, which is slow. Where many runs have such rows,
	// wider slots also take less memory, so both ways are worked out.
	narrow, wide slotting
}

// A slotting is a size of slot, with the memory of the blocks that outgrow it.
type slotting struct {
	size    int
	long    int64 // the largest block of each run that has such
	longest int64
}

func slottingFor(size int, largest int64) slotting {
	if largest <= int64(size) {
		return slotting{size: size}
	}
	return slotting{size, largest + mem.PageSize, largest + mem.PageSize}
}

func (a slotting) plus(b slotting) slotting {
	return slotting{max(a.size, b.size), a.long + b.long, max(a.longest, b.longest)}
}

// memory allows a block for each run, and one more for the last row of the range before.
func (a slotting) memory(runs int) int64 {
	return int64(runs+1)*int64(a.size+inputOverhead) + a.long + a.longest
}

func (d *demand) add(r *run) {
	one := demand{runs: 1, narrow: slottingFor(r.blockSize, r.largest)}
	one.wide = one.narrow
	if r.largest <= rawfile.MaxBlockSize {
		one.wide = slotting{size: max(r.blockSize, int(r.largest+63)&^63)}
	}
	if r.sorted != nil {
		one.files, one.sources = r.sorted.Files, r.sorted.Memory
	}
	*d = d.plus(one)
}

func (d demand) plus(other demand) demand {
	return demand{d.runs + other.runs, d.files + other.files, d.sources + other.sources, d.narrow.plus(other.narrow), d.wide.plus(other.wide)}
}

func demandOf(runs []*run) (d demand) {
	for _, r := range runs {
		d.add(r)
	}
	return d
}

// merged returns the demand of the one run that these runs would make.
func (d demand) merged(blockSize int) demand {
	return demand{
		runs:   1,
		narrow: slotting{blockSize, d.narrow.longest, d.narrow.longest},
		wide:   slotting{max(blockSize, d.wide.size), d.wide.longest, d.wide.longest},
	}
}

// slots returns the way that takes less memory.
func (d demand) slots() slotting {
	if d.wide.memory(d.runs) < d.narrow.memory(d.runs) {
		return d.wide
	}
	return d.narrow
}

func (d demand) memory() int64 { return d.slots().memory(d.runs) + d.sources }
