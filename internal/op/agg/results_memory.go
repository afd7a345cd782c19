package agg

import (
	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/aggregate/state"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/spool"
)

// This file declares what a job of results needs, and sizes its buffers from what it is granted.
// TestHeapStaysWithinTheDeclaredNeed checks the figures for the heap.

func (r *results) phases() []mem.Phase {
	if r.streams {
		return []mem.Phase{{Name: groupPhase, Needs: []mem.Need{r.in.Need(), r.groupNeed(), r.out.Need()}}}
	}
	return []mem.Phase{
		{Name: hashPhase, Needs: []mem.Need{r.in.Need(), r.hashNeed(), r.runNeed(sortStage)}},
		{Name: mergePhase, Needs: []mem.Need{r.mergeAndCombineNeed(), r.out.Need()}},
	}
}

// The heap for each column of the results: its spec, name and type in the job, and its part in each finisher and decoder of keys.
const columnHeap, finisherColumnHeap = 550, 220

func (r *results) columns() int64 { return int64(len(r.grouping.Specs) + len(r.ops)) }

// sharedHeap returns what the job holds in every phase.
func (r *results) sharedHeap() int64 { return r.layout.Heap() + r.columns()*columnHeap }

// checkWidth refuses a key of more columns than the cap holds, before their heap is taken. The plan would come too late.
func (q *query) checkWidth() error {
	columns := int64(len(q.in.Schema().Columns))
	release, err := q.job.Env.Memory.Charge("a key of every column", columns*(columnHeap+2*finisherColumnHeap))
	if err == nil {
		release()
	}
	return err
}

// tableReserve is what one step may add to a hash table.
func (r *results) tableReserve() int { return r.layout.StepMemory() + keyReserve }

func (r *results) looseSize() int {
	return wholePages(slab.MinSize(r.layout.Width()) + r.layout.StepMemory())
}

func (r *results) leastTable() int { return leastTable(r.tableReserve(), r.layout.Width()) }

func (r *results) hashNeed() mem.Need {
	const (
		// The lists of a step, a scatter, and the buffers for a step's keys and records.
		workerHeap = 248 << 10
		// Values fill a table whatever their keys. Without them a table is either large enough or of little use.
		share, valueShare = mem.DataShare * 3 / 7, mem.DataShare * 2 / 3
		// Of the private table, the shared one and the loose states.
		stores = 3
	)
	each := workerHeap + r.layout.RowsHeap() + stores*r.layout.StoreHeap() + int64(r.looseSize()) + r.tablesPerWorker(r.leastTable())
	need := mem.Need{Stage: hashStageName, Least: r.sharedHeap() + longRowSlack + each, PerWorker: each, More: mem.Unbounded, Share: share}
	if r.layout.HasValueSets() {
		need.Share = valueShare
	}
	need.LongRows = 1 // its record and key, or the arithmetic on its numbers
	if r.mayReadStates() && r.layout.Copies() > 0 {
		need.LongRows++ // a stored value passes through a state
	}
	return need.Plus(r.job.AggregateNeed())
}

// mayReadStates reports whether an input holds states, or is a pipe that may turn out to.
func (r *results) mayReadStates() bool {
	return r.in.Size() == 0 && r.in.Inputs() > 1 || r.firstStates() != nil
}

// combineReserve is what one batch may add to a combiner's slab.
func (r *results) combineReserve() int { return max(r.layout.StepMemory(), pipeline.MergedBatchBytes) }

// combineMemory is the sizes of what the combiners hold.
type combineMemory struct {
	workers       int
	slab          int // of each
	carriedValues int
	inner, carry  state.Room
	longRows      int64
}

// leastCombining returns the sizes with which combiners can do any job.
func (r *results) leastCombining() combineMemory {
	// leastGroupSort holds a piece of a state, or a thousand short values.
	const leastGroupSort = 48 << 10
	m := combineMemory{slab: wholePages(slab.MinSize(r.layout.Width()) + r.combineReserve() + text.BatchBytes)}
	if r.layout.HasValueSets() {
		m.carriedValues = m.slab
		m.inner = state.Room{Scratch: state.MinScratch, GroupSort: leastGroupSort, ExternalSort: mergesort.MinMemory}
		m.carry = m.inner
	}
	return m
}

func (r *results) sorts() int64 { return int64(r.layout.ExternalSorts(r.options.Partial)) }

// combineNeed declares the combiners, with room for a row of results that is as long as a row of input.
// With spare rows they can make one of twice that, from several long values.
func (r *results) combineNeed() mem.Need {
	// Of a combiner with its finisher: the lists of a step, and the buffers for a short row.
	const combinerHeap, valueSetHeap = 40 << 10, 64 << 10
	m := r.leastCombining()
	combiner := int64(m.slab) + combinerHeap + 2*r.layout.StoreHeap()
	finisher := r.columns() * finisherColumnHeap
	if r.layout.HasValueSets() {
		finisher += valueSetHeap + int64(m.inner.Scratch) + r.sorts()*int64(m.inner.GroupSort)
	}
	each := pipeline.GroupWorkerHeap + r.layout.RowsHeap() + 2*combiner + finisher
	carry := combiner + finisher + int64(m.carriedValues) + r.sorts()*m.carry.ExternalSort
	need := mem.Need{Least: r.sharedHeap() + longRowSlack + carry + each, PerWorker: each, LongRows: resultRows}
	need.SpareRows = float64(1 + key.LongCopies(r.layout.Columns().Keys)) // a key that is decoded, or made of a value
	if r.layout.Copies() > 0 {
		need.SpareRows += resultRows
	}
	if r.layout.HasValueSets() {
		need.More, need.Share = mem.Unbounded, mem.DataShare
		need.Least += spool.CodecMemory(r.job.Env)
		need.LongRows -= float64(r.reusedSort()) / float64(r.job.Env.MaxRow())
	}
	return need
}

