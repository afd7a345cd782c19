package agg

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/key/guard"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/op/agg/slab"
	"github.com/xsort/xsort/internal/op/agg/state"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/sink"
	"github.com/xsort/xsort/internal/source"
)

// results is a job that writes a row of results, or a state, for each group.
type results struct {
	*Job
	grouping state.Grouping
	ops      []state.Op
	layout   *state.Layout
	header   rawfile.Header // of the job's states
	style    state.Style
	assumed  decimal.Format // how numbers are written, unless a late value shows another mark

	keyed bool // Batch.Keys[0] is the group's key
	// keyValue is the key's place in Batch.Values, or -1. If it has one, the table holds values, and
	// the key is encoded once for each group.
	keyValue int
	rekeyer  state.Rekeyer // for the holder of the turn

	hashing hashMemory
	longest int // of the records in the sorter
}

func (j *Job) planResults() (_ *results, err error) {
	r := &results{Job: j, ops: slices.Clone(j.options.Ops), keyValue: -1}
	if j.options.rowIsKey() {
		j.options.By = j.storedColumnOrder()
	}
	if r.grouping, err = j.grouping(); err != nil {
		return nil, err
	}
	if j.options.Count {
		r.ops = []state.Op{{Func: "count"}}
	}
	for i := range r.ops {
		if err := r.resolveOp(&r.ops[i]); err != nil {
			return nil, err
		}
	}
	r.layout = state.NewLayout(state.Options{Ops: r.ops, Spelled: r.grouping.Spelled(), MaxRow: j.env.MaxRow()})
	r.limitWorkers()
	if err := j.in.Select(r.request()); err != nil {
		return nil, err
	}
	j.streams = j.streams || r.keyed && j.recordsOrder(nil)
	r.assumed = j.in.Schema().Numbers
	r.layout.SetFormat(r.assumed)
	r.header = r.layout.Header(j.in.Schema(), r.grouping, false)
	for i, h := range j.in.Opaque() {
		if h != nil {
			if err := r.accepts(h); err != nil {
				return nil, fmt.Errorf("%s: %w", source.Where{Name: j.in.Name(i)}, err)
			}
		}
	}
	if err := r.createOutput(); err != nil {
		return nil, err
	}
	// A worker has two stores in each phase, and the carry one.
	if j.release, err = j.env.Memory.Charge("the operations", r.layout.Memory(2*j.env.Workers+1, j.env.Workers)); err != nil {
		return nil, err
	}
	r.hashing = r.planHashing()
	return r, nil
}

// storedColumnOrder returns the key for whole rows if stored states have the same columns in another order.
func (j *Job) storedColumnOrder() (specs []key.Spec) {
	in, headers := j.in.Schema(), j.in.Opaque()
	i := slices.IndexFunc(headers, func(h *rawfile.Header) bool { return h != nil })
	if i < 0 || in.Dialect.Format != text.Delimited || in.Ragged {
		return nil
	}
	var ours, theirs []string
	for _, spec := range allColumns(in) {
		ours = append(ours, spec.Column)
	}
	for _, part := range headers[i].Order {
		spec, _ := key.ParseSpec(part.Spec) // Accepts refuses a key that is not ours
		specs, theirs = append(specs, key.Spec{Column: spec.Column}), append(theirs, spec.Column)
	}
	if slices.Equal(ours, theirs) || !slices.Equal(slices.Sorted(slices.Values(ours)), slices.Sorted(slices.Values(theirs))) {
		return nil
	}
	return specs
}

func (r *results) resolveOp(op *state.Op) (err error) {
	if op.Columns, err = r.resolveAll(op.Columns); err != nil {
		return err
	}
	for i := range op.Columns {
		if i > 0 || !op.Compares() {
			op.Columns[i] = key.Spec{Column: op.Columns[i].Column}
		}
	}
	return nil
}

func (r *results) isTotal() bool { return len(r.grouping.Specs) == 0 && !r.grouping.RowIsKey }

// request also decides whether the job streams.
func (r *results) request() source.Request {
	needs, specs := r.layout.Needs, r.grouping.Specs
	request := source.Request{Values: slices.Clone(needs.Values), Numbers: needs.Numbers, Ordered: needs.Ordered, Use: guard.TakesLeast}
	r.streams = r.options.Sorted || !r.keepsRuns() && r.isTotal() || len(r.options.By) > 0 && r.recordsOrder(specs)
	request.LateMark = r.lateMark() && !r.options.Partial && !r.layout.MakesMarks()
	switch {
	case r.isTotal():
	case !r.streams && r.options.Input.Part.N == 0 && r.hashesValues():
		r.keyValue, request.Values = len(request.Values), append(request.Values, specs[0].Column)
	default:
		r.keyed, request.Keys = true, [][]key.Spec{r.keyRequest(r.grouping)}
		if r.streams {
			request.Check = source.Ascending
		}
	}
	for _, spec := range needs.Keys {
		request.Keys = append(request.Keys, []key.Spec{spec})
	}
	for _, op := range r.ops {
		if op.Compares() && !op.Columns[0].Typed() {
			request.Numeric = append(request.Numeric, op.Columns[0].Column)
		}
	}
	return request
}

