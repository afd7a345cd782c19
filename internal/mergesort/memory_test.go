//go:build !race

// Under the race detector a scope's memory is on the heap, and calls allocate more.

package mergesort

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/rawfile"
)

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc + stats.StackInuse)
}

func chargedHeap(s *Sorter) int64 {
	for _, use := range s.scope.Uses() {
		if use.Purpose == heapPurpose {
			return use.Bytes + s.extentMemory() + s.budget.lingeringHeap
		}
	}
	return 0
}

func TestHeapStaysWithinWhatIsCharged(t *testing.T) {
	rows := noise(300_000, 100)
	for name, c := range map[string]struct {
		Config
		stretch int
	}{
		"two workers":       {Config{Memory: 8 << 20, Workers: 2}, 5000},
		"zstd":              {Config{Memory: 12 << 20, Workers: 4, Codec: rawfile.Zstd}, 5000},
		"shared runs":       {Config{Memory: 32 << 20, Workers: 20}, 1000},
		"thousands of runs": {Config{Memory: 64 << 20, Workers: 16, InputSize: 1 << 40, RunLimit: 1}, 100},
		"passes":            {Config{Memory: 3 << 20, Workers: 2, InputSize: 1 << 40}, 300},
	} {
		t.Run(name, func(t *testing.T) {
			var s *Sorter
			var mu sync.Mutex
			var before, tightest int64
			events := map[EventKind]int64{}
			c.OnEvent = func(e Event) {
				mu.Lock()
				defer mu.Unlock()
				events[e.Kind]++
				n := events[e.Kind]
				if n&(n-1) != 0 || e.Kind == MergeFinished || e.Kind == SequenceDone {
					return // each power of two is enough
				}
				heap, charged := liveHeap()-before, chargedHeap(s)
				tightest = max(tightest, 100*heap/charged)
				if heap > charged {
					t.Errorf("event %d number %d: %s on the heap, and %s charged", e.Kind, n, mem.FormatSize(heap), mem.FormatSize(charged))
				}
			}
			before = liveHeap()
			s, err := open(t.Context(), c.Config)
			must(t, err)
			defer s.Close()
			must(t, addStretches(s, rows, c.stretch))
			must(t, s.Merge(func(*Range) error { return nil }))
			t.Logf("%d runs; at most %d%% of the charge was used", s.made.Load(), tightest)
			if events[RunSpilled] == 0 {
				t.Error("nothing spilled")
			}
		})
	}
}

// A sort that gets just what it declares takes any number of rows at the limit, on any number of workers.
func TestDeclaredNeedIsEnough(t *testing.T) {
	for _, codec := range []rawfile.Codec{rawfile.Snappy, rawfile.Zstd} {
		for _, workers := range []int{1, 2, 9} {
			config := Config{Codec: codec, Workers: workers}
			for maxRow := 128 << 10; maxRow <= rawfile.MaxRowSize; maxRow += maxRow / 8 {
				config.MergeMemory = config.MergeNeed("").On(workers, maxRow)
				config.Memory = min(config.RunNeed("").On(workers, maxRow), config.MergeMemory)
				if plan := NewPlan(config); plan.MaxRow < maxRow {
					t.Fatalf("%v on %d workers takes rows of %d bytes, not %d", codec, workers, plan.MaxRow, maxRow)
				}
			}
		}
	}
}

func TestRowsOfTheMostSizeAreMergedAndLongerOnesRefusedAtOnce(t *testing.T) {
	for _, memory := range []int64{MinMemory, 2 << 20, 5 << 20} {
		for _, workers := range []int{1, 3, 64} {
			for _, codec := range []rawfile.Codec{rawfile.Snappy, rawfile.Zstd} {
				config := Config{Memory: memory, Workers: workers, Codec: codec}
				most := NewPlan(config).MaxRow
				t.Run(fmt.Sprint(memory, workers, codec), func(t *testing.T) {
					if least := NewPlan(Config{Memory: memory, Workers: 1, Codec: codec}).MaxRow; most < least {
						t.Errorf("one worker takes %d bytes, and these only %d", least, most)
					}
					if memory >= 2<<20 && int64(most) < memory/4 {
						t.Errorf("rows may take only %d bytes", most)
					}
					sortAndCount(t, config, append(noise(7, most), noise(3000, 100)...))
					s := filled(t, config, nil)
					requireError(t, "Add", s.Add(make([]byte, most), []byte{0}), rawfile.ErrTooLong)
					_, err := takeAll(s)
					requireError(t, "All", err, rawfile.ErrTooLong)
				})
			}
		}
	}
}

func TestAllocationsDoNotGrowWithTheRows(t *testing.T) {
	rows := noise(400_000, 50)
	for name, config := range map[string]Config{
		"in memory":   {Memory: 64 << 20, Workers: 2, InputSize: 20 << 20},
		"own runs":    {Memory: 8 << 20, Workers: 2, InputSize: 20 << 20},
		"shared runs": {Memory: 24 << 20, Workers: 12},
	} {
		allocations := testing.AllocsPerRun(1, func() {
			s, err := open(t.Context(), config)
			must(t, err)
			defer s.Close()
			must(t, errors.Join(addOneByOne(nil, s, rows), s.Merge(func(*Range) error { return nil })))
		})
		if t.Logf("%s: %.0f allocations", name, allocations); allocations > float64(len(rows))/50 {
			t.Errorf("%s: %.0f allocations for %d rows", name, allocations, len(rows))
		}
	}
}
