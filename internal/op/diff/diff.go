// Package diff is the work of xdiff: it compares two snapshots of a table, or applies changes to one.
//
// Each row of both inputs becomes a record: its bytes as they were read, after a tag that has its side and its line
// (record.go). One sort, or under --sorted one merge, brings the records of a key together, and a reducer settles
// that group: by key in keyed.go, and by whole rows in repeats.go. Rows of one layout whose bytes are equal are never
// parsed again. The others are cut into cells (cells.go), compared (compare.go) and written (render.go).
package diff

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/source"
)

// An Input is one of the two tables.
type Input struct {
	Name    string
	Options source.Options
}

// Options describe one job.
type Options struct {
	// New holds the changes under Apply.
	Old, New Input
	Output   sink.Options

	On     []key.Spec // none compares whole rows
	Ignore []string

	Apply, WithOld, Sorted, Union bool
}

func (o *Options) check() error {
	pieces := o.New.Options
	switch {
	case o.Old.Name == "-" && o.New.Name == "-":
		return errors.New("only one of the two inputs can be stdin")
	case o.WithOld && o.Apply:
		return errors.New("--with-old adds rows to the changes, and --apply writes a snapshot; choose one")
	case o.WithOld && len(o.On) == 0:
		return errors.New("--with-old is about updates, and without keys there are none; give --on")
	case pieces.Shard.N > 0 || pieces.ByteRange.Given:
		return errors.New("a stretch of one input has other keys than that of the other; sort both into raw files, and use --part")
	}
	return nil
}

// Counts say how many rows a job found of each kind.
type Counts struct{ Inserted, Updated, Deleted, Unchanged int64 }

// Differs reports whether any row has changed.
func (c Counts) Differs() bool { return c.Inserted+c.Updated+c.Deleted > 0 }

func (c Counts) plus(d Counts) Counts {
	return Counts{c.Inserted + d.Inserted, c.Updated + d.Updated, c.Deleted + d.Deleted, c.Unchanged + d.Unchanged}
}

func (c Counts) String() string {
	return fmt.Sprintf("%d inserted, %d updated, %d deleted, %d unchanged", c.Inserted, c.Updated, c.Deleted, c.Unchanged)
}

// An Operator is one run of xdiff.
type Operator struct {
	options Options
	job     *pipeline.Job
	table   *table
	result  *result
	out     *sink.Output
	counts  Counts
}

// New returns the operator for the options.
func New(options Options) *Operator { return &Operator{options: options} }

// Counts returns what the job has found.
func (op *Operator) Counts() Counts { return op.counts }

// Open implements pipeline.Operator.
func (op *Operator) Open(j *pipeline.Job) (_ []mem.Phase, err error) {
	op.job = j
	if err := op.options.check(); err != nil {
		return nil, err
	}
	if j.Env.KeepRuns != "" {
		return nil, errors.New("the runs of a diff mix the rows of two tables, so --keep-runs has nothing to keep; use xsort --keep-runs")
	}
	if op.table, err = openTable(j, op.options); err != nil {
		return nil, err
	}
	if op.result, err = newResult(op.table, op.options.Output); err != nil {
		return nil, err
	}
	if op.options.Apply {
		op.options.Output.Supersedes = op.options.Old.Name
	}
	op.out, err = j.OpenOutput(pipeline.Write, func(env *job.Env) (*sink.Output, error) {
		return sink.Open(env, op.options.Output, op.result.schema)
	})
	if err != nil {
		return nil, err
	}
	j.OnCommit(func() { j.Env.Notice("%s", op.counts) })
	return op.phases(), nil
}

// Run implements pipeline.Operator.
func (op *Operator) Run(*pipeline.Job) error {
	if stray := op.table.stray; stray != nil {
		if err := op.job.Enter(op.readPhase(stray.side), 0); err != nil {
			return err
		}
		return stray.locate()
	}
	if op.options.Sorted {
		return cmp.Or(op.mergeSorted(), op.table.checkCurrencies())
	}
	sorter, err := op.sort()
	if err != nil {
		return err
	}
	if err := op.table.checkCurrencies(); err != nil {
		return err
	}
	if err := op.job.Enter(mergePhase, 0); err != nil {
		return err
	}
	return op.merge(sorter, &faults{out: op.out})
}

// sort reads OLD and then NEW into one sort.
func (op *Operator) sort() (_ *mergesort.Sorter, err error) {
	var stage *pipeline.UnorderedSort
	for _, s := range op.table.sides {
		phase := op.readPhase(s)
		if err := op.job.Enter(phase, s.in.Size()); err != nil {
			return nil, err
		}
		if stage == nil {
			if stage, err = op.job.NewUnorderedSort(op.sortConfig()); err != nil {
				return nil, err
			}
		}
		grant := op.job.Grant(phase, recordStage)
		if err := stage.Read(s.in, func() pipeline.AddFunc { return newRecordEncoder(s, grant).addTo }); err != nil {
			return nil, err
		}
	}
	return stage.End()
}
