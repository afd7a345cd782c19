package source

import (
	"errors"
	"fmt"
	"sync"

	"github.com/xsort/xsort/internal/atomicfile"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
)

// rejectBufferSize holds a few hundred rows, so that a chunk with few bad ones does not wait for its turn early.
const rejectBufferSize = 16 << 10

// A rejectFile is the file of --reject, or nil if there is none. Chunks write to it in their turn; the lock is for the
// inputs of a merge.
type rejectFile struct {
	mu      sync.Mutex
	file    *atomicfile.File
	count   int64
	first   error
	printer *text.Projector // makes CSV of typed rows
	printed *layout         // of the rows that it takes
	isTyped bool
}

// A rejectBuffer holds a chunk's rejected rows until it has the turn.
type rejectBuffer struct {
	rows  []byte
	count int64
	first error
}

func createRejects(env *job.Env, s *settings, schema text.Schema) (*rejectFile, error) {
	if s.Reject == "" {
		return nil, nil
	}
	if err := format.CheckPlainName(s.Reject, rejectedFormat(s.Reject, schema.Dialect)); err != nil {
		return nil, fmt.Errorf("%s %w", s.flag("reject"), err)
	}
	file, err := atomicfile.Create(env.FS, s.Reject)
	if err != nil {
		return nil, err
	}
	rejects := &rejectFile{file: file, isTyped: schema.Dialect.Format == text.Typed}
	if rejects.isTyped {
		if rejects.printer, err = text.NewProjector(schema, text.Projection{To: text.CSV()}); err != nil {
			return rejects, err
		}
		schema = rejects.printer.Schema()
	}
	if schema.Header != nil {
		_, err = file.Write(schema.Header)
	}
	return rejects, err
}

func (r *rejectFile) diverts() bool { return r != nil }

// rejectedFormat returns the format of the bad rows, which stay as they were. People call files with any separator .csv.
func rejectedFormat(path string, d text.Dialect) format.Format {
	named, _ := format.Extensions(path)
	switch {
	case d.Format == text.JSONLines:
		return format.JSONL
	case d.Format == text.Lines:
		return format.Lines
	case d.Sep == '\t' && format.OfExtension(named) == format.TSV:
		return format.TSV
	}
	return format.CSV
}

// KeepRejects puts the file of rejected rows in place, unless that is done. A job that succeeds calls it even if it
// has read nothing, so that no earlier job's rows stay there.
func (in *Input) KeepRejects() error {
	if !in.rejects.diverts() || in.env.Explain {
		return nil
	}
	return in.rejects.file.Commit()
}

func (r *rejectFile) abort() {
	if r.diverts() {
		r.file.Abort()
	}
}

// rejectOrdinal is reject for a row of the last decoded batch.
func (c *Chunk) rejectOrdinal(ordinal int, cause error) error {
	return c.reject(c.decoder.original(ordinal), c.decoder.Locate(ordinal), cause)
}

// reject diverts a bad row, or returns the error that ends the job.
func (c *Chunk) reject(row []byte, place format.Place, cause error) error {
	in, held := c.in, &c.rejected
	if errors.Is(cause, key.ErrTooLong) {
		return c.decoder.Where(place).Wrap(in.memory.tooLong(false))
	}
	if !in.rejects.diverts() {
		return c.decoder.Where(place).Wrap(cause)
	}
	if limit := in.settings.MaxRejects; limit != nil {
		if err := c.flushRejects(); err != nil {
			return err
		}
		if err := c.Wait(); err != nil {
			return err
		}
		if in.rejects.total() >= *limit {
			return c.decoder.Where(place).Errorf("more bad rows than %s %d allows, the last: %w", in.settings.flag("max-rejects"), *limit, cause)
		}
	}
	if in.rejects.isTyped {
		var err error
		if row, err = in.rejects.print(c.layout, row); err != nil {
			return c.decoder.Where(place).Wrap(err)
		}
	}
	if held.count == 0 {
		held.first = c.decoder.Where(place).Wrap(cause)
	}
	held.count++
	c.counts.Rejected++
	if len(held.rows)+len(row) >= rejectBufferSize {
		if err := c.writeRejects(row); err != nil {
			return err
		}
	} else {
		held.rows = append(held.rows, row...)
	}
	if d := in.table.schema.Dialect; d.Format == text.Lines {
		held.rows = append(held.rows, d.End()...)
	}
	return nil
}

// print returns a typed row as CSV, with the columns in the table's order.
func (r *rejectFile) print(l *layout, fields []byte) (_ []byte, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if l != r.printed {
		if r.printer, err = text.NewProjector(l.schema, text.Projection{To: text.CSV(), Columns: l.columns}); err != nil {
			return nil, err
		}
		r.printed = l
	}
	return r.printer.Append(nil, fields)
}

func (r *rejectFile) total() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.count
}

func (c *Chunk) flushRejects() error {
	if c.rejected.count == 0 && len(c.rejected.rows) == 0 {
		return nil
	}
	return c.writeRejects(nil)
}

// writeRejects waits for the turn, and writes the rows that the chunk holds and then one more.
func (c *Chunk) writeRejects(row []byte) error {
	if err := c.Wait(); err != nil {
		return err
	}
	r, held := c.in.rejects, c.rejected
	c.rejected = rejectBuffer{rows: held.rows[:0]}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count += held.count
	if r.first == nil {
		r.first = held.first
	}
	_, err := r.file.Write(held.rows)
	if err == nil && len(row) > 0 {
		_, err = r.file.Write(row)
	}
	return err
}
