// Package sort is the work of xsort: it sorts, merges or checks the rows of some inputs.
package sort

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"

	"github.com/xsort/xsort/internal/checkpoint"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/turn"
)

// A Mode is what to do with the input.
type Mode int

// The modes.
const (
	Sort  Mode = iota
	Merge      // each input is in order already
	Check      // only find the first row that is out of order
)

// NoLimit is the Options.Limit that keeps every row.
const NoLimit = -1

// Options describe one job.
type Options struct {
	Mode Mode
	// By orders a table, and Order lines. Order's Reverse, Unique and Locale apply to both.
	By    []key.Spec
	Order key.LineOrder
	// Salted says that Order.Salt was chosen by the user.
	Salted bool
	Limit  int64

	Files  []string
	Input  source.Options
	Output sink.Options
}

// A Job is a sort that is ready to run.
type Job struct {
	env     *job.Env
	options Options
	in      *source.Input
	out     *sink.Output
	runs    *checkpoint.Runs
	layout  layout
	config  mergesort.Config
	share   int64 // of the arena, for the engine
}

// Open reads the head of the input and checks the options against it. Close the job afterwards.
func Open(env *job.Env, options Options) (_ *Job, err error) {
	j := &Job{env: env, options: options}
	defer func() {
		if err != nil {
			j.Close()
		}
	}()
	for _, spec := range options.By {
		j.options.Input.Columns = append(j.options.Input.Columns, spec.Column)
	}
	j.options.Input.SideBySide = options.Mode == Merge
	if j.runs, err = checkpoint.Open(env, options.identity()); err != nil {
		return nil, err
	}
	if !options.Salted {
		j.options.Order.Salt = j.runs.Salt(rand.Uint64())
	}
	if j.in, err = source.Open(env, options.Files, j.options.Input); err != nil {
		return nil, err
	}
	if err := j.in.Select(j.request()); err != nil || options.Mode == Check {
		return j, err
	}
	return j, j.plan()
}

// identity names all that decides what the runs hold.
func (o Options) identity() checkpoint.Job {
	keys := []string{o.Order.String(), o.Order.Version()}
	for _, spec := range o.By {
		keys = append(keys, spec.String(), spec.Version())
	}
	return checkpoint.Job{Files: o.Files, Input: o.Input, Output: o.Output.Path, Work: keys}
}

func (j *Job) isLines() bool { return j.in.Schema().Dialect.Format == text.Lines }

func (j *Job) request() (r source.Request) {
	o := &j.options
	switch {
	case o.Mode == Check && o.Order.Unique:
		r.Check = source.Strict
	case o.Mode == Check, o.Mode == Merge && !j.mergesDisorder():
		r.Check = source.Ascending
	}
	if j.isLines() && len(o.By) == 0 {
		r.Line = &o.Order
		return r
	}
	keys := slices.Clone(o.By)
	for i, spec := range keys {
		keys[i] = o.withGlobals(spec)
	}
	r.Keys, r.OrderedKey = [][]key.Spec{keys}, true
	r.Default = o.withGlobals(key.Spec{})
	return r
}

// withGlobals applies -r and --locale to a table's key.
func (o Options) withGlobals(spec key.Spec) key.Spec {
	spec.Desc = spec.Desc != o.Order.Reverse
	if !spec.Typed() && spec.Locale == "" {
		spec.Locale = o.Order.Locale
	}
	return spec
}

// mergesDisorder reports whether a merge takes lines that are out of order, as GNU sort's does. A raw file
// would claim an order that it lacks.
func (j *Job) mergesDisorder() bool {
	return j.options.Mode == Merge && j.isLines() && !j.options.Output.Raw()
}

