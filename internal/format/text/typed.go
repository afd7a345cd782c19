package text

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/row"
)

// This file puts the rows of package typed behind the scanner, the row writer and the projector. A job then sees
// their values in text form, and moves and joins their fields like those of delimited text.

// TypedRows returns the dialect of typed rows.
func TypedRows() Dialect { return Dialect{Format: Typed} }

// TypedSchema returns the schema of typed rows with those columns. Its header is a row of their names.
func TypedSchema(s row.Schema) Schema {
	return Schema{Schema: s, Dialect: TypedRows(), Header: typedHeader(s.Names())}
}

func typedHeader(names []string) []byte {
	header := []byte{}
	for _, name := range names {
		header = typed.Append(header, append([]byte{}, name...))
	}
	return header
}

// typesOf is for columns that are known to name valid types.
func typesOf(columns []Column) []*typed.Type {
	types, err := typed.OfAll(columns)
	if err != nil {
		panic(err)
	}
	return types
}

// Shown returns a row as a message shows it: without its line end, and as CSV if it is typed.
func (s Schema) Shown(fields []byte) []byte {
	if s.Dialect.Format != Typed {
		return s.Dialect.Body(fields)
	}
	const enough = 200 // more than any message shows
	var line []byte
	for at, c := 0, 0; at < len(fields) && c < len(s.Columns) && len(line) < enough; c++ {
		var value []byte
		t := typesOf(s.Columns[c : c+1])[0]
		if value, at = typed.At(fields, at); len(value) > enough && t.Kind < typed.Fixed {
			value = value[:enough]
		} else if len(value) > BatchBytes {
			return append(line, "..."...)
		}
		value, _ = t.Text(value, nil)
		line, _ = appendDelimited(line, value, ',', true) // quoting holds any value
		line = append(line, ',')
	}
	return bytes.TrimSuffix(line, []byte(","))
}

// scanTyped checks rows, which come from a file, and picks their columns.
func (s *Scanner) scanTyped() (n int, err error) {
	for at := s.at; n < s.maxRows && at < len(s.data); n++ {
		size, ok := typed.Cut(s.data[at:], s.options.Types)
		if n > 0 && (!ok || at+size-s.at > BatchBytes) {
			break
		}
		if !ok {
			return 0, s.reject(&RowError{Fatal: true, cause: "the row is damaged: it does not have the types of its columns"}, len(s.data)-at)
		}
		s.rows[n], at = s.data[at:at+size], at+size
	}
	if n, err = s.typed.Pick(s.rows[:n], s.cols); err != nil {
		return 0, err
	}
	for _, fields := range s.rows[:n] {
		s.at += len(fields)
	}
	return n, nil
}

func (s *Scanner) wantTyped() (width int) {
	var refs []typed.Ref
	for slot, column := range s.options.Columns {
		refs, s.slots = append(refs, typed.Ref{Column: column, Type: s.options.Types[column]}), append(s.slots, slot)
	}
	grow := s.options.Grow
	if grow == nil {
		grow = func(n int) ([]byte, error) { return make([]byte, n), nil }
	}
	s.typed = typed.NewPicker(refs, grow)
	return len(refs)
}

func parsersOf(s Schema) []typed.Parser {
	parsers := make([]typed.Parser, len(s.Columns))
	for c, t := range typesOf(s.Columns) {
		parsers[c] = typed.NewParser(t, s.Columns[c], s.Numbers)
	}
	return parsers
}

func (w *RowWriter) typedField(dst []byte, column int, value []byte, kind key.Kind) ([]byte, error) {
	if column >= len(w.parsers) {
		if len(value) == 0 {
			return dst, nil
		}
		return dst, errors.New("the row has more fields than there are columns")
	}
	return w.parsers[column].Append(dst, value, kind)
}

func (w *RowWriter) appendTyped(dst []byte, values [][]byte, kinds []key.Kind) (fields []byte, err error) {
	fields = dst
	for c := 0; c < len(values); c++ {
		var usual int
		fields, usual = typed.AppendUsual(fields, w.parsers[min(c, len(w.parsers)):], values[c:])
		if c += usual; c == len(values) {
			break
		}
		var kind key.Kind
		if kinds != nil {
			kind = kinds[c]
		}
		if fields, err = w.typedField(fields, c, values[c], kind); err != nil {
			return dst, w.blame(c, err)
		}
	}
	return fields, nil
}

// Requote turns the value in row[start:], which was appended after Open, into a field, whatever it holds.
func (w *RowWriter) Requote(row []byte, start, column int, kind key.Kind) (longer []byte, err error) {
	if w.dialect.Format != Typed {
		longer, err = w.dialect.AppendField(row, row[start:], kind)
	} else if longer, err = w.typedField(row, column, row[start:], kind); err != nil {
		err = w.blame(column, err)
	}
	return append(longer[:start], longer[len(row):]...), err
}

