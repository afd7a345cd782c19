// Package join is the work of xjoin: it gives each row of one table, ROWS, the rows of another, the lookup, that match it
// by equal keys, by ranges, or as of a point.
//
// Loaders turn the lookup into records (package record), and an index finds those that match a row (package index).
// There are three ways to bring the two together:
//
//   - A lookup that fits is one index, and the rows stream past it on all workers (hash.go).
//   - Under --sorted each index is a window of the lookup, and both inputs stream (merge.go).
//   - A lookup that does not fit is cut into partitions that do, or at worst sorted (package grace).
//
// All three hand what they find to one writer, which has the rules of the modes. So they give the same bytes,
// and the same first error: that of the lookup, if it has one.
package join

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/op/join/index"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/source"
)

// An operator is what opening a join settles. None of it changes while the join runs.
type operator struct {
	condition
	options      Options
	job          *pipeline.Job
	rows, lookup *side
	outputs      *outputs
}

// New returns the operator for the options.
func New(options Options) pipeline.Operator {
	if options.matchesLines() && options.Mode == Inner { // a line has no columns to add
		options.Mode = Semi
	}
	return &operator{options: options}
}

func (op *operator) Open(j *pipeline.Job) (_ []mem.Phase, err error) {
	op.job = j
	if op.condition, err = op.options.parse(); err != nil {
		return nil, err
	}
	if j.Env.KeepRuns != "" {
		return nil, errors.New("the runs of a join hold keys and positions, not rows, so --keep-runs has nothing to keep; use xsort --keep-runs")
	}
	if err := op.openInputs(); err != nil {
		return nil, err
	}
	if err := op.checkWidth(); err != nil {
		return nil, err
	}
	if op.outputs, err = openOutputs(j, op.options, op.condition, op.rows, op.lookup); err != nil {
		return nil, err
	}
	j.OnCommit(op.notify)
	return op.phases(), nil
}

func (op *operator) Input() (files []string, options source.Options, err error) {
	if op.condition, err = op.options.parse(); err != nil {
		return nil, options, err
	}
	options = op.options.Rows.Options
	options.Columns, _ = op.columns()
	return []string{op.options.Rows.Name}, options, nil
}

func (op *operator) openInputs() (err error) {
	o := op.options
	o.Rows.Options.ListFields = o.Mode.joins() || o.Output.NeedsColumns() || o.Unmatched.NeedsColumns()
	o.Lookup.Options.ListFields, o.Lookup.Options.Lookup = o.Mode.joins(), true
	if o.Mode.joins() && (o.Output.Raw() || o.Output.Parquet()) { // numbers may be respelled
		o.Rows.Options.PlainNumbers, o.Lookup.Options.PlainNumbers = true, true
	}
	rowColumns, lookupColumns := op.columns()
	if op.rows, err = openSide(op.job, readRowsStage, o.Rows, rowColumns); err != nil {
		return err
	}
	if op.lookup, err = openSide(op.job, readLookupStage, o.Lookup, append(lookupColumns, op.take...)); err != nil {
		return err
	}
	return pairSides(op.condition, op.rows, op.lookup, o.Output.Columns)
}

func (op *operator) Run(j *pipeline.Job) error {
	run := op.hashJoin
	if op.sorted {
		run = op.mergeJoin
	}
	if err := run(); err != nil {
		return err
	}
	j.Env.Meter.RowsUnmatched.Add(op.outputs.missed.Load())
	return op.checkCurrencies()
}

// checkCurrencies refuses amounts that were matched by value, though their currencies differ.
func (op *operator) checkCurrencies() (err error) {
	rows, lookup := op.rows, op.lookup
	for i, spec := range rows.keys {
		if spec.Type == key.TypeNum {
			err = cmp.Or(err, rows.in.CheckCurrency(spec.Column, lookup.in, lookup.keys[i].Column))
		}
	}
	for _, bound := range lookup.bounds {
		err = cmp.Or(err, rows.in.CheckCurrency(rows.bounds[0].Column, lookup.in, bound.Column))
	}
	return err
}

// notify tells of rows that an inner join dropped, and of rows that overlapping ranges multiplied.
func (op *operator) notify() {
	var parts []string
	if n := op.outputs.missed.Load(); n > 0 && op.options.Mode == Inner {
		advice := "--left or --unmatched FILE keeps such rows"
		if path := op.options.Unmatched.Path; path != "" {
			advice = "see " + escape.String(path)
		}
		parts = append(parts, fmt.Sprintf("%s of %s had no match in %s (%s)", job.Plural(n, "row"), op.rows.name, op.lookup.name, advice))
	}
	if n := op.outputs.multiplied.Load(); n > 0 && op.Ranges == index.Between {
		parts = append(parts, fmt.Sprintf("%s of %s matched several ranges, and each match was written (see --half-open, --first and --strict)",
			job.Plural(n, "row"), op.rows.name))
	}
	if len(parts) > 0 {
		op.job.Env.Notice("%s", strings.Join(parts, "; "))
	}
}
