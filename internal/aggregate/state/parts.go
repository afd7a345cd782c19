package state

import (
	"slices"
	"strings"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/key"
)

// A partKind says what a part accumulates. Records hold the parts in this order, so a new kind goes
// at the end of its group.
type partKind uint8

const (
	// Counters.
	rowCount partKind = iota
	valueCount
	numberCount // rows where every column has a number
	mostDecimals
	worstSign

	// Sums.
	productSum
	logSum
	reciprocalSum

	pick

	// Value sets.
	numberSet
	tallySet
	listSet
)

// partNames are what docs/raw-format.md and rawcat call the kinds. A pick has the name of its operation.
var partNames = [...]string{
	rowCount: "rows", valueCount: "values", numberCount: "numbers", mostDecimals: "decimals", worstSign: "sign",
	productSum: "sum", logSum: "logs", reciprocalSum: "reciprocals", numberSet: "ranks", tallySet: "tally", listSet: "list",
}

func (k partKind) isCounter() bool  { return k < productSum }
func (k partKind) isSum() bool      { return productSum <= k && k < pick }
func (k partKind) isValueSet() bool { return k > pick }

// A part is one field of a group's state.
type part struct {
	name          string // says what it holds, and is its identity
	kind          partKind
	columns       []int // in Rows.Values or Rows.Numbers
	index         int
	offset, width int

	// Of counters and sums.
	partner int    // a column that must have a number too, or -1
	most    uint64 // what a true record cannot exceed: a counter's value, or a sum's scale

	// Of picks.
	spec    key.Spec // of value sets too
	ranking ranking
	sign    int    // 1 if the greatest wins, -1 if the least
	rank    int    // its vector in Rows
	class   *class // if the column has no type

	// Of value sets.
	queries setQueries
	byBytes bool // values are equal only if their bytes are
}

// positional reports whether the part keeps positions in the input: for their order, for ties, or to choose among spellings.
func (p *part) positional() bool {
	return p.kind == pick || p.kind == listSet || p.kind == tallySet && (p.queries.has(queryMode) || !p.byBytes)
}

// holdsText reports whether the part copies values of Rows.Values.
func (p *part) holdsText() bool { return p.kind == pick || p.kind == tallySet || p.kind == listSet }

// factors returns how many times as long as a number a term of a sum may be.
func (p *part) factors() int {
	if p.kind == reciprocalSum {
		return 2
	}
	return len(p.columns)
}

// shared returns the part of that name, which is p if there is none yet.
func (l *Layout) shared(p *part) *part {
	if known := l.byName[p.name]; known != nil {
		return known
	}
	l.byName[p.name] = p
	l.parts = append(l.parts, p)
	return p
}

func partName(kind partKind, columns ...string) string {
	name := partNames[kind]
	for _, column := range columns {
		name += ":" + key.Escape(column)
	}
	return name
}

func (l *Layout) counter(kind partKind, columns ...string) *part {
	p := &part{name: partName(kind, columns...), kind: kind, width: slab.SizeOf[uint64](), most: maxUint}
	list := &l.numbers
	switch kind {
	case valueCount:
		list = &l.values
	case mostDecimals:
		p.most = l.mostScale()
	case worstSign:
		p.most = someNegative
	}
	for _, column := range columns {
		p.columns = append(p.columns, list.place(column))
	}
	return l.shared(p)
}

// product is the sum of the product of some columns, over the rows where partner, if any, has a number too.
func (l *Layout) product(partner string, columns ...string) *part {
	if slices.Contains(columns, partner) {
		partner = ""
	}
	return l.adder(productSum, partner, columns...)
}

func (l *Layout) adder(kind partKind, partner string, columns ...string) *part {
	p := &part{name: partName(kind, columns...), kind: kind, width: slab.SizeOf[sum](), partner: -1}
	p.most = uint64(len(columns)+1) * l.mostScale()
	if partner != "" {
		p.name += " with " + key.Escape(partner)
		p.partner = l.numbers.place(partner)
	}
	for _, column := range columns {
		p.columns = append(p.columns, l.numbers.place(column))
	}
	for _, column := range columns {
		l.computesWith(column, p.arithmetic())
	}
	return l.shared(p)
}

// pick is the part that keeps the last of the columns, of the row that wins by the first. what is the operation.
func (l *Layout) pick(what string, columns ...key.Spec) *part {
	spec := columns[0]
	p := &part{name: Op{Func: what, Columns: columns}.String(), kind: pick, spec: spec, sign: -1}
	if known := l.byName[p.name]; known != nil {
		return known
	}
	for _, column := range columns {
		p.columns = append(p.columns, l.values.place(column.Column))
	}
	if what == "last" || strings.HasSuffix(what, "max") {
		p.sign = 1
	}
	if what != "first" && what != "last" {
		winnerFirst := spec
		winnerFirst.Desc = spec.Desc != (p.sign > 0)
		l.ordered.place(winnerFirst)
		l.rankBy(p)
	}
	p.width = p.pickWidth()
	return l.shared(p)
}

// rankBy chooses the cheapest way to compare the values of a pick.
func (l *Layout) rankBy(p *part) {
	if p.spec.Desc {
		p.sign = -p.sign
	}
	p.spec.Desc, p.spec.NullsFirst = false, false
	switch column := p.spec.Column; p.spec.Modifiers() {
	case "num":
		p.ranking, p.rank = byValue, l.numbers.place(column)
	case "", "trim": // a number may have spaces around it anyway
		p.ranking, p.rank = byValue, l.untyped.place(column)
		if p.rank == len(l.classes) {
			l.classes = append(l.classes, &class{column: p.columns[0], name: column})
		}
		p.class = l.classes[p.rank]
	case "text":
		p.ranking = byBytes
	default:
		p.ranking, p.rank = byKey, l.keys.place(p.spec)
	}
}

// planQuery returns the result that a value set of the operation's column gives to a query.
func (l *Layout) planQuery(kind partKind, op Op, q query) result {
	spec := op.Columns[0]
	p := &part{name: partName(kind, spec.Column), kind: kind, spec: spec, width: slab.SizeOf[chain]()}
	if kind == numberSet {
		p.columns = []int{l.numbers.place(spec.Column)}
		l.computesWith(spec.Column, q.arithmetic())
	} else {
		p.columns = []int{l.values.place(spec.Column)}
	}
	if kind == tallySet {
		p.name, p.byBytes = partNames[kind]+":"+spec.String(), spec.Restores()
		if !p.byBytes {
			l.keys.place(spec) // so that the input checks the values
		}
	}
	p = l.shared(p)
	return result{form: answered, parts: []*part{p}, answer: p.queries.place(q)}
}
