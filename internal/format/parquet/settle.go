package parquet

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/spool"
)

// CensusMemory is what a Census takes for each column.
const CensusMemory = 40

// A Census looks at the values of the columns whose type is not settled.
type Census struct {
	types   []*typed.Type // up to the last of those
	mu      sync.Mutex
	columns []typed.Census
}

// NewCensus returns a census of rows that are meant for the writer.
func (w *Writer) NewCensus() *Census {
	types := w.types
	for len(types) > 0 && types[len(types)-1].IsSettled() {
		types = types[:len(types)-1]
	}
	return &Census{types: types, columns: make([]typed.Census, len(types))}
}

// Observe counts some rows. It serves one goroutine.
func (c *Census) Observe(rows [][]byte) {
	for _, fields := range rows {
		at := 0
		for column, t := range c.types {
			var value []byte
			value, at = typed.At(fields, at)
			if !t.IsSettled() {
				c.columns[column].Observe(t, value)
			}
		}
	}
}

// Add takes in what another census has seen. Any goroutines may call it at once.
func (c *Census) Add(other *Census) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for column := range c.columns {
		c.columns[column].Add(other.columns[column])
	}
}

// IsSettled reports whether the types of the file are known. Until then the writer keeps rows in temporary space.
func (w *Writer) IsSettled() bool { return w.unsettled == nil }

// Settle fixes the types from a census of all the rows to come, so that several files have the same.
// A column gets the type that is preferred for its name, if that holds its values. Call it after Start and before the first row.
func (w *Writer) Settle(c *Census, preferred func(name string) *typed.Type) error {
	types := slices.Clone(w.types)
	for column, t := range c.types {
		if t.IsSettled() {
			continue
		}
		if other := preferred(w.schema.Columns[column].Name); other != nil && c.columns[column].Fits(other) {
			types[column] = other
			continue
		}
		var err error
		if types[column], err = c.columns[column].Settle(t); err != nil {
			return fmt.Errorf("column %s: %w", row.Quote(w.schema.Columns[column].Name), err)
		}
	}
	w.unsettled = nil
	w.describe(types)
	return nil
}

// Names returns those of the columns.
func (w *Writer) Names() []string { return w.schema.Names() }

// Type returns that of a column, once it is settled.
func (w *Writer) Type(column int) *typed.Type { return w.fields[column].typ }

// backlogMemory is a block of the spool, and as much of its start as keeps a small result off the disk.
const backlogMemory = spool.MaxBlock + 256<<10

// A backlog holds all the rows of a file until their types are known.
type backlog struct {
	census *Census
	rows   spool.Spool
	codec  *spool.Codec
	block  []byte
	writer spool.Writer
}

func (b *backlog) start(env *job.Env, scope *mem.Scope) error {
	memory, err := scope.Alloc(writerPurpose, backlogMemory)
	if err != nil {
		return err
	}
	b.codec, b.block = spool.NewCodec(env), memory[:spool.MaxBlock]
	b.rows.Hold(memory[spool.MaxBlock:])
	b.writer = b.rows.NewWriter(b.codec, b.block)
	_, err = scope.Charge(writerPurpose, spool.CodecMemory(env))
	return err
}

func (b *backlog) add(fields []byte) error {
	b.writer.Add(fields, nil)
	return b.writer.Err()
}

// replay settles the types, if that is still to do, and encodes the rows that have waited.
func (w *Writer) replay() error {
	b := w.unsettled
	if b == nil {
		return nil
	}
	defer b.rows.Close()
	if err := errors.Join(b.writer.Flush(), w.Settle(b.census, func(string) *typed.Type { return nil })); err != nil {
		return err
	}
	long, err := w.scope.Alloc("a long row", b.rows.Longest())
	if err != nil {
		return err
	}
	defer w.scope.Free(long)
	reader := b.rows.Drain(b.codec, b.block)
	for count := 0; err == nil; count++ {
		var fields []byte
		if fields, err = reader.Next(func(size int) ([]byte, error) { return long[:size], nil }); err == nil {
			err = w.addRow(fields)
		}
		if err == nil && count%stripeRows == 0 {
			err = w.env.Context.Err()
		}
	}
	if err == io.EOF {
		return nil
	}
	return err
}
