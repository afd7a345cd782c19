package sort

import (
	"cmp"
	"strings"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/source"
)

// Stages returns the plan. It may read some of the input, so the job cannot run afterwards.
func (j *Job) Stages() []job.Stage {
	var keys []string
	for _, part := range j.in.Order() {
		keys = append(keys, part.Spec)
	}
	by := "by " + cmp.Or(strings.Join(keys, ","), "whole lines")
	read := job.Stage{Name: "read", Kind: job.Streaming, Detail: "cut into rows, make keys", Memory: j.in.Memory()}
	if j.options.Mode == Check {
		return []job.Stage{read, {Name: "check", Kind: job.Streaming, Detail: by}}
	}
	work := job.Stage{Name: "sort", Kind: job.FullBlocking, Detail: by, Memory: j.share}
	if j.options.Mode == Merge {
		work.Name, work.Kind = "merge", job.Streaming
	} else {
		work.Sort = new(j.expectedPlan())
	}
	return []job.Stage{read, work, {Name: "write", Kind: job.Streaming, Detail: "rows in order", Memory: j.out.Memory()}}
}

// expectedPlan takes the first chunk of a file to be like the rest. A pipe is left alone.
func (j *Job) expectedPlan() mergesort.Plan {
	plan := mergesort.NewPlan(j.config)
	if j.config.InputSize == 0 {
		return plan
	}
	sampled := 0
	load, err := mergesort.Weigh(j.env.Context, j.config, func(b *mergesort.Builder) error {
		buf, err := b.Input()
		if err != nil {
			return err
		}
		c, err := j.in.NewReader().Read(buf)
		if err != nil {
			return err
		}
		return c.Each(func(batch *source.Batch) error {
			for _, row := range batch.Rows {
				sampled += len(row)
			}
			if j.isLines() {
				sampled += batch.Len()
			}
			return b.AddBatch(batch.Keys[0], j.layout.payloads(batch))
		})
	})
	// The job itself will report a bad row. A short first file says too little.
	if err != nil || int64(sampled) < min(plan.RunMemory/8, j.config.InputSize/2) || sampled == 0 {
		return plan
	}
	return plan.Expect(j.config, load.Times(float64(j.config.InputSize)/float64(sampled)))
}
