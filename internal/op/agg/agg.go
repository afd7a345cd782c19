// Package agg is the work of xagg: a row of results for each group, or some of each group's rows.
//
// Both kinds end in the same stream of groups in key order (see stream.go). Sorted input is that
// stream already. Other input is first reduced in a hash table on each worker, and what is left of it,
// states or rows, is put in order by mergesort.
package agg

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/xsort/xsort/internal/checkpoint"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/op/agg/state"
	"github.com/xsort/xsort/internal/rawfile"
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
		return errors.New("nothing to do; give --by, -a, --count or --distinct, or see --help")
	case len(o.Ops) > 0 && o.Count:
		return errors.New("--count does not go with -a; add count to the operations")
	case len(o.Ops) > 0 && o.Choice != NoRows:
		return errors.New("-a gives results, and --distinct, --head, --tail, --repeated and --unique give whole rows; choose one kind")
	case o.Count && o.Choice != NoRows && o.Choice != Repeated && o.Choice != Unique:
		return errors.New("--count does not go with --distinct, --head or --tail; alone, it lists each key once")
	case o.Partial && o.Choice != NoRows:
		return errors.New("--partial stores the states of -a and --count, and cannot choose rows or groups; choose in the last step")
	case o.Partial && o.Output.To == format.Unknown && o.Output.NamesText():
		return errors.New("--partial writes a raw file, and the name after -o is that of a text file; end it in .raw")
	case o.Partial && o.Output.To != format.Unknown && o.Output.To != format.Raw:
		return fmt.Errorf("--partial writes a raw file, not %s; leave out --to, and see the states with rawcat", o.Output.To)
	case !o.wantsRows() && len(o.OrderBy) > 0:
		return errors.New("--order-by goes with --head, --tail, --distinct, --repeated or --unique; for results use argmin:BY:COLUMN or argmax, or xsort first")
	case !o.wantsRows() && o.KeepOrder:
		return errors.New("--keep-order goes with --head, --tail, --distinct, --repeated or --unique; results are in key order")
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
	return checkpoint.Job{Files: o.Files, Input: o.Input, Output: o.Output.Path, Work: work}
}

// A Job is a run of xagg that is ready.
type Job struct {
	env     *job.Env
	options Options
	in      *source.Input
	out     *sink.Output
	runs    *checkpoint.Runs
	streams bool // the input is in key order
	work    work
	release func() // what the work has charged
}

// work is what differs between results and whole rows.
type work interface {
	// stages describes the work between reading and writing.
	stages() []job.Stage
	run() error
}

// Open reads the head of the input and checks the options against it. Close the job afterwards.
func Open(env *job.Env, options Options) (_ *Job, err error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	options.Input.Columns = options.columns()
	options.Input.Opaque = !options.wantsRows()
	options.Input.LinesCheck = max(options.Input.LinesCheck, source.LinesUnlikeTable)
	if len(options.Ops) > 0 {
		options.Input.LinesCheck = source.NoLines
	}
	options.Input.ListFields = options.Input.ListFields && options.wantsRows()
	j := &Job{env: env, options: options}
	defer func() {
		if err != nil {
			j.Close()
		}
	}()
	if j.runs, err = checkpoint.Open(env, options.identity()); err != nil {
		return nil, err
	}
	if j.in, err = source.Open(env, options.Files, options.Input); err != nil {
		return nil, err
	}
	if options.wantsRows() {
		j.work, err = j.planRows()
	} else {
		j.work, err = j.planResults()
	}
	return j, err
}

// Close frees the job. Unless Run succeeded, the output stays as it was.
func (j *Job) Close() {
	if j.out != nil {
		j.out.Abort()
	}
	if j.in != nil {
		j.in.Close()
	}
	if j.release != nil {
		j.release()
	}
	j.runs.Close()
}

// InputSize returns the bytes of the input, or 0 if that is unknown.
func (j *Job) InputSize() int64 { return j.in.Size() }

// Stages returns the plan. It may read some of the input, so the job cannot run afterwards.
func (j *Job) Stages() []job.Stage {
	read := job.Stage{Name: "read", Kind: job.Streaming, Detail: "cut into rows, pick the columns", Memory: j.in.Memory()}
	if j.options.Sorted {
		read.Detail += ", check the order"
	}
	write := job.Stage{Name: "write", Kind: job.Streaming, Detail: "groups in key order", Memory: j.out.Memory()}
	if j.options.KeepOrder {
		write.Detail = "rows in input order"
	}
	return append(append([]job.Stage{read}, j.work.stages()...), write)
}

