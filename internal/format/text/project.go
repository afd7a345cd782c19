package text

import (
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
)

// A Projection says what a Projector makes of rows.
type Projection struct {
	To      Dialect
	Msgpack bool // one msgpack map for each row, whatever To says
	// Strict is for CSV that a database loads: see strict.go.
	Strict bool
	// SureOfMark says that the schema's decimal comma is more than the default of a file with semicolons. Strict then
	// rewrites numbers even if no column is `num`.
	SureOfMark bool

	// Columns (of the schema, from 0) or Paths (of JSON Lines) keep only these, in this order. Nil keeps all.
	Columns []int
	Paths   []string
	// KeepsExtra keeps the extra fields of a ragged row after Columns, which must rise.
	KeepsExtra bool
	// Omit removes these fields from JSON Lines, before all else.
	Omit []string
	// Names, if set, are the names of the result's columns.
	Names []string
	// Recast, if set, are the columns that typed rows are to have. A value of another type goes by way of its text.
	Recast []Column
	// Fragment makes only fields, each with its separator or its JSON name before it, to go at the end of another row.
	Fragment bool
}

// A Projector builds output rows from input rows: in another format, with other columns, or both.
//
// In JSON and msgpack a column of text is a string unless it is declared `num`, and null tokens become null. Between
// dialects of delimited text values stay as they are, and so do the bytes of each field if the separator and quoting
// do. Lines are a table with the one column "line". JSON Lines gives delimited text the columns of its schema,
// and a row with any other field is an error.
type Projector struct {
	from, to Schema
	columns  []int // of delimited text; nil keeps all
	rules    []columnRule
	rewrites []int // the columns whose rules may change a value
	verbatim bool  // fields are copied as they are written
	whole    bool  // JSON objects stay whole
	strict   bool
	fragment bool

	omit   *memberEditor
	typed  []typedColumn // for typed rows
	json   *pathScanner
	slots  []int
	writer *RowWriter // column 0 is a placeholder if it writes fragments
	packer *packer

	fields, values [][]byte
	kinds          []key.Kind
	scratch        []byte
	stripped       []byte // the row, less what is omitted
}

// A columnRule says how a column's text becomes a typed value.
type columnRule struct {
	number  bool
	date    bool
	boolean bool // it becomes true or false
	respell bool // numbers get a decimal point, and lose their thousands separators
	untyped bool // so only what looks like a number is one
	nulls   row.Nulls
}

var booleans = map[bool][]byte{false: []byte("false"), true: []byte("true")}

func (r *columnRule) apply(value []byte, kind key.Kind) ([]byte, key.Kind) {
	if r.nulls.Has(value) {
		return nil, kind
	}
	if r.boolean && value != nil {
		truth, _ := typed.ParseBool(value) // it was checked as it was read
		return booleans[truth], key.Bool
	}
	if r.number && kind <= key.String {
		kind = key.Number
		if len(value) == 0 {
			value = nil
		}
	}
	return value, kind
}

// NewProjector returns a projector for rows of the schema.
func NewProjector(from Schema, projection Projection) (*Projector, error) {
	if projection.Msgpack {
		projection.To = JSONL()
	}
	if projection.Omit != nil {
		from.Columns = slices.DeleteFunc(slices.Clone(from.Columns), func(c Column) bool {
			return slices.ContainsFunc(projection.Omit, func(path string) bool { return Within(c.Name, path) })
		})
	}
	in, out := from.Dialect, projection.To
	if in.Escape != 0 && in.Escape != out.Escape {
		from.Nulls, from.Columns = in.valueNulls(from.Nulls), slices.Clone(from.Columns)
		for i := range from.Columns {
			from.Columns[i].Nulls = in.valueNulls(from.Columns[i].Nulls)
		}
	}
	p := &Projector{from: from, to: from, strict: projection.Strict, fragment: projection.Fragment}
	// Short lists are made now, when the caller can keep them off other workers' cache lines.
	const short = 32
	p.fields, p.values = make([][]byte, 0, min(len(from.Columns), short)), make([][]byte, 0, min(len(from.Columns), short))
	if projection.Omit != nil {
		p.omit = newMemberEditor(projection.Omit)
	}
	p.to.Dialect = out
	if in.Format != out.Format || in.Separator() != out.Separator() || projection.Strict {
		p.to.Preamble = nil
	}
	p.verbatim = in.Format == Delimited && out.Format == Delimited && in.FieldsAlike(out) && !out.Blanks
	if err := p.chooseColumns(projection); err != nil {
		return nil, err
	}
	renamed := p.nameColumns(projection)
	if in.Format == Typed {
		p.takeTyped(projection)
	}
	p.makeRules(projection.SureOfMark)
	written := p.to
	if p.respellsStrings() {
		written.Numbers = decimal.Format{}
	}
	if p.fragment {
		written.Columns = slices.Concat([]Column{{Name: "\x00"}}, p.to.Columns)
	}
	p.writer = NewRowWriter(written)
	if out.Format == Typed {
		p.giveTyped()
		return p, nil
	}
	if out.Format == JSONLines || p.strict {
		p.to.Numbers.Mark, p.to.Numbers.Thousands = 0, 0
		p.to.Numbers.Accounting = p.to.Numbers.Accounting && !p.strict // strings of JSON keep their spelling
	}
	if projection.Msgpack {
		p.packer, p.to.Header = newPacker(p.writer), nil
		return p, nil
	}
	return p, p.makeHeader(renamed)
}

