package agg

import (
	"cmp"

	"github.com/xsort/xsort/internal/distsort"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/turn"
)

// Partitions that are to be reduced leave this part of their memory to the sort of what remains of them.
// They then need not spill to make room for it.
const reducedShare = 3

// leastForReduced is the memory below which that sort is better off with all that the partitions have.
func (c *spillChoice) leastForReduced() int64 {
	return int64(c.env.Workers+2) * mergesort.MinMemory / 2
}

func (c *spillChoice) newSort() (*mergesort.Sorter, error) {
	r := c.stage.job
	config := r.stateSortConfig()
	config.Memory = min(config.Memory, c.memory-c.partitions.Held())
	return r.job.NewSorter(config)
}

// reducePartitions passes each partition through a hash table into a merge sort, and returns that.
func (s *hashStage) reducePartitions() (*mergesort.Sorter, error) {
	c := s.spill
	if c.memory-c.partitions.Held() < c.leastForReduced() {
		if err := c.partitions.Abandon(); err != nil {
			return nil, err
		}
	}
	sorter, err := c.nextSort()
	if err != nil {
		return nil, err
	}
	return sorter, new(turn.Queue).Run(len(s.workers), func(worker int) error {
		a := s.workers[worker]
		a.private.Close()
		a.writer.encoder = nil // partitions have encoded keys
		out := &a.writer.out
		if !out.chosen || out.builder == nil {
			out.builder, out.chosen = sorter.NewBuilder(), true
		}
		if err := a.reduce(c.partitions); err != nil {
			return err
		}
		return out.builder.Close()
	})
}

// reduce gives the worker's writer a state for each group of the partitions that it takes, as far as its table holds them.
func (a *hashAggregator) reduce(partitions *distsort.Partitions) error {
	var table stateTable
	empty := func() error {
		if table.Table == nil {
			return nil
		}
		defer table.Reset(table.Len())
		return cmp.Or(table.Err(), a.writer.writeTable(table))
	}
	add := func(keys, records [][]byte) (err error) {
		if table.Table == nil {
			table, err = a.stage.newPrivateFor(keys)
		}
		for len(keys) > 0 && err == nil {
			n := min(table.Step(), len(keys))
			table.Lookup(keys[:n], a.groups[:n])
			if err = table.states.Merge(records[:n], a.groups[:n]); err == nil && table.Full() {
				err = empty()
			}
			keys, records = keys[n:], records[n:]
		}
		return err
	}
	return partitions.Drain(add, empty)
}