// Run does the job.
func (j *Job) Run() error {
	if j.runs.Committed() {
		return j.runs.Remove()
	}
	if err := j.work.run(); errors.Is(err, job.ErrDisorder) && j.options.Sorted {
		return fmt.Errorf("%w; leave out --sorted, or sort with xsort and the same keys", err)
	} else if err != nil {
		return err
	}
	j.env.Meter.Begin("commit", 0)
	return j.runs.Commit(j.out)
}

// keepsRuns reports whether runs were asked for, which a job that could stream then makes all the same.
func (j *Job) keepsRuns() bool { return j.env.KeepRuns != "" || j.env.Checkpoint != "" }

// lateMark reports whether groups may leave before a value has shown the decimal mark: the output
// neither records that nor converts numbers.
func (j *Job) lateMark() bool {
	o, d := &j.options, j.in.Schema().Dialect
	return o.Sorted && d.Sep == ';' && o.Output.To == format.Unknown && !o.Output.Raw() && o.Output.Dialect(d) == d &&
		!slices.ContainsFunc(j.in.Opaque(), func(h *rawfile.Header) bool { return h != nil })
}

func (j *Job) format() text.Format { return j.in.Schema().Dialect.Format }

// resolve returns a spec with its declared type, and with the one name that its column has in every job.
func (j *Job) resolve(spec key.Spec) (key.Spec, error) {
	index, err := j.in.Column(spec.Column)
	if err != nil || index < 0 {
		return spec, err
	}
	column := j.in.Schema().Columns[index]
	spec.Column = strconv.Itoa(index + 1)
	if again, err := j.in.Column(column.Name); err == nil && again == index && column.Name != "" {
		spec.Column = column.Name
	}
	return spec.WithDefault(column.Type), nil
}

func (j *Job) resolveAll(specs []key.Spec) (resolved []key.Spec, err error) {
	resolved = make([]key.Spec, len(specs))
	for i := 0; i < len(specs) && err == nil; i++ {
		resolved[i], err = j.resolve(specs[i])
	}
	return resolved, err
}

// grouping returns what the groups' keys are made of.
func (j *Job) grouping() (g state.Grouping, err error) {
	g.JSON = j.format() == text.JSONLines
	switch schema := j.in.Schema(); {
	case !j.options.rowIsKey():
		g.Specs, err = j.resolveAll(j.options.By)
	case j.format() != text.Delimited:
		g.RowIsKey = true
	case schema.Ragged:
		err = errors.New("rows of different widths cannot be compared column by column; name the key with --by, or compare them as --lines")
	default:
		g.Specs = allColumns(schema)
	}
	return g, err
}

// allColumns is what resolve gives for each column, in time that grows no faster than their number.
func allColumns(schema text.Schema) (specs []key.Spec) {
	uses := map[string]int{"": 1}
	for _, c := range schema.Columns {
		uses[c.Name]++
	}
	for i, c := range schema.Columns {
		if uses[c.Name] > 1 {
			c.Name = strconv.Itoa(i + 1)
		}
		specs = append(specs, key.Spec{Column: c.Name}.WithDefault(c.Type))
	}
	return specs
}

// keyRequest returns what to ask the input for, to get the keys of a grouping.
func (j *Job) keyRequest(g state.Grouping) []key.Spec {
	if j.options.rowIsKey() {
		return nil
	}
	return g.Specs
}

// recordsOrder reports whether the input is a raw file that records an order, in which the job can
// stream. Before Select that takes specs, and after it none mean those of Batch.Keys[0].
func (j *Job) recordsOrder(specs []key.Spec) bool {
	// A pipe of states is as likely to be several files in a row, which are not in order.
	pipedStates := j.in.Size() == 0 && j.in.Opaque()[0] != nil
	if j.keepsRuns() || pipedStates || !j.in.RecordsOrder(specs) {
		return false
	}
	j.in.RelyOnOrder()
	return true
}

// describeKey words a grouping for a plan.
func (j *Job) describeKey(g state.Grouping) string {
	switch {
	case j.options.rowIsKey():
		return "by the whole row"
	case len(g.Specs) == 0:
		return "all rows as one group"
	}
	return "by " + joinSpecs(g.Specs)
}

func joinSpecs(specs []key.Spec) (list string) {
	for i, spec := range specs {
		if i > 0 {
			list += ","
		}
		list += spec.String()
	}
	return list
}

// positions numbers a batch's rows in input order. Every row moves the input's position on by one at least.
func positions(dst []uint64, b *source.Batch) []uint64 {
	first := b.Pos(0)
	dst = slices.Grow(dst[:0], b.Len())[:b.Len()]
	for i := range dst {
		dst[i] = first + uint64(i)
	}
	return dst
}

// isLong reports whether a batch is a long row, for which only the holder of the turn has room.
func isLong(b *source.Batch) bool { return len(b.Rows[b.Len()-1]) > text.BatchBytes }

func clamp[T int | int64](n, low, high T) T { return max(low, min(n, high)) }
