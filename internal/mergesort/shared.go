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

// sharedRuns keeps the pool of sorted batches, and hands out the work of writing them to disk.
//
// It has no goroutines of its own: builders write parts whenever they finish a stretch, and when the pool is
// full. A builder waits only for parts that others are writing at that moment, and never for input. So one
// that stalls or fails cannot block the rest, and neither can one goroutine that drives several builders.
type sharedRuns struct {
	sorter *Sorter

	mu      turn.Mutex
	changed sync.Cond    // there are new parts, or a run has ended
	pool    *pool        // nil while there are no batches
	writing []*sharedRun // oldest first
	// spilling is set once the pool has been crowded. Until then all rows may fit, and none is written.
	spilling bool
}

func newSharedRuns(s *Sorter) *sharedRuns {
	sh := &sharedRuns{sorter: s}
	sh.changed.L = &sh.mu
	return sh
}

// takeBatch returns room for rows of the given size, or nil if they must make a run of their own.
// While the pool is full, it writes parts with w. The caller holds budget.taking.
func (sh *sharedRuns) takeBatch(size runSize, w *workspace) (*batch, error) {
	s := sh.sorter
	memory := rawfile.AppendMemory(int(size.rows), int(size.rowBytes))
	if int64(memory) > s.plan.SharedRun/2 {
		return nil, nil
	}
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if sh.pool == nil {
		mapping, err := s.scope.Alloc("sorted batches", int(s.plan.poolSize))
		if err != nil {
			return nil, err
		}
		sh.pool = newPool(mapping)
	}
	for {
		if b := sh.pool.take(memory); b != nil {
			return b, nil
		}
		sh.spilling = true
		if progress, err := sh.step(w, sh.shortRun(anySize)); err != nil {
			return nil, err
		} else if progress {
			continue
		}
		if len(sh.writing) == 0 { // other builders are filling all of the pool
			return nil, nil
		}
		sh.changed.Wait()
	}
}

// anySize is the least size of a run that must be begun however short it is.
const anySize = 1

// shortRun returns least if a run of that size should be begun: no other is about to make room.
func (sh *sharedRuns) shortRun(least int64) int64 {
	if len(sh.writing) > 0 {
		return sh.sorter.plan.SharedRun
	}
	return least
}

// crowded reports whether the pool has only the room left that the stretches under way will need.
func (sh *sharedRuns) crowded() bool {
	return sh.pool != nil && int64(sh.pool.used) > sh.sorter.plan.poolSize-sh.sorter.plan.poolReserve
}

// help is called between stretches, and writes parts for as long as there are any. It also waits there for room:
// a builder that waited within a stretch would leave a gap among the batches, and so shorten the runs.
func (sh *sharedRuns) help(w *workspace) error {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	for sh.spilling || sh.crowded() {
		sh.spilling = true
		least := sh.sorter.plan.SharedRun
		if sh.crowded() {
			least = sh.shortRun(least / 2)
		}
		if progress, err := sh.step(w, least); err != nil {
			return err
		} else if progress {
			continue
		}
		if !sh.crowded() || len(sh.writing) == 0 {
			break
		}
		sh.changed.Wait()
	}
	return nil
}

// drain returns once all batches that the list held are in runs.
func (sh *sharedRuns) drain(w *workspace) error {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	for {
		if progress, err := sh.step(w, anySize); err != nil {
			return err
		} else if progress {
			continue
		}
		if len(sh.writing) == 0 {
			return nil
		}
		sh.changed.Wait()
	}
}

// step writes one part, or else begins a run, and reports whether it did either. The run must be full or have
// the least size. It is called with the lock held, and does the work without.
func (sh *sharedRuns) step(w *workspace, least int64) (progress bool, err error) {
	s := sh.sorter
	if err := s.life.failed(); err != nil {
		return false, err
	}
	if i := slices.IndexFunc(sh.writing, (*sharedRun).hasFreePart); i >= 0 {
		r := sh.writing[i]
		part := r.takePart()
		return true, sh.work(r, func() error { return r.writePart(part, w) })
	}
	if sh.pool == nil || int64(sh.pool.used) < least && sh.pool.batches < maxRunBatches {
		return false, nil
	}
	batches, segment := s.list.takeBatches(s.plan.SharedRun, least)
	if batches == nil {
		return false, nil
	}
	r := &sharedRun{sorter: s, batches: batches, segment: segment}
	sh.writing = append(sh.writing, r)
	if err := sh.work(r, r.divide); err != nil {
		return false, err
	}
	r.parts = r.rows.parts()
	sh.changed.Broadcast()
	return true, nil
}

// work does one task of r without the lock, and ends r if that was its last. A task that fails, or
// does not return, fails the sort and wakes all who wait.
func (sh *sharedRuns) work(r *sharedRun, task func() error) error {
	err := sh.unlocked(task)
	if err != nil || r.parts == 0 {
		return err
	}
	if r.written++; r.written < r.parts {
		return nil
	}
	if err := sh.unlocked(r.finish); err != nil {
		return err
	}
	for _, b := range r.batches {
		sh.pool.give(b)
	}
	sh.writing = slices.DeleteFunc(sh.writing, func(other *sharedRun) bool { return other == r })
	sh.changed.Broadcast()
	return nil
}

func (sh *sharedRuns) unlocked(task func() error) (err error) {
	sh.mu.Unlock()
	defer func() {
		sh.sorter.life.remember(&err)
		sh.mu.Lock()
		if err != nil {
			sh.changed.Broadcast()
		}
	}()
	err = errAbandoned // unless the task returns
	return task()
}

// freePool gives back the memory of a pool that has been drained. No builder may be filling a batch.
func (sh *sharedRuns) freePool() {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if sh.pool != nil {
		sh.sorter.scope.Free(sh.pool.memory)
		sh.pool = nil
	}
}

// abandon removes the runs that a failure has left half written.
func (sh *sharedRuns) abandon() {
	for _, r := range sh.writing {
		r.discard()
	}
	sh.pool, sh.writing = nil, nil
}

// spillBatches writes all batches to disk, on as many workers as there is memory for.
func (s *Sorter) spillBatches() (err error) {
	if s.shared == nil || s.shared.empty() {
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
	return new(turn.Queue).Run(len(workspaces), func(i int) error { return s.shared.drain(workspaces[i]) })
}

func (sh *sharedRuns) empty() bool {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	return sh.pool == nil || sh.pool.batches == 0
}

// endBatches readies the pool for the merge. If the merge has room beside them, the batches become its
// inputs as they are. Otherwise they spill, and leave it their memory.
func (s *Sorter) endBatches() error {
	if s.shared == nil {
		return nil
	}
	if !s.shared.empty() && s.config.Keep == nil {
		pool := s.shared.pool
		s.scope.Shrink(pool.memory, pool.touched)
		// Each batch is an input more to search for every range, which pays only if they hold much of the result.
		const leastShare = 3
		worthwhile := int64(pool.used)*leastShare >= s.seen.Load()
		limits := s.limits(s.plan.MergeWorkers)
		limits.fewest = limits.workers
		if worthwhile && limits.allow(demandOf(slices.Concat(s.list.settled(), s.list.unsettled()))) {
			return s.list.settleBatches()
		}
	}
	if err := s.spillBatches(); err != nil {
		return err
	}
	s.shared.freePool()
	return nil
}
