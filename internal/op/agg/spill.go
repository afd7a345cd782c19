package agg

import (
	"cmp"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/distsort"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mergesort"
)

// States that leave the tables before the input ends go to partitions by key, if that is expected to pay, and else
// to the merge sort. In the end, partitions that are small enough are sorted one by one, and no merge is needed.
// Larger ones are each reduced in a hash table, which gets only a few of the keys, and the merge sort has what is left.

// A spillChoice is that decision, which the first state to leave the tables brings about.
// Until then the merge sort is idle, so the sample and the partitions can have its memory.
type spillChoice struct {
	stage    *hashStage
	env      *job.Env
	config   distsort.Config
	possible bool // the job can use partitions

	mu          sync.Mutex
	sample      *distsort.Sample
	sampled     atomic.Bool // it takes no more keys
	rows        float64     // expected of the input; 0 if unknown
	choosing    sync.Once
	partitioned atomic.Bool          // partitions have been chosen; this needs no lock
	partitions  *distsort.Partitions // nil for the merge sort
	sorts       bool                 // they are not expected to shrink much in a hash table
	fits        bool                 // each is expected to be small enough to sort
	memory      int64                // for them and the next sort together
	// nextSort makes the merge sort that follows the partitions, in the memory that they leave.
	nextSort func() (*mergesort.Sorter, error)
	failure  error
}

// spillConfig returns the memory that partitions may have. It is none if the job cannot use them.
func (r *results) spillConfig() distsort.Config {
	// Writers take a sixth of the memory, or a quarter if they need that.
	const writerShare, largestShare, mostPerWriter = 6, 4, 1 << 20
	grant := r.job.Grant(hashPhase, sortStage)
	memory, workers := min(grant.Memory, r.job.Grant(mergePhase, sortStage).Memory), int64(grant.Workers)
	forMerge, combiners := r.divideMerging(0)
	c := distsort.Config{Sortable: distsort.SortableIn(r.job.Env, forMerge, combiners.workers)}
	c.WriterMemory = max(min(memory/writerShare/workers, mostPerWriter), distsort.LeastWriterMemory(r.job.Env))
	c.Memory = min(memory-workers*c.WriterMemory, forMerge)
	if limit := int64(r.rangeLimit()); limit > 0 && combiners.workers > 2 {
		// Results that outgrow a worker's buffer wait for their turn, which only two workers can hide behind their sorting.
		// They take about an eighth of the memory in which their states are sorted.
		c.Sortable = min(c.Sortable, 8*limit)
	}
	if r.keepsRuns() || r.mayReadStates() || c.Memory < mergesort.MinMemory || workers*c.WriterMemory > memory/largestShare {
		return distsort.Config{}
	}
	return c
}

func (s *hashStage) newSpillChoice() *spillChoice {
	r := s.job
	c := &spillChoice{stage: s, env: r.job.Env.ForStage(r.job.Grant(hashPhase, sortStage)), config: r.spillConfig()}
	c.possible = c.config.Memory > 0
	c.sampled.Store(!c.possible)
	c.nextSort = sync.OnceValues(c.newSort)
	return c
}

// observe adds keys to the sample. rows are those that the input is expected to have.
func (c *spillChoice) observe(keys [][]byte, rows float64) (err error) {
	const mostMemory = 4 << 20 // for 64K keys, which is enough for the most partitions
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sampled.Load() {
		return nil
	}
	if c.sample == nil {
		c.rows = rows
		c.memory = c.env.Memory.Left() - int64(c.env.Workers)*c.config.WriterMemory // the idle sort holds a little
		c.config.Memory = min(c.config.Memory, c.memory)
		if c.sample, err = distsort.NewSample(c.env.Memory, int(min(c.config.Memory, mostMemory))); err != nil {
			return err
		}
	}
	c.sampled.Store(!c.sample.Add(keys))
	return nil
}

// choose returns the partitions, or nil for the merge sort. The first call decides, and may rule them out.
func (c *spillChoice) choose(mergeSort bool) (*distsort.Partitions, error) {
	c.choosing.Do(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.sampled.Store(true)
		defer c.sample.Close()
		if c.sample == nil || mergeSort {
			return
		}
		distinct := c.sample.Distinct()
		if c.plan(distinct, expectedGroups(float64(distinct), float64(c.sample.Len()), cmp.Or(c.rows, pipeRows))) {
			c.partitions, c.failure = distsort.New(c.env, c.config, c.sample)
			c.partitioned.Store(true)
		}
	})
	return c.partitions, c.failure
}

