package window

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/xsort/xsort/internal/aggregate/state"
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/source"
)

// A query is the keys and the operations, bound to the columns of an input.
type query struct {
	columns     state.ColumnMaker
	by, orderBy []key.Spec
	ops         []Op
	totals      []state.Op // those of the whole group
	offsets     []int64    // the different ones of the operations, without 0
	extremes    []key.Spec // the columns of which the least or the greatest value is wanted
	shape       shape

	from, schema text.Schema // of the input and of the output

	// Set once the row limit is known.
	checks *state.Layout // checks the rows as they are read
	layout *state.Layout // of totals
}

func newQuery(o *Options, in *source.Input) (q *query, err error) {
	for _, spec := range o.specs() {
		if _, err := in.Column(spec.Column); err != nil { // this error names the input
			return nil, err
		}
	}
	q = &query{columns: state.ColumnMaker{Input: in.Schema().Columns, Resolver: in.Resolver(), Parquet: o.Output.Parquet()}}
	if q.by, _, err = q.columns.Resolver.ResolveAll(o.By); err != nil {
		return nil, err
	}
	if q.orderBy, _, err = q.columns.Resolver.ResolveAll(o.OrderBy); err != nil {
		return nil, err
	}
	for _, op := range o.Ops {
		if err := q.addOp(op); err != nil {
			return nil, err
		}
	}
	q.makeLayouts(decimal.Format{}, 0)
	columns := q.checks.Columns()
	q.shape.values, q.shape.numbers, q.extremes = columns.Values, columns.Numbers, columns.Ordered
	q.shape.keys = slices.Clone(columns.Keys)
	for _, op := range q.ops {
		q.shape.orders = q.shape.orders || len(q.orderBy) > 0 && (op.function == rank || op.function == denseRank)
		if op.needsKey() && !slices.Contains(q.shape.keys, op.Columns[0]) {
			q.shape.keys = append(q.shape.keys, op.Columns[0])
		}
	}
	return q, nil
}

func (op *Op) needsKey() bool {
	return op.function == cumMin || op.function == cumMax || op.measuresTime()
}

// addOp resolves an operation's columns. Only one that is compared keeps its type.
func (q *query) addOp(op Op) (err error) {
	if op.Columns, _, err = q.columns.Resolver.ResolveAll(op.Columns); err != nil {
		return err
	}
	if op.function == session {
		if op.Columns[0], err = q.gapColumn(&op); err != nil {
			return err
		}
	}
	for i, spec := range op.Columns {
		if i > 0 || !op.likeAggregate().Compares() {
			op.Columns[i] = key.Spec{Column: spec.Column}
		}
	}
	if op.function == wholeGroup {
		q.totals = append(q.totals, op.Op)
	}
	if offset := op.offset(); offset != 0 && !slices.Contains(q.offsets, offset) {
		q.offsets = append(q.offsets, offset)
	}
	q.ops = append(q.ops, op)
	return nil
}

const gapNeedsUnit = "the gap of a session needs a unit, as in 90s, 30m, 12h or 7d"

// gapColumn returns how a session reads its column. Dates have the format that it or --order-by gives them.
func (q *query) gapColumn(op *Op) (key.Spec, error) {
	spec := op.Columns[0]
	for _, ordered := range q.orderBy {
		if ordered.Column == spec.Column && ordered.Type == key.TypeDate && spec.Type != key.TypeNum && spec.DateFormat == "" {
			spec.Type, spec.DateFormat = key.TypeDate, ordered.DateFormat
		}
	}
	switch {
	case op.measuresTime():
		return key.Spec{Column: spec.Column, Type: key.TypeDate, DateFormat: spec.DateFormat}, nil
	case spec.Type == key.TypeDate:
		return spec, fmt.Errorf("column %s holds dates, so %s", row.Quote(spec.Column), gapNeedsUnit)
	}
	return spec, nil
}

// explainNumber returns the error for a date in a column that a session reads as numbers, and otherwise nil.
func (q *query) explainNumber(i int, value []byte) error {
	measures := func(op Op) bool {
		return op.function == session && !op.measuresTime() && op.Columns[0].Column == q.shape.numbers[i]
	}
	if _, isDate := key.ParseISOTime(value); isDate && slices.ContainsFunc(q.ops, measures) {
		return fmt.Errorf("%.40q is a date, so %s", value, gapNeedsUnit)
	}
	return nil
}

// compared returns the columns with no type whose values are compared, and so may be numbers.
func (q *query) compared() (columns []string) {
	for _, op := range q.ops {
		if op.likeAggregate().Compares() && !op.Columns[0].Typed() {
			columns = append(columns, op.Columns[0].Column)
		}
	}
	return columns
}

// count returns how many of the operations have one of the functions.
func (q *query) count(functions ...function) (n int) {
	for _, op := range q.ops {
		if slices.Contains(functions, op.function) {
			n++
		}
	}
	return n
}

func (q *query) makeLayouts(format decimal.Format, maxRow int) {
	var all []state.Op
	for _, op := range q.ops {
		all = append(all, op.likeAggregate())
	}
	// The sums that run all through a group share the heap that is set aside for long numbers.
	sums := max(q.count(cumSum, movingSum, movingMean, session), 1)
	q.checks = state.NewLayout(state.Options{Ops: all, Format: format, MaxRow: int(float64(maxRow) * longNumberRows / float64(sums))})
	q.layout = state.NewLayout(state.Options{Ops: q.totals, Format: format, MaxRow: maxRow})
}

// describeResults sets the schema of the output: that of the input, with a column for each operation.
func (q *query) describeResults(from text.Schema) (err error) {
	q.from = from
	columns := slices.Clone(from.Columns)
	for _, op := range q.ops {
		columns = append(columns, q.columns.ResultOf(op.Op, op.typedLike()))
	}
	distinct := text.DistinctColumns(columns)
	for i := len(from.Columns); i < len(columns); i++ {
		columns[i].Name = distinct[i].Name
		if from.Dialect.Format == text.Delimited && from.Header == nil {
			columns[i].Name = strconv.Itoa(i + 1)
		}
	}
	// A count of 0 is no null, whatever a 0 is in the input.
	for i := range from.Columns {
		columns[i].Nulls = from.NullsOf(i)
	}
	q.schema, err = from.WithColumns(columns)
	if from.Dialect.Format == text.Delimited && !from.Ragged {
		q.schema.Nulls = nil
	}
	return err
}

// typedLike returns an operation of --agg whose result has the same type.
func (op *Op) typedLike() state.Op {
	switch op.function {
	case session:
		return state.Op{Func: "count"}
	case movingMean:
		return state.Op{Func: "mean", Columns: op.Columns}
	}
	return op.likeAggregate()
}

// resultColumns returns those that the operations add.
func (q *query) resultColumns() []text.Column { return q.schema.Columns[len(q.from.Columns):] }

func (q *query) isResult(name string) bool {
	return slices.ContainsFunc(q.resultColumns(), func(c text.Column) bool { return c.Name == name })
}

// resultFormat returns how computed numbers are written.
func (q *query) resultFormat() decimal.Format {
	if q.from.Dialect.Format == text.JSONLines { // its numbers have a point, whatever its strings have
		return decimal.Format{}
	}
	return q.from.Numbers
}
