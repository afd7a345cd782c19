package agg

import (
	"hash/maphash"
	"math"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/source"
)

// What spills depends on the number of groups, so --explain looks at the first rows of a file.
// So many tell a million groups from ten million.
const sampleRows = 1 << 16

// weighedPerBatch keeps the rows that are given to a sort within one builder.
const weighedPerBatch = 16

// A sample describes the first rows of the input.
type sample struct {
	kept           float64 // the share of the rows that pass the filters
	rows, rowBytes float64
	changes        float64 // rows whose key is not that of the row before
	hashes         map[uint64]struct{}
	seed           maphash.Seed
	last           uint64

	// weighed rows have put this load on a sort.
	weighed float64
	load    mergesort.Load
}

// A sampler gives some of a batch's rows to a builder as the job would, and returns their number and the keys of all the batch's groups.
type sampler func(*mergesort.Builder, *source.Chunk, *source.Batch) (added int, keys [][]byte, err error)

// takeSample enters a phase and reads its first batches. It returns nil if there are none, and leaves a pipe alone.
func (q *query) takeSample(phase string, config mergesort.Config, look sampler) *sample {
	if q.in.Size() == 0 || q.job.Enter(phase, 0) != nil {
		return nil
	}
	s := &sample{hashes: map[uint64]struct{}{}, seed: maphash.MakeSeed()}
	var err error
	s.load, err = mergesort.Weigh(q.job.Env.Context, config, func(builder *mergesort.Builder) error {
		// A bad row ends the sample. The job itself will report it.
		_ = q.in.Each(func(_ int, c *source.Chunk) error {
			if err := c.Wait(); err != nil {
				return err
			}
			defer func() { s.kept = c.KeptShare() }()
			return c.Each(func(b *source.Batch) error {
				added, keys, err := look(builder, c, b)
				if err != nil {
					return err
				}
				return s.add(b, added, keys)
			})
		})
		return nil
	})
	if err != nil || s.weighed == 0 {
		return nil
	}
	return s
}

func (s *sample) add(b *source.Batch, weighed int, keys [][]byte) error {
	for i, k := range keys {
		hash := maphash.Bytes(s.seed, k)
		s.hashes[hash] = struct{}{}
		if hash != s.last {
			s.changes++
		}
		s.last = hash
		s.rowBytes += float64(len(b.Rows[i]) + 1)
	}
	s.rows += float64(len(keys))
	s.weighed += float64(weighed)
	if s.rows >= sampleRows {
		return source.ErrStop
	}
	return nil
}

// rowsIn returns the rows of a whole input.
func (s *sample) rowsIn(in *source.Input) float64 {
	return s.kept * float64(in.TextSize()) * s.rows / s.rowBytes
}

// groups estimates the different keys among so many rows.
func (s *sample) groups(rows float64) float64 {
	return expectedGroups(float64(len(s.hashes)), s.changes, rows*s.changes/s.rows)
}

// expectedGroups estimates the different keys among all draws, given those among the first, as if they were drawn
// evenly from some set. It finds the size of that set by bisection.
func expectedGroups(distinct, first, all float64) float64 {
	const endless, closeEnough = 1e15, 1.01
	among := func(set, draws float64) float64 { return -set * math.Expm1(-draws/set) }
	low, high := distinct, endless
	for high > low*closeEnough {
		if middle := math.Sqrt(low * high); among(middle, first) < distinct {
			low = middle
		} else {
			high = middle
		}
	}
	return among(low, all)
}

// hashingPays estimates what a hashBypass will find for a table of that capacity, which gets so many rows.
// It lets a table hold not quite twice its worthwhile groups.
func hashingPays(groups, rows float64, capacity, rowsPerGroup int) bool {
	return groups <= float64(capacity) && groups*leastHits <= max(rows/float64(rowsPerGroup), leastWorthwhile)
}

// expect returns the plan of a sort that is given so many rows like the weighed ones.
func (s *sample) expect(config mergesort.Config, rows float64) mergesort.Plan {
	return mergesort.NewPlan(config).Expect(config, s.load.Times(rows/s.weighed))
}

