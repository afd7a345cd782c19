package expr

import (
	"errors"
	"math/big"
	"slices"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
)

// Input is some rows, by column. The slices are indexed as the Builder's inputs were, and then by row.
type Input struct {
	Texts [][][]byte   // nil for null
	Kinds [][]key.Kind // nil unless the values are JSON
	// Numbers[i] and Times[i], unless they or their lists are nil, stand in for the Texts of an input that is only Parsed.
	// They are Small or Null, and in the years 0 to 9999.
	Numbers [][]decimal.Number
	Times   [][]key.Time
	// Format is that of the numbers in the text, and of those that are computed.
	Format   decimal.Format
	Filename []byte
	// Given are values that all the rows have, nil for null.
	Given [][]byte
	// LongScratch returns room for what is computed from one row, where the evaluator's own is too small.
	// The row may take no more. It is used until the next Run.
	LongScratch func() ([]byte, error)
}

// A Result says what became of the rows from the first that Run was given up to End. It lasts until the next Run.
type Result struct {
	End int
	// Kept are the rows that passed every filter and did not fail, in order.
	Kept []int32
	// Failed are the bad rows, in order. The other rows were filtered out.
	Failed []Failure
}

// A Failure is a bad row, with the first thing that was wrong with it.
type Failure struct {
	Row int32
	Err error
}

// ErrTooLong is the failure of a row whose computed values outgrow Input.LongScratch.
var ErrTooLong = errors.New("the values that are computed from the row are too long")

// errFull unwinds a step whose scratch has run out, so that no function has to check for that.
var errFull = errors.New("the scratch is full")

// A selection is the rows that a node is evaluated for, in order, counted from the first of the step.
type selection struct {
	rows  []int32
	stamp uint64 // differs from that of every other selection
}

// An Evaluator runs a program on one goroutine.
type Evaluator struct {
	program *Program
	states  []*nodeState // by node
	input   *Input
	first   int // the row of the input that is row 0 of a selection
	rows    int // to try at once
	stamps  uint64

	every, kept []int32
	places      []int32 // of the rows that pass a filter, among those before it
	columns     []computedColumn
	failures    []Failure
	failed      []bool // by row

	own, scratch []byte
	bigs         []*big.Int
	usedBigs     int
	bigBytes     int
	temps        [3]big.Int

	// For regular expressions.
	trail  []uint16
	groups [2*maxGroups + 2]int
}

type nodeState struct {
	vector
	view   vector // what eval returns: the vector, or a part of the input
	stamp  uint64
	places [2][]int32 // for a node that branches
}

// A computedColumn holds the values of a --let by row, and then packed and printed for the rows that are kept.
type computedColumn struct {
	byRow, kept vector
	printed     [][]byte
	kinds       []key.Kind
	wanted      Want
}

// Want says in which forms a computed column is used.
type Want struct{ Text, Numbers bool }

// NewEvaluator returns an evaluator that gives each computed column as wanted.
func (p *Program) NewEvaluator(wanted []Want) *Evaluator {
	rows := p.rows()
	e := newEvaluator(p, rows)
	e.states, e.columns = make([]*nodeState, len(p.nodes)), make([]computedColumn, 0, len(p.columns))
	for i, n := range p.nodes {
		e.states[i] = e.newState(n)
	}
	for i, n := range p.columns {
		kind := [...]key.Kind{Text: key.String, Num: key.Number, Time: key.String, Bool: key.Bool}[n.typ]
		e.columns = append(e.columns, computedColumn{
			byRow: newVector(n.typ, rows), kept: newVector(n.typ, rows),
			printed: make([][]byte, rows), kinds: slices.Repeat([]key.Kind{kind}, rows), wanted: wanted[i],
		})
	}
	return e
}

func newEvaluator(p *Program, rows int) *Evaluator {
	e := &Evaluator{program: p, rows: rows, kept: make([]int32, rows), places: make([]int32, rows), failed: make([]bool, rows)}
	for row := range int32(rows) {
		e.every = append(e.every, row)
	}
	return e
}

func (e *Evaluator) newState(n *node) *nodeState {
	s := &nodeState{vector: newVector(n.typ, len(e.every))}
	s.view = s.vector
	if n.constant != nil {
		var first [maxRows]int32
		s.gather(n.constant, first[:len(e.every)])
	}
	return s
}

// Run evaluates the first of the rows from one to another: at least one, and as many as its memory holds.
// What becomes of a row does not depend on the others. The error is that of Input.LongScratch.
func (e *Evaluator) Run(in *Input, from, to int) (Result, error) {
	if e.own == nil {
		e.own = make([]byte, scratchSize)
	}
	e.input, e.first = in, from
	for {
		n := min(to-from, e.rows)
		if kept, fits := e.try(n, e.own); fits {
			if 4*e.used() < len(e.own) {
				e.rows = min(2*e.rows, len(e.every))
			}
			return e.result(n, kept), nil
		}
		if n == 1 {
			return e.runLongRow()
		}
		e.rows = n / 2
	}
}

func (e *Evaluator) runLongRow() (Result, error) {
	scratch, err := e.input.LongScratch()
	if err != nil {
		return Result{}, err
	}
	kept, fits := e.try(1, scratch)
	if !fits && len(e.failures) == 0 {
		e.failures = append(e.failures, Failure{0, ErrTooLong})
	}
	e.bigs = nil // they may be many
	return e.result(1, kept), nil
}

