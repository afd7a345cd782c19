// Package rawcheck holds the rows of a raw file against its header: for rawcat --verify once they are written,
// and for the Go packages before, since the commands trust what a header says.
package rawcheck

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
)

// CheckerMemory covers a Checker's scanner and the keys of one batch.
const CheckerMemory = 768 << 10

// wholeObject is the column that an order of JSON Lines ends with if the row's own text breaks ties.
const wholeObject = "{}"

var (
	errWrongKey = errors.New("the stored key is not that of its row")
	errBadCut   = errors.New("the stored row is not one whole row with its line end")
	errLineEnd  = errors.New("the stored line holds a line end, which lines are stored without")
	errPayload  = errors.New("the row has a payload, though the header says that each row is its key")
)

// A Checker holds the rows of one segment against its header. It makes keys by itself, since
// the commands' own input layer trusts the stored ones.
type Checker struct {
	header *rawfile.Header
	order  Order
	keys   [][]byte

	scanner *text.Scanner // for tables
	batch   text.Batch
	nulls   []row.Nulls // for each column that is picked
	encoder *key.Encoder
	types   *key.Encoder // of the declared columns, which are picked after those of the key

	lineEnd string // for lines
	lines   *key.LineEncoder
}

// NewChecker returns a checker for one goroutine. maxRow bounds the keys that it makes.
func NewChecker(header *rawfile.Header, maxRow int) (*Checker, error) {
	c := &Checker{header: header, order: OrderOf(header), keys: make([][]byte, text.BatchRows)}
	if header.Payload != rawfile.PayloadText {
		return c, nil
	}
	schema, err := text.SchemaOf(*header)
	if err != nil {
		return nil, err
	}
	if schema.Dialect.Format == text.Lines {
		c.lineEnd = schema.Dialect.End()
		if line := c.order.Line; line != nil {
			c.lines = key.NewLineEncoder(*line, maxRow)
		}
		return c, nil
	}
	options := text.ScanOptions{Width: len(schema.Columns), Ragged: schema.Ragged, Raw: true}
	if options.Types, err = typed.OfAll(schema.Columns); err != nil {
		return nil, err
	}
	pick := func(name string, column int) {
		c.nulls = append(c.nulls, schema.NullsOf(column))
		if schema.Dialect.Format == text.JSONLines {
			options.Paths = append(options.Paths, name)
		} else {
			options.Columns = append(options.Columns, column)
		}
	}
	resolver := schema.Resolver()
	for _, spec := range c.order.Specs {
		column, err := resolver.Find(spec.Column)
		if err != nil {
			return nil, fmt.Errorf("%w: its order: %w", rawfile.ErrDamaged, err)
		}
		pick(spec.Column, column)
	}
	var declared []key.Spec
	for i, column := range schema.Columns {
		if spec := (key.Spec{Column: column.Name}).WithDefault(column.Type); spec.Type.Parses() && schema.Dialect.Format != text.Typed {
			declared = append(declared, spec)
			pick(column.Name, i)
		}
	}
	if len(c.order.Specs) > 0 {
		c.encoder = key.NewEncoder(c.order.Specs, schema.Numbers, maxRow)
	}
	if len(declared) > 0 {
		c.types = key.NewEncoder(declared, schema.Numbers, maxRow)
	}
	c.scanner = text.NewScanner(schema.Dialect, options)
	return c, nil
}

// Row returns row i as it was read, without the line end of a line.
func Row(b *rawfile.Block, header *rawfile.Header, i int) []byte {
	if header.RowIsKey {
		return b.Key(i)
	}
	return b.Payload(i)
}

// Check returns how many rows at the front of the block are good, and what is wrong with the next.
func (c *Checker) Check(b *rawfile.Block) (good int, err error) {
	for i := range b.Len() {
		if err := c.checkForm(b, i); err != nil {
			return i, err
		}
	}
	switch {
	case c.scanner != nil:
		return c.checkTable(b)
	case c.lines != nil:
		return c.checkLines(b)
	}
	return b.Len(), nil
}

// checkForm checks what needs no scanner and no key.
func (c *Checker) checkForm(b *rawfile.Block, i int) error {
	switch {
	case c.header.RowIsKey && len(b.Payload(i)) > 0:
		return errPayload
	case c.header.Payload == rawfile.PayloadMsgpack:
		return rawfile.CheckMsgpack(b.Payload(i))
	case c.lineEnd != "" && bytes.IndexByte(Row(b, c.header, i), c.lineEnd[0]) >= 0:
		return errLineEnd
	}
	return nil
}

// Reset gives back the memory of long keys.
func (c *Checker) Reset() {
	for _, encoder := range []*key.Encoder{c.encoder, c.types} {
		if encoder != nil {
			encoder.Reset()
		}
	}
	if c.lines != nil {
		c.lines.Reset()
	}
}

func (c *Checker) checkLines(b *rawfile.Block) (int, error) {
	for first := 0; first < b.Len(); first += len(c.batch.Rows) {
		c.batch.Rows = c.batch.Rows[:0]
		for i := first; i < min(first+text.BatchRows, b.Len()); i++ {
			c.batch.Rows = append(c.batch.Rows, Row(b, c.header, i))
		}
		c.lines.Reset()
		n, err := c.lines.Encode(c.batch.Rows, 0, len(c.batch.Rows), c.keys)
		if good, err := c.compareKeys(b, first, n, err); err != nil {
			return good, err
		}
	}
	return b.Len(), nil
}

// compareKeys holds the n keys that were made, before any error, against those stored from the given row on.
func (c *Checker) compareKeys(b *rawfile.Block, first, n int, err error) (int, error) {
	for i, made := range c.keys[:n] {
		if !bytes.Equal(made, b.Key(first+i)) {
			return first + i, errWrongKey
		}
	}
	return first + n, err
}

func (c *Checker) checkTable(b *rawfile.Block) (first int, err error) {
	for c.scanner.ResetBlock(b); first < b.Len(); first += len(c.batch.Rows) {
		if err := c.scanner.Next(&c.batch); err == io.EOF {
			return first, errBadCut
		} else if err != nil {
			return first, err
		}
		for i, row := range c.batch.Rows {
			if first+i == b.Len() || len(row) != len(b.Payload(first+i)) {
				return min(first+i, b.Len()-1), errBadCut
			}
		}
		if good, err := c.checkValues(b, first); err != nil {
			return good, err
		}
	}
	return first, nil
}

func (c *Checker) checkValues(b *rawfile.Block, first int) (int, error) {
	cols, parts, rows := c.batch.Cols, len(c.order.Specs), len(c.batch.Rows)
	for column, tokens := range c.nulls {
		tokens.Apply(cols[column])
	}
	var keyKinds, typeKinds [][]key.Kind
	if kinds := c.batch.Kinds; len(kinds) > 0 {
		keyKinds, typeKinds = kinds[:parts], kinds[parts:]
	}
	if c.encoder != nil {
		if d := c.order.Schema.Dialect; d.Format == text.JSONLines && c.order.Specs[parts-1].Column == wholeObject {
			for i, row := range c.batch.Rows {
				cols[parts-1][i] = d.Body(row)
			}
		}
		c.encoder.Reset()
		n, err := c.encoder.Encode(cols[:parts], keyKinds, 0, rows, c.keys)
		if good, err := c.compareKeys(b, first, n, err); err != nil {
			return good, err
		}
	}
	if c.types == nil {
		return first + rows, nil
	}
	c.types.Reset()
	n, err := c.types.Encode(cols[parts:], typeKinds, 0, rows, c.keys)
	return first + n, err
}
