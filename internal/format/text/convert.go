package text

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/xsort/xsort/internal/key"
)

// ConvertOptions say what a Converter makes of rows.
type ConvertOptions struct {
	To      Dialect
	Msgpack bool // one msgpack map for each row, whatever To says

	// The columns to keep, in their new order; nil keeps all.
	Columns []int    // of delimited text, from 0
	Paths   []string // of JSON Lines
}

// A Converter rewrites rows in another format, or with other columns.
//
// In JSON and msgpack a column of text is a string unless it is declared `num`, and null tokens become null. Between
// dialects of delimited text values stay as they are, and so do the bytes of each field if the separator and quoting
// do. Lines are a table with the one column "line". JSON Lines gives delimited text the columns of its schema,
// and a row with any other field is an error.
type Converter struct {
	from, to Schema
	columns  []int // nil keeps all
	rules    []columnRule
	nullable []int // the rules that have null tokens
	verbatim bool  // fields are copied raw
	whole    bool  // JSON objects stay whole

	json   *picker
	slots  []int
	writer *RowWriter
	packer *packer

	fields, values [][]byte
	kinds          []key.Kind
	scratch        []byte
}

// A columnRule says how a column's text becomes a typed value.
type columnRule struct {
	number bool
	nulls  []string
}

func (r *columnRule) apply(value []byte, kind key.Kind) ([]byte, key.Kind) {
	for _, token := range r.nulls {
		if string(value) == token {
			return nil, kind
		}
	}
	if r.number && kind <= key.String {
		if kind = key.Number; len(value) == 0 {
			value = nil
		}
	}
	return value, kind
}

// NewConverter returns a converter for rows of the schema.
func NewConverter(from Schema, options ConvertOptions) (*Converter, error) {
	if options.Msgpack {
		options.To = JSONL()
	}
	c := &Converter{from: from, to: from, columns: options.Columns}
	c.to.Dialect = options.To
	if err := c.chooseColumns(options); err != nil {
		return nil, err
	}
	in, out := from.Dialect, options.To
	c.verbatim = in.Format == Delimited && out.Format == Delimited && in.Sep == out.Sep && in.Quoted == out.Quoted
	for _, column := range c.to.Columns {
		rule := columnRule{number: key.Spec{}.WithDefault(column.Type).Type == key.TypeNum}
		if out.Format == JSONLines {
			rule.nulls = slices.Concat(from.Nulls, column.Nulls)
		}
		if len(rule.nulls) > 0 {
			c.nullable = append(c.nullable, len(c.rules))
		}
		c.rules = append(c.rules, rule)
	}
	c.writer = NewRowWriter(c.to)
	if options.Msgpack {
		c.packer, c.to.Header = newPacker(c.writer), nil
		return c, nil
	}
	if out.Format == JSONLines {
		c.to.Numbers.Mark, c.to.Numbers.Thousands = 0, 0
	}
	return c, c.makeHeader()
}

func (c *Converter) chooseColumns(options ConvertOptions) error {
	switch from := c.from; {
	case from.Dialect.Format == Lines:
		if c.columns = nil; len(from.Columns) != 1 {
			c.to.Columns = []Column{{Name: "line"}}
		}
	case from.Dialect.Format == JSONLines:
		paths := options.Paths
		if c.columns = nil; paths == nil {
			paths = from.Names()
			c.whole = options.To.Format == JSONLines
		} else {
			c.to.Columns, c.to.Order, c.to.Unique = nil, nil, false
			for _, path := range paths {
				column := Column{Name: path}
				if i := slices.IndexFunc(from.Columns, func(c Column) bool { return c.Name == path }); i >= 0 {
					column = from.Columns[i]
				}
				c.to.Columns = append(c.to.Columns, column)
			}
		}
		c.json, c.slots = newPicker(paths)
		c.json.strict = options.Paths == nil
	case c.columns != nil:
		c.to.Columns, c.to.Order, c.to.Unique, c.to.Ragged = nil, nil, false, false
		for _, i := range c.columns {
			if i < 0 || i >= len(from.Columns) {
				return fmt.Errorf("there is no column %d", i+1)
			}
			c.to.Columns = append(c.to.Columns, from.Columns[i])
		}
	}
	return nil
}

func (c *Converter) makeHeader() (err error) {
	header, err := c.writer.Header()
	switch {
	case c.from.Dialect.Format == Delimited && c.from.Header == nil, len(c.to.Columns) == 0:
		c.to.Header = nil
		return nil
	case c.verbatim:
		line := c.from.Header
		if n := JSONL().FirstRow(line, true); n < len(line) {
			if _, ok := sepLine(JSONL().Body(line[:n])); ok {
				line = line[n:]
			}
		}
		c.to.Header, err = c.Append(slices.Clone(c.from.Header[:len(c.from.Header)-len(line)]), line)
	default:
		c.to.Header = header
	}
	return err
}