// Forget drops the evaluator's references to the input and to Input.LongScratch.
func (e *Evaluator) Forget() {
	for i, n := range e.program.nodes {
		if s := e.states[i]; n.constant == nil {
			clear(s.texts)
			s.view = s.vector
		}
	}
	for i := range e.columns {
		c := &e.columns[i]
		clear(c.byRow.texts)
		clear(c.kept.texts)
		clear(c.printed)
	}
	e.scratch = nil
}

func (e *Evaluator) result(rows int, kept []int32) Result {
	slices.SortFunc(e.failures, func(a, b Failure) int { return int(a.Row - b.Row) })
	for i := range e.failures {
		e.failures[i].Row += int32(e.first)
	}
	for i, row := range kept {
		e.kept[i] = row + int32(e.first)
	}
	return Result{e.first + rows, e.kept[:len(kept)], e.failures}
}

// try runs the program on so many rows, and returns those that are kept, unless the scratch is too small.
func (e *Evaluator) try(rows int, scratch []byte) (kept []int32, fits bool) {
	defer func() {
		if !fits {
			if cause := recover(); cause != errFull {
				panic(cause)
			}
		}
	}()
	e.reset(scratch)
	s := e.selectRows(e.every[:rows])
	for _, step := range e.program.steps {
		values := e.eval(step.node, s)
		if step.column < 0 {
			s = e.filter(s, values.truths, step.carried)
			continue
		}
		e.columns[step.column].byRow.scatter(values, s.rows)
		if len(e.failures) > 0 {
			s = e.filter(s, nil, nil)
		}
	}
	for i, n := range e.program.columns {
		e.finishColumn(&e.columns[i], n.typ, s.rows)
	}
	return s.rows, true
}

func (e *Evaluator) reset(scratch []byte) {
	if len(e.failures) > 0 {
		clear(e.failed)
		e.failures = e.failures[:0]
	}
	if e.bigBytes > 0 { // a long number in each place in turn would otherwise add up
		e.bigs = slices.DeleteFunc(e.bigs, func(z *big.Int) bool { return cap(z.Bits()) > shortBigWords })
	}
	e.scratch, e.usedBigs, e.bigBytes = scratch[:0], 0, 0
}

func (e *Evaluator) selectRows(rows []int32) selection {
	e.stamps++
	return selection{rows, e.stamps}
}

// filter returns the rows that have not failed, and for which the condition, if there is one, is true.
// The carried nodes keep their values for those rows.
func (e *Evaluator) filter(s selection, condition []truth, carried []*node) selection {
	places := e.places[:copy(e.places, e.every[:len(s.rows)])]
	if condition != nil {
		n := 0
		for i, t := range condition[:len(places)] {
			places[n] = int32(i)
			n += int(t / yes) // with no branch to mispredict
		}
		places = places[:n]
	}
	if len(e.failures) > 0 {
		places = slices.DeleteFunc(places, func(i int32) bool { return e.failed[s.rows[i]] })
	}
	if len(places) == len(s.rows) {
		return s
	}
	gather(e.kept, s.rows, places)
	narrowed := e.selectRows(e.kept[:len(places)])
	for _, n := range carried {
		if state := e.states[n.id]; state.stamp == s.stamp {
			state.gather(&state.vector, places)
			state.stamp = narrowed.stamp
		}
	}
	return narrowed
}

func (e *Evaluator) finishColumn(c *computedColumn, t Type, rows []int32) {
	c.kept.gather(&c.byRow, rows)
	printed, options, format := c.printed[:len(rows)], e.program.options, e.input.Format
	if options.JSON {
		format = decimal.Format{}
	}
	switch {
	case c.wanted == Want{}:
		return
	case c.wanted.Text || t != Num:
		e.print(printed, &c.kept, format)
	}
	switch t {
	case Untyped:
		copy(c.kinds, c.kept.kinds[:len(rows)])
	case Num:
		e.finishNumbers(c, printed, format)
	}
	if options.EmptyIsNull && t <= Text {
		for i, value := range printed {
			if len(value) == 0 {
				printed[i] = nil
			}
		}
	}
}

// finishNumbers hands long numbers on as their text, which is how package decimal has them.
func (e *Evaluator) finishNumbers(c *computedColumn, printed [][]byte, format decimal.Format) {
	for i := range printed {
		n := &c.kept.numbers[i]
		if n.State != decimal.Big && n.Scale <= decimal.SmallDigits {
			continue
		}
		if !c.wanted.Text {
			printed[i] = e.printNumber(*n, format)
		}
		if n.State == decimal.Big {
			n.Coef = 0
		}
	}
}

// Texts returns a computed column for the rows that were kept: numbers in Input.Format, dates in ISO 8601, nil for null.
// The slices may be longer than that. Of a column that is wanted only as Numbers, they hold just those of more than
// 18 digits or decimals.
func (e *Evaluator) Texts(column int) ([][]byte, []key.Kind) {
	return e.columns[column].printed, e.columns[column].kinds
}

// Numbers returns a computed column of type Num for the rows that were kept. The slice may be longer than that.
func (e *Evaluator) Numbers(column int) []decimal.Number { return e.columns[column].kept.numbers }

// eval returns a node's values for a selection, packed. They last until the node is evaluated for another.
func (e *Evaluator) eval(n *node, s selection) *vector {
	state := e.states[n.id]
	if n.constant == nil && state.stamp != s.stamp && len(s.rows) > 0 {
		state.stamp = s.stamp
		n.run(call{e, n, state, s})
	}
	return &state.view
}
