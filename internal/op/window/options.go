package window

import (
	"errors"
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/checkpoint"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/source"
)

// Options describe one job.
type Options struct {
	By, OrderBy []key.Spec
	Ops         []Op
	// Sorted says that the input is in the order of By.
	Sorted    bool
	KeepOrder bool
	ListSep   string
	Round     int // decimals, or -1

	Files  []string
	Input  source.Options
	Output sink.Options
}

func (o *Options) check() error {
	if o.Input.Part.N > 0 && (o.KeepOrder || len(o.By) == 0) {
		return errors.New("--part cuts by key, so it needs --by and does not go with --keep-order")
	}
	return nil
}

// specs returns every column that the options name.
func (o *Options) specs() []key.Spec {
	specs := slices.Concat(o.By, o.OrderBy)
	for _, op := range o.Ops {
		specs = append(specs, op.Columns...)
	}
	return specs
}

// identity names all that decides what the runs hold.
func (o *Options) identity() checkpoint.Job {
	work := []string{"window", fmt.Sprint(recordVersion, o.KeepOrder, len(o.By), len(o.OrderBy))}
	for _, spec := range o.specs() {
		work = append(work, spec.String(), spec.Version())
	}
	for _, op := range o.Ops {
		work = append(work, op.Name, op.String())
	}
	return checkpoint.Job{Files: o.Files, Input: o.Input, Output: o.Output.Path, Work: work}
}

// inputOptions returns how the job opens its input.
func (o *Options) inputOptions() source.Options {
	in := o.Input
	for _, spec := range o.specs() {
		in.Columns = append(in.Columns, spec.Column)
	}
	isResult := func(name string) bool {
		return slices.ContainsFunc(o.Ops, func(op Op) bool { return op.ResultName() == name })
	}
	in.Columns = append(in.Columns, slices.DeleteFunc(o.Output.Columns.Named(), isResult)...)
	in.LinesCheck = source.NoLines
	// The results' names are to differ from those of the rows' fields, but a stream should not wait to learn those.
	in.ListFields = in.ListFields || !o.Sorted
	return in
}
