// Package sort is the work of xsort: it sorts, merges or checks the rows of some inputs.
package sort

import (
	"math/rand/v2"
	"slices"

	"github.com/xsort/xsort/internal/checkpoint"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/key/guard"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/pipeline"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/source"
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

// The stage that does the work, and the phases.
const (
	sortStage  = "sort"
	mergeStage = "merge"
	checkStage = "check"

	sortPhase  = "read and sort"
	mergePhase = "merge"
	checkPhase = "check"
)

// An operator is one run of xsort.
type operator struct {
	options Options
	job     *pipeline.Job
	in      *source.Input
	out     *sink.Output
	payload payloadForm
	schema  text.Schema // of the result
}

// New returns the operator for the options.
func New(options Options) pipeline.Operator { return &operator{options: options} }

func (s *operator) Input() ([]string, source.Options, error) {
	input := s.options.Input
	for _, spec := range s.options.By {
		input.Columns = append(input.Columns, spec.Column)
	}
	input.Columns = append(input.Columns, s.options.Output.Columns.Named()...)
	input.SideBySide = s.options.Mode == Merge
	return s.options.Files, input, nil
}

func (s *operator) Open(j *pipeline.Job) ([]mem.Phase, error) {
	s.job = j
	o := &s.options
	runs, err := j.OpenRuns(o.identity())
	if err != nil {
		return nil, err
	}
	if !o.Salted {
		o.Order.Salt = runs.Salt(rand.Uint64())
	}
	o.By = key.WithSeed(o.By, o.Order.Salt)
	if _, o.Input, err = s.Input(); err != nil {
		return nil, err
	}
	if s.in, err = j.OpenInput(pipeline.Read, o.Files, o.Input); err != nil {
		return nil, err
	}
	if err := s.in.Select(s.request()); err != nil {
		return nil, err
	}
	if o.Mode != Check {
		err = s.openOutput()
	}
	if err != nil {
		return nil, err
	}
	return s.phases(), nil
}

func (s *operator) phases() []mem.Phase {
	engine := s.job.Env.SortConfig(0)
	engine.InputSize, engine.InputRows = s.in.TextSize(), s.in.Rows()
	switch s.options.Mode {
	case Check:
		return []mem.Phase{{Name: checkPhase, Needs: []mem.Need{s.in.Need(), {Stage: checkStage}}}}
	case Merge:
		return []mem.Phase{{Name: mergePhase, Needs: append(s.mergeNeeds(engine), s.out.Need())}}
	}
	return []mem.Phase{
		{Name: sortPhase, Needs: []mem.Need{s.in.Need(), engine.RunNeed(sortStage)}},
		{Name: mergePhase, Needs: []mem.Need{engine.MergeNeed(sortStage).Plus(writerNeed), s.out.Need()}},
	}
}

// identity names all that decides what the runs hold.
func (o Options) identity() checkpoint.Job {
	keys := []string{o.Order.String(), o.Order.Version()}
	for _, spec := range o.By {
		keys = append(keys, spec.String(), spec.Version())
	}
	return checkpoint.Job{Files: o.Files, Input: o.Input, Output: o.Output.Path, Work: append(keys, o.Output.Choices()...), Sorts: o.Output.Columns.All()}
}

func (s *operator) isLines() bool { return s.in.Schema().Dialect.Format == text.Lines }

func (s *operator) request() (r source.Request) {
	o := &s.options
	r.OwnBuffers = o.Mode != Check
	switch {
	case o.Mode == Check && o.Order.Unique:
		r.Check = source.Strict
	case o.Mode == Check, o.Mode == Merge && !s.mergesDisorder():
		r.Check = source.Ascending
	}
	r.NoRows = o.Mode == Check
	r.WritesTo(o.Output.Columns, o.Output.Raw() || s.job.Env.KeepRuns != "" || s.job.Env.Checkpoint != "")
	if s.isLines() && len(o.By) == 0 {
		r.Line = &o.Order
		return r
	}
	keys := slices.Clone(o.By)
	for i, spec := range keys {
		keys[i] = o.withGlobals(spec)
	}
	r.Keys, r.OrderedKey = [][]key.Spec{keys}, true
	if o.Limit != NoLimit {
		r.Use = guard.TakesFirst
	}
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
func (s *operator) mergesDisorder() bool {
	return s.options.Mode == Merge && s.isLines() && !s.options.Output.Raw()
}

func (s *operator) openOutput() (err error) {
	env, o := s.job.Env, &s.options
	if s.isLines() && len(o.By) == 0 {
		// Stored runs must open in every later release, so their rows do not depend on a key's encoding.
		s.payload = linePayload(o.Order, env.KeepRuns == "" && env.Checkpoint == "")
	}
	s.schema, o.Output.Columns = s.in.Written()
	s.schema.Order, s.schema.Unique = s.in.Order(), o.Order.Unique
	o.Output.RowIsKey = s.payload.rowIsKey
	if s.payload.restorer != nil {
		o.Output.BuildsRows = 1
	}
	s.out, err = s.job.OpenOutput(pipeline.Write, func(env *job.Env) (*sink.Output, error) { return sink.Open(env, o.Output, s.schema) })
	return err
}

// config returns the engine's settings for the grants of its two phases.
func (s *operator) config(adding, merging mem.Grant) mergesort.Config {
	o := &s.options
	merging.Memory -= writerNeed.On(merging.Workers, 0)
	adding.Memory = min(adding.Memory, merging.Memory)
	config := s.job.SortConfig(adding, merging)
	config.InputSize, config.InputRows = s.in.TextSize(), s.in.Rows()
	config.Limit, config.Unique = max(o.Limit, 0), o.Order.Unique
	if s.mergesDisorder() && o.Order.Unique { // the writer sees the true keys
		config.Unique, config.Limit = false, 0
	}
	config.RangeLimit = s.out.BufferSize(s.job.Grant(mergePhase, pipeline.Write))
	config.Header = s.schema.RawHeader()
	config.Header.RowIsKey = s.payload.rowIsKey
	return config
}

func (s *operator) sortConfig() mergesort.Config {
	return s.config(s.job.Grant(sortPhase, sortStage), s.job.Grant(mergePhase, sortStage))
}

func (s *operator) Run(j *pipeline.Job) error {
	switch {
	case s.options.Mode == Check:
		return s.check()
	case s.options.Limit == 0 && j.Env.KeepRuns == "":
		return j.Enter(mergePhase, 0)
	case s.options.Mode == Merge:
		return s.merge()
	}
	return s.sort()
}

func (s *operator) check() error {
	if err := s.job.Enter(checkPhase, s.in.Size()); err != nil {
		return err
	}
	err := s.in.Each(func(_ int, c *source.Chunk) error {
		return c.Each(func(*source.Batch) error { return nil })
	})
	if err != nil {
		return err
	}
	return s.in.Finish()
}

func (s *operator) sort() error {
	if err := s.job.Enter(sortPhase, s.in.Size()); err != nil {
		return err
	}
	config := s.sortConfig()
	sorter, err := s.job.SortInput(s.in, config, func(int) pipeline.AddFunc { return s.add })
	if err != nil {
		return err
	}
	if err := s.job.Enter(mergePhase, 0); err != nil || s.options.Limit == 0 {
		return err
	}
	return sorter.Merge(s.newWriters(config.MergeWorkers).write)
}

func (s *operator) add(b *mergesort.Builder, _ *source.Chunk, batch *source.Batch) error {
	return b.AddBatch(batch.Keys[0], s.payload.of(batch))
}