// hashesValues reports whether the key is one column, equal only if its bytes are, and good whatever they are.
func (r *results) hashesValues() bool {
	specs, d := r.grouping.Specs, r.in.Schema().Dialect
	return len(specs) == 1 && specs[0].Restores() && d.Format == text.Delimited && d.Sep != ';'
}

func (r *results) createOutput() (err error) {
	o, in := &r.options, r.in.Schema()
	schema := text.Schema{Dialect: o.Output.Dialect(in.Dialect), Schema: row.Schema{Numbers: in.Numbers}}
	if r.grouping.JSON { // its numbers have a point, whatever its strings have
		schema.Numbers = decimal.Format{}
	}
	if o.Output.To == format.Table && in.Dialect.Format != text.Delimited {
		schema.Dialect = text.CSV()
	}
	r.style = state.Style{ListSep: o.ListSep, Round: o.Round, KeysLast: in.Dialect.Format == text.Lines}
	if schema.Columns = r.resultColumns(); o.Partial {
		r.style.Schema = schema
		r.out, err = sink.CreateRaw(r.env, o.Output, r.header)
		return err
	}
	for _, c := range schema.Columns {
		r.style.Numeric = append(r.style.Numeric, c.Type == "num")
	}
	for _, op := range r.ops {
		if op.Func == "list" && r.valuesOf(op.Columns[0]).Type == "num" {
			r.style.NumericLists = append(r.style.NumericLists, op.Columns[0].Column)
		}
	}
	if in.Header != nil || r.grouping.JSON {
		if schema.Header, err = text.NewRowWriter(schema).Header(); err != nil {
			return err
		}
	}
	r.style.Schema = schema
	if in.Header != nil && len(r.grouping.Specs) > 0 && r.keepsKeyNames(schema) {
		schema.Order, schema.Unique = r.header.Order, true
	}
	if schema.Header == nil && schema.Dialect.Format == text.Delimited && o.Output.Raw() {
		schema.Columns = slices.Clone(schema.Columns)
		for i := range schema.Columns {
			schema.Columns[i].Name = fmt.Sprint(i + 1)
		}
	}
	if schema.Dialect.Format == text.Lines {
		schema.Columns = nil
	}
	r.out, err = sink.Create(r.env, o.Output, schema)
	return err
}

// keepsKeyNames reports whether the key's specs, applied to the results, give the same keys.
func (r *results) keepsKeyNames(out text.Schema) bool {
	names, in := out.Names(), r.in.Schema()
	uses := map[string]int{}
	for _, name := range names {
		uses[name]++
	}
	for i, spec := range r.grouping.Specs {
		if names[i] != spec.Column || uses[spec.Column] > 1 {
			return false
		}
	}
	return out.Dialect == in.Dialect
}

// inputColumn returns the input's own name and type of a resolved column.
func (r *results) inputColumn(name string) text.Column {
	if i, err := r.in.Column(name); err == nil && i >= 0 {
		c := r.in.Schema().Columns[i]
		return text.Column{Name: c.Name, Type: c.Type}
	}
	return text.Column{Name: name}
}

// valuesOf describes a result's column that holds values of the input's.
func (r *results) valuesOf(spec key.Spec) text.Column {
	c := r.inputColumn(spec.Column)
	if spec.Type == key.TypeNum {
		c.Type = "num"
	}
	return c
}

func (r *results) resultColumns() (columns []text.Column) {
	for _, spec := range r.grouping.Specs {
		columns = append(columns, r.valuesOf(spec))
	}
	switch {
	case r.grouping.RowIsKey && r.grouping.JSON:
		columns = []text.Column{{Name: "row"}}
	case r.grouping.RowIsKey:
		return []text.Column{{Name: "count", Type: "num"}, {Name: "line"}}
	}
	for _, op := range r.ops {
		var c text.Column
		if computed, from := op.Gives(); computed {
			c.Type = "num"
		} else if from != nil {
			c = r.valuesOf(*from)
		}
		op.Columns = slices.Clone(op.Columns)
		for i := range op.Columns {
			op.Columns[i].Column = r.inputColumn(op.Columns[i].Column).Name
		}
		c.Name = op.ResultName()
		columns = append(columns, c)
	}
	return columns
}

func (r *results) stages() []job.Stage {
	detail := r.describeKey(r.grouping)
	if ops := r.layout.Operations(); len(ops) > 0 {
		detail += ": " + strings.Join(ops, ",")
	}
	if r.streams {
		memory := r.planStreaming()
		return []job.Stage{{Name: "group", Kind: job.SemiBlocking, Detail: detail, Memory: memory.total}}
	}
	m := r.hashing
	return []job.Stage{
		{Name: "hash", Kind: job.FullBlocking, Detail: detail, Memory: int64(m.table) * int64(r.env.Workers)},
		{Name: "sort", Kind: job.FullBlocking, Detail: "the groups' states, by key", Memory: m.sort, Sort: new(r.expectedPlan())},
		{Name: "combine", Kind: job.SemiBlocking, Detail: "each group's states, in memory that reading and hashing free", Memory: m.combine},
	}
}

