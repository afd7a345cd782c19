package diff

import (
	"fmt"
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/parquet"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/sink"
)

// A change is a value of the column change.
type change string

// The changes. A row of a snapshot has none.
const (
	inserted change = "insert"
	updated  change = "update"
	deleted  change = "delete"
	before   change = "old"
	noChange change = ""
)

// A result describes the rows that are written. They are built in the base's format if that holds the values of both sides, and the sink converts them.
type result struct {
	*table
	schema text.Schema
	lead   int   // the number of columns before those of the data
	shown  []int // the table's column for each of those
	// These have, for each of the table's columns, what it is in the result, and all its null tokens there.
	described []text.Column
	nulls     []row.Nulls
	// recast has the type in the base's rows of each column that the result stores in another.
	recast  map[int]*typed.Type
	nested  map[int]bool // the base's columns of lists, maps and structs, if the result is JSON
	splitBy []string
	// overhead is the most that names and punctuation add to a row.
	overhead int

	writers [2]*text.RowWriter
	// copiesFields says that a side's fields keep their bytes, and keepsRows that the base's whole rows do.
	copiesFields [2]bool
	keepsRows    bool
	// keepsTokens says that the result has all the base's null tokens, and mayClash that some are values on the other side.
	keepsTokens, mayClash bool
	// plainsUntyped says that a side's numbers become plain also in columns with no type.
	plainsUntyped [2]bool
	// mayMisread says that such a number of the other side may have another value by the result's marks.
	mayMisread bool
}

func newResult(t *table, output sink.Options) (_ *result, err error) {
	r := &result{table: t, schema: t.base.schema, splitBy: output.Columns.SplitColumns(), recast: map[int]*typed.Type{}, nested: map[int]bool{}}
	r.described, r.nulls = make([]text.Column, len(t.columns)), make([]row.Nulls, len(t.columns))
	r.schema.Order, r.schema.Unique = nil, false
	r.schema.Origin = parquet.AllowingNulls(r.schema.Origin) // the other side's rows may have nulls in any column
	r.schema.Ragged = t.base.is(text.Delimited) && (t.base.schema.Ragged || t.other.schema.Ragged)
	r.schema.Dialect = r.dialect(output)
	r.keepsTokens = t.Apply && r.staysAsWritten(output)
	r.schema.Nulls = r.sharedNulls()
	r.chooseColumns()
	r.settleNumbers(output)
	r.mayClash = r.gainsTokens()
	if err := r.checkFields(output.Columns); err != nil {
		return nil, err
	}
	r.keepsRows = t.Apply && r.schema.Dialect == t.base.schema.Dialect && (len(r.shown) == len(t.base.names) || t.base.is(text.JSONLines)) &&
		len(r.recast) == 0 && !r.changesValues(t.base)
	writer := text.NewRowWriter(r.schema)
	if !r.keepsRows {
		header, err := writer.Header()
		if err != nil {
			return nil, err
		}
		r.schema.Preamble = nil
		if !t.base.lacksHeader() {
			r.schema.Header = header
		}
	}
	for i, s := range t.sides {
		r.writers[i], r.copiesFields[i] = r.writerFor(s, writer), r.canCopyFields(s)
	}
	return r, nil
}

func (r *result) is(f text.Format) bool { return r.schema.Dialect.Format == f }

// writesObjects reports whether the output is JSON Lines or msgpack, in which each value has a type of its own.
func writesObjects(output sink.Options) bool { return output.NamesText() && !output.NeedsColumns() }

// staysAsWritten reports whether the output is text in which the base's fields keep their spelling.
func (r *result) staysAsWritten(output sink.Options) bool {
	switch {
	case output.Raw() || r.base.is(text.Typed):
		return false
	case r.base.is(text.JSONLines):
		return !output.NeedsColumns()
	}
	return !output.Parquet() && output.To != format.CSV && output.To != format.Table && !writesObjects(output)
}

// writerFor returns a writer that reads numbers and dates as the side writes them: the plain one, if that does.
func (r *result) writerFor(s *side, plain *text.RowWriter) *text.RowWriter {
	own := r.schema
	own.Numbers = s.schema.Numbers
	if s.is(text.JSONLines) {
		own.Numbers = decimal.Format{} // spellNumber sees to its strings
	}
	if !r.writerRespells() || own.Numbers.Equal(r.schema.Numbers) && len(r.recast) == 0 {
		return plain
	}
	own.Columns = slices.Clone(own.Columns)
	for i, c := range r.shown {
		if spec := r.columns[c].spec; r.recast[c] != nil && spec.Type == key.TypeDate && !s.is(text.Typed) {
			own.Columns[r.lead+i].Type = spec.Modifiers()
		}
	}
	return text.NewRowWriter(own)
}

// checkFields refuses a selection from JSON that names no known column. The sink would take that for a field that is always null.
func (r *result) checkFields(written row.Selection) error {
	if !r.base.is(text.JSONLines) || len(r.base.names)+len(r.other.names) == 0 {
		return nil
	}
	for _, path := range written.Named() {
		if !slices.ContainsFunc(r.schema.Columns, func(c text.Column) bool { return text.Within(path, c.Name) }) {
			return fmt.Errorf("the first rows have no field %s; if only later ones do, pipe the whole result to rawcat and choose it there", row.Quote(path))
		}
	}
	return nil
}

