package sink

import (
	"fmt"
	"unicode/utf8"

	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/mem"
)

// mostGrowth is the most bytes that any format makes of one: \u0000 in JSON.
const mostGrowth = 6

// A conversion rewrites rows for the output's format or columns.
type conversion struct {
	out      *Output
	from     text.Schema
	options  text.Projection
	schema   text.Schema // of the result
	cells    bool        // the result is for the aligner
	overhead int         // the most that names and punctuation add to a row

	// For long rows, in turn.
	long    *text.Projector
	longBuf []byte
	scratch int // charged for their unquoted values
}

// newConversion returns nil if the rows can be written as they are.
func newConversion(o *Output, options Options, from text.Schema) (*conversion, error) {
	format, to := options.format(), options.Dialect(from.Dialect)
	selects := options.Columns != nil || options.Paths != nil
	if format != Table && format != Msgpack && !selects && sameDialect(to, from.Dialect) {
		return nil, nil
	}
	if format == Table { // which only takes cells, in a dialect that can hold any
		to = text.CSV()
	}
	c := &conversion{
		out: o, from: from, cells: format == Table, overhead: 16,
		options: text.Projection{To: to, Msgpack: format == Msgpack, Columns: options.Columns, Paths: options.Paths},
	}
	var err error
	if c.long, err = text.NewProjector(from, c.options); err != nil {
		return nil, err
	}
	c.schema = c.long.Schema()
	c.schema.Order, c.schema.Unique = nil, false // converted rows come without keys
	for _, column := range c.schema.Columns {
		c.overhead += convertedSize([]byte(column.Name)) + 16
	}
	return c, nil
}

// need allows for a long row's unquoted values, and for the row once it has grown by a quarter.
// One that escapes make longer still needs the surplus.
func (c *conversion) need(maxRow int) mem.Need {
	return mem.Need{Least: int64(c.converterSize() + c.overhead + mem.PageSize), LongRows: 2.25, More: int64(mostGrowth-1) * int64(maxRow)}
}

func (c *conversion) start() (err error) {
	longest := c.out.env.MaxRow()
	c.scratch = longest
	if c.longBuf, err = c.out.alloc(longest + longest/4 + c.overhead); err != nil {
		return err
	}
	return c.out.charge(c.converterSize() + c.scratch)
}

func sameDialect(a, b text.Dialect) bool {
	a.LineEnd, b.LineEnd = a.End(), b.End()
	return a == b
}

// converterSize is what a converter's lists of fields, values and rules take.
func (c *conversion) converterSize() int { return 200 * len(c.from.Columns) }

// newConverter returns a converter for a writer whose buffer has the given size. Where the columns are
// too many for each writer to have its own, that is the long one, which is used in turn.
func (c *conversion) newConverter(buffer int) (*text.Projector, error) {
	if c.converterSize() > buffer {
		return c.long, nil
	}
	if err := c.out.charge(c.converterSize() + buffer/mostGrowth); err != nil {
		return nil, err
	}
	return text.NewProjector(c.from, c.options)
}

// convertedSize bounds what any format makes of the text.
func convertedSize(text []byte) int {
	size, high := len(text), 0
	for _, c := range text {
		switch {
		case c < ' ' || c == 0x7f:
			size += mostGrowth - 1
		case c == '"' || c == '\\':
			size++
		case c >= utf8.RuneSelf:
			high++
		}
	}
	if !utf8.Valid(text) {
		size += high * (escape.MaxGrowth - 1)
	}
	return size
}

// convert returns the converted row, built in the writer's own buffer wherever that has room.
func (w *Writer) convert(row []byte) []byte {
	c, converter := w.out.conversion, w.converter
	var dst []byte
	switch need := mostGrowth*len(row) + c.overhead; {
	case converter == c.long && !w.wait():
		return nil
	case w.out.raw != nil && need <= len(w.scratch):
		dst = w.scratch[:0]
	case w.out.raw == nil && need < w.limit:
		if w.used+need >= w.limit && !w.flush() {
			return nil
		}
		dst = w.buf[w.used:w.used:w.limit]
	case !w.flush() || !w.wait() || w.fail(c.makeRoom(row)):
		return nil
	default:
		converter, dst = c.long, c.longBuf[:0]
	}
	converted, err := c.append(converter, dst, row)
	if err != nil && w.flush() { // the rows before it go out, so that what was written does not depend on the buffers
		const shown = 60
		w.fail(fmt.Errorf("cannot convert the row %q: %w", escape.Cut(c.from.Dialect.Body(row), shown), err))
	}
	return converted
}

func (c *conversion) append(converter *text.Projector, dst, row []byte) ([]byte, error) {
	if !c.cells {
		return converter.Append(dst, row)
	}
	cells, _, err := converter.Cells(row)
	d := &c.from.Dialect
	body := d.Body(row)
	return appendCells(dst, cells, d.Format != text.JSONLines && escape.Plain(body) == len(body)), err
}

// makeRoom enlarges the buffer for a long row that escapes would make far longer.
func (c *conversion) makeRoom(row []byte) error {
	need := convertedSize(row) + c.overhead
	var err error
	if len(row) > c.scratch {
		err = c.out.charge(len(row) - c.scratch)
		c.scratch = len(row)
	}
	if err == nil && need > len(c.longBuf) {
		c.longBuf, err = c.out.realloc(c.longBuf, need)
	}
	if err != nil {
		return fmt.Errorf("a row of %s may take %s once converted, which is more than the memory left; raise -S",
			mem.FormatSize(int64(len(row))), mem.FormatSize(int64(need)))
	}
	return nil
}
