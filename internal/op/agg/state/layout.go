// Package state computes xagg's operations: it holds the states of groups, adds rows to them a batch
// at a time, writes them as records, merges such records, and turns a state into a row of results.
//
// An operation is a formula over a few parts, which operations share: mean is a sum and a count. Every
// part is exact or breaks ties by position in the input, so no result depends on how the rows were
// divided among states. The records that a Finisher writes are a stored format: see docs/xagg.md.
//
// A Layout may be shared once its format is set. Every other type serves one goroutine.
package state

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/op/agg/slab"
)

// Options say what a layout holds.
type Options struct {
	// Ops name each column in one way only, and have its declared type.
	Ops []Op
	// Spelled are the key's columns whose first value is kept, since the key cannot give it back.
	Spelled []string
	Format  decimal.Format
	MaxRow  int
}

// Needs list the columns of Rows.
type Needs struct {
	Values, Numbers []string
	Keys            []key.Spec // each a key of its own
	Ordered         []key.Spec // the columns whose order decides a result, each in the direction that has the winner first
}

// A Layout is the parts of a group's state.
type Layout struct {
	Needs
	options   Options
	parts     []*part // in the order of a record: the value sets last
	valueSets []*part
	byName    map[string]*part
	results   []result // of options.Ops
	spelled   []*part
	classes   []*class
	width     int

	positional bool
}

type partKind uint8

const (
	rowCount partKind = iota
	valueCount
	numberCount // rows where every column has a number
	mostDecimals
	worstSign
	productSum
	logSum
	reciprocalSum
	pick
	numberSet
	tallySet
	listSet
)

type part struct {
	name          string // says what it holds, and is its identity
	kind          partKind
	columns       []int // in Rows.Values or Rows.Numbers
	index         int
	offset, width int

	partner int    // productSum: a column that must have a number too, or -1
	most    uint64 // what a true record cannot exceed: a counter's value, or a sum's scale

	spec    key.Spec // pick and tallySet
	ranking ranking
	sign    int    // 1 if the greatest wins, -1 if the least
	rank    int    // its vector in Rows
	class   *class // if the column has no type

	queries *setQueries
	byBytes bool // tallySet: values are equal only if their bytes are
}

// A result is how to compute one operation.
type result struct {
	formula formula
	parts   []*part
	text    []byte // of const
	answer  int    // its place among its value set's answers
}

// NewLayout returns the layout for some operations. Neither their order nor their names change it.
func NewLayout(options Options) *Layout {
	l := &Layout{options: options, byName: map[string]*part{}}
	for _, column := range options.Spelled {
		l.spelled = append(l.spelled, l.pick("first", key.Spec{Column: column}))
	}
	for _, op := range options.Ops {
		l.results = append(l.results, l.plan(op))
	}
	slices.SortFunc(l.parts, func(a, b *part) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), strings.Compare(a.name, b.name))
	})
	for i, p := range l.parts {
		p.index, p.offset = i, l.width
		l.positional = l.positional || p.kind == pick || p.queries != nil && p.positional()
		if l.width += p.width; p.queries != nil {
			l.valueSets = append(l.valueSets, p)
		}
	}
	return l
}

// SetFormat says how numbers are written, which is known only once the columns in use have been sampled.
func (l *Layout) SetFormat(format decimal.Format) { l.options.Format = format }

// Width returns the bytes of a group's state in a slab's record.
func (l *Layout) Width() int { return l.width }

// ValueSets returns how many of the parts hold values, and so grow with their group.
func (l *Layout) ValueSets() int { return len(l.valueSets) }

// Texts returns how many values of any length a state may hold apart from its value sets.
func (l *Layout) Texts() (n int) {
	for _, p := range l.parts {
		if p.kind == pick {
			n += len(p.columns)
		}
	}
	return n
}

// Memory returns the heap that the layout takes, with so many stores and sets of Rows.
func (l *Layout) Memory(stores, rows int) int64 {
	const perOp, perPart, perAccumulator, perEncoder = 600, 400, 160, 5 << 10
	const numbersInBatch = 32 << 10 // every value takes a byte of its batch
	numbers := min(len(l.classes)*slab.MaxStep, numbersInBatch) * slab.SizeOf[decimal.Number]()
	return int64(len(l.results)*perOp+len(l.parts)*(perPart+stores*perAccumulator)+stores*len(l.Keys)*perEncoder+rows*numbers) +
		l.collationMemory(stores)
}

