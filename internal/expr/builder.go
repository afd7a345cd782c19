package expr

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/expr/syntax"
	"github.com/xsort/xsort/internal/key"
)

// A Column is what a name in an expression stands for: an input, or a column that was computed before.
type Column struct {
	// Label names it in an error, as in: column "qty".
	Label string
	Type  Type
	// Index is its place in Input.Texts or Input.Given or, if it is Computed, among the program's columns.
	Index    int
	Given    bool
	Computed bool
	// DateFormat is the strftime format of an input of type Time; empty for ISO 8601.
	DateFormat string
}

// A Resolver finds the column of a node of kind Column or Position.
type Resolver func(*syntax.Node) (Column, error)

// A Builder makes a Program. After an error it is of no more use.
type Builder struct {
	program *Program
	folder  *Evaluator // computes the constants

	// known has the nodes by what they compute. A node that varies is shared only within one branch.
	known      map[string]*node
	bound      map[boundSyntax]*node
	patterns   map[string]pattern // by their source
	branch     int
	lastBranch int

	// What is spent before the job's memory is planned, and so has limits of its own.
	folded               int64 // bytes of computed constants
	instructions, tables int   // of regular expressions

	// For the expression at hand.
	expr    *syntax.Expr
	resolve Resolver
	err     error
}

type boundSyntax struct {
	*syntax.Node
	branch int
}

// NewBuilder returns a builder of an empty program.
func NewBuilder(options Options) *Builder {
	p := &Program{options: options}
	folder := newEvaluator(p, 1)
	folder.input = &Input{}
	return &Builder{program: p, folder: folder, known: map[string]*node{}, bound: map[boundSyntax]*node{}, patterns: map[string]pattern{}}
}

// Where adds a filter.
func (b *Builder) Where(e *syntax.Expr, resolve Resolver) error {
	b.expr, b.resolve = e, resolve
	b.where(e.Root)
	return b.err
}

// where makes a step of each side of an and, since a row for which one is not true needs no other.
func (b *Builder) where(s *syntax.Node) {
	if s.Kind == syntax.Call && s.Text == "and" {
		for _, side := range s.Args {
			b.where(side)
		}
		return
	}
	b.program.steps = append(b.program.steps, step{node: b.as(Bool, s), column: -1})
}

// Let adds a computed column. Its Type is Text only if it was said to be text; other text is Untyped, like a file's.
func (b *Builder) Let(name string, e *syntax.Expr, resolve Resolver) (Column, error) {
	b.expr, b.resolve = e, resolve
	p, n := b.program, b.value(e.Root)
	column := Column{Label: "column " + strconv.Quote(name), Type: n.typ, Index: len(p.columns), Computed: true}
	if n.typ == nullType {
		n = b.null(Untyped)
	}
	if n.typ <= Text && !n.declared {
		column.Type = Untyped
	}
	p.columns = append(p.columns, n)
	p.steps = append(p.steps, step{node: n, column: column.Index})
	return column, b.err
}

// Program returns what has been added.
func (b *Builder) Program() *Program { return b.program }

// failf notes a mistake, unless there was one before, and returns a node that lets binding go on.
func (b *Builder) failf(s *syntax.Node, format string, args ...any) *node {
	if b.err == nil {
		b.err = b.expr.Errorf(s, format, args...)
	}
	return &node{typ: nullType}
}

// add returns the node that computes name from args. It is one that exists already if possible, and a constant if its arguments are.
func (b *Builder) add(s *syntax.Node, name string, n node) *node {
	if b.err != nil {
		return &node{typ: n.typ}
	}
	id := []byte(name)
	for _, arg := range n.args {
		id = strconv.AppendInt(append(id, 0), int64(arg.id), 10)
		n.varies = n.varies || arg.varies
	}
	id = append(id, 0, byte(n.typ))
	if n.varies {
		id = strconv.AppendInt(id, int64(b.branch), 10)
	}
	if known := b.known[string(id)]; known != nil {
		b.carry(known)
		return known
	}
	p := b.program
	if len(p.nodes) == MaxNodes {
		return b.failf(s, "the expressions have more than %d operations; use a lookup file and xjoin for a long list of cases", MaxNodes)
	}
	n.id, n.lastStep = len(p.nodes), len(p.steps)
	if n.label == "" {
		n.label = b.expr.Snippet(s)
	}
	p.nodes, b.known[string(id)] = append(p.nodes, &n), &n
	b.folder.states = append(b.folder.states, nil)
	if n.varies {
		return &n
	}
	b.folder.states[n.id] = b.folder.newState(&n)
	if n.constant == nil {
		b.fold(s, &n)
	}
	return &n
}

// carry has the filters since a parsed column's last use keep its values for the step at hand.
func (b *Builder) carry(n *node) {
	steps := b.program.steps
	for ; n.parses && n.constant == nil && n.lastStep < len(steps); n.lastStep++ {
		if s := &steps[n.lastStep]; s.column < 0 {
			s.carried = append(s.carried, n)
		}
	}
}

// apply is add for a function of its arguments alone.
func (b *Builder) apply(s *syntax.Node, name string, result Type, run func(call), args ...*node) *node {
	return b.add(s, name, node{typ: result, run: run, args: args})
}

