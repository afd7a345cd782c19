package mergesort

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"runtime"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/tempspace"
)

// MinMemory is the least that a sort can work in. A smaller Config.Memory is raised to it.
const MinMemory = 1 << 20

const (
	defaultMemory = 256 << 20
	// maxMemory is more than any machine has, and keeps the plan's products from overflowing.
	maxMemory = 1 << 56
)

// A Config holds the settings of a sort. The zero value is a good choice.
type Config struct {
	// Memory is the budget in bytes; 0 means 256 MiB. A row may take about a quarter of it.
	Memory int64
	// Scope is the parent of the sort's memory; nil means that the sort is not part of a larger budget.
	Scope *mem.Scope
	// MergeMemory is the budget of the merge, if that is more.
	MergeMemory int64
	// MergeWorkers is the number of goroutines that merge the result; 0 means Workers.
	MergeWorkers int
	// Workers is the number of builders, and of goroutines that merge; 0 means as many as the
	// processors and the memory allow.
	Workers int
	// InputSize and InputRows are roughly the bytes and the rows to be sorted, if known. They only make the plan better.
	InputSize, InputRows int64
	// Codec compresses spilled runs. Snappy stands in for zstd where its encoders would take over a third of Memory.
	Codec rawfile.Codec
	// Temp is where runs spill; the sort does not close it. nil means a space of its own in spill.DefaultDir.
	Temp *tempspace.Space
	// FanIn is the most runs merged at once; 0 means what memory allows.
	FanIn int
	// RunLimit, if not 0, is the size at which the first runs count as full and spill, for trying
	// a program's spilling path on small data.
	RunLimit int64

	// Unique keeps only the first row of each key.
	Unique bool
	// Limit, if not 0, keeps only that many rows from the front of the result.
	Limit int64

	// Keep, if set, receives every first-pass run as a raw file under Header, with all rows whatever
	// Unique and Limit say. Runs that it holds already count as the first input.
	Keep   *tempspace.Kept
	Header rawfile.Header

	// OnEvent is called from any goroutine, and must not call the sorter. Calls may overlap.
	OnEvent func(Event)
}

func (c Config) check() error {
	if c.Limit < 0 || c.RunLimit < 0 {
		return errors.New("extsort: Config.Limit or Config.RunLimit is negative")
	}
	if c.Codec > rawfile.Zstd {
		return fmt.Errorf("extsort: there is no %v", c.Codec)
	}
	return nil
}

// memoryFor returns what builders need for so many bytes of the input, with keys and entries.
func (c Config) memoryFor(size int64) float64 {
	const typical = 1.6
	return float64(size) * max(typical, 1+float64(c.InputRows)*(rowMemory+payloadRefSize)/float64(max(c.InputSize, c.InputRows, 1)))
}

// An Event reports progress.
type Event struct {
	Kind EventKind
	// Pass is 0 for a run made from input, and otherwise how many merges of spilled runs its rows have been through.
	Pass int
	// Bytes is the size on disk, and RawBytes that before compression.
	Bytes, RawBytes int64
	// Sequence is a number given to Builder.Begin.
	Sequence int64
}

// An EventKind says what happened.
type EventKind int

// The kinds of event, and the fields that they set.
const (
	RunSpilled    EventKind = iota // Pass, Bytes, RawBytes
	MergeStarted                   // RawBytes in all
	MergeAdvanced                  // RawBytes more
	MergeFinished                  // Pass
	SequenceDone                   // Sequence: its rows and all earlier ones are in runs, and no later row is in Config.Keep yet
)

// A Plan is how a sort divides its memory, and what it expects of Config.InputSize.
type Plan struct {
	Memory                int64
	Workers, MergeWorkers int
	// RunMemory is what each worker sorts in. What the workers leave holds finished runs.
	RunMemory int64
	BlockSize int
	// RangeSize is the share of the merge that a worker takes at a time.
	RangeSize int
	FanIn     int
	Codec     rawfile.Codec

	// The estimates are 0 if nothing is expected to spill. Until [Plan.Expect] knows better, they take it that rows do not shrink.
	Runs         int64
	Passes       int
	TempBytes    int64
	RawTempBytes int64 // before compression

	mergeMemory  int64
	spillBuffer  int   // of encoded blocks, for each worker
	workerMemory int64 // for its codec and buffers
	maxRuns      int   // past this many, runs are merged while input still arrives
}

