// Package state computes xagg's operations: it holds the states of groups, adds rows to them a batch
// at a time, writes them as records, merges such records, and turns a state into a row of results.
//
// An operation is a formula over a few parts, which operations share: mean is a sum and a count. Every
// part is exact or breaks ties by position in the input, so no result depends on how the rows were
// divided among states. functions.go defines the operations. The records that a Finisher writes are a
// stored format: see docs/raw-format.md.
//
// A Layout may be shared once its format is set. Every other type serves one goroutine.
package state

import (
	"cmp"
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
)

// Options say what a layout holds.
type Options struct {
	// Ops name each column in one way only, and have its declared type.
	Ops []Op
	// Spelled are the key's columns whose first value is kept, since the key cannot give it back.
	Spelled []string
	Format  decimal.Format
	MaxRow  int
	// Stored says that the states are to be stored, and not turned into results.
	Stored bool
	// AnyDigits lifts the limits of digits.go, for a reader that does no arithmetic.
	AnyDigits bool
}

// Columns list what a layout needs in its Rows.
type Columns struct {
	Values, Numbers []string
	Keys            []key.Spec // each a key of its own
	Ordered         []key.Spec // the columns whose order decides a result, each in the direction that has the winner first
}

// A Layout is the parts of a group's state.
type Layout struct {
	options Options
	results []result // of options.Ops

	parts     []*part // in the order of a record: the value sets last
	valueSets []*part
	spelled   []*part
	byName    map[string]*part

	values, numbers indexed[string]
	keys, ordered   indexed[key.Spec]
	untyped         indexed[string] // the columns of classes
	classes         []*class
	arithmetic      map[int]arithmetic // by place in numbers

	width      int
	positional bool
	unordered  bool // see unordered.go
	factors    int  // of all sums
}

// An indexed is a list without repeats, in the order of adding.
type indexed[T comparable] struct {
	items  []T
	places map[T]int
}

// place returns the index of an item, which is added if it is new.
func (x *indexed[T]) place(item T) int {
	if i, known := x.places[item]; known {
		return i
	}
	if x.places == nil {
		x.places = map[T]int{}
	}
	x.places[item] = len(x.items)
	x.items = append(x.items, item)
	return len(x.items) - 1
}

// NewLayout returns the layout for some operations. Neither their order nor their names change it.
func NewLayout(options Options) *Layout {
	l := &Layout{options: options, byName: map[string]*part{}, arithmetic: map[int]arithmetic{}}
	for _, column := range options.Spelled {
		l.spelled = append(l.spelled, l.pick("first", key.Spec{Column: column}))
	}
	for _, op := range options.Ops {
		l.results = append(l.results, op.function().plan(l, op))
	}
	slices.SortFunc(l.parts, func(a, b *part) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), strings.Compare(a.name, b.name))
	})
	for i, p := range l.parts {
		p.index, p.offset = i, l.width
		l.width += p.width
		l.positional = l.positional || p.positional()
		if p.kind.isSum() {
			l.factors += p.factors()
		}
		if p.kind.isValueSet() {
			l.valueSets = append(l.valueSets, p)
		}
	}
	return l
}

// Columns returns what the operations need of the input.
func (l *Layout) Columns() Columns {
	return Columns{Values: l.values.items, Numbers: l.numbers.items, Keys: l.keys.items, Ordered: l.ordered.items}
}

// SetFormat says how numbers are written, which is known only once the columns in use have been sampled.
func (l *Layout) SetFormat(format decimal.Format) { l.options.Format = format }

// Width returns the bytes of a group's state in a slab's record.
func (l *Layout) Width() int { return l.width }

// HasValueSets reports whether a state grows with its group.
func (l *Layout) HasValueSets() bool { return len(l.valueSets) > 0 }

// AbsorbsInPlace reports whether Absorb writes the groups' records. Value sets mostly leave that to Settle.
func (l *Layout) AbsorbsInPlace() bool { return len(l.parts) > len(l.valueSets) }

// MakesMarks reports whether a result may have decimals where no value has, or needs the decimal mark for a value set.
func (l *Layout) MakesMarks() bool {
	return slices.ContainsFunc(l.results, func(r result) bool { return r.form == answered || r.form == computed })
}

// Lists reports whether a result is a list of values.
func (l *Layout) Lists() bool { return slices.ContainsFunc(l.valueSets, (*part).lists) }

// Positional reports whether any part depends on the order of the input.
func (l *Layout) Positional() bool { return l.positional }

// Operations returns the canonical list of the operations that have a state.
func (l *Layout) Operations() []string {
	var names []string
	for i, op := range l.options.Ops {
		if len(l.results[i].parts) > 0 {
			names = append(names, op.String())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// mostScale is the most decimals that a number in a row can have.
func (l *Layout) mostScale() uint64 { return uint64(l.options.MaxRow + decimal.MaxExponent) }

// newEncoder returns an encoder for one value of a row. Escapes may double its length, and a key has a few bytes of its own.
func (l *Layout) newEncoder(spec key.Spec, format decimal.Format) *key.Encoder {
	const framing = 64
	return key.NewEncoder([]key.Spec{spec}, format, 2*l.options.MaxRow+framing)
}

// setIndex returns a value set's place among the value sets, which are the last parts.
func (l *Layout) setIndex(p *part) int { return p.index - (len(l.parts) - len(l.valueSets)) }
