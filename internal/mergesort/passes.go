package mergesort

import (
	"slices"

	"github.com/xsort/xsort/internal/mem"
)

// Merge ends the input, and calls consume with each range of the result, from several goroutines
// at once. It stops at the first error in the result's order. All builders must be closed.
// To write the ranges in order, consume calls [Range.Wait] first.
func (s *Sorter) Merge(consume func(*Range) error) error {
	if err := s.endInput(true); err != nil {
		return err
	}
	defer func() {
		if s.life.endMerge() {
			s.free()
		}
	}()
	return s.mergeAll(consume)
}

// LimitMerge ends the adding, and lowers Config.MergeMemory and Config.MergeWorkers, for a caller who knows only now how
// much it needs to consume the result. It spills what the sort holds beyond that. If it fails, so does taking the result.
func (s *Sorter) LimitMerge(memory int64, workers int) {
	err := s.finishAdding() // first, since builders read the plan
	defer s.life.remember(&err)
	if err != nil {
		return
	}
	s.plan.mergeMemory = clamp(memory, MinMemory, s.plan.mergeMemory)
	s.plan.MergeWorkers = clamp(workers, 1, s.plan.MergeWorkers)
	s.plan.RangeSize = s.plan.rangeSize(s.config)
	err = s.shrinkTo(s.plan.mergeMemory)
}

func (s *Sorter) shrinkTo(memory int64) error {
	if s.spiller == nil {
		return s.evictUntil(func() bool { return s.scope.Used() <= memory })
	}
	// The merge may yet have to spill the batches, and then needs room for the workers that do it.
	s.spiller.trimPool()
	if s.scope.Used()+int64(s.plan.Workers*s.plan.workspaceSize()) > memory {
		if err := s.spillBatches(); err != nil {
			return err
		}
		s.spiller.freePool()
	}
	return nil
}

func (s *Sorter) mergeAll(consume func(*Range) error) error {
	s.scope.SetBudget(s.plan.mergeMemory)
	if err := s.endBatches(); err != nil {
		return err
	}
	s.budget.releaseHeap()
	if s.plan.Workers > fewWorkers && s.seen.Load() > 0 { // that of a few is within the garbage that any process has
		s.budget.lingeringHeap = int64(s.plan.Workers) * s.plan.builderHeap()
	}
	if err := s.reduceRuns(); err != nil {
		return err
	}
	runs := s.list.settled()
	passes := passesAfter(runs)
	plan := planMerge(runs, s.limits(s.plan.MergeWorkers))
	if err := s.merge(runs, plan, func(_ *mergeWorker, r *Range) error { return consume(r) }, true); err != nil {
		return err
	}
	s.report(Event{Kind: MergeFinished, Pass: int(passes)})
	return nil
}

// reduceRuns evicts and merges runs until one merge can take them all.
func (s *Sorter) reduceRuns() error {
	workers := s.plan.MergeWorkers
	for {
		all := demandOf(s.list.settled())
		if err := s.evictUntil(func() bool { return s.limits(workers).fits(all, workers) }); err != nil {
			return err
		}
		if all.runs <= 2 || s.limits(workers).allow(all) {
			return nil
		}
		if err := s.pass(); err != nil {
			return err
		}
	}
}

// pass merges groups of neighbouring runs, from the front, and stops as soon as the rest can stay as they are.
func (s *Sorter) pass() error {
	s.budget.afterPass = true
	runs := s.list.settled() // those that the pass has yet to look at
	rest := make([]demand, len(runs)+1)
	for i, r := range slices.Backward(runs) {
		rest[i] = rest[i+1]
		rest[i].add(r)
	}
	var merged demand
	for at := 0; len(runs) >= 2; at++ {
		final, limits := s.limits(s.plan.MergeWorkers), s.passLimits(s.plan.MergeWorkers)
		if final.allow(merged.plus(rest[0])) {
			break
		}
		group := demandOf(runs[:2])
		for group.runs < len(runs) {
			result := group.merged(s.plan.BlockSize)
			larger := group
			larger.add(runs[group.runs])
			if final.allow(merged.plus(result).plus(rest[group.runs])) || !limits.allow(larger) {
				break
			}
			group = larger
		}
		r, err := s.mergeRuns(at, at+group.runs, limits, true)
		if err != nil {
			return err
		}
		merged.add(r)
		runs, rest = runs[group.runs:], rest[group.runs:]
	}
	return nil
}

// passesAfter returns how many merges of spilled runs the rows have been through once runs are merged.
func passesAfter(runs []*run) (passes int32) {
	for _, r := range runs {
		if r.spilled() {
			passes = max(passes, r.passes+1)
		}
	}
	return passes
}

// mergeRuns replaces the settled runs from from to to-1 with one. Nobody else may take memory or evict meanwhile.
func (s *Sorter) mergeRuns(from, to int, limits mergeLimits, visible bool) (*run, error) {
	group := s.list.settled()[from:to]
	memory := s.memoryForMerged(group, &limits)
	plan := planMerge(group, limits)
	file := s.createRun(memory)
	file.run.passes = passesAfter(group)
	if memory == nil {
		file.run.passes = max(1, file.run.passes)
		file.strongest = plan.writeCodec
	}
	var last []byte
	r, err := file.finish(s.merge(group, plan, func(w *mergeWorker, rows *Range) error {
		if s.config.Limit > 0 { // the range has its turn already
			last = cutoffAt(rows.Key(rows.Len() - 1))
		}
		w.writer.start(file, rows)
		return w.writer.flush(w.writer.addRange(rows))
	}, visible))
	if err != nil {
		return nil, err
	}
	if r.rows == s.config.Limit {
		r.cutoff = last
	}
	s.list.replace(from, to, r)
	return r, nil
}

// memoryForMerged returns memory for the result of a merge, and takes it off limits, if all its runs are in memory and there is room.
func (s *Sorter) memoryForMerged(group []*run, limits *mergeLimits) []byte {
	if slices.ContainsFunc(group, func(r *run) bool { return r.memory == nil }) {
		return nil
	}
	// Each range ends a block early. There are at most as many as the blocks that they use up, and those of full size.
	size := sizeOf(group)
	size.rowBytes += size.decoded()/8 + int64(len(group))<<10
	after := *limits
	after.memory -= size.plainBound(s.plan.BlockSize) + mem.PageSize
	if !after.allow(demandOf(group)) {
		return nil
	}
	memory := s.memoryForRun(size)
	if memory != nil {
		*limits = after
	}
	return memory
}
