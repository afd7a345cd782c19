package inspect

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/source"
)

// A copier takes rows from the inputs to the output.
type copier struct {
	env     *job.Env
	options Options
	workers int
	in      *source.Input
	opaque  *opaque // set if the inputs hold no text rows

	// Rows that are not text may need their first batch to describe them, and then it creates these, in turn.
	out     *sink.Output
	writers []*sink.Writer
	created atomic.Bool

	wanted int64 // the rows still due under --head, which has one worker
}

func copyRows(env *job.Env, o Options) error {
	c, err := openCopier(env, o)
	if err != nil {
		return err
	}
	defer c.close()
	env.Meter.Begin("copy", c.in.Size())
	if o.Head != 0 {
		if err := c.in.Each(c.copyChunk); err != nil {
			return err
		}
		if err := c.in.Finish(); err != nil {
			return err
		}
	}
	if c.out == nil {
		if err := c.createOutput(nil); err != nil {
			return err
		}
	}
	return c.out.Commit()
}

func openCopier(env *job.Env, o Options) (_ *copier, err error) {
	c := &copier{env: env, options: o, workers: env.Workers, wanted: o.Head}
	if o.Head != All {
		c.workers = 1 // nothing past the last row is looked at, so no error there can count
	}
	o.Input.Opaque, o.Input.Workers, o.Input.Columns = true, c.workers, o.Select
	o.Input.ListFields = o.Input.ListFields && len(o.Select) == 0 || o.Output.Raw()
	if c.in, err = source.Open(env, o.Files, o.Input); err != nil {
		return nil, err
	}
	if c.opaque, err = newOpaque(c); err == nil && c.opaque != nil {
		err = c.in.Select(source.Request{})
	} else if err == nil {
		err = c.prepareText()
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *copier) close() {
	if c.out != nil {
		c.out.Abort()
	}
	if c.opaque != nil {
		c.opaque.close()
	}
	c.in.Close()
}

func (c *copier) prepareText() error {
	o := &c.options
	// Only a copy of one sorted file keeps its order.
	request := source.Request{Stored: o.Output.Raw() && len(o.Select) == 0 && len(o.Files) == 1 && isOneSegment(c.env, o.Files[0])}
	if c.in.Schema().Dialect.Format == text.JSONLines {
		request.Values = o.Select // so that a field that no row has is an error
	}
	if err := c.in.Select(request); err != nil {
		return err
	}
	schema := c.in.Schema()
	header := schema.RawHeader()
	line := orderOf(&header).Line
	o.Output.RowIsKey = line != nil && line.Identity()
	if err := c.choose(schema, c.in.Column); err != nil {
		return err
	}
	return c.start(sink.Create(c.env, o.Output, schema))
}

// isOneSegment reports whether a raw file is known not to be several joined end to end. Of a pipe it never is.
func isOneSegment(env *job.Env, name string) (one bool) {
	if totalSize(env, []string{name}) == 0 {
		return false
	}
	err := withFile(env, name, func(f *file) error {
		segments, err := readSegments(env, f)
		one = len(segments) == 1
		return err
	})
	return one && err == nil
}

// choose passes --select on to the output.
func (c *copier) choose(schema text.Schema, find func(name string) (int, error)) error {
	o := &c.options
	if len(o.Select) == 0 {
		return nil
	}
	switch schema.Dialect.Format {
	case text.Lines:
		return errors.New("--select needs columns, and the input is plain lines")
	case text.JSONLines:
		o.Output.Paths = o.Select
		return nil
	}
	for _, name := range o.Select {
		column, err := find(name)
		if err != nil {
			return err
		}
		o.Output.Columns = append(o.Output.Columns, column)
	}
	return nil
}

func (c *copier) start(out *sink.Output, err error) error {
	if err != nil {
		return err
	}
	c.out, c.writers = out, newWriters(out, c.workers)
	c.created.Store(true)
	return nil
}

func (c *copier) copyChunk(worker int, chunk *source.Chunk) error {
	var w *sink.Writer
	var err error
	for c.wanted != 0 && err == nil {
		var batch *source.Batch
		if batch, err = chunk.Next(); batch == nil || err != nil {
			break
		}
		if w == nil {
			if w, err = c.writer(worker, chunk, batch); err != nil {
				return err
			}
		}
		n := batch.Len()
		if c.wanted != All {
			n = int(min(int64(n), c.wanted))
			c.wanted -= int64(n)
		}
		if err = c.add(worker, w, chunk, batch, n); err == nil {
			err = w.Err()
		}
	}
	if w != nil { // the rows before a bad one go out too, wherever the chunk began
		if writeErr := w.End(); writeErr != nil {
			return writeErr
		}
	}
	if err == nil && c.wanted == 0 {
		return source.ErrStop
	}
	return err
}

func (c *copier) writer(worker int, chunk *source.Chunk, first *source.Batch) (*sink.Writer, error) {
	if !c.created.Load() {
		err := chunk.Wait()
		if err == nil && !c.created.Load() {
			err = c.createOutput(first)
		}
		if err != nil {
			return nil, err
		}
	}
	c.writers[worker].Begin(chunk)
	return c.writers[worker], nil
}

func (c *copier) add(worker int, w *sink.Writer, chunk *source.Chunk, batch *source.Batch, n int) error {
	if c.opaque != nil {
		return c.opaque.add(worker, w, chunk, batch, n)
	}
	if batch.Opaque != nil {
		return fmt.Errorf("%s: %w", c.in.Name(batch.Input()), errMixed)
	}
	var keys [][]byte
	if len(batch.Keys) > 0 {
		keys = batch.Keys[0][:n]
	}
	w.AddAll(keys, batch.Rows[:n])
	return nil
}
