// Package window is the work of xagg --window: it writes every row, with results that come from the rows of its group.
//
//	read -> records -> sort -> groups on a tape -> evaluate -> [sort by position] -> write
//
// A record is a row with the values that the operations need (record.go), so nothing is parsed or can be refused
// after the sort. The records of a group go on a spool.Tape (reduce.go). The evaluator reads that with one cursor for
// the current row, and one for each distance at which an operation needs another (evaluate.go). Results of the
// whole group take a pass of their own before that (totals.go).
package window

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/spool"
)

// The stages, besides reading and writing, and the phases.
const (
	packStage    = "pack"
	sortStage    = "sort"
	windowStage  = "window"
	reorderStage = "reorder"

	sortPhase    = "read and sort"
	mergePhase   = "merge"
	streamPhase  = "read and compute"
	reorderPhase = "reorder"
)

// An operator is one run of xagg --window.
type operator struct {
	options Options
	job     *pipeline.Job
	in      *source.Input
	out     *sink.Output
	*query

	// grouped says that the input is in the order of the groups. Otherwise a row's key is that of its group and then
	// that of --order-by, and the job sorts by it, unless the input records that order.
	grouped  bool
	sorts    bool
	reorders bool // a second sort puts the rows back in input order
}

// New returns the operator for the options.
func New(options Options) pipeline.Operator { return &operator{options: options} }

func (w *operator) Input() ([]string, source.Options, error) {
	return w.options.Files, w.options.inputOptions(), w.options.check()
}

func (w *operator) Open(j *pipeline.Job) (_ []mem.Phase, err error) {
	w.job = j
	o := &w.options
	if _, o.Input, err = w.Input(); err != nil {
		return nil, err
	}
	if _, err := j.OpenRuns(o.identity()); err != nil {
		return nil, err
	}
	if w.in, err = j.OpenInput(pipeline.Read, o.Files, o.Input); err != nil {
		return nil, err
	}
	if w.query, err = newQuery(o, w.in); err != nil {
		return nil, err
	}
	w.choosePath()
	if err := w.describeResults(asTable(w.in.Schema())); err != nil {
		return nil, err
	}
	if err := w.in.Select(w.request()); err != nil {
		return nil, err
	}
	w.from.Numbers, w.schema.Numbers = w.in.Schema().Numbers, w.in.Schema().Numbers // Select has settled them
	if !w.grouped && !w.sorts {
		w.in.RelyOnOrder()
	}
	if err := w.openOutput(); err != nil {
		return nil, err
	}
	return w.phases(), nil
}

// asTable gives plain lines their one column.
func asTable(schema text.Schema) text.Schema {
	if schema.Dialect.Format == text.Lines {
		schema.Columns = []text.Column{{Name: "line"}}
	}
	return schema
}

func (w *operator) choosePath() {
	keys := slices.Concat(w.by, w.orderBy)
	keepsRuns := w.job.Env.KeepRuns != "" || w.job.Env.Checkpoint != ""
	w.grouped = w.options.Sorted || len(keys) == 0 && !keepsRuns
	w.sorts = !w.grouped && (keepsRuns || !w.in.RecordsOrder(keys))
	w.reorders = w.options.KeepOrder && (w.sorts && len(keys) > 0 || w.sortsGroups())
	w.shape.positions = w.reorders
	w.shape.orders = w.shape.orders || w.sortsGroups()
}

// sortsGroups reports whether each group's rows have to be put in the order of --order-by.
func (w *operator) sortsGroups() bool { return w.grouped && len(w.orderBy) > 0 }

// sortKeys returns the lists of keys that come before those of the records in a batch.
func (w *operator) sortKeys() [][]key.Spec {
	lists := [][]key.Spec{slices.Concat(w.by, w.orderBy)}
	if w.grouped {
		lists = [][]key.Spec{w.by, w.orderBy}
	}
	return slices.DeleteFunc(lists, func(specs []key.Spec) bool { return len(specs) == 0 })
}

func (w *operator) request() source.Request {
	r := source.Request{
		Keys: w.sortKeys(), Values: w.shape.values, Numbers: w.shape.numbers, ExplainNumber: w.explainNumber,
		Ordered: w.orderBy, Extremes: w.extremes, GroupParts: len(w.by), Numeric: w.compared(),
	}
	output := w.options.Output
	r.Present = slices.DeleteFunc(slices.Concat(output.Having.Columns(), output.Columns.Named()), w.isResult)
	for _, spec := range w.shape.keys {
		r.Keys = append(r.Keys, []key.Spec{spec})
	}
	if !w.sorts && (!w.grouped || len(w.by) > 0) {
		r.Check = source.Ascending
	}
	return r
}

func (w *operator) openOutput() (err error) {
	o := &w.options
	schema := w.schema
	schema.Order, schema.Unique = nil, false
	if !w.reorders {
		o.Output.BuildsRows = w.rowLimits()
		schema.Order = w.in.Order()[:len(w.by)]
	}
	w.out, err = w.job.OpenOutput(pipeline.Write, func(env *job.Env) (*sink.Output, error) { return sink.Open(env, o.Output, schema) })
	return err
}

