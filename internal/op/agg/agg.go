// Package agg is the work of xagg: a row of results for each group, or some of each group's rows.
//
// Both kinds end in a pipeline.GroupStream, which takes groups in key order. Sorted input feeds it directly.
// Other input is first reduced in hash tables, and what is left of it, states or rows, is sorted.
//
//	                 results          whole rows
//	plan and run     results.go       rows.go
//	before the sort  hash.go          filter.go
//	for each group   combine.go       choose.go
package agg

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/aggregate/state"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/source"
)

// The stages, besides reading and writing, and the phases.
const (
	hashStageName   = "hash"
	filterStageName = "filter"
	sortStage       = "sort"
	groupStage      = "group"
	chooseStage     = "choose"
	reorderStage    = "reorder"

	hashPhase    = "read and hash"
	sortPhase    = "read and sort"
	groupPhase   = "read and group"
	choosePhase  = "read and choose"
	mergePhase   = "merge"
	reorderPhase = "reorder"
)

// New returns the operator for the options.
func New(options Options) pipeline.Operator { return &operator{query: query{options: options}} }

// An operator is one run of xagg.
type operator struct {
	query
	kind kind
}

// A kind is what differs between results and whole rows.
type kind interface {
	phases() []mem.Phase
	// stages describes the work between reading and writing.
	stages() []job.Stage
	run() error
}

// A query is what both kinds work with.
type query struct {
	options Options
	job     *pipeline.Job
	in      *source.Input
	out     *sink.Output
}

func (o *operator) Input() ([]string, source.Options, error) {
	return o.options.Files, o.options.inputOptions(), o.options.check()
}

func (o *operator) Open(j *pipeline.Job) (_ []mem.Phase, err error) {
	o.job = j
	if _, o.options.Input, err = o.Input(); err != nil {
		return nil, err
	}
	if _, err := j.OpenRuns(o.options.identity()); err != nil {
		return nil, err
	}
	if o.in, err = j.OpenInput(pipeline.Read, o.options.Files, o.options.Input); err != nil {
		return nil, err
	}
	if o.options.wantsRows() && !o.choosesKeys() {
		o.kind, err = openRows(&o.query)
	} else {
		o.kind, err = openResults(&o.query)
	}
	if err != nil {
		return nil, err
	}
	return o.kind.phases(), nil
}

// choosesKeys reports whether the rows that are wanted are lines, each once and in order. They are then the keys
// of their groups, which a job of results finds faster than one that has to keep rows in their order.
func (q *query) choosesKeys() bool {
	o := &q.options
	plain := !o.Sorted && !o.KeepOrder && !q.keepsRuns() && len(o.Input.Steps) == 0 && o.Output.Columns.All()
	return plain && o.wantsRows() && o.rowIsKey() && o.Choice != Repeated && q.in.Schema().Dialect.Format == text.Lines
}

func (o *operator) Describe(*pipeline.Job) []job.Stage {
	read := job.Stage{Name: pipeline.Read, Kind: job.Streaming, Detail: "cut into rows, pick the columns"}
	if o.options.Sorted {
		read.Detail += ", check the order"
	}
	write := job.Stage{Name: pipeline.Write, Kind: job.Streaming, Detail: "groups in key order"}
	if o.options.KeepOrder {
		write.Detail = "rows in input order"
	}
	return append(o.kind.stages(), read, write)
}

func (o *operator) Run(*pipeline.Job) error {
	err := o.kind.run()
	if errors.Is(err, job.ErrDisorder) && o.options.Sorted {
		return fmt.Errorf("%w; leave out --sorted, or sort with xsort and the same keys", err)
	}
	return err
}

func (q *query) openOutput(schema text.Schema) (err error) {
	q.out, err = q.job.OpenOutput(pipeline.Write, func(env *job.Env) (*sink.Output, error) { return sink.Open(env, q.options.Output, schema) })
	return err
}

