package mergesort

import (
	"cmp"
	"math"
	"runtime"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
)

// A Plan is how a sort divides its memory, and what it expects of Config.InputSize.
type Plan struct {
	Memory                int64
	Workers, MergeWorkers int
	// RunMemory is what each worker sorts in. What the workers leave holds finished runs, or sorted batches.
	RunMemory int64
	// SharedRun is the size in memory of a run that the workers write together, or 0 if each writes its own.
	SharedRun int64
	BlockSize int
	// RangeSize is the share of the merge that a worker takes at a time.
	RangeSize int
	FanIn     int
	Codec     rawfile.Codec
	// MaxRow is the most that a row may take with its key.
	MaxRow int

	// The estimates are 0 if nothing is expected to spill. Until [Plan.Expect] knows better, they take it that rows do not shrink.
	Runs         int64
	Passes       int
	TempBytes    int64
	RawTempBytes int64 // before compression

	adapts      bool          // the codec of temporary runs follows the rows and the disk
	strongest   rawfile.Codec // that memory is set aside for
	mergeMemory int64
	writeBuffer int   // of encoded blocks, for each builder
	maxRuns     int   // past this many, runs are merged while input still arrives
	listMemory  int64 // the heap of that many runs
	poolSize    int64 // for sorted batches
	poolReserve int64 // of that, for the stretches under way
	partSize    int64 // the least for a part of a shared run
}

const (
	// maxFanIn leaves half the merge tree's leaves for blocks that are read ahead.
	maxFanIn = maxLeaves / 2
	// Smaller blocks compress badly, and cost more in system calls than another pass would.
	minBlockSize = 6 << 10
	// A smaller range costs more in locks and searches than in merging, and a larger one leaves the second-level cache.
	minRangeSize, maxRangeSize = 32 << 10, 512 << 10

	// fewWorkers is the most for which the plan ignores what only many cores suffer from.
	fewWorkers = 4
	// leastPerWorker holds the smallest builder, with a Snappy encoder of the smallest blocks.
	leastPerWorker = 320 << 10
	// defaultPerWorker is the memory for each worker if the caller leaves their number open.
	defaultPerWorker = 4 << 20
)

// The heap that the sort's bookkeeping takes, as TestHeapStaysWithinWhatIsCharged measures it.
const (
	runOverhead     = 256      // a run that waits
	partOverhead    = 64       // each part of a shared run: where it lies, and later the free space that it leaves
	batchOverhead   = 384      // a batch in the pool
	inputOverhead   = 768      // a run while it is merged, with its reader and its slot
	slotOverhead    = 256      // each further slot, with its spans
	spanOverhead    = 176      // a run, for each worker that merges it: its spans, its piece and its leaf
	builderOverhead = 48 << 10 // a builder's stack, its batches of rows, and the index of the run that it writes
	mergerOverhead  = 16 << 10 // the stack of a worker that merges, and the sample with which it divides a range
)

// NewPlan returns the plan that a sort with these settings follows. It depends on nothing else.
func NewPlan(c Config) Plan {
	p := Plan{Memory: clamp(cmp.Or(c.Memory, defaultMemory), MinMemory, maxMemory), Workers: c.Workers}
	p.mergeMemory = clamp(c.MergeMemory, p.Memory, maxMemory)
	if p.Workers <= 0 {
		p.Workers = int(clamp(p.Memory/defaultPerWorker, 1, int64(runtime.GOMAXPROCS(0))))
	}
	p.Workers = int(min(int64(p.Workers), p.Memory/leastPerWorker))
	p.MergeWorkers = cmp.Or(c.MergeWorkers, p.Workers)
	p.planCodecs(c)
	p.RangeSize = p.rangeSize(c)

	shared := p
	p.planOwnRuns(c)
	shared.planSharedRuns(c)
	if p.ownRunsFallShort(c, shared) {
		p = shared
	}
	p.MaxRow = p.maxRow()
	return p.Expect(c, c.guessLoad())
}

// share is the memory of one worker if all get the same.
func (p Plan) share() int64 { return p.Memory / int64(p.Workers) }

// rangeCeiling is the largest size that a merge may aim at for its ranges.
func (p Plan) rangeCeiling(c Config) int {
	const most = 1 << 20 // what Range promises
	// A few workers lose less by waiting for their turn than by searching many runs for small ranges.
	if c.RangeLimit <= 0 || p.MergeWorkers <= fewWorkers {
		return most
	}
	return clamp(c.RangeLimit/6*5, minRangeSize, most) // one standard deviation below
}