// expectedSort describes the stage that sorts the states.
func (r *results) expectedSort() job.Stage {
	sort := job.Stage{Name: sortStage, Kind: job.FullBlocking, Detail: "the groups' states by key, and combine each group's"}
	config, grant := r.stateSortConfig(), r.job.Grant(hashPhase, hashStageName)
	config.Keep = r.job.Kept()
	r.rekeyer.Scope = grant.Scope
	stage := r.newHashStage(grant)
	var a *hashAggregator
	s := r.takeSample(hashPhase, config, func(builder *mergesort.Builder, c *source.Chunk, from *source.Batch) (int, [][]byte, error) {
		if a == nil {
			made, err := stage.newAggregator(builder)
			if err != nil {
				return 0, nil, err
			}
			a = made.(*hashAggregator)
		}
		return a.sample(c, from)
	})
	if s == nil {
		sort.Sort = new(mergesort.NewPlan(config))
		return sort
	}
	records, spill := stage.expectedRecords(s), stage.spill
	spill.rows = s.rowsIn(r.in)
	// The job's own sample ends with the first table that fills or fails its trial.
	groups := s.groups(spill.rows)
	sampled := min(int(groups), trialRows, stage.shape().Capacity(stage.memory.private))
	if spill.possible && stage.spillsEarly(s) && spill.plan(sampled, groups) {
		sort.Detail = "the groups' states into ranges of keys, then by key, and combine each group's"
		if size := int64(float64(s.load.InRuns) * records / s.weighed); size > spill.config.Memory {
			sort.Ranges, sort.Temp = spill.config.Count, size
			if spill.sorts && spill.fits {
				sort.Temp -= spill.config.Memory
			}
		}
		switch {
		case spill.sorts && spill.fits && sort.Ranges > 0:
			return sort
		case sort.Ranges == 0:
			records = 0
		case !r.layout.HasValueSets():
			records = groups
		}
	}
	sort.Sort = new(s.expect(config, records))
	return sort
}

// spillsEarly estimates whether many small states leave the tables before the input ends.
func (h *hashStage) spillsEarly(s *sample) bool {
	rows := s.rowsIn(h.job.in) / h.copiesOfKeys()
	groups := s.groups(rows)
	return groups > fewGroups && !hashingPays(groups, rows, h.capacity(), h.rowsPerGroup())
}

// sample is a sampler that makes a record of the first rows of a batch, one by one.
func (a *hashAggregator) sample(c *source.Chunk, from *source.Batch) (added int, keys [][]byte, err error) {
	if err := a.prepare(c, from); err != nil {
		return 0, nil, err
	}
	b := &a.batch
	a.stage.chooseKeyWidth(b.Keys)
	if b.Long && b.Rows.stored == nil {
		return len(b.Keys), b.Keys, a.addLong(from)
	}
	for ; added < min(len(b.Keys), weighedPerBatch) && err == nil; added++ {
		a.looseKeys[0] = b.Keys[added]
		err = a.writeLoose(b, added, []uint32{0}, a.looseKeys[:1])
	}
	return added, b.Keys, err
}

// copiesOfKeys returns in how many of a stage's tables a key is left in the end.
func (m *tableMaker) copiesOfKeys() float64 {
	if m.memory.partitions > 0 {
		return 1
	}
	return float64(m.env.Workers)
}

// expectedRecords estimates the load of the sort, in records of one row each.
func (h *hashStage) expectedRecords(s *sample) float64 {
	rows, layout := s.rowsIn(h.job.in), h.job.layout
	tables, capacity := h.copiesOfKeys(), h.capacity()
	groups := s.groups(rows / tables)
	switch {
	case !hashingPays(groups, rows/tables, capacity, h.rowsPerGroup()):
		return rows * s.changes / s.rows
	case layout.HasValueSets():
		return rows * valueShareOfRecord
	}
	return groups * tables
}

// valueShareOfRecord is about what is left of a record of one row when its key and lengths are shared with many others.
const valueShareOfRecord = 0.5

// expectedPlans are those of the sort, and of the one that restores the input order, as far as the job has them.
func (r *rows) expectedPlans() (sort, reorder mergesort.Plan) {
	var reorderConfig mergesort.Config
	if r.reorders {
		reorderConfig = r.reorderConfig()
		reorder = mergesort.NewPlan(reorderConfig)
	}
	if !r.sorts {
		return sort, reorder
	}
	config, grant := r.rowSortConfig(), r.job.Grant(sortPhase, filterStageName)
	config.Keep = r.job.Kept()
	splitter, stage := r.newSplitter(), r.newFilterStage(grant)
	s := r.takeSample(sortPhase, config, func(builder *mergesort.Builder, _ *source.Chunk, b *source.Batch) (int, [][]byte, error) {
		keys := splitter.sortKeysOf(b)
		added := min(len(keys), weighedPerBatch)
		payloads := b.Rows[:added]
		if r.rowIsKey {
			payloads = nil
		}
		groupKeys := splitter.groupKeys(keys)
		stage.chooseKeyWidth(groupKeys)
		return added, groupKeys, builder.AddBatch(keys[:added], payloads)
	})
	if s == nil {
		return mergesort.NewPlan(config), reorder
	}
	rows := r.expectedRows(s, stage.copiesOfKeys(), stage.capacity())
	if r.reorders {
		reorder = s.expect(reorderConfig, rows)
	}
	return s.expect(config, rows), reorder
}

// expectedRows estimates the rows that pass the filters, if so many tables of that capacity each see all keys.
func (r *rows) expectedRows(s *sample, tables float64, capacity int) float64 {
	rows := s.rowsIn(r.in)
	groups := s.groups(rows / tables)
	if !r.filters() || !hashingPays(groups, rows/tables, capacity, usualRowsPerGroup) {
		return rows
	}
	perGroup := float64(r.n)
	if r.ranks() { // of rows in random order, about this many are the best so far
		perGroup *= 1 + math.Log(max(rows/tables/groups, 1))
	}
	return min(rows, tables*groups*perGroup)
}
