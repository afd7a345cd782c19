package agg

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/xsort/xsort/internal/aggregate/state"
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/sink"
)

// numType is the declared type of a column of numbers.
const numType = "num"

func isNumeric(c text.Column) bool { return c.Type == numType || c.Type == "float" }

// storageOf returns the type in which Parquet holds the numbers that an operation computes. It is empty if that
// follows from the results themselves, or if the output is not Parquet.
func (r *results) storageOf(op state.Op) string {
	if !r.options.Output.Parquet() {
		return ""
	}
	var from typed.Type
	if len(op.Columns) > 0 {
		if t, err := typed.Of(r.inputColumn(op.Columns[0].Column)); err == nil {
			from = *t
		}
	}
	const widest = 38 // that every reader takes
	switch {
	case op.Counts():
		return "int"
	case op.Estimates() || from.Kind == typed.Float:
		return "float"
	case op.Func == "sum" && from.Kind == typed.Decimal:
		return fmt.Sprintf("decimal(%d,%d)", max(from.Size, widest), from.Scale)
	}
	return ""
}

// openResultOutput sets the style of the results, and opens the output for them or for the states.
func (r *results) openResultOutput() (err error) {
	o, in := &r.options, r.in.Schema()
	schema := r.resultSchema()
	r.style = state.Style{Schema: schema, ListSep: o.ListSep, Round: o.Round, KeysLast: in.Dialect.Format == text.Lines}
	if o.Partial {
		r.out, err = r.job.OpenOutput(pipeline.Write, func(env *job.Env) (*sink.Output, error) { return sink.OpenRaw(env, o.Output, r.header) })
		return err
	}
	for _, c := range schema.Columns {
		r.style.Numeric = append(r.style.Numeric, isNumeric(c))
	}
	r.style.NumericLists = map[string]bool{}
	for _, name := range r.layout.Columns().Values {
		r.style.NumericLists[name] = isNumeric(r.inputColumn(name))
	}
	if in.Header != nil || r.grouping.JSON {
		if schema.Header, err = text.NewRowWriter(schema).Header(); err != nil {
			return err
		}
		r.style.Schema = schema
	}
	if in.Header != nil && r.keepsKeys(schema) {
		schema.Order, schema.Unique = r.header.Order, true
	}
	switch {
	case schema.Dialect.Format == text.Lines:
		o.Output.CountedLines, schema.Columns = true, nil
	case schema.Header == nil && schema.Dialect.Format == text.Delimited && o.Output.Raw():
		schema.Columns = slices.Clone(schema.Columns)
		for i := range schema.Columns {
			schema.Columns[i].Name = strconv.Itoa(i + 1)
		}
	}
	o.Output.FixedColumns = true
	return r.openOutput(schema)
}

// resultSchema returns the schema of the results, without a header.
func (r *results) resultSchema() text.Schema {
	output, in := r.options.Output, r.in.Schema()
	schema := text.Schema{Dialect: output.Dialect(in.Dialect), Schema: row.Schema{Columns: text.DistinctColumns(r.resultColumns()), Numbers: in.Numbers}}
	if r.grouping.JSON { // its numbers have a point, whatever its strings have
		schema.Numbers = decimal.Format{}
	}
	if output.To == format.Table && in.Dialect.Format != text.Delimited && in.Dialect.Format != text.Typed {
		schema.Dialect = text.CSV()
	}
	return schema
}

// keepsKeys reports whether the job has a key whose specs, applied to the results, give the same keys.
func (r *results) keepsKeys(out text.Schema) bool {
	for i, spec := range r.grouping.Specs {
		if out.Columns[i].Name != spec.Column {
			return false
		}
	}
	return len(r.grouping.Specs) > 0 && out.Dialect == r.in.Schema().Dialect
}

// inputColumn returns the input's own name and type of a resolved column.
func (r *results) inputColumn(name string) text.Column {
	if i, err := r.in.Resolver().Find(name); err == nil && i != row.Unlisted {
		c := r.in.Schema().Columns[i]
		if t, err := typed.Of(c); err == nil && c.Storage != "" && t.OfText() != t {
			return t.OfText().Column(c.Name)
		}
		return text.Column{Name: c.Name, Type: c.Type, Storage: c.Storage}
	}
	return text.Column{Name: name}
}

// valuesOf describes a result's column that holds values of the input's.
func (r *results) valuesOf(spec key.Spec) text.Column {
	c := r.inputColumn(spec.Column)
	if spec.Type == key.TypeNum && !isNumeric(c) {
		c.Type, c.Storage = numType, ""
	}
	return c
}

func (r *results) resultColumns() []text.Column {
	columns := make([]text.Column, 0, r.columns())
	for _, spec := range r.grouping.Specs {
		columns = append(columns, r.valuesOf(spec))
	}
	switch {
	case r.grouping.RowIsKey && r.grouping.JSON:
		columns = []text.Column{{Name: "row"}}
	case r.grouping.RowIsKey:
		return []text.Column{{Name: "count", Type: numType}, {Name: "line"}}
	}
	for _, op := range r.ops {
		var c text.Column
		if computed, from := op.Gives(); computed {
			c.Type, c.Storage = numType, r.storageOf(op)
		} else if from != nil {
			c = r.valuesOf(*from)
		}
		op.Columns = slices.Clone(op.Columns)
		for i := range op.Columns {
			op.Columns[i].Column = r.inputColumn(op.Columns[i].Column).Name
		}
		c.Name = op.ResultName()
		columns = append(columns, c)
	}
	return columns
}