// memoryFor returns what builders need for so many bytes of the input, with keys and entries.
func (c Config) memoryFor(size int64) float64 {
	const typical = 1.6 // rows of 100 bytes with keys of 20
	return float64(size) * max(typical, 1+float64(c.InputRows)*(rowMemory+payloadRefSize)/float64(max(c.InputSize, c.InputRows, 1)))
}

// sortingMemory is memoryFor, less the rows that will not get past the cut-off of Config.Limit.
func (c Config) sortingMemory(inputSize int64) float64 {
	if c.Limit > 0 && c.Keep == nil {
		const bytesPerRow, mostRows = 1 << 10, 1 << 40 // generous, and clear of overflow
		inputSize = min(inputSize, min(c.Limit, mostRows)*bytesPerRow)
	}
	return c.memoryFor(inputSize)
}

// bestRunMemory balances the sort against the merge: short runs sort within the cache and leave
// memory for keeping runs, while few runs merge faster. The constants are the fastest on the benchmark's jobs.
func bestRunMemory(sorting float64) int64 {
	const factor, least = 192 << 10, 512 << 10
	return int64(min(max(math.Sqrt(sorting*factor), least), maxBuilder))
}

// ownRunsFallShort reports whether the plan with shared runs is the better one. Sharing merges each row once more,
// which costs a sixth of the time. That pays if it at least halves the runs, or if nothing then spills.
func (p Plan) ownRunsFallShort(c Config, shared Plan) bool {
	longest := p.runMemoryFor(c, math.MaxInt64)
	if c.RunLimit > 0 || c.holdsLimit(p.Memory) || shared.SharedRun < 2*longest {
		return false
	}
	const unknownInput = 64 // times the memory. The workers' own runs then take ten times as much in one pass
	best := bestRunMemory(c.sortingMemory(cmp.Or(c.InputSize, unknownInput*p.Memory)))
	load := c.guessLoad()
	return best > 2*longest || p.Expect(c, load).Runs > 0 && shared.Expect(c, load).Runs == 0
}

// guessLoad returns the load of Config.InputSize, if its rows do not shrink.
func (c Config) guessLoad() Load {
	return Load{Sorting: int64(c.memoryFor(c.InputSize)), InRuns: c.InputSize, Spilled: c.InputSize}
}

// holdsLimit reports whether the rows that Config.Limit wants are likely to stay in so much memory.
func (c Config) holdsLimit(memory int64) bool {
	const typicalRow, copies = 128, 3 // runs of twice the limit are merged into one of the limit
	return c.Limit > 0 && c.Keep == nil && c.Limit < memory/(copies*typicalRow)
}

// rangeSize leaves most of the merge's memory to the runs. A worker's ranges take about four times their size.
func (p Plan) rangeSize(c Config) int {
	share := p.mergeMemory / int64(p.MergeWorkers)
	size := share / 32                                 // an eighth in all, where a few workers share little memory
	size = max(size, min(share/12, p.mergeMemory/512)) // up to a third, so that many workers still get useful ranges
	return int(clamp(size, minRangeSize, int64(min(maxRangeSize, p.rangeCeiling(c)))))
}

// maxRow returns the longest row that can be merged whatever the other rows are. The tightest pass holds
// the next row of two runs, and the last that it gave.
func (p Plan) maxRow() int {
	const copies = 3
	limits := p.mergeLimits(p.mergeMemory-p.listMemory, 1)
	limits.blockSize = p.BlockSize
	two := demand{runs: 2, narrow: slotting{size: p.BlockSize}, wide: slotting{size: p.BlockSize}}
	each := (limits.memory-limits.tightest().fixed(two, 1))/copies - mem.PageSize
	return int(min(each-int64(rawfile.BlockMemory(1, 0)), rawfile.MaxRowSize))
}

func (p *Plan) planOwnRuns(c Config) {
	p.planList(runOverhead, p.listBudget())
	p.planBlocks(c, p.share()*3/4) // the rest is for buffers
	p.RunMemory = p.runMemoryFor(c, c.InputSize)
}