// writerRespells reports whether the format has its own spelling of numbers, so that its writer must know that of each side.
func (r *result) writerRespells() bool { return r.schema.Dialect.Format != text.Delimited }

// dialect returns that of the base, unless the output can hold more.
func (r *result) dialect(output sink.Options) text.Dialect {
	own := r.base.schema.Dialect.ForResults()
	wanted := output.Dialect(own)
	switch {
	case own.Format == text.Lines && !r.Apply:
		return text.CSV()
	case writesObjects(output) && r.other.is(text.JSONLines) && r.base.schema.Header != nil && !r.schema.Ragged:
		return text.JSONL()
	case own.Format != text.Delimited || own.Quoted || writtenAlike(wanted, own):
		return own
	case wanted.Format == text.Delimited:
		return wanted
	}
	return text.CSV()
}

func (r *result) chooseColumns() {
	var columns []text.Column
	if !r.Apply {
		r.lead, columns = leadColumns, []text.Column{{Name: changeColumn}, {Name: changedColumn}}
	}
	for c, column := range r.columns {
		if !column.written || r.is(text.JSONLines) && r.base.described(c).Hidden {
			continue
		}
		described := r.describe(c)
		if t := r.partitionType(c); t != nil {
			r.recast[c], _ = typed.Of(described) // the input has rows of that type
			described = t.Column("")
		}
		if r.is(text.JSONLines) && r.base.is(text.Typed) {
			if t, err := typed.Of(described); err == nil && t.IsNested() {
				r.nested[c], described.Storage = true, ""
			}
		}
		described.Name, described.Nulls = r.base.nameInResult(column.name), r.ownNulls(c)
		r.shown, columns = append(r.shown, c), append(columns, described)
	}
	if !r.Apply {
		columns = text.DistinctColumns(columns)
	}
	for i, c := range r.shown {
		r.described[c] = columns[r.lead+i]
		r.nulls[c] = row.Nulls(r.schema.Nulls).With(r.described[c].Nulls)
	}
	r.overhead = len(inserted) + len("{}\r\n")
	for _, column := range columns {
		r.overhead += len(`, ""`)
		switch r.schema.Dialect.Format {
		case text.JSONLines:
			r.overhead += len(`:null`) + len(column.Name) + growth([]byte(column.Name))
		case text.Typed:
			r.overhead += typed.FieldGrowth
		}
	}
	if r.schema.Dialect.Format != text.Lines {
		r.schema.Columns = columns
	}
}

// describe returns the type of a column in the result.
func (r *result) describe(c int) text.Column {
	column, from := r.base.described(c), r.base
	if r.base.places[c] < 0 {
		column, from = r.other.described(c), r.other
	}
	switch {
	case from.is(text.Typed) && r.base.is(text.Typed):
	case r.columns[c].spec.Type == key.Untyped, r.base.is(text.Typed):
		// The sides disagree on the type, or it would take all values to settle how they are stored.
		column.Type, column.Storage = "", ""
	case from.is(text.Typed):
		column.Storage = ""
	}
	return column
}

// isNestedField reports whether a column is a field within another of JSON Lines, which an option has named.
func (r *result) isNestedField(c int) bool {
	parent, _, nested := strings.Cut(r.columns[c].name, ".")
	if !nested || !r.base.is(text.JSONLines) {
		return false
	}
	_, found := r.base.members[parent]
	return found
}

// copiesField reports whether a typed row's field can go into the result as it is.
func (r *result) copiesField(s *side, c int) bool {
	if !s.is(text.Typed) || !r.is(text.Typed) || s.places[c] < 0 {
		return false
	}
	own, wanted := &s.schema.Columns[s.places[c]], &r.described[c]
	return own.Storage == wanted.Storage && (own.Storage != "" || own.Type == wanted.Type)
}

// canCopyFields reports whether a side's fields mean in the result what they mean in the input.
func (r *result) canCopyFields(s *side) bool {
	if !writtenAlike(s.schema.Dialect, r.schema.Dialect) || s.is(text.Lines) || r.changesValues(s) {
		return false
	}
	return s == r.base || !r.mayMisread && r.base.is(s.schema.Dialect.Format) && !slices.ContainsFunc(r.shown, func(c int) bool {
		return s.is(text.Typed) && s.places[c] >= 0 && !r.copiesField(s, c)
	})
}

// changesValues reports whether the result has another spelling for some nulls or numbers of a side.
func (r *result) changesValues(s *side) bool {
	return r.losesTokens(s) || slices.ContainsFunc(r.shown, func(c int) bool { return r.respells(s, c) })
}

// mustCheck reports whether a column has a type in the result that the side's rows were not checked for.
func (r *result) mustCheck(s *side, c int) bool {
	return r.columns[c].spec.Type.Parses() && s != r.base && s.declared(c).Type == key.Untyped
}