const (
	// maxFanIn leaves half the merge tree's leaves for blocks that are read ahead.
	maxFanIn = maxLeaves / 2
	// Smaller blocks compress badly, and cost more in system calls than another pass would.
	minBlockSize = 6 << 10
	// runOverhead is the heap that a run takes while it waits, and inputOverhead while it is merged.
	runOverhead   = 256
	inputOverhead = 1280
)

// NewPlan returns the plan that a sort with these settings follows. It depends on nothing else.
func NewPlan(c Config) Plan {
	p := Plan{Memory: clamp(c.Memory, MinMemory, maxMemory), Workers: c.Workers}
	if c.Memory == 0 {
		p.Memory = defaultMemory
	}
	if p.Workers <= 0 {
		p.Workers = int(clamp(p.Memory/(4<<20), 1, int64(runtime.GOMAXPROCS(0))))
	}
	p.MergeWorkers = cmp.Or(c.MergeWorkers, p.Workers)
	if c.Codec > rawfile.Zstd || c.Codec == rawfile.Zstd && int64(p.Workers*rawfile.EncoderMemory(c.Codec, minBlockSize)) > p.Memory/3 {
		c.Codec = rawfile.Snappy
	}
	p.Codec = c.Codec
	p.mergeMemory = clamp(c.MergeMemory, p.Memory, maxMemory)
	share := max(p.Memory/int64(p.Workers), minBuilder)
	p.RangeSize = int(clamp(p.mergeMemory/int64(p.MergeWorkers)/32, 32<<10, 512<<10))
	p.spillBuffer = int(clamp(share/64, 16<<10, 256<<10))
	p.maxRuns = int(clamp(min(p.mergeMemory, 2*p.Memory)/(16*runOverhead), 256, maxFanIn))

	// Blocks are as large as lets one pass merge all the runs.
	expectedRuns := int64(512)
	if c.InputSize > 0 {
		expectedRuns = int64(c.memoryFor(c.InputSize))/(share*3/4) + 1
	}
	p.BlockSize = int(clamp(p.mergeMemory*5/8/expectedRuns-inputOverhead, minBlockSize, min(share/64, rawfile.MaxBlockSize))) &^ 255
	p.workerMemory = int64(rawfile.EncoderMemory(c.Codec, p.BlockSize) + p.encoderBuffer() + sortScratch)

	p.FanIn = int(clamp((p.mergeMemory-p.mergeOverhead(c.Codec, p.MergeWorkers))/int64(p.BlockSize+inputOverhead), 2, maxFanIn))
	if c.FanIn > 0 {
		p.FanIn = clamp(c.FanIn, 2, p.FanIn)
	}
	p.RunMemory = p.runMemoryFor(c, c.InputSize)
	return p.Expect(c, Load{Sorting: int64(c.memoryFor(c.InputSize)), InRuns: c.InputSize, Spilled: c.InputSize})
}

func (p Plan) encoderBuffer() int { return max(p.spillBuffer, 2*p.BlockSize) }

// forRuns is the memory that builders and the runs held in memory divide between them.
func (p Plan) forRuns() int64 {
	return p.Memory - int64(p.Workers)*p.workerMemory - int64(p.maxRuns)*runOverhead
}

// runMemoryFor balances the sort against the merge: small runs sort within the cache and leave
// memory for keeping runs, while few runs merge faster.
func (p Plan) runMemoryFor(c Config, inputSize int64) int64 {
	if c.Limit > 0 && c.Keep == nil { // most rows will not get past the cut-off
		inputSize = min(inputSize, min(c.Limit, 1<<40)<<10)
	}
	need := c.memoryFor(inputSize)
	size := int64(max(math.Sqrt(need*(192<<10)), 2*need/float64(p.FanIn), 512<<10))
	return max(minBuilder, min(size, p.forRuns()/int64(p.Workers), maxBuilder)&^(builderPage-1))
}

func clamp[T int | int64](n, low, high T) T { return max(low, min(n, high)) }
