package compute

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/row"
)

// A FilterPlan filters rows that a job has built, and so come without their values.
type FilterPlan struct {
	plan       *Plan
	steps      Steps
	projection text.Projection
	// counted is set for lines that are a count, a tab and a line.
	counted bool
}

// BindFilter fits filters to rows of a schema, or to lines that are counted.
func (steps Steps) BindFilter(from text.Schema, naming row.Naming, counted bool) (_ *FilterPlan, err error) {
	f := &FilterPlan{steps: steps, projection: text.Projection{To: text.JSONL()}} // for which null tokens become nulls
	if counted {
		f.counted, from.Dialect, naming = true, text.TSV(), row.NameOrNumber
		from.Columns = []row.Column{{Name: "count", Type: "num"}, {Name: LineColumn}}
	}
	if f.plan, err = steps.Bind(from, naming); err != nil {
		return nil, err
	}
	for _, input := range f.plan.Inputs {
		if from.Dialect.Format == text.JSONLines {
			f.projection.Paths = append(f.projection.Paths, input.Name)
		} else {
			f.projection.Columns = append(f.projection.Columns, input.Column)
		}
	}
	_, err = text.NewProjector(from, f.projection)
	return f, err
}

// filterCells bounds the values that a filter holds at once.
const filterCells = 2048

// Need declares the heap of the filters, for rows that take at most longRows times the row limit.
// PerWorker is that of each filter, and Least has none of them.
func (f *FilterPlan) Need(longRows int) mem.Need {
	const perCell, perColumn = 2 * 25, 256 // a slice and a kind, in lists that grow; what a projector takes
	shared, each := f.plan.Memory()
	each += int64(perCell*(filterCells+len(f.plan.Inputs)) + perColumn*len(f.plan.from.Columns) + 4*row.BatchBytes)
	return mem.Need{Least: shared, PerWorker: each, LongRows: float64(longRows)}
}

// LongNeed declares what a filter may allocate from LongRows.Scope.
func (f *FilterPlan) LongNeed() mem.Need { return f.plan.LongNeed() }

// A Filter runs a FilterPlan on one goroutine.
type Filter struct {
	*FilterPlan
	stage     *Stage
	projector *text.Projector
	batch     row.Batch
	values    []byte // of the batch
	hadLong   bool

	keys, rows [][]byte // that were kept
}

// NewFilter returns a filter for one worker.
func (f *FilterPlan) NewFilter(long LongRows) *Filter {
	projector, _ := text.NewProjector(f.plan.from, f.projection) // it has not failed before
	filter := &Filter{FilterPlan: f, stage: f.plan.NewStage(long), projector: projector, values: make([]byte, 0, 2*row.BatchBytes)}
	filter.batch.Cols, filter.batch.Kinds = make([][][]byte, len(f.plan.Inputs)), make([][]key.Kind, len(f.plan.Inputs))
	return filter
}

// Apply calls write with the rows that pass, and with their keys if there are any. It stops at the first bad row.
func (f *Filter) Apply(keys, rows [][]byte, write func(keys, rows [][]byte)) error {
	defer f.forget()
	for len(rows) > 0 {
		if err := f.pick(rows); err != nil {
			return err
		}
		for f.stage.Start(&f.batch, f.plan.from.Numbers, nil); !f.stage.Done(); {
			run, err := f.stage.Next()
			if err != nil {
				return err
			}
			if run.Bad != nil {
				return f.blame(rows[run.Kept[0]], run.Bad)
			}
			f.keys, f.rows = f.keys[:0], f.rows[:0]
			for _, i := range run.Kept {
				f.rows = append(f.rows, rows[i])
				if keys != nil {
					f.keys = append(f.keys, keys[i])
				}
			}
			write(f.keys, f.rows)
		}
		rows = rows[f.batch.Len():]
		if keys != nil {
			keys = keys[f.batch.Len():]
		}
	}
	return nil
}

// forget drops the scratch of a long row.
func (f *Filter) forget() {
	f.stage.Release()
	if f.hadLong {
		f.stage.Forget()
		f.projector, _ = text.NewProjector(f.plan.from, f.projection) // it has not failed before
		for _, values := range f.batch.Cols {
			clear(values)
		}
		f.hadLong = false
	}
}

func (f *Filter) blame(line []byte, cause error) error {
	const shown = 60
	if errors.Is(cause, ErrTooLong) {
		cause = fmt.Errorf("%w: %w", cause, mem.ErrBudget)
	}
	return fmt.Errorf("--%s: the result %q: %w", f.steps[0].Flag, row.Shorten(f.plan.from.Shown(line), shown), cause)
}

// pick makes a batch of the first rows. A long one is alone, and its values stay where the projector has them.
func (f *Filter) pick(rows [][]byte) error {
	b, most := &f.batch, min(row.BatchRows, max(1, filterCells/max(1, len(f.plan.Inputs))))
	for c := range b.Cols {
		b.Cols[c], b.Kinds[c] = b.Cols[c][:0], b.Kinds[c][:0]
	}
	f.values, b.Rows = f.values[:0], rows[:0]
	for size := 0; b.Len() < min(len(rows), most); {
		line := rows[b.Len()]
		size += len(line)
		if size > row.BatchBytes && b.Len() > 0 {
			break
		}
		if size > row.BatchBytes {
			f.hadLong = true
			if err := f.stage.long.Permit(); err != nil {
				return err
			}
		}
		if err := f.addValues(line, size > row.BatchBytes); err != nil {
			return f.blame(line, err)
		}
		b.Rows = rows[:b.Len()+1]
	}
	return nil
}

func (f *Filter) addValues(line []byte, isLong bool) error {
	b := &f.batch
	switch {
	case len(b.Cols) == 0:
		return nil
	case f.counted:
		count, rest, _ := bytes.Cut(line, []byte{'\t'})
		for c, input := range f.plan.Inputs {
			b.Cols[c] = append(b.Cols[c], [2][]byte{count, rest}[input.Column])
		}
		return nil
	}
	values, kinds, err := f.projector.Cells(line)
	if err != nil {
		return err
	}
	for c := range b.Cols {
		value := values[c]
		if value != nil && !isLong {
			f.values = append(f.values, value...)
			value = f.values[len(f.values)-len(value):]
		}
		b.Cols[c], b.Kinds[c] = append(b.Cols[c], value), append(b.Kinds[c], kinds[c])
	}
	return nil
}
