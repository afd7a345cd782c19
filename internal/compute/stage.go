package compute

import (
	"slices"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/expr"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/row"
)

// ErrTooLong is the failure of a row whose computed values pass the row limit.
var ErrTooLong = expr.ErrTooLong

// A Stage runs a plan on one goroutine. It takes a batch, and gives back its good and its bad rows in their order.
type Stage struct {
	plan      *Plan
	evaluator *expr.Evaluator
	long      LongRows
	scratch   []byte // of a long row

	input    expr.Input
	lines    [1][][]byte // the one input of lines
	rows     [][]byte
	makeRows func([]int32) int // as in row.Batch
	result   expr.Result
	given    int // of result.Kept
	bad      [1]int32
	filtered int

	// The outputs of result.Kept.
	texts [][][]byte
	kinds [][]key.Kind

	rewriter *rewriter // nil unless the plan Rewrites
}

// LongRows says when a stage may take more than its own memory. One stage at a time may.
type LongRows struct {
	// Limit is the most that a rewritten row may take, and the most that is computed from one.
	Limit int
	// Scope has room for that: see LongNeed.
	Scope *mem.Scope
	// Permit waits until the stage is the one.
	Permit func() error
}

// A Run is consecutive rows that were kept. Unless it is one Long row, they and their wanted values take at most
// row.BatchBytes. It lasts until the stage's next call.
type Run struct {
	Kept []int32 // their places in the batch
	// Rows are the rewritten rows, if the plan Rewrites.
	Rows [][]byte
	Long bool
	// Bad, if set, is what is wrong with the one row in Kept.
	Bad error

	stage *Stage
	first int
}

// Memory returns the heap that all stages share, and that of each.
func (p *Plan) Memory() (shared, each int64) {
	const perRow, perColumn = 24, 128 // a slice; a column of the schema with its separator or name
	shared, each = p.program.Memory()
	shared += p.trees
	each += int64(perColumn * (len(p.Inputs) + len(p.Outputs)))
	if len(p.Outputs) > 0 {
		shared += int64(perColumn*len(p.schema.Columns) + 2*len(p.schema.Header))
	}
	if p.Rewrites() {
		each += bufferSize + perRow*row.BatchRows
	}
	return shared, each
}

// LongNeed declares what a stage may allocate from LongRows.Scope.
func (p *Plan) LongNeed() mem.Need {
	if p.Rewrites() {
		return mem.Need{Least: 2 * mem.PageSize, LongRows: 2}
	}
	return mem.Need{Least: mem.PageSize, LongRows: 1}
}

// NewStage returns a stage for one worker.
func (p *Plan) NewStage(long LongRows) *Stage {
	s := &Stage{plan: p, evaluator: p.program.NewEvaluator(p.wanted), long: long}
	s.input.LongScratch = s.longScratch
	for _, o := range p.Outputs {
		texts, kinds := s.evaluator.Texts(o.index)
		s.texts, s.kinds = append(s.texts, texts), append(s.kinds, kinds)
	}
	if p.editor != nil {
		s.rewriter = &rewriter{editor: p.editor.Clone(), values: make([][]byte, len(p.Outputs)), kinds: make([]key.Kind, len(p.Outputs))}
	}
	return s
}

func (l LongRows) alloc(n int) ([]byte, error) {
	if err := l.Permit(); err != nil {
		return nil, err
	}
	return l.Scope.Alloc("computing a long row", n)
}

func (s *Stage) longScratch() (_ []byte, err error) {
	s.scratch, err = s.long.alloc(s.long.Limit)
	return s.scratch, err
}

// SetConverter has rows pass through convert before they are rewritten, unless it is nil. Its result lasts until its next call.
func (s *Stage) SetConverter(convert func(line []byte) ([]byte, error)) {
	if s.rewriter != nil {
		s.rewriter.convert = convert
	}
}

// SetGiven sets the values of the columns that Bind was given, nil for null.
func (s *Stage) SetGiven(values [][]byte) { s.input.Given = values }

// Start takes a batch, whose Cols and Kinds start with the plan's Inputs, and the name of its file.
func (s *Stage) Start(b *row.Batch, numbers decimal.Format, filename []byte) {
	in := &s.input
	in.Texts, in.Kinds, in.Format, in.Filename = b.Cols, b.Kinds, numbers, filename
	in.Numbers, in.Times = b.Numbers, b.Times
	if s.plan.from.Dialect.Format == text.Lines {
		s.lines[0], in.Texts = b.Rows, s.lines[:]
	}
	s.rows, s.makeRows, s.result, s.given = b.Rows, b.MakeRows, expr.Result{}, 0
}