// sortConfig returns the settings of a stage's sort, which takes rows in one phase and merges them in another.
func (q *query) sortConfig(adding, merging mem.Grant) mergesort.Config {
	adding.Memory = min(adding.Memory, merging.Memory)
	config := q.job.SortConfig(adding, merging)
	config.InputSize, config.InputRows = q.in.TextSize(), q.in.Rows()
	return config
}

// writerBuffer returns the bytes that a worker can write in a phase without waiting for its turn.
func (q *query) writerBuffer(phase string) int {
	return q.out.BufferSize(q.job.Grant(phase, pipeline.Write))
}

// keepsRuns reports whether runs were asked for, which a job that could stream then makes all the same.
func (q *query) keepsRuns() bool { return q.job.Env.KeepRuns != "" || q.job.Env.Checkpoint != "" }

// firstStates returns the header of the first input that is known to hold states, or nil.
func (q *query) firstStates() *rawfile.Header {
	headers := q.in.Opaque()
	if i := slices.IndexFunc(headers, func(h *rawfile.Header) bool { return h != nil }); i >= 0 {
		return headers[i]
	}
	return nil
}

// lateMark reports whether groups may leave before a value has shown the decimal mark. They may if the output
// neither records the mark nor converts numbers.
func (q *query) lateMark() bool {
	o, d := &q.options, q.in.Schema().Dialect
	return o.Sorted && d.Sep == ';' && o.Output.To == format.Unknown && !o.Output.Raw() && o.Output.Dialect(d) == d && q.firstStates() == nil &&
		len(o.Output.Having) == 0
}

// resolve returns specs with their declared types, and with the names that their columns have in every job.
func (q *query) resolve(specs []key.Spec) ([]key.Spec, error) {
	for _, spec := range specs {
		if _, err := q.in.Column(spec.Column); err != nil { // this error names the input
			return nil, err
		}
	}
	resolved, _, err := q.in.Resolver().ResolveAll(specs)
	return resolved, err
}

// groupBy returns what the groups' keys are made of, given the columns that are named for them.
func (q *query) groupBy(by []key.Spec) (g state.Grouping, err error) {
	schema := q.in.Schema()
	g.JSON = schema.Dialect.Format == text.JSONLines
	switch {
	case len(by) > 0 || !q.options.rowIsKey():
		g.Specs, err = q.resolve(by)
	case schema.Dialect.Format == text.Lines || g.JSON:
		g.RowIsKey = true
	case schema.Ragged:
		err = errors.New("rows of different widths cannot be compared column by column; name the key with --by, or compare them as --lines")
	case !q.options.wantsRows(): // only results show the key's columns
		g.Specs = q.in.Resolver().EveryColumn(key.Spec{})
	}
	return g, err
}

// keyRequest returns what to ask the input for, to get the keys of a grouping.
func (q *query) keyRequest(g state.Grouping) []key.Spec {
	if q.options.rowIsKey() {
		return nil
	}
	return g.Specs
}

// inputIsSorted reports whether the input is a raw file that records an order in which the job can stream.
// Before Select that takes specs, and after it none mean those of Batch.Keys[0].
func (q *query) inputIsSorted(specs []key.Spec) bool {
	// A pipe of states is as likely to be several files in a row, which are not in order.
	pipedStates := q.in.Size() == 0 && q.in.Opaque()[0] != nil
	return !q.keepsRuns() && !pipedStates && q.in.RecordsOrder(specs)
}

// describeKey words a grouping for a plan.
func (q *query) describeKey(g state.Grouping) string {
	switch {
	case q.options.rowIsKey():
		return "by the whole row"
	case len(g.Specs) == 0:
		return "all rows as one group"
	}
	return "by " + joinSpecs(g.Specs)
}

func joinSpecs(specs []key.Spec) string {
	words := make([]string, len(specs))
	for i, spec := range specs {
		words[i] = spec.String()
	}
	return strings.Join(words, ",")
}