// plan opens the output and gives the sort the memory that is left.
func (j *Job) plan() (err error) {
	env, o := j.env, &j.options
	if j.isLines() && len(o.By) == 0 {
		// Stored runs must open in every later release, so their rows do not depend on a key's encoding.
		j.layout = lineLayout(o.Order, env.KeepRuns == "" && env.Checkpoint == "")
	}
	schema := j.in.Schema()
	schema.Order, schema.Unique = j.in.Order(), o.Order.Unique
	o.Output.RowIsKey = j.layout.rowIsKey
	if o.Mode == Merge { // its inputs stay open while it writes
		const engine = 1 << 20
		o.Output.Leave = engine + 2*j.in.CursorMemory()
	}
	if j.out, err = sink.Create(env, o.Output, schema); err != nil {
		return err
	}
	if j.layout.restorer != nil {
		if err := j.out.Reserve(env.MaxRow() + key.LineGrowth); err != nil {
			return err
		}
	}
	j.share = env.Memory.Left() - j.mergeReserve()
	j.config = env.SortConfig(j.share)
	if o.Mode == Sort {
		// The output touches its memory only once the input has given back its own.
		j.config.Memory += min(j.in.Memory(), j.out.Memory())
		j.config.MergeMemory = j.share + j.in.Memory()
	}
	if j.config.Memory < mergesort.MinMemory {
		return fmt.Errorf("%w: reading and writing leave %s for sorting", mem.ErrBudget, mem.FormatSize(j.config.Memory))
	}
	j.config.InputSize, j.config.InputRows = j.in.TextSize(), j.in.Rows()
	j.config.Limit, j.config.Unique = max(o.Limit, 0), o.Order.Unique
	if j.mergesDisorder() && o.Order.Unique { // the writer sees the true keys
		j.config.Unique, j.config.Limit = false, 0
	}
	j.config.Keep, j.config.Header = j.runs.Kept(), schema.RawHeader()
	j.config.Header.RowIsKey = j.layout.rowIsKey
	return nil
}

// Close frees the job. Unless Run succeeded, the output stays as it was.
func (j *Job) Close() {
	if j.out != nil {
		j.out.Abort()
	}
	if j.in != nil {
		j.in.Close()
	}
	j.runs.Close()
}

// InputSize returns the bytes of the input, or 0 if that is unknown.
func (j *Job) InputSize() int64 { return j.in.Size() }

// Run does the job.
func (j *Job) Run() error {
	switch {
	case j.options.Mode == Check:
		return j.check()
	case j.runs.Committed():
		return j.runs.Remove()
	case j.options.Limit == 0 && j.env.KeepRuns == "":
		return j.runs.Commit(j.out.Commit)
	}
	release, err := j.env.Memory.Charge("sort", j.share)
	if err != nil {
		return err
	}
	defer release()
	j.config.OnEvent = j.runs.Watch(j.config.OnEvent)
	s, err := mergesort.New(j.env.Context, j.config)
	if err != nil {
		return err
	}
	defer s.Close()
	if j.options.Mode == Merge {
		err = j.merge(s)
	} else {
		err = j.sort(s)
	}
	if err != nil {
		return err
	}
	j.env.Meter.Begin("commit", 0)
	return j.runs.Commit(j.out.Commit)
}

func (j *Job) check() error {
	j.env.Meter.Begin("check", j.in.Size())
	err := j.in.Each(func(_ int, c *source.Chunk) error {
		return c.Each(func(*source.Batch) error { return nil })
	})
	if err != nil {
		return err
	}
	return j.in.Finish()
}

func (j *Job) sort(s *mergesort.Sorter) error {
	j.env.Meter.Begin("read and sort", j.in.Size())
	if err := j.runs.Resume(j.in); err != nil {
		return err
	}
	var workers turn.Queue
	if err := workers.Run(j.env.Workers, func(int) error { return j.makeRuns(s.NewBuilder(), &workers) }); err != nil {
		return err
	}
	if err := j.in.Finish(); err != nil || j.options.Limit == 0 {
		return err
	}
	j.in.Close()
	s.Grant(j.config.MergeMemory - j.config.Memory)
	return s.Merge(j.newWriters().write)
}

// makeRuns turns chunks into runs until the input ends or another worker fails.
func (j *Job) makeRuns(b *mergesort.Builder, workers *turn.Queue) error {
	reader := j.in.NewReader()
	for workers.Err() == nil {
		buf, err := b.Input()
		if err != nil {
			return err
		}
		c, err := reader.Read(buf)
		if errors.Is(err, io.EOF) {
			return b.Close()
		} else if err != nil {
			return err
		}
		if err := j.makeRun(b, c); err != nil {
			return err
		}
	}
	return nil
}

func (j *Job) makeRun(b *mergesort.Builder, c *source.Chunk) error {
	b.Begin(c.Seq)
	err := c.Each(func(batch *source.Batch) error { return b.AddBatch(batch.Keys[0], j.layout.payloads(batch)) })
	if err != nil {
		return c.Done(err)
	}
	j.runs.Note(c)
	if j.options.Limit != NoLimit {
		// Runs are cut to the limit in input order, so those of a worker that ran ahead would pile up and spill.
		if err = b.Flush(); err == nil {
			err = c.Wait()
		}
		return c.Done(err)
	}
	// The next chunk need not wait for this one to be sorted.
	if err := c.Done(nil); err != nil {
		return err
	}
	return b.Flush()
}