// collationMemory returns what locales add to the encoders of so many stores, which take one value at a time.
// The input has charged the tables, since it makes the same keys.
func (l *Layout) collationMemory(stores int) int64 {
	const usualValue = 1 << 10
	encoders := 0
	for _, spec := range l.Keys {
		if spec.Locale != "" {
			encoders += stores
		}
	}
	return key.CollationMemory(encoders, usualValue) - key.CollationMemory(0, 0)
}

// MakesMarks reports whether a result may have decimals where no value has, or needs the mark for a value set.
func (l *Layout) MakesMarks() bool {
	return slices.ContainsFunc(l.results, func(r result) bool { return r.formula == answered || r.formula >= mean })
}

// Lists reports whether a result is a list of values.
func (l *Layout) Lists() bool {
	return slices.ContainsFunc(l.valueSets, func(p *part) bool { return p.queries.has(queryList) || p.queries.has(querySet) })
}

// Sorts returns how many sorts finishing a large group takes at once.
func (l *Layout) Sorts(stored bool) int {
	if slices.ContainsFunc(l.valueSets, func(p *part) bool {
		return !stored && p.queries.has(queryMAD) || stored && p.kind == tallySet && p.positional()
	}) {
		return 2
	}
	return min(len(l.valueSets), 1)
}

// Positional reports whether any part depends on the order of the input.
func (l *Layout) Positional() bool { return l.positional }

