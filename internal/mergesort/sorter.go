// Package mergesort sorts more rows than fit in memory, within a fixed budget and on all cores.
//
// A row is a key and a payload, both bytes. Keys compare as bytes (package sortkey builds them from
// strings, numbers and times), and rows with equal keys keep their order. Call [Sorter.Add] for each
// row, then range over [Sorter.All]; [Values] does the same for values of any type. For more
// speed, feed one [Builder] from each goroutine and take the result from [Sorter.Merge].
//
// Each builder radix-sorts a stretch of input into a run. Runs stay in memory while there is room,
// and then spill, compressed. The merge reads every run once, cuts what it has read into ranges of
// keys, and gives each range to a worker; only if memory cannot hold a block of every run does it
// take further passes.
//
// Keys and payloads that the package hands out are borrowed until the next row or range, or until
// the loop or the sorter is closed. Copy what you keep: they lie outside the Go heap, and to touch them later
// can crash the program. Once adding has failed, so does taking the result. The package sets nothing process-wide.
package mergesort

import (
	"bytes"
	"context"
	"math"
	"sync"
	"sync/atomic"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/tempspace"
)

// A Sorter is one sort: add all rows, take the result once, and close it.
type Sorter struct {
	ctx      context.Context
	cancel   context.CancelFunc
	config   Config
	plan     Plan
	arena    *mem.Scope
	ownsTemp bool
	weighing bool // runs are measured and dropped
	// releaseWorkers ends the charge for the builders' codecs and buffers.
	releaseWorkers func()
	background     sync.WaitGroup
	holders        sync.Map // builders that have memory
	feeder         *feeder
	result         *Relay // of All or Iter
	err            error  // of All

	seen      atomic.Int64 // bytes of rows
	made      atomic.Int64 // first-pass runs
	inMemory  atomic.Int64 // bytes of runs
	builderAt atomic.Int64 // the memory of a builder

	// room is held to take memory, and to move or merge runs. It comes before mu.
	room     sync.Mutex
	inPasses bool // the result takes more than one merge

	mu                     sync.Mutex
	runs                   []*run // in input order, up to the first stretch that is not done
	next                   int64  // that stretch
	ahead                  map[int64]*stretch
	cutoff                 []byte
	keepErr                error
	failure                error // the first that may have cost a row
	ended, merging, closed bool
}

// A stretch is the runs of input that came after some that is still being sorted.
type stretch struct {
	runs []*run
	done bool
}

// New starts a sort. Cancelling ctx makes its calls fail soon; Close is still due.
func New(ctx context.Context, config Config) (_ *Sorter, err error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	s := &Sorter{config: config, plan: NewPlan(config), ahead: map[int64]*stretch{}}
	s.config.Codec = s.plan.Codec
	if config.Scope == nil {
		config.Scope = mem.NewRoot(mem.Unbounded)
	}
	s.arena = config.Scope.Child("sort", s.plan.Memory-int64(s.plan.maxRuns)*runOverhead)
	if s.releaseWorkers, err = s.arena.Charge("codecs", int64(s.plan.Workers)*s.plan.workerMemory); err != nil {
		return nil, err
	}
	s.ctx, s.cancel = context.WithCancel(ctx)
	s.builderAt.Store(s.plan.RunMemory)
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if config.Temp == nil {
		if s.config.Temp, err = tempspace.New(tempspace.Options{}); err != nil {
			return nil, err
		}
		s.ownsTemp = true
	}
	for n := 1; config.Keep != nil && n <= config.Keep.Len(); n++ {
		r, err := s.adopt(n)
		if err != nil {
			return nil, err
		}
		s.runs = append(s.runs, r)
	}
	return s, nil
}

// Plan returns the plan that the sort started with.
func (s *Sorter) Plan() Plan { return s.plan }

// Grant adds memory for the merge, such as what the caller needed only while it added rows.
func (s *Sorter) Grant(bytes int64) { s.arena.Grant(bytes) }

func (s *Sorter) report(event Event) {
	if s.config.OnEvent != nil {
		s.config.OnEvent(event)
	}
}

