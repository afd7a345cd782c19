package mergesort

import (
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/vfs"
)

// mergeLimits are what one merge may use.
type mergeLimits struct {
	memory int64
	// A merge gives up workers, down to fewest, before it leaves runs for another pass.
	workers, fewest int
	runs, files     int
	// Ranges aim at rangeSize, and grow towards rangeCeiling where runs are many.
	rangeSize, rangeCeiling int
	windowRanges            int // the most that a window aims at
	readCodec               rawfile.Codec
	// blockSize is that of the run that the merge writes, or 0 if it writes none.
	blockSize  int
	writeCodec rawfile.Codec
}

// mergeLimits returns the limits that follow from memory alone.
func (p Plan) mergeLimits(memory int64, workers int) mergeLimits {
	return mergeLimits{
		memory: memory - 2*mem.PageSize, // allocations are charged in whole pages
		// A second pass would double the work, and a quarter of the workers is seldom slower than the output's disk.
		workers: workers, fewest: max(min(workers, 2), workers/4),
		runs: maxFanIn, rangeSize: p.RangeSize, readCodec: p.strongest,
		// The samples that divide windows may take a 128th of the memory. 128 ranges keep as many workers busy.
		windowRanges: int(clamp(memory/128/int64(2*sampleMemory*splittersPerMerge(workers)), 1, 128)),
	}
}

// limits returns what a merge could use now.
func (s *Sorter) limits(workers int) mergeLimits {
	memory := s.scope.Left() - s.extentMemory() - s.budget.lingeringHeap
	if s.budget.afterPass { // the heap does not shrink back from one wide merge before the next
		memory -= min(s.extentMemory()*3/4, memory/6)
	}
	l := s.plan.mergeLimits(memory, workers)
	const otherFiles = 12 // the standard streams, the runtime's own, and the caller's outputs
	l.files = max(2, vfs.MaxOpenFiles()-otherFiles-s.config.Temp.MaxDescriptors())
	l.rangeCeiling = s.plan.rangeCeiling(s.config)
	if s.config.FanIn > 0 {
		l.runs = clamp(s.config.FanIn, 2, maxFanIn)
	}
	return l
}

// passLimits is limits for a merge that writes a run.
func (s *Sorter) passLimits(workers int) mergeLimits {
	l := s.limits(workers)
	l.blockSize, l.writeCodec = s.plan.BlockSize, s.plan.strongest
	return l
}

// passBuffer holds a whole range, so that a worker waits for its turn only to write.
func (l mergeLimits) passBuffer() int { return (largestRange(l.rangeSize) + 2*l.blockSize + 7) &^ 7 }

// scratch is what each worker takes outside the heap.
func (l mergeLimits) scratch() int {
	size := rangeMemory(rangeRows(l.rangeSize)) + rawfile.DecoderScratch
	if l.blockSize > 0 {
		size += writerMemory(l.blockSize, l.passBuffer())
	}
	return size
}

// heap is what each worker takes on the heap, to merge so many runs.
func (l mergeLimits) heap(runs int) int64 {
	heap := int64(rawfile.DecompressorHeap(l.readCodec) + runs*spanOverhead + mergerOverhead)
	if l.blockSize > 0 {
		heap += int64(rawfile.CompressorHeap(l.writeCodec))
	}
	return heap
}

func (l mergeLimits) mostRanges() int { return 2 * l.windowRanges }

// sampleHeap is what the splitters of so many workers take.
func (l mergeLimits) sampleHeap(workers int) int64 {
	return int64(splittersPerMerge(workers) * l.mostRanges() * sampleMemory)
}

// fixed is what a merge on so many workers cannot do without.
func (l mergeLimits) fixed(d demand, workers int) int64 {
	return d.memory() + int64(workers)*(int64(l.scratch())+l.heap(d.runs)) + l.sampleHeap(workers)
}

// readAhead lets every worker merge one range while the blocks of the next are read.
func (l mergeLimits) readAhead(workers int) int64 { return int64(workers+1) * int64(l.rangeSize) }

func (l mergeLimits) fits(d demand, workers int) bool {
	needed := l.fixed(d, workers) + l.readAhead(workers)
	if d.sources > 0 { // nobody knows how long their rows are
		needed += d.memory() / 2
	}
	return needed <= l.memory
}

func (l mergeLimits) allow(d demand) bool {
	return d.runs <= l.runs && d.files <= l.files && l.fits(d, l.fewest)
}

// tightest returns the limits of a merge that leaves all it can to long rows.
func (l mergeLimits) tightest() mergeLimits {
	l.workers, l.rangeSize, l.windowRanges = 1, minRangeSize, 1
	if l.writeCodec == rawfile.Zstd {
		l.writeCodec = rawfile.Snappy
	}
	return l
}

// fanIn returns how many runs of ordinary rows the memory allows.
func (l mergeLimits) fanIn(blockSize int) int {
	free := l.memory - l.fixed(demand{}, l.fewest) - l.readAhead(l.fewest)
	return int(clamp(free/int64(blockSize+inputOverhead+l.fewest*spanOverhead), 2, maxFanIn))
}

// A mergePlan is how one merge spends its memory.
type mergePlan struct {
	mergeLimits
	slots, slotSize int
	windowSize      int
}

// planMerge fits a merge to its runs. Where they are many or their rows are long, it takes fewer workers and smaller ranges.
func (l mergeLimits) planMerge(d demand) mergePlan {
	for l.workers > l.fewest && !l.fits(d, l.workers) || l.workers > 1 && l.fixed(d, l.workers) > l.memory {
		l.workers--
	}
	if l.fixed(d, l.workers) > l.memory {
		l = l.tightest()
	}
	spare := max(0, l.memory-l.fixed(d, l.workers))
	if d.sources > 0 { // leave most of it to their long rows
		spare = min(spare, max(l.readAhead(l.workers), spare/4))
	}
	blocks := d.runs * d.slots().size // one of each run

	// A worker searches every run for each range, so with many runs spare memory goes to larger ranges.
	const blocksPerRange = 8         // a range should have an eighth of a block of each
	copies := int64(3*l.workers + 1) // of a range's size, in codes and in blocks read ahead
	if l.blockSize > 0 {
		copies += int64(2 * l.workers) // and in buffers
	}
	growth := min(int64(min(blocks/blocksPerRange, l.rangeCeiling)-l.rangeSize), (spare-l.readAhead(l.workers))/copies)
	if growth > 0 {
		before := l.scratch()
		l.rangeSize += int(growth)
		spare -= int64(l.workers * (l.scratch() - before))
	}

	// Cutting a window visits every run under the lock. At half a block of each that costs less than reading them,
	// and with a range for every other worker it is rare.
	window := min(max(blocks/2, l.workers/2*l.rangeSize), l.windowRanges*l.rangeSize)
	const windows = 3 // one that is being finished, one that is handed out, and one that is read
	plan := mergePlan{mergeLimits: l, slotSize: d.slots().size}
	extra := min(spare, 4*l.readAhead(l.workers)+int64(windows*window)) / int64(plan.slotSize+slotOverhead)
	plan.slots = int(min(int64(d.runs+1)+extra, maxLeaves))
	plan.windowSize = max(l.rangeSize, min(window, (plan.slots-d.runs)*plan.slotSize/windows))
	return plan
}
