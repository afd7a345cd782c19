package state

import (
	"slices"

	"github.com/xsort/xsort/internal/key"
)

// A function is one of the operations of --agg.
type function struct {
	name    string
	columns int
	use     use
	gives   gives
	plan    plan
}

// A use is what a function does with its first column, and so decides which modifiers it takes.
type use uint8

const (
	asWritten use = iota
	asNumber
	asKey
)

// gives is the type of a function's result.
type gives uint8

const (
	aNumber gives = iota // exact
	aCount
	aFloat
	aValue // of its last column
	aText
)

// A plan adds the parts that an operation needs to a layout, and says how its result follows from them.
type plan func(*Layout, Op) result

// functions defines every operation but the percentiles. Its parts decide how its states are stored, so they
// may change only with Version.
var functions = [...]function{
	{"count", 1, asWritten, aCount, planCount},
	{"nulls", 1, asWritten, aCount, planNulls},
	{"sum", 1, asNumber, aNumber, planSum},
	{"range", 1, asNumber, aNumber, planRange},

	{"mean", 1, asNumber, aFloat, statisticOf(powers(1), mean)},
	{"geomean", 1, asNumber, aFloat, statisticOf(positiveTerms(logSum), geomean)},
	{"harmmean", 1, asNumber, aFloat, statisticOf(positiveTerms(reciprocalSum), harmmean)},
	{"var", 1, asNumber, aFloat, statisticOf(powers(2), ofSample.variance)},
	{"pvar", 1, asNumber, aFloat, statisticOf(powers(2), ofPopulation.variance)},
	{"stddev", 1, asNumber, aFloat, statisticOf(powers(2), ofSample.deviation)},
	{"pstddev", 1, asNumber, aFloat, statisticOf(powers(2), ofPopulation.deviation)},
	{"skew", 1, asNumber, aFloat, statisticOf(powers(3), ofSample.skew)},
	{"pskew", 1, asNumber, aFloat, statisticOf(powers(3), ofPopulation.skew)},
	{"kurtosis", 1, asNumber, aFloat, statisticOf(powers(4), ofSample.kurtosis)},
	{"pkurtosis", 1, asNumber, aFloat, statisticOf(powers(4), ofPopulation.kurtosis)},
	{"cov", 2, asNumber, aFloat, statisticOf(pairs, ofSample.covariance)},
	{"pcov", 2, asNumber, aFloat, statisticOf(pairs, ofPopulation.covariance)},
	{"corr", 2, asNumber, aFloat, statisticOf(pairsAndSquares, correlation)},

	{"min", 1, asKey, aValue, planPick},
	{"max", 1, asKey, aValue, planPick},
	{"argmin", 2, asKey, aValue, planPick},
	{"argmax", 2, asKey, aValue, planPick},
	{"first", 1, asWritten, aValue, planPick},
	{"last", 1, asWritten, aValue, planPick},

	{"median", 1, asNumber, aNumber, planPercentile("p50")},
	{"iqr", 1, asNumber, aNumber, queryOf(numberSet, queryIQR)},
	{"mad", 1, asNumber, aNumber, queryOf(numberSet, queryMAD)},
	{"mode", 1, asKey, aValue, queryOf(tallySet, queryMode)},
	{"distinct", 1, asKey, aCount, queryOf(tallySet, queryDistinct)},
	{"set", 1, asKey, aText, queryOf(tallySet, querySet)},
	{"list", 1, asWritten, aText, queryOf(listSet, queryList)},

	{"const", 0, asWritten, aText, planConst},
}

// Functions lists the operations' names, with one percentile for all.
func Functions() []string {
	names := []string{"p90"}
	for _, f := range functions {
		names = append(names, f.name)
	}
	slices.Sort(names)
	return names
}

func functionNamed(name string) (function, bool) {
	if _, ok := percentile(name); ok {
		return function{name, 1, asNumber, aNumber, planPercentile(name)}, true
	}
	for _, f := range functions {
		if f.name == name {
			return f, true
		}
	}
	return function{}, false
}

