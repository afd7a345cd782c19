package job

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/xsort/xsort/internal/mergesort"
)

// A Meter counts a job's work. The zero value is ready, and all of it is safe for concurrent use.
// Add to it per chunk or range, not per row.
type Meter struct {
	RowsIn, RowsOut, RowsSkipped, RowsFiltered, RowsRejected, RowsUnmatched atomic.Int64

	LookupRows atomic.Int64 // which RowsIn leaves out

	Threads         atomic.Int64 // the most of any phase
	FilesOut        atomic.Int64 // of a split output
	Runs            atomic.Int64 // first-pass runs written to disk
	ResumedRuns     atomic.Int64
	MergePasses     atomic.Int64 // over spilled runs
	SpilledBytes    atomic.Int64
	SpilledRawBytes atomic.Int64 // before compression

	// Done and Total are the bytes of the current phase. Total is 0 if unknown.
	Done, Total atomic.Int64
	// Unread is the bytes of input that later phases will read, and Unmerged those of the runs that no merge has begun on.
	Unread, Unmerged atomic.Int64

	// OnPhase, if set before the job begins, is called as each phase does.
	OnPhase func()

	mu     sync.Mutex
	phases []Phase
}

// A Phase is a stretch of a job's time, which ends when the next begins.
type Phase struct {
	Name  string
	Start time.Time
}

// Begin starts a phase that has total bytes to get through, or 0 if that is unknown.
func (m *Meter) Begin(name string, total int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.Done.Store(0)
	m.Total.Store(total)
	if n := len(m.phases); n == 0 || m.phases[n-1].Name != name {
		m.phases = append(m.phases, Phase{name, time.Now()})
		if m.OnPhase != nil {
			m.OnPhase()
		}
	}
}

// Phases returns the phases so far; the last is under way.
func (m *Meter) Phases() []Phase {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.phases)
}

func (m *Meter) observe(event mergesort.Event) {
	switch event.Kind {
	case mergesort.RunSpilled:
		if event.Pass == 0 {
			m.Runs.Add(1)
			m.Unmerged.Add(event.RawBytes)
		}
		m.SpilledBytes.Add(event.Bytes)
		m.SpilledRawBytes.Add(event.RawBytes)
	case mergesort.MergeStarted:
		m.Unmerged.Store(0)
		m.Begin("merge", event.RawBytes)
	case mergesort.MergeAdvanced:
		m.Done.Add(event.RawBytes)
	case mergesort.MergeFinished:
		m.MergePasses.Add(int64(event.Pass))
	}
}
