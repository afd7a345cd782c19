package mergesort

// LimitMerge lowers Config.MergeMemory, for a caller who knows only after the last row how much it needs
// to consume the result. Call it before the result is taken. The sort must have a Config.Scope.
func (s *Sorter) LimitMerge(memory int64) {
	s.plan.mergeMemory = clamp(memory, MinMemory, s.plan.mergeMemory)
	s.plan.RangeSize = s.plan.rangeSize(s.config)
}
