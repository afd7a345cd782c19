package mergesort

import (
	"context"
	"math"
	"sync"
	"sync/atomic"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/tempspace"
)

// A Sorter is one sort: add all rows, take the result once, and close it.
type Sorter struct {
	ctx    context.Context
	cancel context.CancelFunc
	config Config
	plan   Plan
	scope  *mem.Scope

	list    runList
	budget  runBudget
	spiller *spiller // nil if each builder writes its own runs
	life    lifecycle

	seen     atomic.Int64 // bytes of rows
	made     atomic.Int64 // first-pass runs
	weighing bool         // runs are measured and dropped
	ownsTemp bool

	// For Add, All and Iter.
	background sync.WaitGroup
	feeder     *feeder
	result     *Relay
	err        error
}

// New starts a sort. Cancelling ctx makes its calls fail soon; Close is still due.
func New(ctx context.Context, config Config) (*Sorter, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	return newSorter(ctx, config, NewPlan(config))
}

func newSorter(ctx context.Context, config Config, plan Plan) (*Sorter, error) {
	s := &Sorter{config: config, plan: plan}
	s.ctx, s.cancel = context.WithCancel(ctx)
	s.scope = config.Scope.Child("sort", plan.Memory)
	s.list.report = s.report
	s.budget.builderSize.Store(plan.RunMemory)
	if plan.SharedRun > 0 {
		s.spiller = newSpiller(s)
	}
	if err := s.open(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// heapPurpose labels what the sort charges for its share of the Go heap.
const heapPurpose = "bookkeeping"

// open charges the heap, and takes up the temporary space and the runs that Config.Keep holds already.
func (s *Sorter) open() (err error) {
	if _, err := s.scope.Charge(heapPurpose, s.plan.listMemory); err != nil { // until the scope is closed
		return err
	}
	if s.budget.releaseHeap, err = s.scope.Charge(heapPurpose, int64(s.plan.Workers)*s.plan.builderHeap()); err != nil {
		return err
	}
	if s.config.Temp == nil {
		if s.config.Temp, err = tempspace.New(tempspace.Options{}); err != nil {
			return err
		}
		s.ownsTemp = true
	}
	for n := 1; s.config.Keep != nil && n <= s.config.Keep.Len(); n++ {
		r, err := s.adopt(n)
		if err != nil {
			return err
		}
		s.list.append(r)
	}
	return nil
}

// Plan returns the plan that the sort started with.
func (s *Sorter) Plan() Plan { return s.plan }

func (s *Sorter) report(event Event) {
	if s.config.OnEvent != nil {
		s.config.OnEvent(event)
	}
}

// prunes reports whether rows that Config.Limit leaves out may be dropped before the last merge.
func (s *Sorter) prunes() bool { return s.config.Limit > 0 && s.config.Keep == nil }

// cutoff returns a key from which on no later row is needed, or nil.
func (s *Sorter) cutoff() []byte {
	if !s.prunes() {
		return nil
	}
	return s.list.currentCutoff()
}

// runLimit returns the bytes of rows at which the next run counts as full.
func (s *Sorter) runLimit() int64 {
	if s.config.RunLimit == 0 {
		return math.MaxInt64
	}
	return max(s.config.RunLimit, s.made.Load()*runLimitGrowth)
}
