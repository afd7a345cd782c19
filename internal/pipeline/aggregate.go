package pipeline

import (
	"errors"
	"io"
	"sync/atomic"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/turn"
)

// An Aggregator is one worker's part in reducing rows before they are sorted. It holds rows of many chunks, alone or
// with the other workers, and gives its builder what it has made of them whenever it likes.
type Aggregator interface {
	Add(*source.Chunk, *source.Batch) error
	// Share passes on all that the worker holds alone: to its builder, or to what the workers share.
	Share() error
	// Drain gives the builder the worker's part of what is shared. All workers have called Share before.
	Drain() error
}

// epochChunk is what a worker reads at a time under --checkpoint: as much as stays in cache.
const epochChunk = 256 << 10

// AggregateNeed declares what SortAggregates takes from the scope that it is given, besides the sort.
func (j *Job) AggregateNeed() mem.Need {
	if j.Env.Checkpoint == "" {
		return mem.Need{}
	}
	return mem.Need{Least: epochChunk, PerWorker: epochChunk}
}

// SortAggregates is SortInput for rows that are reduced on their way, so that a run covers no stretch of the input
// and equal keys come out in any order. It cannot share that loop, which reads a chunk into a builder and marks a
// checkpoint for each run. Here a mark needs all aggregators drained, which is done now and then.
func (j *Job) SortAggregates(in *source.Input, config mergesort.Config, scope *mem.Scope,
	newAggregator func(*mergesort.Builder) (Aggregator, error),
) (*mergesort.Sorter, error) {
	sorter, err := j.resumeSort(in, config)
	if err != nil {
		return nil, err
	}
	s := aggregateStage{job: j, in: in}
	for range mem.Apart(config.Workers) {
		builder := sorter.NewBuilder()
		aggregator, err := newAggregator(builder)
		if err != nil {
			return nil, err
		}
		s.builders = append(s.builders, builder)
		s.aggregators = append(s.aggregators, aggregator)
	}
	if j.Env.Checkpoint == "" {
		err = eachInterleaved(in, s.add)
	} else {
		err = s.readInEpochs(scope)
	}
	if err != nil {
		return nil, err
	}
	if err := s.drain((*mergesort.Builder).Close); err != nil {
		return nil, err
	}
	return sorter, in.Finish()
}

type aggregateStage struct {
	job         *Job
	in          *source.Input
	aggregators []Aggregator
	builders    []*mergesort.Builder
}

func (s *aggregateStage) add(worker int, c *source.Chunk) error {
	return c.Each(func(b *source.Batch) error { return s.aggregators[worker].Add(c, b) })
}

func (s *aggregateStage) onAllWorkers(work func(worker int) error) error {
	return new(turn.Queue).Run(len(s.aggregators), work)
}

// drain puts all rows so far in the builders, and calls end on each.
func (s *aggregateStage) drain(end func(*mergesort.Builder) error) error {
	if err := s.onAllWorkers(func(worker int) error { return s.aggregators[worker].Share() }); err != nil {
		return err
	}
	return s.onAllWorkers(func(worker int) error {
		if err := s.aggregators[worker].Drain(); err != nil {
			return err
		}
		return end(s.builders[worker])
	})
}

// epochSize returns the size and the number of the chunks between two marks of a checkpoint.
func (s *aggregateStage) epochSize() (chunkSize int, chunks int64) {
	// Each mark empties the aggregators, so there are few: after about a 24th of the input, but 8 MiB to 4 GiB.
	const epochs, leastChunks, mostChunks = 24, 32, 1 << 14
	chunks = min(max(s.in.TextSize()/(epochs*epochChunk), leastChunks), mostChunks)
	if s.job.Env.RunLimit > 0 { // small files are to try what large ones do
		return epochChunk / 2, chunks / leastChunks
	}
	return epochChunk, chunks
}

// readInEpochs is Input.Each with pauses, in which all rows so far go into kept runs and the checkpoint records that.
func (s *aggregateStage) readInEpochs(scope *mem.Scope) error {
	chunkSize, chunks := s.epochSize()
	buffers, err := scope.Alloc("input", len(s.aggregators)*chunkSize)
	if err != nil {
		return err
	}
	defer scope.Free(buffers)
	readers := make([]*source.Reader, len(s.aggregators))
	for i := range readers {
		readers[i] = s.in.NewReader()
	}
	for atEnd := false; !atEnd; {
		var e epoch
		e.chunksLeft.Store(chunks)
		err := s.onAllWorkers(func(worker int) error {
			buf := buffers[worker*chunkSize:][:chunkSize:chunkSize]
			return e.read(readers[worker], buf, func(c *source.Chunk) error { return s.add(worker, c) })
		})
		if err != nil {
			return err
		}
		if err := s.drain((*mergesort.Builder).Flush); err != nil {
			return err
		}
		if end := e.end.Load(); end != nil {
			s.job.runs.Mark(*end)
		}
		atEnd = e.atEnd.Load()
	}
	return nil
}

// An epoch is the chunks between two marks.
type epoch struct {
	chunksLeft atomic.Int64
	end        atomic.Pointer[source.Position] // of the last chunk
	atEnd      atomic.Bool                     // of the input
}

func (e *epoch) read(reader *source.Reader, buf []byte, work func(*source.Chunk) error) error {
	for e.chunksLeft.Add(-1) >= 0 {
		c, err := reader.Read(buf)
		if errors.Is(err, io.EOF) {
			e.atEnd.Store(true)
			return nil
		} else if err != nil {
			return err
		}
		err = work(c)
		if err == nil {
			e.end.Store(new(c.End())) // End waits for the turn, so the last chunk stores last
		}
		if err := c.Done(err); err != nil {
			return err
		}
	}
	return nil
}
