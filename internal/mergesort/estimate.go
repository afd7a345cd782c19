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
	c.OnEvent = func(e Event) {
		load.InRuns += e.RawBytes
		load.Spilled += e.Bytes
	}
	s, err := New(ctx, c)
	if err != nil {
		return load, err
	}
	defer s.Close()
	s.weighing, s.spiller = true, nil
	b := s.NewBuilder()
	if err = add(b); err == nil {
		err = b.endRun(false)
	}
	load.Sorting = int64(b.used + len(b.input))
	return load, err
}

// Expect returns the plan, which must be that of c, with the estimates for a load.
func (p Plan) Expect(c Config, load Load) Plan {
	p.Runs, p.Passes, p.TempBytes, p.RawTempBytes = 0, 0, 0, 0
	runs, spilled := p.expectOwnRuns(c, load)
	if p.SharedRun > 0 {
		runs, spilled = p.expectSharedRuns(c, load)
	}
	if spilled <= 0 || load.InRuns == 0 {
		return p
	}
	p.Runs = int64(math.Ceil(runs * spilled))
	p.RawTempBytes = int64(float64(load.InRuns) * spilled)
	p.TempBytes = int64(float64(load.Spilled) * spilled)
	p.Passes = max(1, int(math.Ceil(math.Log(runs)/math.Log(float64(p.FanIn)))))
	return p
}

// expectOwnRuns returns the number of runs, and the share of them that spills.
func (p Plan) expectOwnRuns(c Config, load Load) (runs, spilled float64) {
	inMemory := max(0, p.forRuns()-int64(p.Workers)*p.RunMemory)
	runs = float64(load.Sorting) / float64(p.RunMemory)
	if c.RunLimit > 0 {
		inMemory = min(inMemory, c.RunLimit)
		size := float64(load.InRuns)
		runs = max(runs, size/max(float64(c.RunLimit), math.Sqrt(size*runLimitGrowth/2)))
	}
	switch {
	case c.Keep != nil:
		return runs, 1
	case c.holdsLimit(inMemory):
		return runs, 0
	}
	return runs, 1 - float64(inMemory)/float64(max(load.InRuns, 1))
}

func (p Plan) expectSharedRuns(c Config, load Load) (runs, spilled float64) {
	// A batch has whole keys and 12 bytes for each row: more than a run, and less than a builder.
	inBatches := (load.Sorting + load.InRuns) / 2
	runs = float64(inBatches) / float64(p.SharedRun)
	if c.Keep == nil && inBatches <= p.poolSize-p.poolReserve {
		return runs, 0
	}
	return runs, 1
}