// pipeRows is what an input of unknown size is taken to have.
const pipeRows = 16 << 20

// plan completes the config, given the different keys of the sample and of the input, and reports whether partitions will pay.
func (c *spillChoice) plan(distinct int, groups float64) bool {
	const (
		// The largest partition has about twice the mean.
		largestOverMean = 2
		// A partition is best sorted in the second-level cache, and its groups are best hashed in a part of that.
		cachedSort, cachedGroups = 1 << 20, 8 << 10
		// With fewer partitions, sorting one is little better than a merge. Each worker needs a few to choose from.
		leastPartitions, partitionsPerWorker = 16, 8
		// With so many rows in a group, hashing them is worth a pass of its own; with the second, it also beats sorting them.
		worthReducing, betterReduced = 4, 8
	)
	most := min(distsort.MostPartitions(distinct), c.config.FitPartitions(c.env))
	if most < leastPartitions || c.config.Sortable <= 0 {
		return false
	}
	r, rows := c.stage.job, cmp.Or(c.rows, pipeRows)
	capacity := c.stage.shape().Capacity(c.stage.memory.private)
	c.config.Outgrow = worthReducing*groups <= rows && largestOverMean*groups <= float64(most*capacity)
	c.sorts = !c.config.Outgrow || betterReduced*groups > rows || r.layout.HasValueSets()

	memory := distsort.SortMemory(int64(rows), cmp.Or(r.recordBytes(), pipeRows*int64(slab.Wide+r.layout.Width()/2)))
	wanted := memory / min(cachedSort, c.config.Sortable/largestOverMean+1)
	if !c.sorts { // skewed keys are more than the sample suggests, so the tables get room to spare
		wanted = int64(groups) / int64(min(cachedGroups, capacity/(2*largestOverMean)+1))
	}
	if spare := c.config.Memory / reducedShare; !c.sorts && spare >= c.leastForReduced() {
		c.config.Memory -= spare
		most = min(most, c.config.FitPartitions(c.env))
	}
	wanted = max(wanted, leastPartitions, int64(partitionsPerWorker*c.env.Workers))
	c.config.Count = min(1<<bits.Len64(uint64(wanted-1)), most)
	c.fits = largestOverMean*memory/int64(c.config.Count) <= c.config.Sortable
	return c.fits || c.config.Outgrow || c.rows == 0
}

func (c *spillChoice) closeWriters() {
	for _, a := range c.stage.workers {
		a.writer.out.partitions.Close()
		a.writer.out.partitions = nil
	}
}

func (c *spillChoice) close() {
	c.closeWriters()
	c.sample.Close()
	c.partitions.Close()
}

// A spiller is one worker's way to the partitions or to the merge sort.
type spiller struct {
	choice     *spillChoice
	builder    *mergesort.Builder // once partitions are chosen, nil or one of the next sort
	chosen     bool
	partitions *distsort.Writer
}

func (s *spiller) add(keys, records [][]byte) error {
	if len(keys) == 0 {
		return nil
	}
	if !s.chosen {
		partitions, err := s.choice.choose(areLarge(records))
		if partitions != nil {
			s.builder = nil
			s.partitions, err = partitions.NewWriter(s.addToSort)
		}
		if err != nil {
			return err
		}
		s.chosen = true
	}
	if s.partitions != nil {
		return s.partitions.Add(keys, records)
	}
	return s.addToSort(keys, records)
}

// areLarge reports whether records are so large that a merge costs little beside copying them.
func areLarge(records [][]byte) bool {
	const large = 192
	size := 0
	for _, record := range records {
		size += len(record)
	}
	return size > large*len(records)
}

func (s *spiller) addToSort(keys, records [][]byte) error {
	if s.builder == nil {
		sorter, err := s.choice.nextSort()
		if err != nil {
			return err
		}
		s.builder = sorter.NewBuilder()
	}
	return s.builder.AddBatch(keys, records)
}

func (s *spiller) flush() error {
	if s.partitions == nil {
		return nil
	}
	return s.partitions.Flush()
}
