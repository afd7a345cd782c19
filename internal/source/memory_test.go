//go:build !race

package source

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
)

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// heapAndNeed reads with a reader for each worker, and returns the most heap that was live at the end of a chunk, and
// how much of what the input has declared is not for its buffers or for long rows.
func heapAndNeed(t *testing.T, names []string, options Options, request Request, workers int) (heap, declared int64) {
	env := newEnv(workers)
	env.SetLimits(64<<20, workers)
	env.Workers = workers
	before := liveHeap()
	in, err := Open(env, names, options)
	must(t, err)
	defer in.Close()
	must(t, in.Select(request))
	need := in.Need()
	env.Memory.SetBudget(need.On(workers, env.MaxRow())) // what it allocates has to fit too
	must(t, in.Start(mem.Grant{Workers: workers, MaxRow: env.MaxRow()}))
	declared = need.On(workers, 0) - int64(workers*len(in.memory.chunks[0])+smallSize+format.LongSlack+len(in.memory.long.buf))
	if in.memory.long.buf != nil {
		declared += format.LongSlack
	}
	readers := make([]*Reader, workers)
	for i := range readers {
		readers[i] = in.NewReader()
	}
	for n := 0; ; n++ {
		c, err := readers[n%workers].Read(in.memory.chunks[n%workers])
		if err != nil {
			must(t, in.Finish())
			return heap, declared
		}
		must(t, c.Each(func(b *Batch) error {
			b.Pos(0)
			return nil
		}))
		if n < 2*workers {
			heap = max(heap, liveHeap()-before)
		}
		must(t, c.Done(nil))
	}
}

func TestTheHeapStaysWithinTheNeed(t *testing.T) {
	const width = 5000
	wide := numberedRows(width, "Column %d,") + "k\n" + strings.Repeat(numberedRows(width, "%d,")+"x\n", 30)
	object := "{" + numberedRows(width, `"field %d":1,`) + `"k":1}` + "\n"
	everyColumn := Request{Keys: [][]key.Spec{nil}, OrderedKey: true}
	loads := append(workloads(t, 20_000),
		workload{"wide.csv", wide, Options{}, Request{}},
		workload{"wide keys.csv", wide, Options{}, everyColumn},
		workload{"wide.jsonl", strings.Repeat(object, 10), Options{ListFields: true}, everyColumn},
		workload{"footer", zstdOf(wide, 1<<20), Options{Format: format.CSV, SkipFooter: new(1), Reject: "bad"}, Request{Values: []string{"k"}}},
	)
	for _, w := range loads {
		w.options.Columns = w.request.Numbers
		names := files(t, w.name, w.content)
		if w.name == "csv" { // a second input that has to be rewritten
			names = append(names, files(t, "other", strings.ReplaceAll(w.content, ",", "|"))...)
		}
		for _, workers := range []int{1, 4} {
			if heap, declared := heapAndNeed(t, names, w.options, w.request, workers); heap > declared {
				t.Errorf("%s on %d workers: %d bytes of heap, and %d declared", w.name, workers, heap, declared)
			} else {
				t.Logf("%s on %d workers: %d of %d", w.name, workers, heap, declared)
			}
		}
	}
}

func TestManyInputsTakeWhatTheyDeclare(t *testing.T) {
	var names []string
	for i := range 1500 {
		names = append(names, files(t, fmt.Sprintf("part-%05d.csv", i), "k,v\na,1\n")...)
	}
	if heap, declared := heapAndNeed(t, names, Options{}, Request{Keys: by(t, "k")}, 2); heap > declared {
		t.Errorf("%d bytes of heap, and %d declared", heap, declared)
	}
}
