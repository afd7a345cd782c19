package source

import (
	"errors"
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/row"
)

// A rowConverter rewrites the rows of a later input like those of the first. A nil one has nothing to reset or forget.
type rowConverter struct {
	projector *text.Projector
	from      *layout
	table     *table
	rows      [][]byte // for each decoded row
	text      []byte   // that they lie in
	fields    [][]byte
}

func newRowConverter(l *layout, t *table) (*rowConverter, error) {
	from := text.Schema{Dialect: l.schema.Dialect, Schema: row.Schema{Columns: make([]row.Column, len(t.schema.Columns))}}
	projection := text.Projection{To: t.schema.Dialect, Columns: l.columns}
	if t.schema.Dialect.Escape != 0 {
		from.Nulls = t.schema.Nulls
	}
	if from.Dialect.Format == text.Typed {
		from.Columns, from.Nulls, projection.Recast = l.schema.Columns, t.schema.Nulls, t.schema.Columns
	}
	projector, err := text.NewProjector(from, projection)
	return &rowConverter{projector: projector, from: l, table: t, rows: make([][]byte, row.BatchRows)}, err
}

// convert rewrites rows[from:to]. It returns the index of the first that it cannot rewrite, or else to.
func (c *rowConverter) convert(rows [][]byte, from, to int) (int, error) {
	for i := from; i < to; i++ {
		const usualGrowth = 16 // a sixteenth, for quotes
		start := len(c.text)
		c.text = slices.Grow(c.text, len(rows[i])+len(rows[i])/usualGrowth)
		err := c.checkWidth(rows[i])
		if err == nil {
			c.text, err = c.projector.Append(c.text, rows[i])
		}
		if err != nil {
			return i, fmt.Errorf("the row cannot be written like those of %s: %w", c.table.lead.where(), err)
		}
		c.rows[i] = c.text[start:]
	}
	return to, nil
}

// checkWidth refuses a ragged row whose last fields would be lost in putting its columns in another order.
func (c *rowConverter) checkWidth(line []byte) error {
	if c.from.columns == nil || !c.table.schema.Ragged {
		return nil
	}
	c.fields = c.from.schema.Dialect.RawFields(c.fields[:0], line)
	if len(c.fields) > len(c.from.schema.Columns) {
		return errors.New("it has more fields than its header, whose columns differ from those of the result; cut the extra fields off with rawcat --select")
	}
	return nil
}

func (c *rowConverter) reset() {
	if c == nil {
		return
	}
	const mostKept = 4 * row.BatchBytes // more is left from a long row
	c.text = c.text[:0]
	if cap(c.text) > mostKept {
		c.text = nil
	}
}

// forget drops the references to a long row, and returns the garbage that this leaves, with the projector's own.
func (c *rowConverter) forget() int {
	if c == nil {
		return 0
	}
	clear(c.rows)
	return 2 * cap(c.text)
}

// oneAtATime returns a function that converts a row, whose result lasts until its next call. It is nil if c is.
func (c *rowConverter) oneAtATime() func([]byte) ([]byte, error) {
	if c == nil {
		return nil
	}
	return func(line []byte) ([]byte, error) {
		c.text, c.rows[0] = c.text[:0], line
		_, err := c.convert(c.rows, 0, 1)
		return c.rows[0], err
	}
}
