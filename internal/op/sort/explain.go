package sort

import (
	"cmp"
	"strings"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/source"
)

func (s *operator) Describe(*pipeline.Job) []job.Stage {
	var keys []string
	for _, part := range s.in.Order() {
		keys = append(keys, part.Spec)
	}
	by := "by " + cmp.Or(strings.Join(keys, ","), "whole lines")
	read := job.Stage{Name: pipeline.Read, Kind: job.Streaming, Detail: "cut into rows, make keys"}
	write := job.Stage{Name: pipeline.Write, Kind: job.Streaming, Detail: "rows in order"}
	switch s.options.Mode {
	case Check:
		return []job.Stage{read, {Name: checkStage, Kind: job.Streaming, Detail: by}}
	case Merge:
		return []job.Stage{read, {Name: mergeStage, Kind: job.Streaming, Detail: by}, write}
	}
	return []job.Stage{read, {Name: sortStage, Kind: job.FullBlocking, Detail: by, Sort: new(s.expectedPlan())}, write}
}

// expectedPlan takes the first chunk of a file to be like the rest. A pipe is left alone.
func (s *operator) expectedPlan() mergesort.Plan {
	config := s.sortConfig()
	config.Keep = s.job.Kept()
	plan := mergesort.NewPlan(config)
	if config.InputSize == 0 || s.job.Enter(sortPhase, 0) != nil {
		return plan
	}
	sampled, kept := 0, 1.0
	load, err := mergesort.Weigh(s.job.Env.Context, config, func(b *mergesort.Builder) error {
		buf, err := b.Input()
		if err != nil {
			return err
		}
		c, err := s.in.NewReader().Read(buf)
		if err != nil {
			return err
		}
		defer func() { kept = c.KeptShare() }()
		return c.Each(func(batch *source.Batch) error {
			for _, row := range batch.Rows {
				sampled += len(row)
			}
			if s.isLines() {
				sampled += batch.Len()
			}
			return s.add(b, c, batch)
		})
	})
	// The job itself will report a bad row. A short first file says too little.
	if err != nil || sampled == 0 || int64(float64(sampled)/kept) < min(plan.RunMemory/8, config.InputSize/2) {
		return plan
	}
	return plan.Expect(config, load.Times(kept*float64(config.InputSize)/float64(sampled)))
}
