//go:build !race

package agg

import (
	"io"
	"runtime"
	"testing"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/source"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// A stageRun runs a job's first stage over all its input, with no surplus, and calls done while it still holds everything.
// It returns what the stage has declared.
type stageRun func(t *testing.T, done func(mem.Grant)) mem.Need

func TestHeapStaysWithinTheDeclaredNeed(t *testing.T) {
	withFile := salesFiles(t, 150_000)
	for _, w := range workloads() {
		t.Run(w.name, func(t *testing.T) {
			env := newEnv(t, settings{memory: 128 << 20, workers: 4}, io.Discard)
			defer env.Temp.Close()
			op := New(withFile(w)).(*operator)
			j := must(pipeline.Open(env, op))
			defer j.Close()
			if err := j.Enter(j.Plan().Phases[0].Name, 0); err != nil {
				t.Fatal(err)
			}
			var grant mem.Grant
			var mapped, heap int64
			need := firstStage(op)(t, func(g mem.Grant) { grant, mapped, heap = g, g.Scope.Used(), liveHeap() })
			heap -= liveHeap()
			declared := need.On(grant.Workers, 0)
			t.Logf("%s of heap and %s mapped, of %s", mem.FormatSize(heap), mem.FormatSize(mapped), mem.FormatSize(declared))
			if heap <= 0 || heap+mapped > declared {
				t.Error("that is not what was declared")
			}
		})
	}
}

func firstStage(op *operator) stageRun {
	if r, ok := op.kind.(*rows); ok && r.sorts {
		return r.runFilters
	} else if ok {
		return r.runChoosers
	}
	r := op.kind.(*results)
	if r.streams {
		return r.runCombiners
	}
	return r.runAggregators
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// keep makes a part of another stage outlive the one that is measured, so that its heap is not taken for that one's.
func keep(t *testing.T, part any) { t.Cleanup(func() { runtime.KeepAlive(part) }) }

func (q *query) newBuilders(t *testing.T, config mergesort.Config) (builders []*mergesort.Builder) {
	sorter := must(q.job.NewSorter(config))
	for range config.Workers {
		builders = append(builders, sorter.NewBuilder())
	}
	keep(t, builders)
	return builders
}

func (r *results) runAggregators(t *testing.T, done func(mem.Grant)) mem.Need {
	grant := r.job.Grant(hashPhase, hashStageName)
	grant.Surplus = 0
	stage := r.newHashStage(grant)
	var aggregators []pipeline.Aggregator
	for _, builder := range r.newBuilders(t, r.stateSortConfig()) {
		aggregators = append(aggregators, must(stage.newAggregator(builder)))
	}
	check(t, r.in.Each(func(worker int, c *source.Chunk) error {
		keep(t, c)
		return c.Each(func(b *source.Batch) error { return aggregators[worker].Add(c, b) })
	}))
	for _, a := range aggregators {
		check(t, a.Share())
		check(t, a.Drain())
	}
	done(grant)
	runtime.KeepAlive(aggregators)
	return r.hashNeed()
}

func (r *results) runCombiners(t *testing.T, done func(mem.Grant)) mem.Need {
	grant := r.job.Grant(groupPhase, groupStage)
	groups := must(r.newGroupStream(r.job.Env.ForStage(grant), r.divideCombining(grant.Workers, grant.RowMemory, 0), false))
	defer groups.Close()
	intakes := make([]intake, grant.Workers)
	check(t, groups.FromInput(r.in, func(worker int, from *source.Batch, b *stateBatch) error {
		keep(t, from)
		return intakes[worker].prepare(r, from, b)
	}))
	done(grant)
	runtime.KeepAlive(intakes)
	return r.groupNeed()
}

func (r *rows) runFilters(t *testing.T, done func(mem.Grant)) mem.Need {
	grant := r.job.Grant(sortPhase, filterStageName)
	grant.Surplus = 0
	builders := r.newBuilders(t, r.rowSortConfig())
	var filters []*filter
	stage := r.newFilterStage(grant)
	for worker := range builders {
		filters = append(filters, stage.newFilter(worker))
	}
	check(t, r.in.Each(func(worker int, c *source.Chunk) error {
		keep(t, c)
		return c.Each(func(b *source.Batch) error { return filters[worker].add(builders[worker], c, b) })
	}))
	done(grant)
	runtime.KeepAlive(filters)
	return r.filterNeed()
}

func (r *rows) runChoosers(t *testing.T, done func(mem.Grant)) mem.Need {
	check(t, r.choose(func(groups *pipeline.GroupStream[wholeRows], splitters []*splitter) error {
		err := groups.FromInput(r.in, func(worker int, from *source.Batch, b *rowBatch) error {
			keep(t, from)
			splitters[worker].fromInput(from, b)
			return nil
		})
		done(r.job.Grant(choosePhase, chooseStage))
		runtime.KeepAlive(splitters)
		return err
	}))
	return r.chooseNeed()
}
