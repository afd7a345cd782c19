package mergesort

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/xsort/xsort/internal/mem"
)

// A runBudget divides the memory between builders and the runs that are held in memory, while rows are added.
type runBudget struct {
	// taking is held for reading by whoever takes memory or evicts a run, so those do not hold up one another.
	// It is held for writing by whoever needs all that is left.
	taking sync.RWMutex

	builderSize atomic.Int64
	inMemory    atomic.Int64 // bytes of runs
	releaseHeap func()       // ends the charge for the builders' heap
	// lingeringHeap is what the builders had on the heap. It is garbage during the merge, but may still be resident.
	lingeringHeap int64
	afterPass     bool // the result takes more than one merge
}

// builderMemory returns the size of a builder, which grows when the input turns out larger than expected.
func (s *Sorter) builderMemory() int {
	if s.spiller != nil {
		return int(s.plan.RunMemory)
	}
	seen, size := s.seen.Load(), s.budget.builderSize.Load()
	if seen > 2*s.config.InputSize {
		// Each change costs a new mapping, so it must gain half or be the last.
		wanted := s.plan.runMemoryFor(s.config, 4*seen)
		if wanted > size*3/2 || wanted > size && wanted == s.plan.runMemoryFor(s.config, math.MaxInt64) {
			s.budget.builderSize.CompareAndSwap(size, wanted)
		}
	}
	share := (s.plan.forRuns() - s.extentMemory()) / int64(s.plan.Workers) &^ (mem.PageSize - 1)
	return int(max(minBuilder, min(s.budget.builderSize.Load(), share)))
}

// extentMemory returns the heap that the lists of where spilled runs lie may take by now. Builders and merges leave that much unused.
func (s *Sorter) extentMemory() int64 {
	const (
		bytesPerHeapByte = 2 << 10   // an extent of 128 KiB takes 64 bytes in the two lists
		step             = 128 << 10 // builders are resized no more often
	)
	expected := s.config.Temp.Peak()/bytesPerHeapByte + s.made.Load()*runOverhead/2
	return s.plan.extentMemory(expected &^ (step - 1))
}

// allocate returns between least and size bytes for a builder, and evicts runs to make room.
func (s *Sorter) allocate(purpose string, least, size int) (_ []byte, err error) {
	if err := s.life.refusal(); err != nil {
		return nil, err
	}
	defer s.life.remember(&err)
	if memory, err := s.allocateWhole(purpose, size); memory != nil || err != nil {
		return memory, err
	}
	// Other builders are still writing runs to memory: make do until the next run.
	s.budget.taking.Lock()
	defer s.budget.taking.Unlock()
	if err := s.evictUntil(func() bool { return s.scope.Left() >= int64(size) }); err != nil {
		return nil, err
	}
	return s.scope.Alloc(purpose, int(clamp(s.scope.Left()&^(mem.PageSize-1), int64(least), int64(size))))
}

// allocateWhole returns nil if there is no room even when all runs are on disk, or on their way there.
func (s *Sorter) allocateWhole(purpose string, size int) (memory []byte, err error) {
	s.budget.taking.RLock()
	defer s.budget.taking.RUnlock()
	fits := func() bool {
		if memory == nil {
			memory, _ = s.scope.Alloc(purpose, size) // the caller tries again, and reports it
		}
		return memory != nil
	}
	if !fits() {
		err = s.evictUntil(fits)
	}
	if err == nil {
		fits()
	}
	return memory, err
}

// evictUntil moves runs from memory to disk until there is enough room or none is left. Several goroutines may
// do so at once, each with other runs.
func (s *Sorter) evictUntil(enough func() bool) error {
	for _, r := range s.list.all() {
		if !r.evictable.Load() {
			continue
		}
		if enough() {
			break
		}
		if !r.evictable.CompareAndSwap(true, false) {
			continue
		}
		if err := s.evict(r); err != nil {
			return err
		}
	}
	return nil
}

// memoryForRun returns memory in which to keep a run, or nil if it must go to disk. The caller holds budget.taking.
func (s *Sorter) memoryForRun(size runSize) []byte {
	if s.config.Keep != nil || s.weighing || s.spiller != nil || s.config.RunLimit > 0 && s.seen.Load() >= s.config.RunLimit {
		return nil
	}
	bound := size.plainBound(s.plan.BlockSize)
	room := s.plan.forRuns() - s.extentMemory() - int64(s.plan.Workers)*s.budget.builderSize.Load()
	if s.budget.inMemory.Add(bound) <= room {
		if memory, err := s.scope.Alloc("runs", int(bound)); err == nil {
			return memory
		}
	}
	s.budget.inMemory.Add(-bound)
	return nil
}