// Done reports whether Next has given all rows of the batch that were not filtered out.
func (s *Stage) Done() bool {
	return s.result.End == len(s.rows) && s.given == len(s.result.Kept) && len(s.result.Failed) == 0
}

// Filtered returns how many rows have been filtered out since its last call.
func (s *Stage) Filtered() (n int) {
	n, s.filtered = s.filtered, 0
	return n
}

// Next returns the next rows of a batch that is not Done. There may be none. The error is that of LongRows.Permit.
func (s *Stage) Next() (run Run, err error) {
	s.Release()
	r := &s.result
	if s.given == len(r.Kept) && len(r.Failed) == 0 {
		from := r.End
		if *r, err = s.evaluator.Run(&s.input, from, len(s.rows)); err != nil {
			return run, err
		}
		s.given, s.filtered = 0, s.filtered+r.End-from-len(r.Kept)-len(r.Failed)
	}
	kept := r.Kept[s.given:]
	if len(r.Failed) > 0 {
		failure := r.Failed[0]
		before, _ := slices.BinarySearch(kept, failure.Row)
		kept = kept[:before]
		if before == 0 {
			s.bad[0], r.Failed = failure.Row, r.Failed[1:]
			return Run{Kept: s.withRows(s.bad[:]), Bad: failure.Err}, nil
		}
	}
	run = Run{Kept: s.withRows(kept), stage: s, first: s.given}
	switch {
	case len(kept) == 0 || len(s.plan.Outputs) == 0:
	case s.rewriter != nil:
		err = s.rewriter.rewrite(&run)
	default:
		s.limit(&run)
	}
	s.given += len(run.Kept)
	return run, err
}

// withRows returns the first of some kept rows, once they have been made.
func (s *Stage) withRows(kept []int32) []int32 {
	if s.makeRows == nil {
		return kept
	}
	return kept[:s.makeRows(kept)]
}

// limit cuts a run to the size of a batch.
func (s *Stage) limit(run *Run) {
	size := func(from, to int) (n int) {
		for _, r := range run.Kept[from:to] {
			n += len(s.rows[r])
		}
		for i, o := range s.plan.Outputs {
			if !s.plan.wanted[o.index].Text {
				continue
			}
			for _, value := range s.texts[i][run.first+from : run.first+to] {
				n += len(value)
			}
		}
		return n
	}
	n, total := len(run.Kept), size(0, len(run.Kept))
	for ; total > row.BatchBytes && n > 1; n = (n + 1) / 2 {
		total -= size((n+1)/2, n)
	}
	run.Kept, run.Long = run.Kept[:n], total > row.BatchBytes
	if run.Long && total-len(s.rows[run.Kept[0]]) > s.long.Limit {
		run.Bad = ErrTooLong
	}
}

// Release frees the memory that the last run has taken for a long row.
func (s *Stage) Release() {
	if s.scratch != nil { // the row was evaluated alone
		s.evaluator.Forget()
		s.long.Scope.Free(s.scratch)
		s.scratch = nil
	}
	if r := s.rewriter; r != nil && r.long != nil {
		s.long.Scope.Free(r.long)
		r.rows[0], r.long = nil, nil
	}
}

// Forget ends a batch, and drops all that refers to it, which would keep a long row alive.
func (s *Stage) Forget() {
	s.Release()
	s.evaluator.Forget()
	s.Start(&row.Batch{}, s.input.Format, nil)
	if s.rewriter != nil {
		clear(s.rewriter.values)
	}
}

// Values returns those of an output, nil for null, and their kinds. Of one that is wanted only as Numbers, they are
// just those of more than 18 digits or decimals.
func (r *Run) Values(output int) ([][]byte, []key.Kind) {
	end := r.first + len(r.Kept)
	return r.stage.texts[output][r.first:end], r.stage.kinds[output][r.first:end]
}

// Numbers returns those of an output for which they are wanted.
func (r *Run) Numbers(output int) []decimal.Number {
	return r.stage.evaluator.Numbers(r.stage.plan.Outputs[output].index)[r.first:][:len(r.Kept)]
}