func (w *operator) Describe(*pipeline.Job) []job.Stage {
	by := "all rows as one group"
	if len(w.by) > 0 {
		by = "by " + join(w.by)
	}
	if len(w.orderBy) > 0 {
		by += ", then by " + join(w.orderBy)
	}
	read := job.Stage{Name: pipeline.Read, Kind: job.Streaming, Detail: "cut into rows, pick the columns"}
	compute := job.Stage{Name: windowStage, Kind: job.Streaming, Detail: join(w.ops)}
	write := job.Stage{Name: pipeline.Write, Kind: job.Streaming, Detail: "rows by key, then in order"}
	if len(w.totals) > 0 || w.sortsGroups() {
		compute.Kind = job.SemiBlocking
	}
	var stages []job.Stage
	if w.sorts {
		stages = append(stages,
			job.Stage{Name: packStage, Kind: job.Streaming, Detail: "put the values in use before each row"},
			job.Stage{Name: sortStage, Kind: job.FullBlocking, Detail: by, Sort: new(mergesort.NewPlan(w.recordSortConfig()))})
	} else {
		compute.Detail = by + ": " + compute.Detail
	}
	if w.options.Sorted {
		read.Detail += ", check the order"
	}
	if w.options.KeepOrder {
		write.Detail = "rows in input order"
	}
	if w.reorders {
		stages = append(stages, job.Stage{Name: reorderStage, Kind: job.FullBlocking, Detail: "by place in the input", Sort: new(mergesort.NewPlan(w.reorderConfig()))})
	}
	return append(stages, read, compute, write)
}

func join[T fmt.Stringer](items []T) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = item.String()
	}
	return strings.Join(words, ",")
}

func (w *operator) Run(j *pipeline.Job) error {
	w.makeLayouts(w.from.Numbers, j.Plan().MaxRow)
	if w.sorts {
		return w.sortAndCompute()
	}
	err := w.stream()
	if errors.Is(err, job.ErrDisorder) && w.options.Sorted {
		return fmt.Errorf("%w; leave out --sorted, or sort with xsort and the same keys", err)
	}
	return err
}

func (w *operator) stream() error {
	if err := w.job.Enter(streamPhase, w.in.Size()); err != nil {
		return err
	}
	grant := w.job.Grant(streamPhase, windowStage)
	return w.compute(grant, func(groups *pipeline.GroupStream[records]) error {
		packers := w.newPackers(grant)
		err := groups.FromInput(w.in, func(worker int, from *source.Batch, b *recordBatch) error { return packers[worker].prepare(from, b) })
		if err != nil {
			return err
		}
		return w.in.Finish()
	})
}

func (w *operator) sortAndCompute() error {
	if err := w.job.Enter(sortPhase, w.in.Size()); err != nil {
		return err
	}
	packers := w.newPackers(w.job.Grant(sortPhase, packStage))
	sorter, err := w.job.SortInput(w.in, w.recordSortConfig(), func(worker int) pipeline.AddFunc { return packers[worker].add })
	if err != nil {
		return err
	}
	if err := w.job.Enter(mergePhase, 0); err != nil {
		return err
	}
	grant := w.job.Grant(mergePhase, windowStage)
	return w.compute(grant, func(groups *pipeline.GroupStream[records]) error {
		defer sorter.Close()
		cutters := make([]*groupCutter, grant.Workers)
		for i := range mem.Apart(len(cutters)) {
			cutters[i] = w.newGroupCutter()
		}
		return groups.FromMerge(sorter, len(w.orderBy) == 0, func(worker int, keys, payloads [][]byte, b *recordBatch) {
			b.Keys, b.Rows = cutters[worker].cut(keys), payloads
		})
	})
}

// A feed gives all records to a stream of groups.
type feed func(*pipeline.GroupStream[records]) error

// compute writes each row with its results, in the order of the groups or through the sort that restores the input order.
func (w *operator) compute(grant mem.Grant, feed feed) error {
	longRows := grant.Scope.Child("long rows", grant.RowMemory+w.longRowSlack())
	codec := spool.NewCodec(w.job.Env)
	produce := func(newOutlet func() *pipeline.RowOutlet) error {
		groups, err := pipeline.NewGroupStream(pipeline.GroupConfig[records, *pipeline.RowOutlet]{
			Workers: grant.Workers, LongRows: longRows, NewOutlet: newOutlet,
			NewReducer: func(role pipeline.Role, out *pipeline.RowOutlet, permit func() error) (pipeline.Reducer[records], error) {
				room := w.roomOf(role, grant)
				room.LongRows, room.Codec, room.Permit = longRows, codec, permit
				return w.newReducer(role, out, room)
			},
		})
		if err != nil {
			return err
		}
		defer groups.Close()
		if err := feed(groups); err != nil {
			return err
		}
		return groups.End(false)
	}
	if !w.reorders {
		return pipeline.WriteInTurn(w.out, produce)
	}
	return w.job.WriteInInputOrder(pipeline.Reorder{Config: w.reorderConfig(), Phase: reorderPhase, Out: w.out, LongRows: longRows}, produce)
}

func (w *operator) recordSortConfig() mergesort.Config {
	config := w.sortConfig(sortStage, sortPhase, mergePhase)
	schema := w.in.Schema()
	schema.Order = w.in.Order()
	if len(w.sortKeys()) == 0 {
		schema.Order = nil
	}
	config.Header = schema.RawHeader()
	config.Header.Payload = rawfile.PayloadBytes
	if !w.reorders {
		// A row with its results is seldom half as long again as its record.
		config.RangeLimit = w.out.BufferSize(w.job.Grant(mergePhase, pipeline.Write)) / 3 * 2
	}
	return config
}

func (w *operator) reorderConfig() mergesort.Config {
	return w.sortConfig(reorderStage, w.computePhase(), reorderPhase)
}

// sortConfig returns the settings of a stage's sort, which takes rows in one phase and merges them in another.
func (w *operator) sortConfig(stage, addPhase, mergePhase string) mergesort.Config {
	adding, merging := w.job.Grant(addPhase, stage), w.job.Grant(mergePhase, stage)
	adding.Memory = min(adding.Memory, merging.Memory)
	config := w.job.SortConfig(adding, merging)
	config.InputSize, config.InputRows = w.in.TextSize(), w.in.Rows()
	return config
}
