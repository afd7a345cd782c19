package mergesort

import (
	"slices"
	"sync"

	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/turn"
)

const (
	// maxRunBatches is the most batches in a shared run. With more, each would have too few rows in a range.
	maxRunBatches = 256
	// maxPoolBatches bounds the heap that tiny batches take. The pool fills with ordinary ones long before.
	maxPoolBatches = 8 * maxRunBatches
)

// A spiller keeps the pool of sorted batches, and hands out the work of writing them to disk.
//
// It has no goroutines of its own: builders write parts whenever they finish a stretch, and when the pool is
// full. A builder waits only for parts that others are writing at that moment, and never for input. So one
// that stalls or fails cannot block the rest, and neither can one goroutine that drives several builders.
type spiller struct {
	sorter *Sorter

	mu      turn.Mutex
	changed sync.Cond    // there are new parts, or a run has ended
	pool    *pool        // nil while there are no batches
	writing []*sharedRun // oldest first
	// spilling is set once the pool has been crowded. Until then all rows may fit, and none is written.
	spilling bool
}

func newSpiller(s *Sorter) *spiller {
	sp := &spiller{sorter: s}
	sp.changed.L = &sp.mu
	return sp
}

// takeBatch returns room for rows of the given size, or nil if they must make a run of their own.
// While the pool is full, it writes parts with w. The caller holds budget.taking.
func (sp *spiller) takeBatch(size runSize, w *workspace) (*sortedBatch, error) {
	s := sp.sorter
	memory := rawfile.AppendMemory(int(size.rows), int(size.rowBytes))
	if int64(memory) > s.plan.SharedRun/2 {
		return nil, nil
	}
	sp.mu.Lock()
	defer sp.mu.Unlock()
	if sp.pool == nil {
		mapping, err := s.scope.Alloc("sorted batches", int(s.plan.poolSize))
		if err != nil {
			return nil, err
		}
		sp.pool = newPool(mapping)
	}
	for {
		if b := sp.pool.take(memory); b != nil {
			return b, nil
		}
		sp.spilling = true
		if progress, err := sp.step(w, sp.leastRun(anySize)); err != nil {
			return nil, err
		} else if progress {
			continue
		}
		if len(sp.writing) == 0 { // other builders are filling all of the pool
			return nil, nil
		}
		sp.changed.Wait()
	}
}

// anySize, as the least size of a run, accepts one batch.
const anySize = 1

// leastRun returns the size at which a run may begin: short, unless another is about to make room.
func (sp *spiller) leastRun(short int64) int64 {
	if len(sp.writing) > 0 {
		return sp.sorter.plan.SharedRun
	}
	return short
}

// crowded reports whether the pool has only the room left that the stretches under way will need.
func (sp *spiller) crowded() bool {
	return sp.pool != nil && int64(sp.pool.used) > sp.sorter.plan.poolSize-sp.sorter.plan.poolReserve
}

// help is called between stretches, and writes parts for as long as there are any. It also waits there for room:
// a builder that waited within a stretch would leave a gap among the batches, and so shorten the runs.
func (sp *spiller) help(w *workspace) error {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	for sp.spilling || sp.crowded() {
		sp.spilling = true
		least := sp.sorter.plan.SharedRun
		if sp.crowded() {
			// Inputs that are read side by side divide the pool into several chains. Waiting for a long one
			// would use up the room of the stretches under way.
			least = sp.leastRun(least / 8)
		}
		if progress, err := sp.step(w, least); err != nil {
			return err
		} else if progress {
			continue
		}
		if !sp.crowded() || len(sp.writing) == 0 {
			break
		}
		sp.changed.Wait()
	}
	return nil
}

// drain returns once all batches that the list held are in runs.
func (sp *spiller) drain(w *workspace) error {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	for {
		if progress, err := sp.step(w, anySize); err != nil {
			return err
		} else if progress {
			continue
		}
		if len(sp.writing) == 0 {
			return nil
		}
		sp.changed.Wait()
	}
}

