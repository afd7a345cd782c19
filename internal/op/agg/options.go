package agg

import (
	"errors"
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/aggregate/state"
	"github.com/xsort/xsort/internal/checkpoint"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/source"
)

// A Choice says which rows of a group are wanted.
type Choice uint8

// The choices.
const (
	NoRows   Choice = iota // results are wanted instead
	Distinct               // the first
	Head                   // the first N
	Tail                   // the last N
	Repeated               // all, if there are several
	Unique                 // the only one
)

// Options describe one job.
type Options struct {
	By     []key.Spec
	Sorted bool

	Ops []state.Op
	// Count counts each key or, with no By, each different row. With Repeated or Unique, it leaves out the other groups.
	Count   bool
	Partial bool
	ListSep string
	Round   int // decimals, or -1

	Choice    Choice
	N         int64
	OrderBy   []key.Spec
	KeepOrder bool

	Files  []string
	Input  source.Options
	Output sink.Options
}

// wantsRows reports whether the output is rows of the input.
func (o *Options) wantsRows() bool { return o.Choice != NoRows && !o.Count }

// rowIsKey reports whether equal rows are a group.
func (o *Options) rowIsKey() bool {
	return len(o.By) == 0 && (o.Count || o.Choice == Distinct || o.Choice == Repeated || o.Choice == Unique)
}

func (o *Options) check() error {
	switch {
	case len(o.By)+len(o.Ops) == 0 && !o.Count && o.Choice == NoRows:
		return errors.New("nothing to do; give --by, -a, --window, --count or --distinct, or see --help")
	case len(o.Ops) > 0 && o.Count:
		return errors.New("--count does not go with -a; add count to the operations")
	case len(o.Ops) > 0 && o.Choice != NoRows:
		return errors.New("-a gives results, and --distinct, --head, --tail, --repeated and --unique give whole rows; choose one kind")
	case o.Count && o.Choice != NoRows && o.Choice != Repeated && o.Choice != Unique:
		return errors.New("--count does not go with --distinct, --head or --tail; alone, it lists each key once")
	case o.Partial && o.Choice != NoRows:
		return errors.New("--partial stores the states of -a and --count, and cannot choose rows or groups; choose in the last step")
	case o.Partial && (len(o.Output.Having) > 0 || !o.Output.Columns.All()):
		return errors.New("--having, --select and --drop are for results, and --partial stores states; give them in the last step")
	case o.Partial && o.Output.To == format.Unknown && o.Output.NamesText():
		return errors.New("--partial writes a raw file, and the name after -o is that of a text file; end it in .raw")
	case o.Partial && o.Output.To != format.Unknown && o.Output.To != format.Raw:
		return fmt.Errorf("--partial writes a raw file, not %s; leave out --to, and see the states with rawcat", o.Output.To)
	case !o.wantsRows() && len(o.OrderBy) > 0:
		return errors.New("--order-by goes with --window, --head, --tail, --distinct, --repeated or --unique; for results use argmin:BY:COLUMN or argmax, or xsort first")
	case !o.wantsRows() && o.KeepOrder:
		return errors.New("--keep-order goes with --window, --head, --tail, --distinct, --repeated or --unique; results are in key order")
	case len(o.OrderBy) > 0 && o.rowIsKey():
		return errors.New("--order-by needs --by, since equal rows have no order")
	case o.Input.Part.N > 0 && o.wantsRows() && (o.KeepOrder || len(o.By) == 0 && !o.rowIsKey()):
		return errors.New("--part cuts by key, so it needs --by and does not go with --keep-order")
	}
	return nil
}

func (o *Options) columns() (names []string) {
	specs := slices.Concat(o.By, o.OrderBy)
	for _, op := range o.Ops {
		specs = append(specs, op.Columns...)
	}
	for _, spec := range specs {
		names = append(names, spec.Column)
	}
	return names
}

// identity names all that decides what the runs hold.
func (o *Options) identity() checkpoint.Job {
	work := []string{"xagg", fmt.Sprint(state.Version, o.Count, o.Choice, o.N, o.KeepOrder, len(o.By))}
	for _, spec := range slices.Concat(o.By, o.OrderBy) {
		work = append(work, spec.String(), spec.Version())
	}
	for _, op := range o.Ops {
		work = append(work, op.String())
	}
	return checkpoint.Job{Files: o.Files, Input: o.Input, Output: o.Output.Path, Work: append(work, o.Output.Choices()...)}
}

// inputOptions returns how the job opens its input.
func (o *Options) inputOptions() source.Options {
	in := o.Input
	in.Columns, in.Opaque = o.columns(), !o.wantsRows()
	if o.wantsRows() {
		in.Columns = append(in.Columns, o.Output.Columns.Named()...)
	}
	in.ListFields = in.ListFields && o.wantsRows()
	in.LinesCheck = max(in.LinesCheck, source.LinesUnlikeTable)
	if len(o.Ops) > 0 {
		in.LinesCheck = source.NoLines
	}
	return in
}
