package window

import (
	"github.com/xsort/xsort/internal/aggregate/groupsort"
	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/aggregate/state"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/spool"
)

// This file declares what the stages need, and sizes their buffers from what they are granted.
// TestHeapStaysWithinTheDeclaredNeed checks the figures for the heap.

const (
	// recordSlack is what a record may take beyond the row limit: the frames of some hundred fields.
	recordSlack = 4 << 10
	// heldBatch is what a batch takes on a tape or in a sorter, unless it is long.
	heldBatch = pipeline.MergedBatchBytes + mem.PageSize
	// leastTape holds a batch beside some rows of the group that is open before it, and leastSorter holds their keys as well.
	leastTape   = heldBatch + text.BatchBytes
	leastSorter = 3 * heldBatch
	// largestHold is the most that a worker has a use for: a range of a merge, or a chunk of input.
	largestHold = 1536 << 10
	// leastGroupSort holds a thousand short values.
	leastGroupSort = 48 << 10
	// longNumberRows is the heap for arithmetic on long numbers, in row limits. It bounds their digits.
	longNumberRows = 0.25
)

func (w *operator) phases() (phases []mem.Phase) {
	from := w.in.Need()
	if w.sorts {
		pack := w.packNeed()
		pack.Stage = packStage
		phases = append(phases, mem.Phase{Name: sortPhase, Needs: []mem.Need{from, pack, w.runNeed(sortStage)}})
		from = w.mergeNeed(sortStage, 1)
	}
	if !w.reorders {
		return append(phases, mem.Phase{Name: w.computePhase(), Needs: []mem.Need{from, w.windowNeed(), w.out.Need()}})
	}
	return append(phases,
		mem.Phase{Name: w.computePhase(), Needs: []mem.Need{from, w.windowNeed(), w.runNeed(reorderStage)}},
		mem.Phase{Name: reorderPhase, Needs: []mem.Need{w.mergeNeed(reorderStage, w.rowLimits()), w.out.Need()}})
}

func (w *operator) computePhase() string {
	if w.sorts {
		return mergePhase
	}
	return streamPhase
}

func (w *operator) runNeed(stage string) mem.Need { return w.job.Env.SortConfig(0).RunNeed(stage) }

// mergeNeed declares the merge of items that take so many row limits, and a page more.
func (w *operator) mergeNeed(stage string, rowLimits int) mem.Need {
	need := w.job.Env.SortConfig(0).MergeNeed(stage)
	need.Least += int64(need.LongRows * mem.PageSize)
	need.LongRows *= float64(rowLimits)
	return need
}

// rowLimits returns how many times the row limit a row may take with its results.
func (q *query) rowLimits() int {
	if q.count(lag, lead, fill, cumMin, cumMax) > 0 || q.holdsTexts() {
		return 2
	}
	return 1
}

// holdsTexts reports whether a result of the whole group may be values of its rows.
func (q *query) holdsTexts() bool {
	for _, op := range q.totals {
		if computed, _ := op.Gives(); !computed {
			return true
		}
	}
	return false
}

// packedSize returns the size of a packer's own buffer, which suits all but the widest and the longest records.
func (q *query) packedSize() int {
	const most = 1 << 20
	return min(2*text.BatchBytes+text.BatchRows*q.shape.fields()*fieldFrame, most)
}

func (w *operator) packNeed() mem.Need {
	const listsHeap = 40 << 10 // of a batch, and a cutter
	each := listsHeap + int64(w.packedSize()) + w.checks.RowsHeap()
	return mem.Need{Least: w.checks.Heap() + recordSlack + mem.PageSize + each, PerWorker: each, LongRows: 1}
}

// longBuffers returns how many buffers of the carry may each hold a long record or a part of one.
func (w *operator) longBuffers() int {
	buffers := 1 + len(w.offsets) + w.count(fill) + 2*w.count(cumMin, cumMax)
	if w.shape.orders && w.count(rank, denseRank) > 0 {
		buffers++
	}
	return buffers
}

// longRowSlack is what the buffers of long rows take beyond the rows: the slack of records, and their rounding to pages.
func (w *operator) longRowSlack() int64 {
	const others = 4 // the group's key, a row for the second sort, and those of a sorter or of the totals
	return int64(w.longBuffers()+others) * (recordSlack + mem.PageSize)
}

func (w *operator) windowNeed() mem.Need {
	const (
		cutterHeap = 16 << 10
		// A step with the texts of a short number, its share of the editor, and a field in each of some records.
		stepHeap = 2 << 10
		// Of each field of a neighbour.
		fieldHeap = 48
	)
	evaluator := int64(len(w.ops)*stepHeap + (len(w.offsets)+2)*w.shape.fields()*fieldHeap)
	if w.reorders {
		evaluator += mem.SmallBuffer
	}
	least := w.leastRoom()
	first, inner := int64(least.tape), evaluator+int64(least.tape)
	if w.sortsGroups() {
		first = int64(least.sorter.Size)
		inner += first
	}
	carry := inner + spool.CodecMemory(w.job.Env) + int64(len(w.offsets)+1)*spool.MaxBlock + int64(w.longBuffers())*mem.SmallBuffer
	each := pipeline.GroupWorkerHeap + cutterHeap + first + inner

	// The group's key needs no long row of its own, since it counts towards the limit of each record.
	need := mem.Need{Stage: windowStage, Least: w.longRowSlack() + carry + each, PerWorker: each, LongRows: longNumberRows}
	need.LongRows += float64(w.longBuffers() - w.count(cumMin, cumMax)) // a value and its key come from one record
	need.More, need.Share = w.surplusWanted(), mem.DataShare/4
	if w.reorders {
		need.LongRows += float64(w.rowLimits())
	}
	if w.sortsGroups() {
		need.Least += mergesort.MinMemory + mem.SmallBuffer
		need.LongRows += 1 + w.mergeNeed("", 1).LongRows/2 // a record that is read back, and the merge of its keys
	}
	if !w.sorts {
		need = need.Plus(w.packNeed())
	}
	if len(w.totals) > 0 {
		need = need.Plus(w.totalsNeed())
	}
	return need
}