func (r *results) run() error {
	if !r.streams {
		return r.hashAndMerge()
	}
	r.env.Meter.Begin("read and group", r.in.Size())
	s, err := r.newStream(r.planStreaming())
	if err != nil {
		return err
	}
	defer s.close()
	intakes := make([]intake, r.env.Workers)
	err = s.fromInput(r.in, func(worker int, from *source.Batch, b *batch) error {
		return intakes[worker].prepare(r, from, b)
	})
	if err != nil {
		return err
	}
	if err := r.in.Finish(); err != nil {
		return err
	}
	return r.endStream(s)
}

func (r *results) endStream(s *stream) error {
	// Totals of no rows are a row too. Of several parts, the one that has the state writes it.
	if r.isTotal() && !s.carry.open && r.options.Input.Part.N == 0 {
		s.carry.open = true
	}
	return s.end()
}

func (r *results) sortConfig() mergesort.Config {
	config := r.env.SortConfig(r.hashing.sort)
	config.MergeMemory = r.hashing.merge
	config.Keep, config.Header = r.runs.Kept(), r.layout.Header(r.in.Schema(), r.grouping, true)
	// A record has about the columns that are in use.
	used, all := len(r.layout.Values)+len(r.layout.Numbers)+len(r.grouping.Specs)+1, len(r.in.Schema().Columns)
	config.InputSize, config.InputRows = r.in.TextSize()/int64(max(all, used))*int64(used), r.in.Rows()
	return config
}

func (r *results) hashAndMerge() error {
	sorter, err := r.newSort(r.sortConfig())
	if err != nil {
		return err
	}
	defer sorter.close()
	resumed := r.runs.Kept() != nil && r.runs.Kept().Len() > 0
	if err := r.readAll("read and hash", func() error { return r.hashAll(sorter.Sorter) }); err != nil {
		return err
	}
	if resumed {
		r.longest = r.env.MaxRow()
	}
	memory := r.planMerging(r.env.Memory.Left(), r.hashing.sort, r.longest)
	if err := sorter.grantAllBut(memory.total); err != nil {
		return err
	}
	memory.distrust = resumed
	s, err := r.newStream(memory)
	if err != nil {
		return err
	}
	defer s.close()
	if err := s.fromMerge(sorter.Sorter, func(_ int, keys, payloads [][]byte, b *batch) { b.keys, b.records = keys, payloads }); err != nil {
		return err
	}
	return r.endStream(s)
}

// accepts reports why the job cannot read the states under a header.
func (r *results) accepts(h *rawfile.Header) error {
	if err := r.layout.Accepts(&r.header, h); err != nil {
		return err
	}
	if state.HasOtherKeys(&r.header, h) && (r.streams || r.options.Input.Part.N > 0) {
		return errors.New("its states are in the order of another release; pass them through xagg --partial, without --sorted and --part")
	}
	return nil
}

// rekey gives a batch of states, which another release has stored, the keys of this one.
func (r *results) rekey(from *source.Batch, b *batch) (err error) {
	if err := b.wait(); err != nil {
		return err
	}
	if b.keys, err = r.rekeyer.Keys(from.Opaque, b.keys, b.records, r.env.MaxRow()); err != nil {
		return fmt.Errorf("%s: %w", source.Where{Name: r.in.Name(from.Input())}, err)
	}
	return nil
}

// An intake turns a worker's batches of input into those of the operations.
type intake struct {
	rows     state.Rows
	accepted *rawfile.Header
	noKeys   [slab.MaxStep][]byte
}

// prepare checks a batch. If the job hashes values, they stand in for the keys of rows.
func (t *intake) prepare(r *results, from *source.Batch, b *batch) error {
	if from.Opaque != nil {
		if from.Opaque != t.accepted {
			if err := r.accepts(from.Opaque); err != nil {
				return fmt.Errorf("%s: %w", source.Where{Name: r.in.Name(from.Input())}, err)
			}
			t.accepted = from.Opaque
		}
		b.keys, b.rows, b.records, b.stored = from.Keys[0], nil, from.Rows, from
		if state.HasOtherKeys(&r.header, from.Opaque) {
			return r.rekey(from, b)
		}
		return nil
	}
	rows := &t.rows
	b.rows, b.records, b.stored = rows, nil, nil
	rows.Values, rows.Kinds, rows.Numbers, rows.NumberText, rows.Keys = from.Values, from.Kinds, from.Numbers, from.NumberText, from.Keys
	rows.Format = from.Format
	switch {
	case r.keyed:
		b.keys, rows.Keys = from.Keys[0], from.Keys[1:]
	case r.keyValue >= 0:
		b.keys = from.Values[r.keyValue]
	default:
		b.keys = t.noKeys[:from.Len()]
	}
	if r.layout.Positional() {
		rows.Pos = positions(rows.Pos, from)
	}
	if row, err := r.layout.Classify(rows, from.Len(), b.wait); err != nil {
		return cmp.Or(b.wait(), from.Errorf(row, "%w", err))
	}
	return nil
}