// Schema describes the converted rows. Its Header is the line to write before them, if any.
func (c *Converter) Schema() Schema { return c.to }

// Append appends the conversion of one row of a Batch, with its line end. After an error dst is as it was.
func (c *Converter) Append(dst, row []byte) ([]byte, error) {
	switch {
	case c.whole && c.packer != nil:
		return c.packer.appendObject(dst, row, c.ruleFor)
	case c.whole:
		return append(append(dst, c.from.Dialect.Body(row)...), c.to.Dialect.End()...), nil
	case c.verbatim:
		start := len(dst)
		for i, raw := range c.rawFields(row) {
			dst = append(c.writer.Open(dst, i), raw...)
		}
		return c.writer.End(dst, start), nil
	}
	values, kinds, err := c.Cells(row)
	switch {
	case err != nil:
		return dst, err
	case c.packer != nil:
		return c.packer.appendRow(dst, values, kinds, c.json == nil && c.from.Dialect.Sep < utf8.RuneSelf && utf8.Valid(row))
	}
	return c.writer.AppendRow(dst, values, kinds)
}

// ruleFor returns the rule for a field of JSON Lines, which need not be among the columns.
func (c *Converter) ruleFor(name []byte) columnRule {
	if node := c.json.nodes[string(name)]; node != nil && node.slot >= 0 {
		return c.rules[node.slot]
	}
	return columnRule{nulls: c.from.Nulls}
}

// rawFields returns the kept fields of a row of delimited text.
func (c *Converter) rawFields(row []byte) [][]byte {
	c.fields = c.from.Dialect.RawFields(c.fields[:0], row)
	if c.columns == nil {
		return c.fields
	}
	c.values = c.values[:0]
	for _, i := range c.columns {
		var raw []byte
		if i < len(c.fields) {
			raw = c.fields[i]
		}
		c.values = append(c.values, raw)
	}
	return c.values
}

// Cells returns the values of a row's kept columns, nil for null, and their kinds: Number in a column that is declared
// `num`. A ragged row may have more of them than there are columns. They last until the next call.
func (c *Converter) Cells(row []byte) (values [][]byte, kinds []key.Kind, err error) {
	switch c.scratch = c.scratch[:0]; {
	case len(row) <= BatchBytes && cap(c.scratch) > 2*BatchBytes:
		c.scratch = nil
	case len(row) > max(BatchBytes, cap(c.scratch)):
		c.scratch = make([]byte, 0, len(row)) // in one step, and resident only if there are escapes
	}
	switch d := &c.from.Dialect; d.Format {
	case Lines:
		if len(row) == 0 {
			row = nil
		}
		c.values = append(c.values[:0], row)
	case Delimited:
		values := c.rawFields(row)
		for i, raw := range values {
			if len(raw) == 0 || raw[0] == '"' {
				values[i], c.scratch = d.value(raw, c.scratch)
			}
		}
		for len(values) < len(c.rules) {
			values = append(values, nil)
		}
		c.values = values
	}
	if c.json == nil {
		return c.values, c.applyTextRules(), nil
	}
	if err := c.pickJSON(row); err != nil {
		return nil, nil, err
	}
	for i := range c.rules {
		c.values[i], c.kinds[i] = c.rules[i].apply(c.values[i], c.kinds[i])
	}
	return c.values, c.kinds, nil
}

// applyTextRules applies the rules to values that are all text, and returns their kinds, which depend on the column alone.
func (c *Converter) applyTextRules() []key.Kind {
	for i := len(c.kinds); i < len(c.values); i++ {
		if c.kinds = append(c.kinds, key.Text); i < len(c.rules) && c.rules[i].number {
			c.kinds[i] = key.Number
		}
	}
	for _, i := range c.nullable {
		c.values[i], _ = c.rules[i].apply(c.values[i], key.Text)
	}
	return c.kinds[:len(c.values)]
}

func (c *Converter) pickJSON(row []byte) error {
	switch end := c.json.pick(row); {
	case c.json.unknown != nil:
		name := show(appendUnescaped(nil, c.json.unknown))
		c.json.unknown = nil
		return errors.New("a row has the field " + name + ", which the first rows lack, so there is no column for it; " +
			"name the columns with rawcat --select, or use --to jsonl")
	case end < 0:
		return jsonFault(row, ^end)
	}
	c.values, c.kinds = c.values[:0], c.kinds[:0]
	for _, slot := range c.slots {
		v := c.json.values[slot]
		value, kind, scratch := jsonValue(row[v.from:v.to], v.escaped, c.scratch)
		c.values, c.kinds, c.scratch = append(c.values, value), append(c.kinds, kind), scratch
	}
	return nil
}
