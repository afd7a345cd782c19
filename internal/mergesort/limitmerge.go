package mergesort

// LimitMerge lowers Config.MergeMemory and Config.MergeWorkers, for a caller who knows only after the last row how
// much it needs to consume the result. Call it before the result is taken. The sort must have a Config.Scope.
func (s *Sorter) LimitMerge(memory int64, workers int) {
	s.plan.mergeMemory = clamp(memory, MinMemory, s.plan.mergeMemory)
	s.plan.MergeWorkers = clamp(workers, 1, s.plan.MergeWorkers)
	s.plan.RangeSize = s.plan.rangeSize(s.config)
}