func (p *Projector) chooseColumns(projection Projection) error {
	from := p.from
	if from.Dialect.Format == Lines {
		if len(from.Columns) != 1 {
			p.to.Columns = []Column{{Name: "line"}}
		}
		return nil
	}
	if projection.Columns != nil || projection.Paths != nil {
		p.to.Columns, p.to.Order, p.to.Unique, p.to.Ragged = nil, nil, false, from.Ragged && projection.KeepsExtra
	}
	for _, i := range projection.Columns {
		if i < 0 || i >= len(from.Columns) {
			return fmt.Errorf("there is no column %d", i+1)
		}
		p.to.Columns = append(p.to.Columns, from.Columns[i])
	}
	if from.Dialect.Format == JSONLines {
		p.choosePaths(projection)
	} else {
		p.columns = projection.Columns
	}
	return nil
}

func (p *Projector) choosePaths(projection Projection) {
	if projection.Paths != nil {
		known := make(map[string]Column, len(p.from.Columns))
		for _, column := range p.from.Columns {
			known[column.Name] = column
		}
		for _, path := range projection.Paths {
			column := known[path]
			column.Name = path
			p.to.Columns = append(p.to.Columns, column)
		}
		p.json, p.slots = newPathScanner(projection.Paths)
		return
	}
	p.json, p.slots = newPathScanner(p.from.Names())
	p.json.strict = true
	for _, column := range p.from.Columns {
		p.json.nodes[column.Name].topOnly = column.TopLevel
	}
	p.whole = projection.To.Format == JSONLines && projection.Columns == nil && !p.fragment
	if projection.Columns != nil {
		all := p.slots
		p.slots = nil
		for _, i := range projection.Columns {
			p.slots = append(p.slots, all[i])
		}
	}
}

// nameColumns reports whether any column has another name than it had.
func (p *Projector) nameColumns(projection Projection) (renamed bool) {
	old, names := p.to.Names(), projection.Names
	if names == nil && (projection.Columns != nil || projection.Paths != nil) {
		names = DistinctNames(old)
	}
	if names == nil || slices.Equal(names, old) {
		return false
	}
	p.to.Columns = slices.Clone(p.to.Columns)
	for i, name := range names {
		p.to.Columns[i].Name = name
	}
	return true
}

// respellsStrings reports whether the numbers in JSON strings become plain before they are written. With the
// input's marks, the writer would take the point of a real JSON number for a thousands separator.
func (p *Projector) respellsStrings() bool {
	return p.from.Dialect.Format == JSONLines && p.from.Numbers.Thousands == '.' && p.to.Dialect.Format >= JSONLines && !p.whole
}

func (p *Projector) makeRules(sureOfMark bool) {
	numbers := p.from.Numbers
	hasNumbers := slices.ContainsFunc(p.to.Columns, func(c Column) bool { return key.Spec{}.WithDefault(c.Type).Type == key.TypeNum })
	respells := p.strict && (numbers.Thousands != 0 || numbers.Accounting || numbers.Mark == ',' && (sureOfMark || hasNumbers))
	p.rules = make([]columnRule, len(p.to.Columns))
	for i, column := range p.to.Columns {
		declared, rule := key.Spec{}.WithDefault(column.Type).Type, &p.rules[i]
		rule.number, rule.date = declared == key.TypeNum, declared == key.TypeDate
		rule.untyped = column.Type == "" && p.from.Dialect.Format == Delimited
		rule.respell = respells && (rule.number || rule.untyped && !column.HasWords) || rule.number && p.respellsStrings()
		rule.boolean = column.Storage == "bool" && p.to.Dialect.Format == JSONLines && p.typed == nil
		if p.strict || p.to.Dialect.Format >= JSONLines {
			rule.nulls = p.to.NullsOf(i)
		} else if out := &p.to.Dialect; out.Escape != 0 && out.Escape != p.from.Dialect.Escape &&
			slices.Contains(p.to.Schema.NullsOf(i), out.escapedNull()) {
			rule.nulls = row.Nulls{out.escapedNull()} // escaped, it would be text
		}
		if len(rule.nulls) > 0 || rule.respell || rule.boolean {
			p.rewrites = append(p.rewrites, i)
		}
	}
}

func (p *Projector) makeHeader(renamed bool) error {
	header, err := p.writer.Header()
	switch {
	case p.fragment:
		p.to.Header = nil
		for i := 0; i < len(p.to.Columns) && err == nil && p.to.Dialect.Format == Delimited; i++ {
			p.to.Header, err = p.writer.Field(p.to.Header, 1+i, []byte(p.to.Columns[i].Name), key.Text)
		}
	case p.from.Dialect.Format == Delimited && p.from.Header == nil, len(p.to.Columns) == 0:
		p.to.Header = nil
		return nil
	case p.verbatim && !p.strict:
		declaration, line := cutSepLine(p.from.Header)
		if renamed || p.from.Dialect.OpenEnded(line) {
			p.to.Header = slices.Concat(declaration, header)
		} else {
			p.to.Header, err = p.Append(slices.Clone(declaration), line)
		}
	default:
		p.to.Header = header
	}
	return err
}

// cutSepLine returns the `sep=` line of a header, if it has one, and the line of names.
func cutSepLine(header []byte) (declaration, names []byte) {
	if n := JSONL().FirstRow(header, true); n < len(header) {
		if _, ok := sepLine(JSONL().Body(header[:n])); ok {
			return header[:n], header[n:]
		}
	}
	return nil, header
}

// Schema describes the projected rows. Its Header is what to write before them, if anything.
func (p *Projector) Schema() Schema { return p.to }
