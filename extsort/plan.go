package extsort

import (
	"context"

	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/rawfmt"
)

// A Plan is what a sort will use, and what it expects of Config.InputSize.
type Plan struct {
	Memory  int64
	Workers int
	// MaxRow is the most that a key and a payload may take together. Add refuses more with rawfmt.ErrTooLong.
	MaxRow int
	// RunMemory is the memory in which one run is sorted.
	RunMemory int64
	// FanIn is the most runs merged at once.
	FanIn int
	Codec rawfmt.Codec

	// The estimates are 0 if nothing is expected to spill. Until [Plan.Expect] knows better, they take it that rows do not shrink.
	Runs         int64
	Passes       int
	TempBytes    int64
	RawTempBytes int64 // before compression
}

// NewPlan returns the plan that a sort with these settings follows.
func NewPlan(c Config) Plan { return publicPlan(mergesort.NewPlan(c.inner())) }

func publicPlan(p mergesort.Plan) Plan {
	return Plan{
		Memory: p.Memory, Workers: p.Workers, MaxRow: p.MaxRow, RunMemory: p.RunMemory, FanIn: p.FanIn, Codec: rawfmt.Codec(p.Codec),
		Runs: p.Runs, Passes: p.Passes, TempBytes: p.TempBytes, RawTempBytes: p.RawTempBytes,
	}
}

// Expect returns the plan, which must be that of c, with the estimates for a load.
func (Plan) Expect(c Config, load Load) Plan {
	inner := c.inner()
	return publicPlan(mergesort.NewPlan(inner).Expect(inner, mergesort.Load(load)))
}

// A Load is the room, in bytes, that some rows take at each stage of a sort.
type Load struct {
	Sorting int64 // in builders
	InRuns  int64 // in runs that are held in memory
	Spilled int64 // in runs on disk
}

// Times returns the load of factor times as many rows.
func (l Load) Times(factor float64) Load { return Load(mergesort.Load(l).Times(factor)) }

// Weigh returns the load of a sample, which add gives to a builder without flushing it. Nothing is
// written. Keys share more the larger a run is, so the sample is best about Plan.RunMemory.
func Weigh(ctx context.Context, c Config, add func(*Builder) error) (Load, error) {
	load, err := mergesort.Weigh(ctx, c.inner(), func(b *mergesort.Builder) error { return add(&Builder{b}) })
	return Load(load), err
}
