package pipeline

import (
	"errors"
	"io"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/turn"
)

// SortConfig returns the settings of a sort that takes rows under one grant and merges them under another,
// which may be the same. The stage declares them with mergesort.Config's RunNeed and MergeNeed.
func (j *Job) SortConfig(adding, merging mem.Grant) mergesort.Config {
	config := j.Env.SortConfig(adding.Memory)
	config.Scope, config.Workers = adding.Scope, adding.Workers
	config.MergeMemory, config.MergeWorkers = merging.Memory, merging.Workers
	return config
}

// NewSorter starts a sort that is closed with the job, if not before.
func (j *Job) NewSorter(config mergesort.Config) (*mergesort.Sorter, error) {
	sorter, err := mergesort.New(j.Env.Context, config)
	if err == nil {
		j.OnClose(sorter.Close)
	}
	return sorter, err
}

// resumeSort is NewSorter for a sort whose runs the job may keep. It skips the input that a checkpoint covers.
func (j *Job) resumeSort(in *source.Input, config mergesort.Config) (*mergesort.Sorter, error) {
	if j.runs != nil {
		config.Keep = j.runs.Kept()
		if err := j.runs.Resume(in); err != nil {
			return nil, err
		}
	}
	return j.NewSorter(config)
}

// closeBuilders sorts what they still hold, side by side.
func closeBuilders(builders []*mergesort.Builder) error {
	return new(turn.Queue).Run(len(builders), func(i int) error { return builders[i].Close() })
}

// An AddFunc gives some form of a batch's rows to a builder. The batch belongs to the chunk.
type AddFunc func(*mergesort.Builder, *source.Chunk, *source.Batch) error

// SortInput is the sort stage: it reads all of an input into a new sorter, on config.Workers workers, and finishes the input.
// Each worker reads its chunks straight into its builder, and calls the function that newAdder returned for it.
// Equal keys keep their input order. If the job has opened its runs, they are kept, and a checkpoint is resumed and marked.
func (j *Job) SortInput(in *source.Input, config mergesort.Config, newAdder func(worker int) AddFunc) (*mergesort.Sorter, error) {
	stage := sortStage{job: j, in: in, limited: config.Limit > 0}
	if j.runs != nil {
		config.OnEvent = j.runs.Watch(config.OnEvent)
	}
	sorter, err := j.resumeSort(in, config)
	if err != nil {
		return nil, err
	}
	stage.sorter = sorter
	if hasManyTinyFiles(in) {
		err = stage.gatherRuns(sorter.NewBuilder(), newAdder(0))
	} else {
		err = stage.run(config.Workers, newAdder)
	}
	if err != nil {
		return nil, err
	}
	return sorter, in.Finish()
}

type sortStage struct {
	job     *Job
	in      *source.Input
	sorter  *mergesort.Sorter
	limited bool // only the first rows of the result are wanted
}

func (s *sortStage) run(workers int, newAdder func(worker int) AddFunc) error {
	// A run holds consecutive rows, so those that workers write together are shorter for each input that is open.
	const mostOpen = 8
	if !s.limited {
		if err := s.in.Interleave(mostOpen, s.sorter.Skip); err != nil {
			return err
		}
	}
	return s.in.Run(workers, func(worker int, reader *source.Reader) error {
		return s.makeRuns(reader, s.sorter.NewBuilder(), newAdder(worker))
	})
}

// makeRuns turns chunks into runs until the input ends or another worker fails.
func (s *sortStage) makeRuns(reader *source.Reader, b *mergesort.Builder, add AddFunc) error {
	for {
		buf, err := b.Input()
		if err != nil {
			return err
		}
		chunk, err := reader.Read(buf)
		if errors.Is(err, io.EOF) {
			return b.Close()
		} else if err != nil {
			return err
		}
		if err := s.makeRun(b, chunk, add); err != nil {
			return err
		}
	}
}

func (s *sortStage) makeRun(b *mergesort.Builder, chunk *source.Chunk, add AddFunc) error {
	b.Begin(chunk.Seq)
	err := chunk.Each(func(batch *source.Batch) error { return add(b, chunk, batch) })
	if err != nil {
		return chunk.Done(err)
	}
	if s.job.runs != nil {
		s.job.runs.Note(chunk.Seq, chunk)
	}
	if s.limited || s.sorter.Backlogged() {
		// Runs are cut to the limit, and merged, in input order. So those of a worker that ran ahead would pile up.
		if err = b.Flush(); err == nil {
			err = chunk.Wait()
		}
		return chunk.Done(err)
	}
	// The next chunk need not wait for this one to be sorted.
	if err := chunk.Done(nil); err != nil {
		return err
	}
	return b.Flush()
}