// reusedSort returns the memory of an external sort that the row of results may have too, since it is made after the sort has ended.
func (r *results) reusedSort() int64 { return min(r.sorts(), 1) * mergesort.MinMemory }

// resultRows are a group's key and values, and its row with some escapes.
const resultRows = 2 + 1.0/16

// groupNeed is combineNeed for sorted input. No merge leaves it the room for long rows that it does not use.
func (r *results) groupNeed() mem.Need {
	need := r.combineNeed()
	need.Stage = groupStage
	if r.layout.Lists() { // which grow to twice the row limit from short values
		need.LongRows += resultRows
	}
	return need
}

// divideCombining shares out what the combiners have beyond their least.
func (r *results) divideCombining(workers int, longRows, surplus int64) combineMemory {
	const (
		// A worker's slabs stay in its cache, and all workers together take about two fifths of the surplus.
		largestSlab, slabShare = 1 << 20, 12
		// Beyond this a comparison sort is slower than the external one.
		largestGroupSort, groupSortShare = 4 << 20, 32
	)
	m := r.leastCombining()
	m.workers = workers
	m.longRows = longRows + longRowSlack + r.reusedSort()
	if !r.layout.HasValueSets() {
		return m
	}
	// An entry of a few bytes takes 8 as a number, and more as a different value.
	more := wholePagesIn(int(min(surplus/int64(slabShare*(workers+1)), largestSlab)))
	m.slab += more
	m.inner.Scratch += 2 * more
	m.inner.GroupSort += wholePagesIn(more / 2)
	surplus -= int64(5*workers+1) * int64(more)

	// The carry has the rest: two fifths to sort a large group, and else to hold one and find its results.
	groupSort := wholePagesIn(int(min(surplus/groupSortShare, largestGroupSort)))
	m.carry.GroupSort += groupSort
	m.carry.ExternalSort += surplus * 2 / 5 / r.sorts()
	m.inner.ExternalSort = m.carry.ExternalSort      // only the holder of the turn takes it
	surplus = surplus/2 - r.sorts()*int64(groupSort) // a tenth stays for the garbage of those sorts
	m.carriedValues += wholePagesIn(int(min(surplus*2/5, slab.MaxSize)))
	m.carry.Scratch += wholePagesIn(int(min(surplus*3/5, slab.MaxSize)))
	return m
}

// mergeAndCombineNeed declares the second phase as one stage, since its parts are known only once the longest record is.
func (r *results) mergeAndCombineNeed() mem.Need {
	need := r.mergeNeed(sortStage).Plus(r.combineNeed())
	// Under a small cap, long records leave no room for a second worker, but most jobs have none. So further
	// workers count for less there, and divideMerging drops them if their room is taken.
	need.PerWorker = need.PerWorker * max(min(r.job.Env.Cap, mem.RoomyCap)-mem.MinCap, 0) / (mem.RoomyCap - mem.MinCap)
	return need
}

// divideMerging divides the grant of that stage between the merge and the combiners. The planner cannot, since the
// longest record is known only after the first phase. What either may use for long rows follows from that
// record and from Grant.RowMemory, and so not from the cores.
func (r *results) divideMerging(longest int) (merge int64, combine combineMemory) {
	grant, merging, combining := r.job.Grant(mergePhase, sortStage), r.mergeNeed(sortStage), r.combineNeed()
	longest = max(longest, 2*pipeline.MergedBatchBytes) // shorter records depend on how the rows met
	forRecords := int64(merging.LongRows * float64(min(longest, r.maxRecord()-longRecordSlack)))
	longRows := min(grant.RowMemory-forRecords, r.resultMemory(longest, grant.MaxRow)-r.reusedSort())

	free := grant.Memory - merging.Least - combining.Least - forRecords - longRows
	each := merging.PerWorker + combining.PerWorker
	workers := min(grant.Workers, 1+int(free/each))
	surplus := int64(0)
	if r.layout.HasValueSets() {
		surplus = (free - int64(workers-1)*each) * 2 / 5
	}
	merge = grant.Memory - combining.On(workers, 0) - longRows - surplus
	return merge, r.divideCombining(workers, longRows, surplus)
}

// resultMemory returns the most that the long values and the row of one group can take.
func (r *results) resultMemory(longest, maxRow int) int64 {
	// Each operation adds a value of a record at most, or a sum of such. The key is one more.
	row := min(int64(1+len(r.ops))*int64(longest), 2*int64(maxRow))
	if r.layout.Lists() {
		row = 2 * int64(maxRow)
	}
	// A buffer that grows is held 2¼ times. Beside it, a value is in each part, read back, compared and made a key.
	return row*9/4 + int64(r.layout.Copies()+3)*int64(longest)
}

// longRecordSlack is what a record may take beyond the row that it is made from.
const longRecordSlack = 2 * text.BatchBytes

// maxRecord returns the most that a key and its record may take in the sort: what the merge can take
// while the combiners keep their least.
func (r *results) maxRecord() int {
	grant := r.job.Grant(mergePhase, sortStage)
	forMerge := float64(grant.RowMemory) - r.combineNeed().LongRows*float64(grant.MaxRow)
	return min(int(forMerge/r.mergeNeed(sortStage).LongRows), rawfile.MaxRowSize-longRecordSlack) + longRecordSlack
}
