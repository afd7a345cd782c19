package mergesort

// compactRuns merges runs while input still arrives: when there are too many to keep track of, and when
// that would shed half of them under Config.Limit. b is empty, and lends its memory.
//
// The other builders stop at their next run, which is what keeps the list short. So the merge takes their cores, as far as memory allows.
func (s *Sorter) compactRuns(b *Builder) (err error) {
	if s.weighing || !s.needsCompaction(s.list.settled()) || s.life.refusal() != nil {
		return nil
	}
	s.budget.taking.Lock()
	defer s.budget.taking.Unlock()
	defer s.life.remember(&err)
	// Another builder may have done it meanwhile, or failed at it and left its runs empty.
	if err := s.life.refusal(); err != nil || !s.needsCompaction(s.list.settled()) {
		return err
	}
	if s.spiller != nil {
		if err := s.spiller.drain(b.work); err != nil {
			return err
		}
		s.spiller.freePool()
	}
	runs := s.list.settled()
	if len(runs) < s.plan.maxRuns {
		if limits := s.compactionLimits(); limits.allow(demandOf(runs)) {
			_, err = s.mergeRuns(0, len(runs), limits, false)
		}
		return err
	}
	b.releaseBuffer()
	wanted := max(s.plan.share()/2, MinMemory)
	if err := s.evictUntil(func() bool { return s.scope.Left() >= wanted }); err != nil {
		return err
	}
	limits := s.compactionLimits()
	if from, to := cheapestGroup(runs, limits); to-from >= 2 {
		_, err = s.mergeRuns(from, to, limits, false)
	}
	return err
}

func (s *Sorter) compactionLimits() mergeLimits {
	limits := s.passLimits(s.plan.Workers)
	limits.fewest = 1
	return limits
}

func (s *Sorter) needsCompaction(runs []*run) bool {
	return len(runs) >= s.plan.maxRuns || s.prunes() && len(runs) > 1 && sizeOf(runs).rows/2 >= s.config.Limit
}

// cheapestGroup returns the neighbouring runs whose merge moves the fewest bytes for each run that it saves.
func cheapestGroup(runs []*run, limits mergeLimits) (from, to int) {
	limits.runs = min(limits.runs, len(runs)/2)
	best := 0.0
	for start := 0; start < len(runs); {
		var group demand
		var size int64
		end := start
		for ; end < len(runs); end++ {
			group.add(runs[end])
			if !limits.allow(group) {
				break
			}
			size += runs[end].decoded()
		}
		if saved := float64(end - start - 1); saved > 0 && (to == 0 || float64(size)/saved < best) {
			from, to, best = start, end, float64(size)/saved
		}
		start += max(1, (end-start)/4) // trying every start would take time in the square of the runs
	}
	return from, to
}
