package source

import (
	"errors"
	"fmt"
	"sync"

	"github.com/xsort/xsort/internal/atomicfile"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
)

const rejectBufferSize = 16 << 10

// rejects is the file of --reject. Chunks write to it in their turn; the lock is for the inputs of a merge.
type rejects struct {
	mu    sync.Mutex
	file  *atomicfile.File
	count int64
	first error
}

// A rejectBuffer holds a chunk's rejected rows until it has the turn.
type rejectBuffer struct {
	rows  []byte
	count int64
	first error
}

func (in *Input) createRejects() (err error) {
	path := in.options.Reject
	if path == "" {
		return nil
	}
	if err := format.CheckPlainName(path, in.rejectedFormat()); err != nil {
		return fmt.Errorf("%s %w", in.flag("reject"), err)
	}
	if in.rejects.file, err = atomicfile.Create(in.env.FS, path); err == nil && in.schema.Header != nil {
		_, err = in.rejects.file.Write(in.schema.Header)
	}
	return err
}

// rejectedFormat returns the format of the bad rows, which stay as they were. People call files with any separator .csv.
func (in *Input) rejectedFormat() format.Format {
	named, _ := format.Extensions(in.options.Reject)
	switch d := in.schema.Dialect; {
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
	if in.rejects.file == nil || in.env.Explain {
		return nil
	}
	return in.rejects.file.Commit()
}

func (r *rejects) abort() {
	if r.file != nil {
		r.file.Abort()
	}
}

// reject diverts a bad row, or returns the error that ends the job.
func (c *Chunk) reject(row []byte, at int64, cause error) error {
	in, held := c.in, &c.rejected
	if errors.Is(cause, key.ErrTooLong) {
		return c.where(at).Wrap(in.tooLong(false))
	}
	if in.rejects.file == nil {
		return c.where(at).Wrap(cause)
	}
	if limit := in.options.MaxRejects; limit != nil {
		if err := c.flushRejects(); err != nil {
			return err
		}
		if err := c.Wait(); err != nil {
			return err
		}
		if in.rejects.total() >= *limit {
			return c.where(at).Errorf("more bad rows than %s %d allows, the last: %w", in.flag("max-rejects"), *limit, cause)
		}
	}
	if held.count == 0 {
		held.first = c.where(at).Wrap(cause)
	}
	held.count, c.counts.Rejected = held.count+1, c.counts.Rejected+1
	if len(held.rows)+len(row) >= rejectBufferSize {
		if err := c.writeRejects(row); err != nil {
			return err
		}
	} else {
		held.rows = append(held.rows, row...)
	}
	if d := in.schema.Dialect; d.Format == text.Lines {
		held.rows = append(held.rows, d.End()...)
	}
	return nil
}

func (r *rejects) total() int64 {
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
	r, held := &c.in.rejects, c.rejected
	c.rejected = rejectBuffer{rows: held.rows[:0]}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.count += held.count; r.first == nil {
		r.first = held.first
	}
	_, err := r.file.Write(held.rows)
	if err == nil && len(row) > 0 {
		_, err = r.file.Write(row)
	}
	return err
}
