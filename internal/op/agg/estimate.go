package agg

import (
	"hash/maphash"
	"math"

	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/op/agg/slab"
	"github.com/xsort/xsort/internal/source"
)

// What spills depends on the number of groups, so a plan looks at the first rows of a file.
const sampleRows = 1 << 16

// A sample describes the first rows of the input.
type sample struct {
	rows, rowBytes float64
	changes        float64 // rows whose key is not that of the row before
	hashes         map[uint64]struct{}
	seed           maphash.Seed
	last           uint64
}

// takeSample calls look with the first batches, and counts the keys that it returns. A pipe is left alone.
func (j *Job) takeSample(look func(c *source.Chunk, b *source.Batch) ([][]byte, error)) *sample {
	s := &sample{hashes: map[uint64]struct{}{}, seed: maphash.MakeSeed()}
	if j.in.Size() == 0 {
		return s
	}
	// A bad row ends the sample. The job itself will report it.
	_ = j.in.Each(func(_ int, c *source.Chunk) error {
		if err := c.Wait(); err != nil {
			return err
		}
		return c.Each(func(b *source.Batch) error {
			keys, err := look(c, b)
			if err != nil {
				return err
			}
			if s.add(b, keys); s.rows >= sampleRows {
				return source.ErrStop
			}
			return nil
		})
	})
	return s
}

func (s *sample) add(b *source.Batch, keys [][]byte) {
	for i, k := range keys {
		hash := maphash.Bytes(s.seed, k)
		if s.hashes[hash] = struct{}{}; hash != s.last {
			s.changes++
		}
		s.last, s.rows, s.rowBytes = hash, s.rows+1, s.rowBytes+float64(len(b.Rows[i])+1)
	}
}

// groups estimates the different keys among so many rows, as if they were drawn evenly from some set.
func (s *sample) groups(rows float64) float64 {
	among := func(set, draws float64) float64 { return -set * math.Expm1(-draws/set) }
	low, high := float64(len(s.hashes)), 1e15
	for high > low*1.01 {
		if middle := math.Sqrt(low * high); among(middle, s.changes) < float64(len(s.hashes)) {
			low = middle
		} else {
			high = middle
		}
	}
	return among(low, rows*s.changes/s.rows)
}

// planFor returns the plan of a sort that is given so many rows, of so many bytes in all.
func planFor(config mergesort.Config, rows, bytes float64) mergesort.Plan {
	const rowMemory = 40 // what a sort adds to a row while it is in a builder
	load := mergesort.Load{Sorting: int64(bytes + rows*rowMemory), InRuns: int64(bytes), Spilled: int64(bytes)}
	return mergesort.NewPlan(config).Expect(config, load)
}

func (r *results) expectedPlan() mergesort.Plan {
	config := r.sortConfig()
	loose, err := slab.New(r.env.Memory, "groups", smallLane, r.layout.Width())
	if err != nil {
		return mergesort.NewPlan(config)
	}
	defer loose.Close()
	var t intake
	var b batch
	var record []byte
	var measured, recordBytes, keyBytes float64
	store := r.layout.NewStore(loose, 0, loose)
	s := r.takeSample(func(c *source.Chunk, from *source.Batch) ([][]byte, error) {
		b.wait = c.Wait
		if err := t.prepare(r, from, &b); err != nil {
			return nil, err
		}
		if record = from.Rows[0]; b.rows != nil && !isLong(from) {
			loose.Extend(1)
			store.Add(b.rows, 0, []uint32{0})
			record, _ = store.AppendRecord(nil, 0)
			loose.Reset()
		}
		measured, recordBytes, keyBytes = measured+1, recordBytes+float64(len(record)), keyBytes+float64(len(b.keys[0])+1)
		return b.keys, nil
	})
	if s.rows == 0 {
		return mergesort.NewPlan(config)
	}
	workers, table := float64(r.env.Workers), float64(r.hashing.table)
	rows, size := float64(r.in.TextSize())*s.rows/s.rowBytes, (recordBytes+keyBytes)/measured
	groups := s.groups(rows / workers)
	room := table - groups*float64(slab.Wide+8+r.layout.Width())
	if room <= 0 || groups > max(rows/workers/3, sampleRows) {
		records := rows * s.changes / s.rows
		return planFor(config, records, records*size)
	}
	values := 0.0
	if r.layout.ValueSets() > 0 {
		values = rows * recordBytes / measured
	}
	records := min(groups*max(workers, values/room), rows)
	return planFor(config, records, records*size+values)
}

// expectedPlans are those of the sort, and of the one that restores the input order.
func (r *rows) expectedPlans(m rowMemory) (sort, reorder mergesort.Plan) {
	config := r.sortConfig(m)
	if r.streams || !r.filters() {
		return mergesort.NewPlan(config), mergesort.NewPlan(r.reorderConfig(m))
	}
	splitter := &r.newSplitters()[0]
	s := r.takeSample(func(_ *source.Chunk, b *source.Batch) ([][]byte, error) {
		return splitter.groupKeys(splitter.sortKeysOf(b)), nil
	})
	if s.rows == 0 {
		return mergesort.NewPlan(config), mergesort.NewPlan(r.reorderConfig(m))
	}
	workers, rows := float64(r.env.Workers), float64(r.in.TextSize())*s.rows/s.rowBytes
	if groups := s.groups(rows / workers); groups*(slab.Wide+16) < float64(m.table) && groups < max(rows/workers/3, sampleRows) {
		perGroup := float64(r.n)
		if len(r.orderBy) > 0 { // of rows in random order, about this many are the best so far
			perGroup *= 1 + math.Log(max(rows/workers/groups, 1))
		}
		rows = min(rows, workers*groups*perGroup)
	}
	bytes := rows * s.rowBytes / s.rows
	return planFor(config, rows, bytes), planFor(r.reorderConfig(m), rows, bytes)
}
