package pipeline

import (
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/source"
)

// hasManyTinyFiles reports whether a run for each file, with its bookkeeping and perhaps a sync, would cost more than its rows.
func hasManyTinyFiles(in *source.Input) bool {
	// Fewer files make too few runs to matter, and larger ones are worth a run each.
	const many, tiny = 64, 32 << 10
	return in.Inputs() > many && in.Size() > 0 && in.Size() < int64(in.Inputs())*tiny
}

// gatherRuns copies the chunks of tiny files into one builder, in turn, so that a run holds many of them.
func (s *sortStage) gatherRuns(b *mergesort.Builder, add AddFunc) error {
	const chunksPerStretch = 256 // at most 8 MiB on average, which is all that a crash loses of a checkpoint
	begun := false
	err := s.in.Each(func(_ int, chunk *source.Chunk) error {
		if err := chunk.Wait(); err != nil {
			return err
		}
		stretch := chunk.Seq / chunksPerStretch
		if !begun {
			b.Begin(stretch)
			begun = true
		}
		if err := chunk.Each(func(batch *source.Batch) error { return add(b, chunk, batch) }); err != nil {
			return err
		}
		if s.job.runs != nil {
			s.job.runs.Note(stretch, chunk)
		}
		if (chunk.Seq+1)%chunksPerStretch > 0 {
			return nil
		}
		begun = false
		return b.Flush()
	})
	if err != nil {
		return err
	}
	return b.Close()
}