func (p *Plan) planSharedRuns(c Config) {
	// Builders take a fifth of the memory, but no more than each can sort in its second-level cache,
	// unless a run would then have too many batches.
	const builderShare, cacheSize = 5, 1 << 20
	p.RunMemory = max(min(p.share()/builderShare, cacheSize), p.Memory/(maxRunBatches*3/2))
	p.RunMemory = min(p.RunMemory, maxBuilder) &^ (mem.PageSize - 1)
	p.partSize = leastPart
	p.SharedRun = p.Memory / 4                                                         // for now, to size the blocks
	p.planList(runOverhead+int64(p.parts(p.SharedRun))*partOverhead, p.listBudget()/2) // its runs are long, so fewer will do
	p.listMemory += maxPoolBatches * batchOverhead
	p.planBlocks(c, p.SharedRun)
	if c.Keep != nil { // its parts are written in turn, and so should each fit the buffer
		p.writeBuffer = max(p.writeBuffer, int(min(p.share()/builderShare, 2*p.SharedRun/maxParts+leastPart)))
	}
	p.poolSize = (p.forRuns() - p.extentMemory(math.MaxInt64) - int64(p.Workers)*p.RunMemory) &^ (mem.PageSize - 1)
	p.poolReserve = int64(p.Workers) * p.RunMemory * 3 / 4 // a batch lacks the builder's entries
	p.SharedRun = (p.poolSize - p.poolReserve) / 2         // one fills while the other is written
}

// listBudget lets the list of runs take a sixteenth of the merge's memory, but no more than an eighth of the builders'.
func (p Plan) listBudget() int64 { return min(p.mergeMemory/16, p.Memory/8) }

func (p *Plan) planList(perRun, budget int64) {
	const leastRuns = 256 // about twice the fan-in of the smallest sort
	p.maxRuns = int(clamp(budget/perRun, leastRuns, maxFanIn))
	p.listMemory = int64(p.maxRuns) * perRun
}

// planBlocks makes blocks as large as lets one pass merge all the runs, if each is sorted in runMemory.
func (p *Plan) planBlocks(c Config, runMemory int64) {
	expectedRuns := int64(512) // of input whose size is unknown: several hundred times the memory
	if c.InputSize > 0 {
		expectedRuns = int64(c.memoryFor(c.InputSize))/runMemory + 1
	}
	blockShare, bufferBlocks := int64(64), 2 // an encoder and its buffer then take a tenth of a worker's memory
	if p.SharedRun > 0 {
		blockShare, bufferBlocks = 48, 3 // a seventh: many workers meet at a lock for each block and each write
	}
	forSlots := p.mergeMemory / 8 * 5 // the rest is for the workers, and for reading ahead
	p.BlockSize = int(clamp(forSlots/expectedRuns-inputOverhead, minBlockSize, min(p.share()/blockShare, rawfile.MaxBlockSize)))
	p.BlockSize &^= 255
	// A write of 256 KiB is as fast as any larger one.
	p.writeBuffer = max(int(clamp(p.share()/blockShare, 16<<10, 256<<10)), bufferBlocks*p.BlockSize)

	p.FanIn = p.mergeLimits(p.mergeMemory-p.listMemory, p.MergeWorkers).fanIn(p.BlockSize)
	if c.FanIn > 0 {
		p.FanIn = clamp(c.FanIn, 2, p.FanIn)
	}
}

// builderHeap is what each builder takes on the heap.
func (p Plan) builderHeap() int64 {
	heap := int64(rawfile.CompressorHeap(p.strongest)) + builderOverhead
	if p.SharedRun > 0 {
		heap += maxRunBatches * spanOverhead
	}
	return heap
}

// forRuns is the memory that builders and the rows held in memory divide between them.
func (p Plan) forRuns() int64 {
	return p.Memory - p.listMemory - int64(p.Workers)*(p.builderHeap()+int64(p.workspaceSize()))
}

// extentMemory bounds the heap that tempspace's lists of extents are expected to take.
func (p Plan) extentMemory(expected int64) int64 {
	// Extents grow with the space, so the lists stop growing at about this size.
	const most = 1 << 20
	return min(expected, most, p.Memory/4)
}

// runMemoryFor returns the size of a builder that writes its own runs.
func (p Plan) runMemoryFor(c Config, inputSize int64) int64 {
	sorting := c.sortingMemory(inputSize)
	size := max(bestRunMemory(sorting), int64(min(2*sorting/float64(p.FanIn), maxBuilder))) // one pass, with room for error
	forBuilders := p.forRuns()
	if p.Workers > fewWorkers { // leave a tenth for runs, so that input which turns out small does not spill for having more cores
		forBuilders -= forBuilders / 10
	}
	size = min(size, forBuilders/int64(p.Workers), maxBuilder)
	return max(minBuilder, size&^(mem.PageSize-1))
}

func clamp[T int | int64](n, low, high T) T { return max(low, min(n, high)) }
