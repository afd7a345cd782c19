package agg

import (
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/op/agg/slab"
	"github.com/xsort/xsort/internal/op/agg/state"
)

const (
	// workerHeap covers a worker's vectors and small buffers.
	workerHeap = 96 << 10
	// smallLane holds a step's states, and a batch's worth of text.
	smallLane = 3 * text.BatchBytes
	// checkpointChunk is what a worker reads at a time under --checkpoint.
	checkpointChunk = 256 << 10
	// largestLane keeps a worker's groups in its cache.
	largestLane = 1 << 20
)

// hashMemory is how the first phase of a job on unsorted input divides its memory.
type hashMemory struct {
	table int // for each worker
	sort  int64
	spare int64 // for a long row
	// The second phase has these, unless it has long records.
	merge, combine int64
}

// limitWorkers leaves fewer workers where each would take much memory for thousands of operations.
func (r *results) limitWorkers() {
	const statesHeld = 20 // by a worker's lanes and buffers
	each := r.layout.Memory(2, 1) - r.layout.Memory(0, 0) + statesHeld*int64(r.layout.Width())
	r.env.Workers = int(clamp(r.env.Memory.Budget()/(6*max(each, 1)), 1, int64(r.env.Workers)))
	r.in.LimitWorkers(r.env.Workers)
}

// stepSlack is what one step may take beyond a slab: every part that holds text may copy the whole batch.
func (r *results) stepSlack() int64 {
	return int64(min(1+r.layout.Texts()+r.layout.ValueSets(), 8)*text.BatchBytes + 2*r.layout.Width())
}

func (r *results) planHashing() hashMemory {
	workers := int64(r.env.Workers)
	free := r.env.Memory.Left() + r.loan() - workers*(workerHeap+smallLane+4*int64(r.layout.Width())+r.stepSlack()+2*pageSize)
	if r.env.Checkpoint != "" {
		free -= workers * checkpointChunk
	}
	// Values fill a table whatever their keys. Otherwise a table is either large enough or of little use.
	tables := free * 3 / 10
	if r.layout.ValueSets() > 0 {
		tables = free * 2 / 5
	}
	long := r.longRow(r.env.MaxRow())
	table := clamp(min(tables, free-long-mergesort.MinMemory)/workers, smallLane, slab.MaxSize) &^ (pageSize - 1)
	m := hashMemory{table: int(table)}
	// A worker that meets a long row gives up its table if need be.
	m.spare = max(long-table, 0)
	m.sort = max(min(free-workers*table-m.spare, r.env.Memory.Left()), mergesort.MinMemory)
	all := r.env.Memory.Left() + r.in.Memory()
	m.combine = r.planMerging(all-m.sort, m.sort, 0).total
	m.merge = max(all-m.combine, m.sort)
	return m
}

// longRow is what hashing takes for a row of that length: its key or the record of one of its values, and that value in a state.
func (r *results) longRow(length int) int64 {
	return int64(length+2*pageSize) * int64(1+min(r.layout.Texts()+r.layout.ValueSets(), 1))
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
	slack := int64(longest) * int64(2+2*min(r.layout.Texts()+r.layout.ValueSets(), 2))
	if r.layout.Lists() && !r.options.Partial {
		slack = max(slack, int64(r.env.MaxRow())*5/2)
	}
	return slack
}

// mergeNeeds is the least memory in which mergesort merges rows of that length.
func mergeNeeds(longest int) int64 {
	return max(3*int64(longest), mergesort.MinMemory) + mergesort.MinMemory
}

