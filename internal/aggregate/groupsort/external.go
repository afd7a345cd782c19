package groupsort

import (
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
)

// An externalSort sorts a group that has outgrown a Sorter's own memory.
type externalSort struct {
	config  Config
	sorter  *mergesort.Sorter
	longest int // of the keys
	rows    *mergesort.Iterator
}

func newExternalSort(c Config) (*externalSort, error) {
	// With less, a further thread only makes the runs shorter.
	const memoryPerWorker = 4 << 20
	if err := c.Permit(); err != nil {
		return nil, err
	}
	config := c.Env.SortConfig(c.ExternalMemory)
	config.Scope = c.Env.Memory
	config.MergeMemory = c.ExternalMemory + c.LongRows.Budget()
	config.Workers = max(1, min(config.Workers, int(c.ExternalMemory/memoryPerWorker)))
	// The job's phase and progress are those of its main stage.
	report := config.OnEvent
	config.OnEvent = func(event mergesort.Event) {
		if event.Kind == mergesort.RunSpilled {
			report(event)
		}
	}
	sorter, err := mergesort.New(c.Env.Context, config)
	if err != nil {
		return nil, err
	}
	return &externalSort{config: c, sorter: sorter}, nil
}

func (e *externalSort) add(key, payload []byte) error {
	e.longest = max(e.longest, len(key))
	return e.sorter.Add(key, payload)
}

// sort starts the merge, which takes more than the sort's own memory only for long keys.
func (e *externalSort) sort() {
	memory := e.config.ExternalMemory
	if e.longest > mem.SmallBuffer {
		memory += int64(mergesort.Config{}.MergeNeed("").LongRows * float64(e.longest))
	}
	e.sorter.LimitMerge(memory, e.sorter.Plan().MergeWorkers)
	e.rows = e.sorter.Iter()
}

func (e *externalSort) close() { e.sorter.Close() }
