package agg

import (
	"github.com/xsort/xsort/internal/aggregate/groupsort"
	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/spool"
)

// This file declares what a job on whole rows needs, and sizes its buffers from what it is granted.

func (r *rows) phases() (phases []mem.Phase) {
	from := r.in.Need()
	if r.sorts {
		phases = append(phases, mem.Phase{Name: sortPhase, Needs: []mem.Need{from, r.filterNeed(), r.runNeed(sortStage)}})
		from = r.mergeNeed(sortStage)
	}
	if !r.reorders {
		return append(phases, mem.Phase{Name: r.choosePhase(), Needs: []mem.Need{from, r.chooseNeed(), r.out.Need()}})
	}
	// The carry has a builder too, in the memory that is declared for the first.
	return append(phases,
		mem.Phase{Name: r.choosePhase(), Needs: []mem.Need{from, r.chooseNeed(), r.runNeed(reorderStage)}},
		mem.Phase{Name: reorderPhase, Needs: []mem.Need{r.mergeNeed(reorderStage), r.out.Need()}})
}

func (r *rows) choosePhase() string {
	if r.sorts {
		return mergePhase
	}
	return choosePhase
}

func (r *rows) leastFilterTable() int { return leastTable(keyReserve, r.filterWidth()) }

func (r *rows) filterNeed() mem.Need {
	const workerHeap = 80 << 10 // the lists of a batch, and the rest of two tables
	each := int64(workerHeap)
	need := mem.Need{Stage: filterStageName}
	if r.filters() {
		each += r.tablesPerWorker(r.leastFilterTable())
		need.More, need.Share = mem.Unbounded, mem.DataShare/2
	}
	if r.reorders { // rows are copied behind their positions
		each += mem.SmallBuffer
		need.Least, need.LongRows = longRowSlack, 1
	}
	need.Least += each
	need.PerWorker = each
	return need
}

const (
	// heldBatch is what a batch takes in a groupsort.Sorter, with its entries and positions.
	heldBatch = pipeline.MergedBatchBytes + mem.PageSize
	// leastHeld is the size of a chooser's sorters.
	leastHeld = 2 * heldBatch
)

// holdsMany reports whether any number of a group's rows may have to wait for its end.
func (r *rows) holdsMany() bool { return r.choice == Tail || r.sortsGroups() }

func (r *rows) chooseNeed() mem.Need {
	const (
		workerHeap = 48 << 10 // the lists of a batch
		// No row that is held takes more, since longer ones are kept apart.
		mostPerRow = 4 * heldBatch
	)
	// A first group always waits. The others wait for a second row, or for their end, when they need a spare sorter too.
	ofWorker, ofCarry := int64(1), int64(0)
	switch {
	case r.holdsMany():
		ofWorker, ofCarry = 4, 2
	case r.choice != Head:
		ofWorker, ofCarry = 2, 1
	}
	each := pipeline.GroupWorkerHeap + workerHeap + ofWorker*leastHeld
	// The one long row is the group's key, and a row of it that is read back. Spare rows save a temporary file.
	need := mem.Need{Stage: chooseStage, Least: longRowSlack + ofCarry*leastHeld + each, PerWorker: each, LongRows: 1, SpareRows: float64(ofCarry)}
	if ofCarry > 0 {
		need.Least += spool.CodecMemory(r.job.Env)
	}
	if r.holdsMany() {
		need.Least += mergesort.MinMemory
		need.More, need.Share = min(r.n, mem.Unbounded/mostPerRow)*mostPerRow, mem.DataShare
	}
	if r.sortsGroups() {
		need.LongRows += r.mergeNeed("").LongRows / 2 // a key takes half of its row's limit at most
	}
	return need
}

// heldConfig returns the settings of a chooser's sorters, but for their scopes and their permit.
func (r *rows) heldConfig(grant mem.Grant, role pipeline.Role) groupsort.Config {
	// The carry is to hold the chosen rows twice over, so that it seldom has to drop the others.
	const usualRow, surplusShare = 256, 8
	config := groupsort.Config{Size: leastHeld}
	if role != pipeline.CarriedGroup {
		return config
	}
	more := wholePagesIn(int(min(min(r.n, slab.MaxSize)*2*usualRow, grant.Surplus/surplusShare, slab.MaxSize-leastHeld)))
	config.Size += more
	config.Limit = r.job.Env.RunLimit
	config.ExternalMemory = mergesort.MinMemory + grant.Surplus - 2*int64(more)
	need := r.chooseNeed()
	config.Held = int((float64(grant.RowMemory) - need.LongRows*float64(grant.MaxRow)) / max(need.SpareRows, 1))
	return config
}
