package agg

import (
	"github.com/xsort/xsort/extsort"
	"github.com/xsort/xsort/internal/agg/slab"
	"github.com/xsort/xsort/internal/agg/state"
	"github.com/xsort/xsort/internal/table"
)

const (
	// workerHeap covers a worker's vectors and small buffers.
	workerHeap = 96 << 10
	// smallLane holds a step's states, and a batch's worth of text.
	smallLane = 3 * table.BatchBytes
	// checkpointChunk is what a worker reads at a time under --checkpoint.
	checkpointChunk = 256 << 10
	// largestLane keeps a worker's groups in its cache.
	largestLane = 1 << 20
)

// gatherMemory is how the first phase of a job on unsorted input divides its memory.
type gatherMemory struct {
	table int // for each worker
	sort  int64
}

// stepSlack is what one step may take beyond a slab: every part that holds text may copy the whole batch.
func (r *results) stepSlack() int64 {
	return int64(min(1+r.layout.Texts()+r.layout.Bags(), 8)*table.BatchBytes + 2*r.layout.Width())
}

func (r *results) planGathering() gatherMemory {
	workers := int64(r.env.Workers)
	long := int64(r.env.MaxRow()) // the key of a long row, or the record of one of its values
	if r.layout.Texts()+r.layout.Bags() > 0 {
		long *= 2 // and the value in a state
	}
	free := r.env.Arena.Left() - long - workers*(workerHeap+smallLane+r.stepSlack())
	if r.env.Checkpoint != "" {
		free -= workers * checkpointChunk
	}
	// Values fill a table whatever their keys. Otherwise a table is either large enough or of little use.
	tables := free * 2 / 5
	if r.layout.Bags() > 0 {
		tables = free / 2
	}
	tables = min(tables, free-extsort.MinMemory, workers*slab.MaxSize)
	size := max(tables/workers, smallLane) &^ (pageSize - 1)
	return gatherMemory{int(size), max(free-workers*(size+2*pageSize), extsort.MinMemory)}
}

// pageSize is the largest in use.
const pageSize = 16 << 10

// reduceMemory is how the stream of groups divides its memory.
type reduceMemory struct {
	lane        int
	inner       state.Room
	carry       state.Room
	carryValues int
	total       int64
	distrust    bool // records from a sorter may have been in a file
}

// longSlack is what the carry needs for a group with values of that length: its key, its values, and its row.
func (r *results) longSlack(longest int) int64 {
	slack := int64(longest) * int64(2+2*min(r.layout.Texts()+r.layout.Bags(), 2))
	if r.layout.Lists() && !r.options.Partial {
		slack = max(slack, int64(r.env.MaxRow())*5/2)
	}
	return slack
}

// shareOfMerge returns how much of the memory that gathering has freed may go to the stream of groups.
func (r *results) shareOfMerge(left int64, longest int) int64 {
	all := left + r.gathering.sort
	share := left - max(3*int64(longest)+extsort.MinMemory*3/2-r.gathering.sort, 0)
	if longest <= 2*table.BatchBytes {
		share = min(share, all/2+r.longSlack(0)/2)
	}
	return share
}

// planReducing divides at most free bytes, for rows or records of at most the given length.
func (r *results) planReducing(free int64, longest int) reduceMemory {
	workers := int64(r.env.Workers)
	m := reduceMemory{lane: smallLane + 4*r.layout.Width()}
	if r.layout.Bags() > 0 {
		m.lane += int(clamp(free/(64*workers)-smallLane, 0, largestLane-smallLane))
		// An entry of a few bytes takes 8 as a number, and more as a different value.
		m.inner = state.Room{Scratch: 2 * m.lane, Pile: m.lane / 2}
	}
	m.total = workers*(workerHeap+int64(2*m.lane+m.inner.Scratch+2*m.inner.Pile)) + int64(m.lane) + 2*r.stepSlack()
	if r.layout.Bags() == 0 {
		m.total = min(m.total+r.longSlack(longest), max(free, m.total))
		return m
	}
	// Long rows are rare, and a sort leaves them its share until a group needs it.
	sorts := int64(r.layout.Sorts(r.options.Partial))
	rest := free - m.total - min(r.longSlack(longest), (free-m.total)/4)
	m.carry = state.Room{Pile: int(clamp(rest/32, smallLane/2, 4<<20)), Sort: max(rest*2/5/sorts, extsort.MinMemory)}
	rest -= 2*int64(m.carry.Pile) + sorts*m.carry.Sort
	m.carryValues, m.carry.Scratch = int(clamp(rest*2/5, smallLane, slab.MaxSize)), int(clamp(rest*3/5-4*pageSize, smallLane, slab.MaxSize))
	m.inner.Sort, m.total = m.carry.Sort, max(free, m.total)
	return m
}
