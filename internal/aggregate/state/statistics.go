package state

import (
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
)

// A statistic computes a result that is a float, and reports whether the group's values define it.
// It is called only for a group that has some. It works on exact sums, so that nothing cancels however
// large and close the values are.
type statistic func(operands) (float, bool)

// operands are the parts of one group's state, in the order of their plan, with a calculator.
type operands struct {
	*calculator
	store *Store
	parts []*part
	group uint32
}

func (o operands) count(i int) uint64 { return o.store.count(o.parts[i], o.group) }
func (o operands) sum(i int) *exact   { return o.store.adder(o.parts[i]).value(o.group, o.calculator) }

// n returns the number of values, plus k.
func (o operands) n(k int64) *exact { return o.int(int64(o.count(0)) + k) }

// digits returns about the length of the longest operand.
func (o operands) digits() (most int) {
	for _, p := range o.parts {
		if p.kind.isSum() {
			most = max(most, o.store.adder(p).digits(o.group))
		} else if p.kind == pick {
			value, _ := o.store.extremum(p).result(o.group)
			most = max(most, len(value))
		}
	}
	return most
}

// spread returns the greatest number less the least, with the most decimals, or nil if there is no number.
func (o operands) spread() *exact {
	var ends [2]*exact
	for i := range ends {
		text, kind := o.store.extremum(o.parts[i]).result(o.group)
		format := o.store.parser.format
		if kind == key.Number {
			format = decimal.Format{}
		}
		ends[i] = o.next(0)
		scale, err := format.ParseBig(text, &ends[i].coef)
		if err != nil {
			return nil
		}
		ends[i].scale = int(scale)
	}
	return o.scaled(o.sub(ends[1], ends[0]), int(o.count(2)))
}

// centred returns n times the sum of the products of two columns' distances from their means, given the
// places of their sums and of the sum of their products.
func (o operands) centred(a, b, ab int) *exact {
	return o.sub(o.mul(o.n(0), o.sum(ab)), o.mul(o.sum(a), o.sum(b)))
}

// ratio returns a/b, which is not defined if b is 0.
func (o operands) ratio(a, b *exact) (float, bool) {
	if b.coef.Sign() == 0 {
		return float{}, false
	}
	return o.divide(a, b), true
}

// signedRoot returns x × √(a/b), which is not defined if b is 0.
func (o operands) signedRoot(x, a, b *exact) (float, bool) {
	if b.coef.Sign() == 0 {
		return float{}, false
	}
	f := o.root(o.mul(x, x, a), b)
	f.frac *= float64(x.coef.Sign())
	return f, true
}

func mean(o operands) (float, bool) {
	if coef, scale, ok := o.store.adder(o.parts[1]).short(o.group); ok {
		if f, ok := shortMean(coef, scale, o.count(0)); ok {
			return f, true
		}
	}
	return o.ratio(o.sum(1), o.n(0))
}

// shortMean returns coef / 10^scale / count if both terms are exact as floats, since the machine then rounds correctly.
func shortMean(coef int64, scale int, count uint64) (_ float, ok bool) {
	const exactFloat, exactScale = 1 << 53, 16
	if max(coef, -coef) < exactFloat && scale < exactScale && count < exactFloat/decimal.Pow10[scale] {
		return float{frac: float64(coef) / float64(count*decimal.Pow10[scale])}, true
	}
	return float{}, false
}

func geomean(o operands) (float, bool) {
	const bitsPerDigit = 4 // rounded up
	if sign := o.count(2); sign != allPositive {
		return float{}, sign == someZero
	}
	return o.expOfMean(o.sum(1), o.n(0), int64(bitsPerDigit*o.store.layout.mostScale()))
}

func harmmean(o operands) (float, bool) {
	if sign := o.count(2); sign != allPositive {
		return float{}, sign == someZero
	}
	if reciprocals := o.sum(1); reciprocals.coef.Sign() > 0 {
		return o.divide(o.n(0), reciprocals), true
	}
	return float{}, false
}

func correlation(o operands) (float, bool) {
	return o.signedRoot(o.centred(1, 2, 3), o.int(1), o.mul(o.centred(1, 1, 4), o.centred(2, 2, 5)))
}

// An estimator says whether the values are a sample, or all that there are.
type estimator bool

const (
	ofSample     estimator = false
	ofPopulation estimator = true
)

// divisor turns what centred returns into a variance.
func (e estimator) divisor(o operands) *exact {
	if e == ofPopulation {
		return o.mul(o.n(0), o.n(0))
	}
	return o.mul(o.n(0), o.n(-1))
}

func (e estimator) variance(o operands) (float, bool) {
	return o.ratio(o.centred(1, 1, 2), e.divisor(o))
}

func (e estimator) deviation(o operands) (float, bool) {
	return o.signedRoot(o.int(1), o.centred(1, 1, 2), e.divisor(o))
}

func (e estimator) covariance(o operands) (float, bool) {
	return o.ratio(o.centred(1, 2, 3), e.divisor(o))
}

// In skew and kurtosis, mk is n^k times the k-th central moment. Horner's scheme in the sum s1 keeps the
// long intermediate numbers few.

func (e estimator) skew(o operands) (float, bool) {
	n, s1, m2 := o.n(0), o.sum(1), o.centred(1, 1, 2)
	inner := o.sub(o.mul(o.int(3), n, o.sum(2)), o.mul(o.int(2), s1, s1))
	m3 := o.sub(o.mul(n, n, o.sum(3)), o.mul(s1, inner))
	if e == ofPopulation {
		return o.signedRoot(m3, o.int(1), o.mul(m2, m2, m2))
	}
	return o.signedRoot(m3, e.divisor(o), o.mul(o.n(-2), o.n(-2), m2, m2, m2))
}

func (e estimator) kurtosis(o operands) (float, bool) {
	n, s1, m2 := o.n(0), o.sum(1), o.centred(1, 1, 2)
	inner := o.sub(o.mul(o.int(6), n, o.sum(2)), o.mul(o.int(3), s1, s1))
	inner = o.sub(o.mul(o.int(4), n, n, o.sum(3)), o.mul(s1, inner))
	m4 := o.sub(o.mul(n, n, n, o.sum(4)), o.mul(s1, inner))
	below := o.mul(m2, m2)
	excess := o.sub(m4, o.mul(o.int(3), below))
	if e == ofSample {
		excess = o.mul(o.n(-1), o.add(o.mul(o.n(1), excess), o.mul(o.int(6), below)))
		below = o.mul(o.n(-2), o.n(-3), below)
	}
	return o.ratio(excess, below)
}
