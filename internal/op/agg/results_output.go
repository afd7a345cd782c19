package agg

import (
	"slices"
	"strconv"

	"github.com/xsort/xsort/internal/aggregate/state"
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/sink"
)

func (r *results) columnMaker() state.ColumnMaker {
	return state.ColumnMaker{Input: r.in.Schema().Columns, Resolver: r.in.Resolver(), Parquet: r.options.Output.Parquet()}
}

// openResultOutput sets the style of the results, and opens the output for them or for the states.
func (r *results) openResultOutput() (err error) {
	o, in := &r.options, r.in.Schema()
	schema := r.resultSchema()
	r.style = state.Style{Schema: schema, ListSep: o.ListSep, Round: o.Round, KeysLast: in.Dialect.Format == text.Lines}
	if r.onlyKeys {
		schema, o.Output.RowIsKey = in, true
		schema.Order, schema.Unique = r.in.Order(), true
		return r.openOutput(schema)
	}
	if o.Partial {
		r.out, err = r.job.OpenOutput(pipeline.Write, func(env *job.Env) (*sink.Output, error) { return sink.OpenRaw(env, o.Output, r.header) })
		return err
	}
	for _, c := range schema.Columns {
		r.style.Numeric = append(r.style.Numeric, state.IsNumeric(c))
	}
	r.style.NumericLists = r.columnMaker().NumericLists(r.layout)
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

func (r *results) resultColumns() []text.Column {
	maker, columns := r.columnMaker(), make([]text.Column, 0, r.columns())
	for _, spec := range r.grouping.Specs {
		columns = append(columns, maker.ValuesOf(spec))
	}
	switch {
	case r.grouping.RowIsKey && r.grouping.JSON:
		columns = []text.Column{{Name: "row"}}
	case r.grouping.RowIsKey:
		return []text.Column{{Name: "count", Type: state.NumType}, {Name: "line"}}
	}
	for _, op := range r.ops {
		columns = append(columns, maker.ResultOf(op, op))
	}
	return columns
}
