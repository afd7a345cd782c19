package mergesort

import (
	"context"
	"math"
)

// A Load is the room that some rows take at each stage of a sort.
type Load struct {
	Sorting int64 // in builders
	InRuns  int64 // in runs that are held in memory
	Spilled int64 // in runs on disk
}

// Times returns the load of factor times as many rows.
func (l Load) Times(factor float64) Load {
	scale := func(n int64) int64 { return int64(float64(n) * factor) }
	return Load{scale(l.Sorting), scale(l.InRuns), scale(l.Spilled)}
}

// Weigh returns the load of a sample, which add gives to a builder without flushing it. Nothing is
// written. Keys share more the larger a run is, so the sample is best one full Builder.Input.
func Weigh(ctx context.Context, c Config, add func(*Builder) error) (load Load, err error) {
	c.Keep, c.Limit, c.RunLimit = nil, 0, 0
	c.OnEvent = func(e Event) { load.InRuns, load.Spilled = load.InRuns+e.RawBytes, load.Spilled+e.Bytes }
	s, err := New(ctx, c)
	if err != nil {
		return load, err
	}
	defer s.Close()
	s.weighing = true
	b := s.NewBuilder()
	if err = add(b); err == nil {
		err = b.makeRun()
	}
	load.Sorting = int64(b.used + len(b.input))
	return load, err
}

// Expect returns the plan, which must be that of c, with the estimates for a load.
func (p Plan) Expect(c Config, load Load) Plan {
	p.Runs, p.Passes, p.TempBytes, p.RawTempBytes = 0, 0, 0, 0
	inMemory := max(0, p.forRuns()-int64(p.Workers)*p.RunMemory)
	runs := float64(load.Sorting) / float64(p.RunMemory)
	if c.RunLimit > 0 {
		inMemory = min(inMemory, c.RunLimit)
		size := float64(load.InRuns)
		runs = max(runs, size/max(float64(c.RunLimit), math.Sqrt(size*runLimitGrowth/2)))
	}
	const typicalRow = 128
	switch {
	case c.Keep != nil:
		inMemory = 0
	case c.Limit > 0 && c.Limit < inMemory/(3*typicalRow):
		return p
	}
	if load.InRuns <= inMemory {
		return p
	}
	p.RawTempBytes = load.InRuns - inMemory
	share := float64(p.RawTempBytes) / float64(load.InRuns)
	p.Runs, p.TempBytes = int64(math.Ceil(runs*share)), int64(float64(load.Spilled)*share)
	p.Passes = max(1, int(math.Ceil(math.Log(runs)/math.Log(float64(p.FanIn)))))
	return p
}