// surplusWanted returns the most that larger tapes and sorters can use.
func (w *operator) surplusWanted() int64 {
	if len(w.totals) > 0 || w.sortsGroups() {
		return mem.Unbounded
	}
	const usualRecord = 256
	var behind, ahead int64
	for _, offset := range w.offsets {
		behind, ahead = max(behind, -offset), max(ahead, offset)
	}
	// Twice the rows between the cursors, since a tape that is over half full goes to disk.
	tape := min(behind/2+ahead/2, mem.Unbounded/(8*usualRecord)) * 4 * usualRecord
	return 2 * max(tape, int64(w.job.Env.Workers)*w.holds()*largestHold)
}

// holds returns how many tapes and sorters a worker has.
func (w *operator) holds() int64 {
	if w.sortsGroups() {
		return 3
	}
	return 2
}

// stepReserve is what one batch may add to a slab of the totals.
func (q *query) stepReserve() int { return q.layout.StepMemory() }

func (q *query) stateSize() int {
	return wholePages(slab.MinSize(q.layout.Width()) + q.stepReserve() + text.BatchBytes)
}

func (w *operator) totalsNeed() mem.Need {
	const (
		// The lists of a batch, and the buffers for short results.
		totalerHeap, valueSetHeap = 16 << 10, 64 << 10
		vectorHeap                = text.BatchRows * 40
		// A buffer that grows to two row limits is held 2¼ times.
		listRows = 4.5
	)
	layout, columns, least := w.layout, w.layout.Columns(), w.leastRoom()
	vectors := len(columns.Values) + len(columns.Numbers) + len(columns.Keys)
	each := totalerHeap + int64(vectors*vectorHeap+w.stateSize()) + layout.RowsHeap() + 2*layout.StoreHeap()
	need := mem.Need{Least: layout.Heap()}
	if layout.Copies() > 0 {
		need.LongRows, need.SpareRows = 1, float64(layout.Copies())
	}
	if layout.HasValueSets() {
		sorts := int64(layout.ExternalSorts(false))
		each += valueSetHeap + int64(least.values+least.Scratch) + sorts*int64(least.GroupSort)
		need.Least += sorts * least.ExternalSort
		need.LongRows++
	}
	if layout.Lists() {
		need.SpareRows += listRows
	}
	need.Least += 2 * each // the carry has one too
	need.PerWorker = each
	return need
}

// A room is the memory of one reducer.
type room struct {
	state.Room
	tape   int
	values int              // the slab of value sets
	sorter groupsort.Config // its sizes
}

func (r room) buffer() mem.Buffer { return mem.Buffer{Scope: r.LongRows, Permit: r.Permit} }

func (w *operator) leastRoom() room {
	r := room{tape: leastTape, values: w.stateSize()}
	r.Scratch, r.GroupSort, r.ExternalSort = state.MinScratch, leastGroupSort, mergesort.MinMemory
	if w.sortsGroups() {
		r.sorter.Size, r.sorter.ExternalMemory = leastSorter, mergesort.MinMemory
		r.tape = leastSorter // a worker's tape takes all that its sorter holds
	}
	return r
}

// roomOf divides a grant's surplus. The workers have up to half of it, and the carry the rest.
func (w *operator) roomOf(role pipeline.Role, grant mem.Grant) room {
	r := w.leastRoom()
	r.Env = w.job.Env.ForStage(grant)
	r.sorter.Limit = r.Env.RunLimit
	// Value sets take a slab and scratch, each as large as a tape.
	workerParts, carryParts := w.holds(), w.holds()-1
	if w.sortsGroups() {
		carryParts++ // the external sort
	}
	sorts := int64(w.layout.ExternalSorts(false))
	if w.layout.HasValueSets() {
		workerParts += 2
		carryParts += 2 + sorts
	}
	more := min(grant.Surplus/2/int64(grant.Workers)/workerParts, largestHold) &^ (mem.PageSize - 1)
	if role == pipeline.CarriedGroup {
		const garbage = 8 // an eighth stays for that of the external sorts
		rest := grant.Surplus - more*workerParts*int64(grant.Workers)
		more = min((rest-rest/garbage)/carryParts, slab.MaxSize/2) &^ (mem.PageSize - 1)
		r.ExternalSort += more
		r.sorter.ExternalMemory += more
	}
	r.tape += int(more)
	r.values += int(more)
	r.Scratch += int(more)
	r.sorter.Size += int(more)
	return r
}

func wholePages(n int) int { return (n + mem.PageSize - 1) &^ (mem.PageSize - 1) }
