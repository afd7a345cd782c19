package grace

import (
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/op/join/index"
	"github.com/xsort/xsort/internal/spool"
)

// A Plan is the memory of a join, apart from a codec and a few blocks for each worker. The sizes hold one after another.
type Plan struct {
	Workers int
	Index   int64 // for NewIndex
	Buffers int64 // for the blocks and the overhead of all spools; no more than Index
	Probing int64 // for Match; at least MatchNeed

	// BoundRows is the most that the keys of a range or a point may take, in terms of the row limit.
	BoundRows float64
}

// MatchNeed declares the least for Plan.Probing.
func MatchNeed(env *job.Env, boundRows float64) mem.Need {
	const leastCells = 256 // so that even the smallest cap has some partitions
	return fallbackNeed(env, boundRows).Plus(mem.Need{Least: leastCells * cellOverhead, PerWorker: cellOverhead})
}

const (
	// A cell is one worker's three spools for one partition. This is their heap.
	cellOverhead = 3 * spool.Overhead
	// A block is the size of a read or a write. Below goodBlock the system calls begin to show, and below leastBlock they dominate.
	leastBlock, goodBlock = 4 << 10, 16 << 10
	// mostPartitions leaves room for a partition's number in 16 bits, and bounds the blocks that a worker fills side by side.
	mostPartitions = 4096
	// blindPartitions are for a lookup of unknown size: enough for one of a hundred times the memory.
	blindPartitions = 256
	// cachedIndex is the size up to which an index is faster for being small.
	cachedIndex = 4 << 20
)

// Partitions returns their number for a lookup whose index would take the given size, or 0 if that is unknown.
func (p Plan) Partitions(env *job.Env, r index.Rule, indexSize int64) int {
	workers := int64(p.Workers)
	affordable := func(block int64) int64 { return p.Buffers / (workers * (block + cellOverhead)) }
	n := min(affordable(goodBlock), blindPartitions)
	switch {
	case !r.Keyed:
		n = 1
	case env.RunLimit > 0 && indexSize < cachedIndex:
		n = 3 // a few, since such a cap only tries this path on small data
	case indexSize > 0:
		// Twice as many as lets every worker index one, since keys and the estimate are uneven.
		needed := 2 * (indexSize*workers/p.Probing + 1)
		n = max(needed, min(indexSize/cachedIndex, affordable(spool.MaxBlock)))
	}
	besideSorts := (p.Probing - fallbackNeed(env, p.BoundRows).On(1, env.MaxRow())) / (workers * cellOverhead)
	return int(max(1, min(n, affordable(leastBlock), besideSorts, mostPartitions)))
}