// planReducing divides at most free bytes. It leaves long of them for long rows.
func (r *results) planReducing(free, long int64) reduceMemory {
	workers, valueSets := int64(r.env.Workers), r.layout.ValueSets() > 0
	m := reduceMemory{lane: smallLane + 4*r.layout.Width()}
	if valueSets {
		m.lane += int(clamp((free-long)/(64*workers)-smallLane, 0, largestLane-smallLane))
		// An entry of a few bytes takes 8 as a number, and more as a different value.
		m.inner = state.Room{Scratch: 2 * m.lane, GroupSort: m.lane / 2}
	}
	m.total = workers*(workerHeap+int64(2*m.lane+m.inner.Scratch+2*m.inner.GroupSort)) + int64(m.lane) + 2*r.stepSlack()
	if !valueSets {
		m.total = min(m.total+long, max(free, m.total))
		return m
	}
	sorts, rest := int64(r.layout.Sorts(r.options.Partial)), free-m.total-long
	rest -= max(rest, 0) / 12 // for the garbage of two sorts at once
	m.carry = state.Room{GroupSort: int(clamp(rest/32, smallLane/2, 4<<20)), Sort: max(rest*2/5/sorts, mergesort.MinMemory)}
	rest -= 2*int64(m.carry.GroupSort) + sorts*m.carry.Sort
	m.carryValues, m.carry.Scratch = int(clamp(rest*2/5, smallLane, slab.MaxSize)), int(clamp(rest*3/5-4*pageSize, smallLane, slab.MaxSize))
	m.inner.Sort, m.total = m.carry.Sort, max(free, m.total)
	return m
}

// planStreaming is planReducing for sorted input. A sort leaves its share to long rows until a group needs it.
func (r *results) planStreaming() reduceMemory {
	free := r.env.Memory.Left()
	if r.layout.ValueSets() > 0 {
		return r.planReducing(free, min(r.longSlack(r.env.MaxRow()), free/4))
	}
	return r.planReducing(free, r.longSlack(r.env.MaxRow()))
}

// planMerging is planReducing beside a sort that has some memory already, and records of at most the given length.
func (r *results) planMerging(left, sort int64, longest int) reduceMemory {
	free := left - max(mergeNeeds(longest)-sort, 0)
	if longest > 2*text.BatchBytes {
		return r.planReducing(free, r.longSlack(longest))
	}
	free = min(free, (left+sort)*3/5)
	return r.planReducing(free, min(r.longSlack(2*text.BatchBytes), free/3))
}

// rowMemory is how a job on whole rows divides its memory.
type rowMemory struct {
	// While it reads, if it sorts.
	table int // for each worker
	sort  int64

	// While it chooses.
	lane, carry int   // group sorts
	group       int64 // for a group that outgrows the carry's group sort
	choose      int64 // those three, and long rows
	merge       int64
	reorder     int64

	all int64 // but for the output
}

func (r *rows) planMemory(sorts bool) rowMemory {
	workers, free, maxRow := int64(r.env.Workers), r.env.Memory.Left(), int64(r.env.MaxRow())
	m := rowMemory{lane: 2 * smallLane, carry: 2 * smallLane, all: free + r.in.Memory()}
	holdsMany := r.choice == Tail || r.streams && len(r.orderBy) > 0
	m.choose = workers*(workerHeap+int64(m.lane)) + maxRow // the long key of the open group
	if holdsMany {
		const usualRow = 256
		m.carry = int(clamp(min(r.n, 1<<30)*2*usualRow, int64(m.carry), min(free/16, slab.MaxSize)))
		m.choose += workers * 3 * int64(m.lane)
	}
	if holdsMany || r.choice != Head {
		m.choose += 2*int64(m.carry) + maxRow // and a long row of it
	}
	spare := free - m.choose
	if sorts {
		spare = m.all - m.choose - mergeNeeds(int(maxRow))
	}
	// The merge, and each further sort, has an equal share of what is left.
	share := max(spare/int64(btoi(sorts)+btoi(holdsMany)+btoi(r.reorders)+btoi(!sorts && !holdsMany && !r.reorders)), mergesort.MinMemory)
	m.group, m.reorder = share*int64(btoi(holdsMany)), share*int64(btoi(r.reorders))
	if m.choose += m.group; sorts {
		m.merge = max(m.all-m.choose-m.reorder, min(mergeNeeds(int(maxRow)), m.all/2))
		m.choose = m.all - m.merge - m.reorder
		reading := free + r.loan() - workers*workerHeap - maxRow*int64(btoi(r.reorders))
		if r.filters() {
			m.table = int(min(reading/3/workers, slab.MaxSize) &^ (pageSize - 1))
		}
		m.sort = max(min(reading-workers*int64(m.table+smallLane), free, m.merge), mergesort.MinMemory)
	}
	return m
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}
