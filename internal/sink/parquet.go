package sink

import (
	"errors"
	"slices"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/parquet"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
)

// writeParquet is for rows of one schema, of which the projectors, if there are any, make typed rows of another.
func (o *Output) writeParquet(from, schema text.Schema, projectors *text.Projectors) error {
	if err := o.promise(format.Parquet, markAlways); err != nil {
		return err
	}
	schema.Columns, schema.Order = text.DistinctColumns(slices.Clone(schema.Columns)), o.options.orderLeft(from)
	if !o.options.Columns.All() {
		schema.Origin = nil
	}
	w, err := parquet.NewWriter(o.env, &o.stream, schema.Schema)
	if err != nil {
		return err
	}
	o.format, o.background = w, w
	if projectors != nil {
		o.format = text.NewProjectingWriter(w, projectors)
	}
	if o.partOf != nil {
		o.partOf.parquet = w
		o.partOf.survey = newTypeSurvey(w, projectors, len(schema.Columns))
	}
	untyped := slices.DeleteFunc(slices.Clone(from.Columns), func(c row.Column) bool {
		isWritten := func(written row.Column) bool { return written.Name == c.Name }
		return c.Type != "" || c.Storage != "" || !o.options.Columns.All() && !slices.ContainsFunc(schema.Columns, isWritten)
	})
	if len(untyped) > 0 && from.Dialect.Format != text.Typed {
		o.notice = "columns with no declared type were written as strings: " + row.ListNames(row.Schema{Columns: untyped}.Names()) +
			"; declare them with --types, or use --types auto"
	}
	return nil
}

// orderLeft returns the order of the rows, up to the first key whose name the choice of columns gives to another.
func (o Options) orderLeft(from text.Schema) []rawfile.SortKey {
	for i, part := range from.Order {
		spec, _ := key.ParseSpec(part.Spec) // the writer stops at one that does not parse
		if slices.ContainsFunc(o.Columns.Keep, func(pick row.Pick) bool { return pick.Name == spec.Column }) {
			return from.Order[:i]
		}
	}
	return from.Order
}

// mustProjectTyped reports whether typed rows have more than the output takes: hidden columns, or null tokens.
func (o Options) mustProjectTyped(from text.Schema) bool {
	hasMore := func(c row.Column) bool { return c.Hidden || len(c.Nulls) > 0 }
	return o.Parquet() && (len(from.Nulls) > 0 || slices.ContainsFunc(from.Columns, hasMore))
}

// dropHidden leaves out the hidden columns, unless they are chosen by name or may be keys of a raw file.
func (o Options) dropHidden(from text.Schema, p *text.Projection) {
	if len(o.Columns.Keep) > 0 || o.Raw() || !slices.ContainsFunc(from.Columns, func(c row.Column) bool { return c.Hidden }) {
		return
	}
	var columns []int
	var names []string
	for column, c := range from.Columns {
		if !c.Hidden && (p.Columns == nil || slices.Contains(p.Columns, column)) {
			columns, names = append(columns, column), append(names, c.Name)
		}
	}
	p.Columns, p.Names = columns, names
}

// checkAuto refuses a format that has types, and would be written before they are known.
func (o Options) checkAuto(schema text.Schema) error {
	isAuto := func(c row.Column) bool { return c.Storage == "auto" }
	if (o.Format() == format.JSONL || o.Format() == format.Msgpack) && slices.ContainsFunc(schema.Columns, isAuto) {
		return errors.New("--types auto settles types only for Parquet; declare each, or pipe --to parquet through rawcat")
	}
	return nil
}