// A result is how to compute one operation from its parts.
type result struct {
	form      form
	parts     []*part
	text      []byte    // of a constant
	answer    int       // its place among the answers of its value set
	statistic statistic // of a computed one
	extreme   bool      // it is the least or greatest of what may be numbers
}

// A form says how a Finisher gets a result.
type form uint8

const (
	constant   form = iota
	picked          // the value that an extremum holds
	answered        // by a value set
	counted         // a counter, less a second one if there is one
	summed          // a sum
	subtracted      // the difference of two picked numbers
	computed        // a statistic
)

func planConst(_ *Layout, op Op) result { return result{form: constant, text: []byte(op.Text)} }

func planCount(l *Layout, op Op) result {
	if len(op.Columns) == 0 {
		return result{form: counted, parts: []*part{l.counter(rowCount)}}
	}
	return result{form: counted, parts: []*part{l.counter(valueCount, op.column())}}
}

func planNulls(l *Layout, op Op) result {
	return result{form: counted, parts: []*part{l.counter(rowCount), l.counter(valueCount, op.column())}}
}

func planSum(l *Layout, op Op) result {
	return result{form: summed, parts: []*part{l.product("", op.column())}}
}

func planRange(l *Layout, op Op) result {
	number := key.Spec{Column: op.column(), Type: key.TypeNum}
	l.computesWith(op.column(), addition)
	return result{form: subtracted, parts: []*part{l.pick("min", number), l.pick("max", number), l.counter(mostDecimals, op.column())}}
}

func planPick(l *Layout, op Op) result {
	return result{form: picked, parts: []*part{l.pick(op.Func, op.Columns...)}, extreme: op.isNumericExtreme()}
}

func (op Op) isNumericExtreme() bool {
	spec := op.Columns[0]
	return (op.Func == "min" || op.Func == "max") && (!spec.Typed() || spec.Type == key.TypeNum)
}

func planPercentile(name string) plan {
	return func(l *Layout, op Op) result {
		fraction, _ := percentile(name)
		return l.planQuery(numberSet, op, query{queryPercentile, name, fraction})
	}
}

func queryOf(set partKind, kind queryKind) plan {
	return func(l *Layout, op Op) result { return l.planQuery(set, op, query{kind: kind, name: op.Func}) }
}

// statisticOf plans a statistic, whose first part counts the rows that it is taken over.
func statisticOf(parts func(*Layout, Op) []*part, compute statistic) plan {
	return func(l *Layout, op Op) result { return result{form: computed, parts: parts(l, op), statistic: compute} }
}

// powers are the count of a column's numbers, and the sums of their powers from 1 to n.
func powers(n int) func(*Layout, Op) []*part {
	return func(l *Layout, op Op) []*part {
		parts := []*part{l.counter(numberCount, op.column())}
		for power := 1; power <= n; power++ {
			parts = append(parts, l.product("", slices.Repeat([]string{op.column()}, power)...))
		}
		return parts
	}
}

// positiveTerms are the count of a column's numbers, a sum over the positive ones, and the worst sign.
func positiveTerms(sum partKind) func(*Layout, Op) []*part {
	return func(l *Layout, op Op) []*part {
		return []*part{l.counter(numberCount, op.column()), l.adder(sum, "", op.column()), l.counter(worstSign, op.column())}
	}
}

// pairs are the count of the rows that have both numbers, and their sums of a, of b, and of ab.
func pairs(l *Layout, op Op) []*part {
	a, b := op.Columns[0].Column, op.Columns[1].Column
	return []*part{l.counter(numberCount, a, b), l.product(b, a), l.product(a, b), l.product("", a, b)}
}

// pairsAndSquares are pairs, and then those rows' sums of a² and of b².
func pairsAndSquares(l *Layout, op Op) []*part {
	a, b := op.Columns[0].Column, op.Columns[1].Column
	return append(pairs(l, op), l.product(b, a, a), l.product(a, b, b))
}