// fold computes a node whose arguments are constants, so that a mistake in it is found before any row is read.
func (b *Builder) fold(s *syntax.Node, n *node) {
	e := b.folder
	if e.own == nil {
		e.own = make([]byte, scratchSize)
	}
	defer func() {
		if cause := recover(); cause == errFull {
			b.failf(s, "this constant takes more than %d bytes", scratchSize)
		} else if cause != nil {
			panic(cause)
		}
	}()
	e.reset(e.own)
	value := e.eval(n, e.selectRows(e.every))
	if len(e.failures) > 0 {
		cause, _, _ := strings.Cut(errors.Unwrap(e.failures[0].Err).Error(), "; use --null") // the options for rows do not help
		b.failf(s, "%s", cause)
		return
	}
	p, before := b.program, b.program.memory
	if value.texts != nil && value.texts[0] != nil {
		value.texts[0] = append([]byte{}, value.texts[0]...)
		p.memory += int64(len(value.texts[0]))
	}
	if value.numbers != nil && value.numbers[0].State == decimal.Big && value.numbers[0].Coef >= 0 {
		z := e.coefficient(value.numbers[0], nil)
		e.bigs, p.bigs = nil, append(p.bigs, z)
		value.numbers[0].Coef = -int64(len(p.bigs))
		p.memory += int64(bigSize(z))
	}
	b.folded += p.memory - before
	if b.folded > maxFolded {
		b.failf(s, "the computed constants take more than %d bytes", maxFolded)
	}
	n.constant = new(*value)
}

// value binds an expression that has a value of its own, which an interval has not.
func (b *Builder) value(s *syntax.Node) *node {
	n := b.bind(s)
	if n.typ == interval {
		return b.failf(s, "an interval can only be added to a date, or taken from one")
	}
	return n
}

func (b *Builder) bind(s *syntax.Node) *node {
	if b.err != nil {
		return &node{typ: nullType}
	}
	id := boundSyntax{s, b.branch}
	if b.bound[id] == nil {
		b.bound[id] = b.bindAnew(s)
	}
	return b.bound[id]
}

func (b *Builder) bindAnew(s *syntax.Node) *node {
	switch s.Kind {
	case syntax.Column, syntax.Position:
		return b.column(s)
	case syntax.Null:
		return b.null(nullType)
	case syntax.Bool:
		return b.add(s, s.Text, node{typ: Bool, constant: &vector{truths: []truth{truthOf(s.Text == "true")}}})
	case syntax.String:
		return b.text(s, s.Text)
	case syntax.Number:
		return b.convert(s, b.text(s, s.Text), Num)
	case syntax.Interval:
		return b.interval(s)
	case syntax.Cast:
		return b.cast(s)
	}
	return b.call(s)
}

func (b *Builder) text(s *syntax.Node, value string) *node {
	return b.add(s, strconv.Quote(value), node{typ: Text, constant: &vector{texts: [][]byte{[]byte(value)}}})
}

func (b *Builder) null(t Type) *node {
	value := newVector(t, 1)
	fill(value.truths, unknown)
	return b.add(b.expr.Root, "null", node{typ: t, constant: &value})
}

func (b *Builder) column(s *syntax.Node) *node {
	column, err := b.resolve(s)
	if err != nil {
		return b.failf(s, "%w", err)
	}
	input := node{label: column.Label, varies: true, source: &column, run: func(c call) { readInput(c, column.Index) }}
	id := fmt.Sprint("input ", column.Index)
	switch {
	case column.Computed:
		from := b.program.columns[column.Index]
		id, input.typ, input.declared = fmt.Sprint("computed ", column.Index), from.typ, from.declared
		input.run = func(c call) { c.state.gather(&c.columns[column.Index].byRow, c.s.rows) }
		if from.typ != Untyped {
			return b.add(s, id, input)
		}
	case column.Given:
		id = "given " + id
		input.source, input.run = nil, func(c call) { readGiven(c, column.Index) }
	}
	if column.Type == Text {
		input.typ, input.declared = Text, true
	}
	written := b.add(s, id, input)
	if column.Type <= Text {
		return written
	}
	typed := node{typ: column.Type, args: []*node{written}, label: column.Label, written: written, parses: true}
	switch column.Type {
	case Num:
		typed.run, typed.readsNumbers = parseNumbers, true
	case Bool:
		typed.run = parseTruths
	default:
		reader, err := key.NewTimeReader(column.DateFormat)
		if err != nil {
			return b.failf(s, "%w", err)
		}
		typed.run = timeParser(reader)
	}
	if !column.Given && !column.Computed {
		typed.run = unlessParsed(column.Index, typed.run)
	}
	return b.add(s, "declared", typed)
}

// unlessParsed takes the values of an input as they come if they need no parsing.
func unlessParsed(input int, parse func(call)) func(call) {
	return func(c call) {
		switch in := c.input; {
		case input < len(in.Numbers) && in.Numbers[input] != nil:
			gatherRising(c.outNumbers(), in.Numbers[input][c.first:], c.s.rows)
		case input < len(in.Times) && in.Times[input] != nil:
			gatherRising(c.outTimes(), in.Times[input][c.first:], c.s.rows)
		default:
			parse(c)
		}
	}
}

func readGiven(c call, index int) {
	fill(c.outTexts(), c.input.Given[index])
	if c.program.options.JSON { // or a key such as 007 would be written as the number 7
		fill(c.state.kinds, key.String)
	}
}

func readInput(c call, column int) {
	from := vector{texts: c.input.Texts[column][c.first:]}
	if c.program.options.JSON {
		from.kinds = c.input.Kinds[column][c.first:]
	}
	view := &c.state.view
	*view = c.state.vector
	if last := c.len() - 1; int(c.s.rows[last]) == last { // no row before it is missing
		view.texts = from.texts
	} else {
		gather(view.texts, from.texts, c.s.rows)
	}
	if from.kinds != nil {
		gather(view.kinds, from.kinds, c.s.rows)
	}
}

// constantText returns an argument that must be the same string for all rows.
func (b *Builder) constantText(s *syntax.Node, what string) string {
	n := b.as(Text, s)
	if n.constant == nil || n.constant.texts[0] == nil {
		b.failf(s, "%s must be a string in single quotes", what)
		return ""
	}
	return string(n.constant.texts[0])
}
