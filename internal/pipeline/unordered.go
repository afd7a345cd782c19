package pipeline

import (
	"math"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/source"
)

// An UnorderedSort is the sort stage for an operator that builds its own payloads, or reads several inputs.
// Workers copy from small chunks into their builders, so equal keys come out in any order.
type UnorderedSort struct {
	sorter   *mergesort.Sorter
	builders []*mergesort.Builder
}

// NewUnorderedSort starts a sort that is closed with the job. Its inputs must be started with config.Workers workers.
func (j *Job) NewUnorderedSort(config mergesort.Config) (*UnorderedSort, error) {
	sorter, err := j.NewSorter(config)
	if err != nil {
		return nil, err
	}
	s := &UnorderedSort{sorter: sorter}
	for range mem.Apart(config.Workers) {
		s.builders = append(s.builders, sorter.NewBuilder())
	}
	return s, nil
}

// Read adds all of an input, and finishes it. Each worker calls the function that newAdder returned for it.
func (s *UnorderedSort) Read(in *source.Input, newAdder func() AddFunc) error {
	adders := make([]AddFunc, len(s.builders))
	for i := range adders {
		adders[i] = newAdder()
	}
	err := eachInterleaved(in, func(worker int, c *source.Chunk) error {
		return c.Each(func(b *source.Batch) error { return adders[worker](s.builders[worker], c, b) })
	})
	if err != nil {
		return err
	}
	return in.Finish()
}

// End follows the last input, and returns the sorter to merge.
func (s *UnorderedSort) End() (*mergesort.Sorter, error) {
	return s.sorter, closeBuilders(s.builders)
}

// eachInterleaved is Input.Each for work that has no use for the order of chunks.
func eachInterleaved(in *source.Input, work func(worker int, c *source.Chunk) error) error {
	if err := in.Interleave(math.MaxInt, nil); err != nil {
		return err
	}
	return in.Each(work)
}