// Operations returns the canonical list of the operations that have a state.
func (l *Layout) Operations() []string {
	var names []string
	for _, op := range l.options.Ops {
		if op.Func != "const" {
			names = append(names, op.String())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (l *Layout) newEncoder(spec key.Spec, format decimal.Format) *key.Encoder {
	return key.NewEncoder([]key.Spec{spec}, format, 2*l.options.MaxRow+64)
}

func (l *Layout) plan(op Op) result {
	var a, b string
	if len(op.Columns) > 0 {
		a, b = op.Columns[0].Column, op.Columns[len(op.Columns)-1].Column
	}
	of := func(f formula, parts ...*part) result { return result{formula: f, parts: parts} }
	switch op.Func {
	case "const":
		return result{formula: constant, text: []byte(op.Text)}
	case "count":
		if len(op.Columns) == 0 {
			return of(counted, l.counter(rowCount))
		}
		return of(counted, l.counter(valueCount, a))
	case "nulls":
		return of(difference, l.counter(rowCount), l.counter(valueCount, a))
	case "sum":
		return of(total, l.product("", a))
	case "range":
		number := key.Spec{Column: a, Type: key.TypeNum}
		return of(spread, l.pick("min", number), l.pick("max", number), l.counter(mostDecimals, a))
	case "mean":
		return of(mean, l.powers(a, 1)...)
	case "geomean":
		return of(geomean, l.counter(numberCount, a), l.adder(logSum, "logs", -1, a), l.counter(worstSign, a))
	case "harmmean":
		return of(harmmean, l.counter(numberCount, a), l.adder(reciprocalSum, "reciprocals", -1, a), l.counter(worstSign, a))
	case "var", "pvar", "stddev", "pstddev":
		return of(moments[op.Func], l.powers(a, 2)...)
	case "skew", "pskew":
		return of(moments[op.Func], l.powers(a, 3)...)
	case "kurtosis", "pkurtosis":
		return of(moments[op.Func], l.powers(a, 4)...)
	case "cov", "pcov":
		return of(moments[op.Func], l.pairs(a, b)...)
	case "corr":
		return of(correlation, append(l.pairs(a, b), l.product(b, a, a), l.product(a, b, b))...)
	case "min", "max", "argmin", "argmax", "first", "last":
		return of(picked, l.pick(op.Func, op.Columns...))
	}
	return l.planValueSet(op)
}

// indexOf returns the place of an item in a list, to which it is added if it is new.
func indexOf[T comparable](list *[]T, item T) int {
	if i := slices.Index(*list, item); i >= 0 {
		return i
	}
	*list = append(*list, item)
	return len(*list) - 1
}

// shared returns the part of that name, which is p if there is none yet.
func (l *Layout) shared(p *part) *part {
	if known := l.byName[p.name]; known != nil {
		return known
	}
	l.byName[p.name], l.parts = p, append(l.parts, p)
	return p
}

func partName(what string, columns ...string) string {
	for _, column := range columns {
		what += ":" + key.Escape(column)
	}
	return what
}

// mostScale is the most decimals that a number in a row can have.
func (l *Layout) mostScale() uint64 { return uint64(l.options.MaxRow + decimal.MaxExponent) }

func (l *Layout) counter(kind partKind, columns ...string) *part {
	what := [...]string{rowCount: "rows", valueCount: "values", numberCount: "numbers", mostDecimals: "decimals", worstSign: "sign"}[kind]
	p := &part{name: partName(what, columns...), kind: kind, width: slab.SizeOf[uint64](), most: maxUint}
	list := &l.Numbers
	switch kind {
	case valueCount:
		list = &l.Values
	case mostDecimals:
		p.most = l.mostScale()
	case worstSign:
		p.most = someNegative
	}
	for _, column := range columns {
		p.columns = append(p.columns, indexOf(list, column))
	}
	return l.shared(p)
}

func (l *Layout) adder(kind partKind, what string, partner int, columns ...string) *part {
	p := &part{name: partName(what, columns...), kind: kind, width: slab.SizeOf[sum](), partner: partner}
	p.most = uint64(len(columns)+1) * l.mostScale()
	if partner >= 0 {
		p.name += fmt.Sprintf(" with %s", key.Escape(l.Numbers[partner]))
	}
	for _, column := range columns {
		p.columns = append(p.columns, indexOf(&l.Numbers, column))
	}
	return l.shared(p)
}

// product is the sum of the product of some columns, over the rows where partner, if any, has a number too.
func (l *Layout) product(partner string, columns ...string) *part {
	if partner == "" || slices.Contains(columns, partner) {
		return l.adder(productSum, "sum", -1, columns...)
	}
	return l.adder(productSum, "sum", indexOf(&l.Numbers, partner), columns...)
}

// powers are the count of a column's numbers, and the sums of their powers from 1 to n.
func (l *Layout) powers(column string, n int) []*part {
	parts := []*part{l.counter(numberCount, column)}
	for power := 1; power <= n; power++ {
		parts = append(parts, l.product("", slices.Repeat([]string{column}, power)...))
	}
	return parts
}

// pairs are the count of the rows that have both numbers, and their sums of a, of b, and of ab.
func (l *Layout) pairs(a, b string) []*part {
	return []*part{l.counter(numberCount, a, b), l.product(b, a), l.product(a, b), l.product("", a, b)}
}

func (l *Layout) pick(what string, columns ...key.Spec) *part {
	spec := columns[0]
	p := &part{name: Op{Func: what, Columns: columns}.String(), kind: pick, spec: spec, sign: -1}
	if known := l.byName[p.name]; known != nil {
		return known
	}
	for _, column := range columns {
		p.columns = append(p.columns, indexOf(&l.Values, column.Column))
	}
	if what == "last" || strings.HasSuffix(what, "max") {
		p.sign = 1
	}
	if what != "first" && what != "last" {
		winnerFirst := spec
		winnerFirst.Desc = spec.Desc != (p.sign > 0)
		indexOf(&l.Ordered, winnerFirst)
		l.rankBy(p)
	}
	p.width = p.pickWidth()
	return l.shared(p)
}

func (l *Layout) rankBy(p *part) {
	spec := p.spec
	if spec.Desc {
		p.sign = -p.sign
	}
	spec.Desc, spec.NullsFirst = false, false
	switch p.spec, p.ranking = spec, byValue; spec.Modifiers() {
	case "num":
		p.rank = indexOf(&l.Numbers, spec.Column)
	case "", "trim": // a number may have spaces around it anyway
		p.rank = slices.IndexFunc(l.classes, func(c *class) bool { return c.name == spec.Column })
		if p.rank < 0 {
			p.rank, l.classes = len(l.classes), append(l.classes, &class{column: p.columns[0], name: spec.Column})
		}
		p.class = l.classes[p.rank]
	case "text":
		p.ranking = byBytes
	default:
		p.ranking, p.rank = byKey, indexOf(&l.Keys, spec)
	}
}

func (l *Layout) planValueSet(op Op) result {
	spec := op.Columns[0]
	p := &part{spec: spec, width: slab.SizeOf[chain](), queries: new(setQueries)}
	switch op.Func {
	case "list":
		p.name, p.kind, p.columns = partName("list", spec.Column), listSet, []int{indexOf(&l.Values, spec.Column)}
	case "distinct", "mode", "set":
		p.name, p.kind, p.columns = "tally:"+spec.String(), tallySet, []int{indexOf(&l.Values, spec.Column)}
		if p.byBytes = spec.Restores(); !p.byBytes {
			p.rank = indexOf(&l.Keys, spec) // which checks the values
		}
	default:
		p.name, p.kind, p.columns = partName("ranks", spec.Column), numberSet, []int{indexOf(&l.Numbers, spec.Column)}
	}
	p = l.shared(p)
	return result{formula: answered, parts: []*part{p}, answer: p.queries.query(op.Func)}
}