// step writes one part, or else begins a run, and reports whether it did either. The run must be full or have
// the least size. It is called with the lock held, and does the work without.
func (sp *spiller) step(w *workspace, least int64) (progress bool, err error) {
	s := sp.sorter
	if err := s.life.failed(); err != nil {
		return false, err
	}
	if i := slices.IndexFunc(sp.writing, (*sharedRun).hasFreePart); i >= 0 {
		r := sp.writing[i]
		part := r.takePart()
		return true, sp.work(r, func() error { return r.writePart(part, w) })
	}
	if sp.pool == nil || int64(sp.pool.used) < least && sp.pool.batches < maxRunBatches {
		return false, nil
	}
	batches, interval := s.list.takeBatches(s.plan.SharedRun, least)
	if batches == nil {
		return false, nil
	}
	r := &sharedRun{sorter: s, batches: batches, interval: interval}
	sp.writing = append(sp.writing, r)
	if err := sp.work(r, r.divide); err != nil {
		return false, err
	}
	r.parts = r.rows.parts()
	sp.changed.Broadcast()
	return true, nil
}

// work does one task of r without the lock, and ends r if that was its last. A task that fails, or
// does not return, fails the sort and wakes all who wait.
func (sp *spiller) work(r *sharedRun, task func() error) error {
	err := sp.unlocked(task)
	if err != nil || r.parts == 0 {
		return err
	}
	r.written++
	if r.written < r.parts {
		return nil
	}
	if err := sp.unlocked(r.finish); err != nil {
		return err
	}
	for _, b := range r.batches {
		sp.pool.give(b)
	}
	sp.writing = slices.DeleteFunc(sp.writing, func(other *sharedRun) bool { return other == r })
	sp.changed.Broadcast()
	return nil
}

func (sp *spiller) unlocked(task func() error) (err error) {
	sp.mu.Unlock()
	defer func() {
		sp.sorter.life.remember(&err)
		sp.mu.Lock()
		if err != nil {
			sp.changed.Broadcast()
		}
	}()
	err = errAbandoned // unless the task returns
	return task()
}

// trimPool gives back the end of the pool that no batch has reached. No builder may be open.
func (sp *spiller) trimPool() {
	if sp.pool != nil {
		sp.pool.trim(sp.sorter.scope)
	}
}

// freePool gives back the memory of a pool that has been drained. No builder may be filling a batch.
func (sp *spiller) freePool() {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	if sp.pool != nil {
		sp.sorter.scope.Free(sp.pool.memory)
		sp.pool = nil
	}
}

// abandon removes the runs that a failure has left half written.
func (sp *spiller) abandon() {
	for _, r := range sp.writing {
		r.discard()
	}
	sp.pool, sp.writing = nil, nil
}

// spillBatches writes all batches to disk, on as many workers as there is memory for.
func (s *Sorter) spillBatches() (err error) {
	if s.spiller == nil || s.spiller.empty() {
		return nil
	}
	s.budget.taking.Lock() // a builder that opens late must wait for the memory
	defer s.budget.taking.Unlock()
	defer s.life.remember(&err)
	var workspaces []*workspace
	for len(workspaces) < s.plan.Workers {
		memory, err := s.scope.Alloc("codecs", s.plan.workspaceSize())
		if err != nil && len(workspaces) == 0 {
			return err
		} else if err != nil {
			break
		}
		defer s.scope.Free(memory)
		workspaces = append(workspaces, s.plan.newWorkspace(memory))
	}
	return new(turn.Queue).Run(len(workspaces), func(i int) error { return s.spiller.drain(workspaces[i]) })
}

func (sp *spiller) empty() bool {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	return sp.pool == nil || sp.pool.batches == 0
}

// endBatches readies the pool for the merge. If the merge has room beside them, the batches become its
// inputs as they are. Otherwise they spill, and leave it their memory.
func (s *Sorter) endBatches() error {
	if s.spiller == nil {
		return nil
	}
	if !s.spiller.empty() && s.config.Keep == nil {
		s.spiller.trimPool()
		// Each batch is an input more to search for every range, which pays only if they hold much of the result.
		const mostSpilled = 2 // times their size
		batches, settled := s.list.unsettled(), s.list.settled()
		worthwhile := sizeOf(batches).decoded()*mostSpilled >= sizeOf(settled).decoded()
		limits := s.limits(s.plan.MergeWorkers)
		limits.fewest = limits.workers
		if worthwhile && limits.allow(demandOf(slices.Concat(settled, batches))) {
			return s.list.settleBatches()
		}
	}
	if err := s.spillBatches(); err != nil {
		return err
	}
	s.spiller.freePool()
	return nil
}