// appendTypedFields is appendFields for typed rows.
func (e *Editor) appendTypedFields(dst, fields []byte, values [][]byte) (_ []byte, err error) {
	at, column := 0, 0
	for i, edited := range e.columns {
		from := at
		for ; column < min(edited, e.width); column++ {
			_, at = typed.At(fields, at)
		}
		if dst, err = e.writer.Field(append(dst, fields[from:at]...), edited, values[i], key.Text); err != nil {
			return nil, err
		}
		if edited < e.width {
			_, at = typed.At(fields, at)
			column++
		}
	}
	return append(dst, fields[at:]...), nil
}

// A typedColumn is how a projector takes one value from a typed row.
type typedColumn struct {
	from *typed.Type
	kind key.Kind
	// rewritten says that a typed row gets the value by way of its text.
	rewritten bool
}

// takeTyped prepares for typed rows, once the columns are chosen.
func (p *Projector) takeTyped(projection Projection) {
	p.to.Columns = slices.Clone(p.to.Columns)
	for i, t := range typesOf(p.to.Columns) {
		c, column := typedColumn{from: t, kind: t.JSONKind()}, &p.to.Columns[i]
		switch {
		case projection.Recast != nil:
			*column = projection.Recast[i]
			c.rewritten = !c.from.Same(typesOf(p.to.Columns[i : i+1])[0])
		case p.to.Dialect.Format != Typed:
			column.Storage = t.OfText().String()
		}
		p.typed = append(p.typed, c)
	}
}

// giveTyped describes the typed rows that are made, once their writer knows how the values come.
func (p *Projector) giveTyped() {
	p.to.Columns, p.to.Nulls, p.to.Numbers, p.to.Ragged = slices.Clone(p.to.Columns), nil, decimal.Format{}, false
	for i, t := range typesOf(p.to.Columns) {
		column := &p.to.Columns[i]
		column.Nulls = nil
		if p.typed == nil {
			column.Type, column.Storage = t.Ordering(), t.String()
		}
	}
	p.to.Header = typedHeader(p.to.Names())
}

// typedCells is Cells for a typed row.
func (p *Projector) typedCells(fields []byte) ([][]byte, []key.Kind) {
	values := p.rawFields(fields)
	p.kinds = p.kinds[:0]
	for i, field := range values {
		c := &p.typed[i]
		value, _ := typed.At(field, 0)
		value, p.scratch = c.from.Text(value, p.scratch)
		if len(p.rules[i].nulls) > 0 && p.rules[i].nulls.Has(value) {
			value = nil
		}
		kind := c.kind
		if kind == key.Number && len(value) > 0 && value[len(value)-1] > '9' && p.to.Dialect.Format == JSONLines {
			kind = key.String
			if p.packer == nil {
				value, kind = []byte(typed.NonFiniteJSON(value)), key.Bool // which is written as it is
			}
		}
		values[i], p.kinds = value, append(p.kinds, kind)
	}
	return values, p.kinds
}

// appendRetyped is Append from one typed row to another.
func (p *Projector) appendRetyped(dst, fields []byte) (made []byte, err error) {
	made = dst
	for i, field := range p.rawFields(fields) {
		c, start := &p.typed[i], len(made)
		if field == nil { // the input lacks the column
			made = append(made, typed.Null)
			continue
		}
		made = append(made, field...)
		if !c.rewritten && len(p.rules[i].nulls) == 0 {
			continue
		}
		value, _ := typed.At(made, start)
		if value != nil {
			p.scratch = c.from.AppendText(p.scratch[:0], value)
			value = append(p.scratch, 0)[:len(p.scratch)] // not nil, even if it is empty
		}
		if p.rules[i].nulls.Has(value) {
			made = append(made[:start], typed.Null)
		} else if c.rewritten {
			if made, err = p.writer.Field(made[:start], i, value, key.Text); err != nil {
				return dst, err
			}
		}
	}
	return made, nil
}

// textBound returns the most that the text forms of a typed row's nested values take.
func (ps *Projectors) textBound(fields []byte) (bound int) {
	at := 0
	for _, t := range ps.types {
		var value []byte
		if value, at = typed.At(fields, at); value != nil && t.IsNested() {
			bound += t.TextBound(value)
		}
	}
	return bound
}

// allowForTypes adds to the bounds what typed values may grow by, on their way in or out.
func (ps *Projectors) allowForTypes() {
	if ps.shared.typed != nil {
		ps.longRows *= longTextGrowth
	}
	if ps.shared.to.Dialect.Format == Typed {
		ps.overhead += typed.FieldGrowth * len(ps.shared.to.Columns)
		return
	}
	for _, c := range ps.shared.typed {
		if !c.from.IsText() {
			ps.overhead += c.from.WordTextBound()
		}
		if c.from.IsNested() {
			ps.types = typesOf(ps.from.Columns)
		}
	}
}

// longTextGrowth is the scratch for the text forms of a long typed row, over its size.
const longTextGrowth = 3

func (ps *Projectors) checkLongText(fields []byte) error {
	if size := 2 * ps.textBound(fields); size > len(ps.scratch) { // JSON copies them once more
		return fmt.Errorf("%w: as text it may take %s", mem.ErrBudget, mem.FormatSize(int64(size)))
	}
	return nil
}
