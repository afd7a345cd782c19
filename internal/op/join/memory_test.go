package join

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/sink"
)

// ownHeap returns the live heap that the join has allocated. That of its inputs, outputs and sorts is theirs to declare.
func ownHeap() (bytes int64) {
	runtime.GC()
	runtime.GC() // the profile lags by a cycle
	n, _ := runtime.MemProfile(nil, false)
	records := make([]runtime.MemProfileRecord, 2*n+100)
	n, _ = runtime.MemProfile(records, false)
	others := []string{"/internal/source", "/internal/sink", "/internal/mergesort", "_test.go"}
	for _, r := range records[:n] {
		for frames, more := runtime.CallersFrames(r.Stack()), true; more; {
			var f runtime.Frame
			f, more = frames.Next()
			if slices.ContainsFunc(others, func(other string) bool { return strings.Contains(f.File, other) }) {
				break
			}
			if strings.Contains(f.File, "/internal/op/join/") {
				bytes += r.InUseBytes()
				break
			}
		}
	}
	return bytes
}

// declaredHeap returns what the join's needs leave for the heap while no row is long. Its scopes guard the rest.
func declaredHeap(op *operator, phase mem.PlannedPhase) int64 {
	heap := op.fixedNeed(phase.Name).On(phase.Workers, 0)
	if unused := op.pool(phase.Name) - op.job.Scope(matchStage).Used(); unused > 0 {
		heap += min(unused, op.pool(phase.Name)/6) // the overhead of spools, beside the least blocks
	}
	if _, loads := phase.Grant(encodeStage); loads {
		heap += op.encodeNeed().On(phase.Workers, 0) - int64(phase.Workers)*leastPending
	}
	if _, keeps := phase.Grant(leftoverStage); keeps {
		heap += op.leftoverNeed().Least
	}
	return heap
}

// A heapWatch is the context of a join. It measures now and then, when the join asks whether it should stop.
type heapWatch struct {
	context.Context
	op *operator // nil until the job is open

	mu     sync.Mutex
	calls  map[string]int   // in each phase
	excess map[string]int64 // the most that was held over the declared heap; negative if there was room
}

func (w *heapWatch) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.op == nil {
		return nil
	}
	phases := w.op.job.Env.Meter.Phases()
	if len(phases) == 0 {
		return nil
	}
	phase := phases[len(phases)-1].Name
	w.calls[phase]++
	planned := slices.IndexFunc(w.op.job.Plan().Phases, func(p mem.PlannedPhase) bool { return p.Name == phase })
	if planned < 0 || !slices.Contains([]int{2, 20}, w.calls[phase]) {
		return nil
	}
	excess := ownHeap() - declaredHeap(w.op, w.op.job.Plan().Phases[planned])
	if most, measured := w.excess[phase]; !measured || excess > most {
		w.excess[phase] = excess
	}
	return nil
}

func TestHeapStaysWithinItsNeeds(t *testing.T) {
	if testing.Short() {
		t.Skip("under the race detector, memory is counted differently")
	}
	defer func(rate int) { runtime.MemProfileRate = rate }(runtime.MemProfileRate)
	runtime.MemProfileRate = 1

	dir := t.TempDir()
	sales, prices := writeSales(t, dir, 150_000)
	wideRow := func(prefix string) string { return strings.Repeat(","+prefix, 1500) }
	header := "k"
	for i := range 1500 {
		header += fmt.Sprint(",column", i)
	}
	wide := writeFile(t, dir, "wide.csv", lines(header, 800, func(i int) string { return fmt.Sprint(i, wideRow("x")) }))
	toJSON := sink.Options{To: format.JSONL}
	ranges := Options{Rows: sales, Lookup: prices, On: []string{"product"}, Between: "day=from..until", Mode: Full}
	for _, c := range []struct {
		workload
		phases []string
	}{
		{workload{"indexed", ranges, setting{memory: 64 << 20, threads: 8}}, []string{lookupPhase, joinPhase}},
		{workload{"sorted", ranges, setting{memory: 64 << 20, threads: 4, sorted: true}}, []string{joinPhase}},
		{workload{"partitioned", ranges, setting{memory: 16 << 20, threads: 4}}, []string{lookupPhase, partitionPhase, matchPhase, writePhase}},
		{workload{"zstd", ranges, setting{memory: 18 << 20, threads: 4, codec: rawfile.Zstd}}, []string{partitionPhase, matchPhase, writePhase}},
		{workload{"wide", Options{Rows: wide, Lookup: wide, On: []string{"k"}}, setting{memory: 64 << 20, threads: 4}}, []string{lookupPhase, joinPhase}},
		{workload{"wide to JSON", Options{Rows: wide, Lookup: wide, On: []string{"k"}, Output: toJSON}, setting{memory: 96 << 20, threads: 3}},
			[]string{lookupPhase, joinPhase}},
	} {
		env := newEnv(t, dir, c.setting)
		watch := &heapWatch{Context: env.Context, calls: map[string]int{}, excess: map[string]int64{}}
		env.Context = watch
		op := &operator{options: c.under(dir, c.setting)}
		j, err := pipeline.Open(env, op)
		if err != nil {
			t.Fatal(err)
		}
		watch.op = op
		err = j.Run()
		j.Close()
		env.Temp.Close()
		for _, phase := range c.phases {
			if excess, measured := watch.excess[phase]; err != nil || !measured || excess > 0 {
				t.Errorf("%s, phase %q: %d bytes over what is declared; measured: %v; error: %v", c.name, phase, excess, measured, err)
			}
		}
	}
}