func (s *Sorter) addRun(sequence int64, r *run) error {
	s.made.Add(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	if sequence == unordered || sequence == s.next {
		return s.settle(r)
	}
	st := s.stretch(sequence)
	st.runs = append(st.runs, r)
	return nil
}

func (s *Sorter) stretch(sequence int64) *stretch {
	if s.ahead[sequence] == nil {
		s.ahead[sequence] = &stretch{}
	}
	return s.ahead[sequence]
}

func (s *Sorter) endSequence(sequence int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stretch(sequence).done = true
	for st := s.ahead[s.next]; st != nil; st = s.ahead[s.next] {
		for len(st.runs) > 0 {
			r := st.runs[0]
			st.runs = st.runs[1:]
			if err := s.settle(r); err != nil {
				return err
			}
		}
		if !st.done || s.keepErr != nil {
			break
		}
		delete(s.ahead, s.next)
		s.report(Event{Kind: SequenceDone, Sequence: s.next})
		s.next++
	}
	return nil
}

// settle appends a run that no other can come before any more.
func (s *Sorter) settle(r *run) (err error) {
	s.runs = append(s.runs, r)
	s.lowerCutoff(r)
	if r.pending != nil {
		if s.keepErr == nil { // after a gap, the numbers would lie
			r.kept, s.keepErr = r.pending.Publish()
		}
		if s.keepErr != nil {
			return s.keepErr
		}
		r.pending = nil
	}
	return nil
}

func (s *Sorter) lowerCutoff(r *run) {
	if r.cutoff != nil && (s.cutoff == nil || bytes.Compare(r.cutoff, s.cutoff) < 0) {
		s.cutoff = r.cutoff
	}
	r.cutoff = nil
}

func (s *Sorter) currentCutoff() []byte {
	if s.config.Limit == 0 || s.config.Keep != nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cutoff
}

// settled returns the runs so far. Holding s.room keeps all but the end of the list as it is.
func (s *Sorter) settled() []*run {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.runs[:len(s.runs):len(s.runs)]
}

func (s *Sorter) runLimit() int64 {
	if s.config.RunLimit == 0 {
		return math.MaxInt64
	}
	return max(s.config.RunLimit, s.made.Load()*runLimitGrowth)
}

// runMemory returns the size of a builder, which grows when the input turns out larger than expected.
func (s *Sorter) runMemory() int {
	seen, size := s.seen.Load(), s.builderAt.Load()
	if seen > 2*s.config.InputSize {
		wanted := s.plan.runMemoryFor(s.config, 4*seen)
		if wanted > size*3/2 || wanted > size && wanted == s.plan.runMemoryFor(s.config, math.MaxInt64) {
			s.builderAt.CompareAndSwap(size, wanted)
		}
	}
	share := (s.plan.forRuns() - s.listMemory()) / int64(s.plan.Workers) &^ (builderPage - 1)
	return int(max(minBuilder, min(s.builderAt.Load(), share)))
}

// listMemory returns the heap that the lists of where spilled runs lie may take. They grow with the
// runs and the temporary space, up to a bound, and builders and merges leave that much unused.
func (s *Sorter) listMemory() int64 {
	const step, most = 128 << 10, 1 << 20
	return min((s.config.Temp.Peak()>>11+s.made.Load()*runOverhead/2)&^(step-1), most, s.plan.Memory/4)
}

func (s *Sorter) allocateBuilder(size int) (_ []byte, err error) {
	if err := s.checkOpen(); err != nil { // before the lock, which a merge holds
		return nil, err
	}
	s.room.Lock()
	defer s.room.Unlock()
	defer s.remember(&err)
	if err := s.evictUntil(func() bool { return s.arena.Left() >= int64(size) }); err != nil {
		return nil, err
	}
	// Runs that are still being written to memory cannot be evicted: make do until the next run.
	return s.arena.Alloc(builderPurpose, int(clamp(s.arena.Left()&^(builderPage-1), minBuilder, int64(size))))
}

// evictUntil moves runs from memory to disk until there is enough room or none is left. s.room must be held.
func (s *Sorter) evictUntil(enough func() bool) error {
	for _, r := range s.settled() {
		if r.memory == nil {
			continue
		}
		if enough() {
			break
		}
		if err := s.evict(r); err != nil {
			return err
		}
	}
	return nil
}

// memoryForRun returns memory in which to keep a run, or nil if it must go to disk. s.room must be held.
func (s *Sorter) memoryForRun(size runSize) []byte {
	bound := size.plainBound(s.plan.BlockSize)
	room := s.plan.forRuns() - s.listMemory() - int64(s.plan.Workers)*s.builderAt.Load() - s.inMemory.Load()
	if s.config.Keep != nil || s.weighing || bound > room || s.config.RunLimit > 0 && s.seen.Load() >= s.config.RunLimit {
		return nil
	}
	memory, err := s.arena.Alloc("runs", int(bound))
	if err != nil {
		return nil
	}
	s.inMemory.Add(bound)
	return memory
}
