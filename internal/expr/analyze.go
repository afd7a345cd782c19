package expr

import (
	"slices"

	"github.com/xsort/xsort/internal/decimal"
)

// This file has what a reader of the input can learn from a program.

// NumericInputs returns, in order, the inputs whose text may be read as a number: by the program, or from one of the given computed columns.
func (p *Program) NumericInputs(columns []int) (inputs []int) {
	numeric := make([]bool, len(p.nodes))
	for _, column := range columns {
		numeric[p.columns[column].id] = true
	}
	for _, n := range slices.Backward(p.nodes) { // a node comes after those that it reads
		passesOn := numeric[n.id] && n.typ <= Text
		switch {
		case n.source == nil:
			for _, arg := range n.args {
				numeric[arg.id] = numeric[arg.id] || passesOn || n.readsNumbers
			}
		case passesOn && n.source.Computed:
			numeric[p.columns[n.source.Index].id] = true
		case passesOn:
			inputs = append(inputs, n.source.Index)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(inputs)))
}

// Parsed returns Num or Time if all that the program does with the text of an input is to read it as that type, and else Untyped.
func (p *Program) Parsed(input int) (t Type) {
	reads := func(n *node) bool { return n.source != nil && !n.source.Computed && n.source.Index == input }
	if slices.ContainsFunc(p.columns, reads) {
		return Untyped
	}
	for _, n := range p.nodes {
		switch {
		case !slices.ContainsFunc(n.args, reads):
		case n.written == nil || n.typ == Bool || n.written.source.DateFormat != "":
			return Untyped
		default:
			t = n.typ
		}
	}
	return t
}

// A Bound is a comparison of an input with constants, which every row that is kept passes. A null passes none.
type Bound struct {
	Input int
	// Type is Text, Num or Time: how the input is compared.
	Type Type
	// Less, Equal and Greater say how the input may compare with a value.
	Less, Equal, Greater bool
	// Values are text, plain decimals, or ISO 8601. There are several for an in list, of which one must be equal.
	Values [][]byte
}

// Bounds returns those of the filters. A reader that knows the least and the greatest value of some rows may skip them by these.
func (p *Program) Bounds() (bounds []Bound) {
	for _, s := range p.steps {
		if s.column < 0 {
			bounds = append(bounds, s.node.bounds...)
		}
	}
	return bounds
}

// inputOf returns the input that a node reads and at most parses.
func inputOf(n *node) (input int, ok bool) {
	if n.parses {
		n = n.args[0]
	}
	if n.source == nil || n.source.Computed || n.source.DateFormat != "" {
		return 0, false
	}
	return n.source.Index, true
}

// boundsOf returns the bound that a comparison is, if it is one.
func boundsOf(r relation, sides []*node) []Bound {
	column, value := sides[0], sides[1]
	if column.constant != nil {
		column, value, r[0], r[2] = value, column, r[2], r[0]
	}
	input, ok := inputOf(column)
	if !ok || value.constant == nil || value.constant.isNull(0) {
		return nil
	}
	var text []byte
	switch v := value.constant; {
	case value.typ == Text:
		text = v.texts[0]
	case value.typ == Time:
		text = appendISO(nil, v.times[0])
	case value.typ == Num && v.numbers[0].State == decimal.Small && v.numbers[0].Scale <= decimal.SmallDigits:
		text = plainDecimal(v.numbers[0])
	default:
		return nil
	}
	return []Bound{{input, value.typ, r[0] == yes, r[1] == yes, r[2] == yes, [][]byte{text}}}
}

func plainDecimal(n decimal.Number) []byte { return decimal.Format{}.Append(nil, n.Coef, int(n.Scale)) }

// longestBound is the most items of an in list that is a bound. A longer one seldom rules anything out.
const longestBound = 100

// listBound returns the bound that an in list is, if it is one.
func listBound(column *node, t Type, values [][]byte) []Bound {
	input, ok := inputOf(column)
	if !ok || len(values) == 0 {
		return nil
	}
	return []Bound{{Input: input, Type: t, Equal: true, Values: values}}
}
