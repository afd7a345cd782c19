package join

import (
	"errors"
	"io"
	"sync"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/op/join/grace"
	"github.com/xsort/xsort/internal/op/join/index"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/source/stream"
	"github.com/xsort/xsort/internal/turn"
)

// A rowSpool takes the chunks of ROWS to a grace join, and writes them when that has found their matches.
type rowSpool struct {
	grace    *grace.Join
	original *stream.Stream         // of ROWS, opened once more; may be nil
	lines    [][row.BatchRows]int64 // for each worker, if an error may have to name a row later

	where     row.Where // of some row: only the line differs
	noteWhere sync.Once

	from, to int64 // the chunks to replay, set in turn; any later ones come after an error
}

func (op *operator) newRowSpool(g *grace.Join) *rowSpool {
	s := &rowSpool{grace: g}
	if op.outputs.faultsRows() {
		s.lines = make([][row.BatchRows]int64, g.Workers())
	}
	return s
}

// rereadsRows reports whether ROWS is one file of text, whose rows can be left there until they are written.
func (op *operator) rereadsRows() bool {
	in := op.rows.in
	if in.Inputs() != 1 || in.Name(0) == stream.Stdin || in.Size() == 0 || in.TextSize() != in.Size() || op.outputs.faultsRows() {
		return false
	}
	info, err := op.job.Env.FS.Stat(in.Name(0))
	return err == nil && info.Mode().IsRegular()
}

// openOriginal opens ROWS once more.
func (s *rowSpool) openOriginal(env *job.Env, name string) (err error) {
	if s.original, err = stream.Open(env, name); err != nil {
		return source.Where{Name: name}.Wrap(err)
	}
	s.grace.UseOriginal(namedReader{s.original, source.Where{Name: name}})
	s.where = source.Where{Name: name}
	return nil
}

// A namedReader puts the name of a file in its errors.
type namedReader struct {
	io.ReaderAt
	where source.Where
}

func (r namedReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.ReaderAt.ReadAt(p, offset)
	if err != nil && err != io.EOF {
		err = r.where.Wrap(err)
	}
	return n, err
}

func (s *rowSpool) add(worker int, p probes) error {
	s.grace.BeginChunk(worker, p.chunk.Seq)
	var lines []int64
	if s.lines != nil {
		for i := p.from; i < p.to; i++ {
			s.lines[worker][i] = p.batch.Where(i).Line
		}
		lines = s.lines[worker][p.from:p.to]
		s.noteWhere.Do(func() { s.where = p.batch.Where(0) })
	}
	rows := grace.Rows{Rows: p.batch.Rows[p.from:p.to], Keys: p.keys[p.from:p.to], Points: p.points[p.from:p.to], Lines: lines}
	if s.original != nil && p.to > p.from {
		rows.Offset = int64(p.batch.Pos(p.from))
	}
	return s.grace.AddRows(worker, rows)
}

// endChunk makes a chunk count, unless an earlier one fails.
func (s *rowSpool) endChunk(worker int, c *source.Chunk) error {
	chunk := c.Seq
	s.grace.BeginChunk(worker, chunk)
	return c.Defer(func() error {
		if !s.hasChunks() {
			s.from = chunk
		}
		s.to = chunk + 1
		return nil
	})
}

// hasChunks is for the holder of the turn.
func (s *rowSpool) hasChunks() bool { return s.to > 0 }

// replay writes the spooled rows, chunk by chunk in their first order.
func (s *rowSpool) replay(writers []*writer, meter *job.Meter) error {
	replays, size, err := s.grace.Replays()
	if err != nil {
		return err
	}
	meter.Begin(writePhase, size)
	var order turn.Queue
	return order.Run(len(replays), func(worker int) error {
		r := &spoolReplayer{Replay: replays[worker], spool: s, out: writers[worker], order: &order, meter: meter}
		return r.endChunk(r.run())
	})
}

// A spoolReplayer writes one worker's spooled rows with their matches.
type spoolReplayer struct {
	*grace.Replay
	spool  *rowSpool
	out    *writer
	meter  *job.Meter
	order  *turn.Queue
	turn   *turn.Turn // of the chunk in hand, or nil
	chunks int        // so far
	done   int64      // the bytes of the chunk's rows so far
}

func (r *spoolReplayer) run() error {
	for {
		row, matches, err := r.NextRow()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, grace.ErrChanged):
			return r.spool.where.Wrap(err)
		case err != nil:
			return err
		case row != nil:
			err = r.write(row, matches)
		case r.Chunk < r.spool.to:
			err = r.beginChunk()
		default:
			return nil
		}
		if err != nil {
			where := r.spool.where
			where.Line = r.Line
			return locate(where, err)
		}
	}
}

func (r *spoolReplayer) write(row []byte, matches index.Count) error {
	r.done += int64(len(row))
	wanted, err := r.out.writeRow(row, matches)
	if wanted {
		err = r.out.writeMatch(row, r.Text())
	}
	for more := matches == index.Several; more && err == nil; {
		if more, err = r.NextMatch(); more {
			err = r.out.writeMatch(row, r.Text())
		}
	}
	return err
}

func (r *spoolReplayer) beginChunk() error {
	if err := r.endChunk(nil); err != nil {
		return err
	}
	r.turn = r.order.At(r.Chunk - r.spool.from)
	r.Turn = r.turn
	r.out.begin(r.turn)

	// With little to write, a worker could run ever further ahead of the others, and the notes on its turns would pile up.
	const mostAhead = 64
	r.chunks++
	if r.chunks%mostAhead == 0 {
		return r.turn.Wait()
	}
	return nil
}

// endChunk writes the chunk in hand. An error that belongs to it is reported in its turn.
func (r *spoolReplayer) endChunk(err error) error {
	if r.turn == nil {
		return err
	}
	r.turn.Done(r.out.end(err))
	r.meter.Done.Add(r.done)
	r.turn, r.done = nil, 0
	return r.order.Err()
}
