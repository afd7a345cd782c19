package diff

import (
	"fmt"
	"slices"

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

// A result describes the rows that are written. They are built in the base's format, and the sink converts them.
type result struct {
	*table
	schema text.Schema
	lead   int   // the number of columns before those of the data
	shown  []int // the table's column for each of those
	// names has, for each of the table's columns, its name in the result.
	names []string
	// overhead is the most that names and punctuation add to a row.
	overhead int

	writers [2]*text.RowWriter
	// copiesFields says that a side's fields keep their bytes, and keepsRows that the base's whole rows do.
	copiesFields [2]bool
	keepsRows    bool
}

func newResult(t *table, output sink.Options) (_ *result, err error) {
	r := &result{table: t, schema: t.base.schema, names: make([]string, len(t.columns))}
	r.schema.Order, r.schema.Unique = nil, false
	r.schema.Origin = parquet.AllowingNulls(r.schema.Origin) // the other side's rows may have nulls in any column
	r.schema.Ragged = t.base.is(text.Delimited) && (t.base.schema.Ragged || t.other.schema.Ragged)
	r.schema.Dialect = r.dialect(output)
	r.chooseColumns()
	if err := r.checkFields(output.Columns); err != nil {
		return nil, err
	}
	r.keepsRows = t.Apply && r.schema.Dialect == t.base.schema.Dialect && (len(r.shown) == len(t.base.names) || t.base.is(text.JSONLines))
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
		r.writers[i], r.copiesFields[i] = writer, r.canCopyFields(s)
		if r.writerRespells() && !s.writesNumbersAs(t.base) {
			own := r.schema
			own.Numbers = s.schema.Numbers
			r.writers[i] = text.NewRowWriter(own)
		}
	}
	return r, nil
}

// checkFields refuses a selection from JSON that names no known column. The sink would take that for a field that is always null.
func (r *result) checkFields(written row.Selection) error {
	if r.schema.Dialect.Format != text.JSONLines || len(r.base.names)+len(r.other.names) == 0 {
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
		if !column.written {
			continue
		}
		described := r.describe(c)
		described.Name = r.base.nameInResult(column.name)
		r.shown, columns = append(r.shown, c), append(columns, described)
	}
	if !r.Apply {
		columns = text.DistinctColumns(columns)
	}
	for i, c := range r.shown {
		r.names[c] = columns[r.lead+i].Name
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

// describe returns the type and the null tokens of a column in the result.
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

// copiesField reports whether a typed row's field can go into the result as it is.
func (r *result) copiesField(s *side, c int) bool {
	return s.is(text.Typed) && r.base.is(text.Typed) && (r.base.places[c] < 0 || s.storesAs(r.base, c))
}

// canCopyFields reports whether a side's fields mean in the result what they mean in the input.
func (r *result) canCopyFields(s *side) bool {
	if !writtenAlike(s.schema.Dialect, r.schema.Dialect) || s.is(text.Lines) {
		return false
	}
	return s == r.base || slices.Equal(s.schema.Nulls, r.base.schema.Nulls) && !slices.ContainsFunc(r.shown, func(c int) bool {
		return r.base.places[c] >= 0 && s.differsInNulls(c) || r.respells(s, c) || s.is(text.Typed) && s.places[c] >= 0 && !r.copiesField(s, c)
	})
}

// respells reports whether a column has numbers that the result writes in another way than the side.
func (r *result) respells(s *side, c int) bool {
	return r.columns[c].spec.Type == key.TypeNum && !s.writesNumbersAs(r.base)
}

// mustCheck reports whether a column has a type in the result that the side's rows were not checked for.
func (r *result) mustCheck(s *side, c int) bool {
	return r.columns[c].spec.Type.Parses() && s != r.base && s.declared(c).Type == key.Untyped
}
