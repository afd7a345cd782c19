package state

import (
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
)

// A formula says how a result follows from its parts.
type formula uint8

const (
	constant formula = iota
	picked
	answered // by a value set
	counted
	difference
	total
	spread
	mean
	geomean
	harmmean
	variance
	deviation
	skew
	kurtosis
	covariance
	correlation

	// ofPopulation is set in a formula that takes the values for all there are, and not for a sample.
	ofPopulation formula = 0x80
)

var moments = map[string]formula{
	"var": variance, "stddev": deviation, "skew": skew, "kurtosis": kurtosis, "cov": covariance,
	"pvar": variance | ofPopulation, "pstddev": deviation | ofPopulation, "pskew": skew | ofPopulation,
	"pkurtosis": kurtosis | ofPopulation, "pcov": covariance | ofPopulation,
}

// spreadOf returns the greatest number less the least, or nil if there is none.
func (s *Store) spreadOf(r *result, group uint32, calc *calculator) *exact {
	var ends [2]*exact
	for i := range ends {
		text, kind := s.picker(r.parts[i]).result(group)
		format := s.parser.format
		if kind == key.Number {
			format = decimal.Format{}
		}
		ends[i] = calc.next(0)
		scale, err := format.ParseBig(text, &ends[i].coef)
		if err != nil {
			return nil
		}
		ends[i].scale = int(scale)
	}
	return calc.scaled(calc.sub(ends[1], ends[0]), int(s.count(r.parts[2], group)))
}

// statistic returns a result that is a float, and whether the group's values define it.
// Its parts are a count and then sums.
func (s *Store) statistic(r *result, group uint32, c *calculator) (float, bool) {
	count := s.count(r.parts[0], group)
	if count == 0 {
		return float{}, false
	}
	if r.formula == mean {
		// Where both are exact as floats, so is the rounding of their quotient.
		coef, scale, ok := s.adder(r.parts[1]).short(group)
		if ok && max(coef, -coef) < 1<<53 && scale < 16 && count < 1<<53/decimal.Pow10[scale] {
			return float{frac: float64(coef) / float64(count*decimal.Pow10[scale])}, true
		}
	}
	n := c.int(int64(count))
	sum := func(i int) *exact { return s.adder(r.parts[i]).value(group, c) }
	switch r.formula {
	case mean:
		return c.divide(sum(1), n), true
	case geomean, harmmean:
		if sign := s.count(r.parts[2], group); sign != allPositive {
			return float{}, sign == someZero
		}
		if r.formula == geomean {
			return c.expOfMean(sum(1), n, int64(4*s.layout.mostScale()))
		}
		if reciprocals := sum(1); reciprocals.coef.Sign() > 0 {
			return c.divide(n, reciprocals), true
		}
		return float{}, false
	}
	return c.moment(r.formula, int64(count), sum)
}

// moment computes from exact power sums, so that nothing cancels however large and close the values are.
func (c *calculator) moment(f formula, count int64, sum func(i int) *exact) (float, bool) {
	population := f&ofPopulation != 0
	n := c.int(count)
	less := func(k int64) *exact { return c.int(count - k) }
	// centred is n times the sum of the products of two columns' distances from their means.
	centred := func(a, b, ab int) *exact { return c.sub(c.mul(n, sum(ab)), c.mul(sum(a), sum(b))) }
	divisor := c.mul(n, n)
	if !population {
		divisor = c.mul(n, less(1))
	}
	if divisor.coef.Sign() == 0 {
		return float{}, false
	}

	switch f &^= ofPopulation; f {
	case variance:
		return c.divide(centred(1, 1, 2), divisor), true
	case deviation:
		return c.root(centred(1, 1, 2), divisor), true
	case covariance:
		return c.divide(centred(1, 2, 3), divisor), true
	case correlation:
		return c.signedRoot(centred(1, 2, 3), c.int(1), c.mul(centred(1, 1, 4), centred(2, 2, 5)))
	}

	// The k-th central moment is mk / n^k.
	s1, m2 := sum(1), centred(1, 1, 2)
	if f == skew {
		m3 := c.add(c.sub(c.mul(n, n, sum(3)), c.mul(c.int(3), n, s1, sum(2))), c.mul(c.int(2), s1, s1, s1))
		if population {
			return c.signedRoot(m3, c.int(1), c.mul(m2, m2, m2))
		}
		return c.signedRoot(m3, divisor, c.mul(m2, m2, m2, less(2), less(2)))
	}
	m4 := c.sub(c.mul(n, n, n, sum(4)), c.mul(c.int(4), n, n, s1, sum(3)))
	m4 = c.add(m4, c.sub(c.mul(c.int(6), n, s1, s1, sum(2)), c.mul(c.int(3), s1, s1, s1, s1)))
	below := c.mul(m2, m2)
	excess := c.sub(m4, c.mul(c.int(3), below))
	if !population {
		excess = c.mul(less(1), c.add(c.mul(less(-1), excess), c.mul(c.int(6), below)))
		below = c.mul(below, less(2), less(3))
	}
	if below.coef.Sign() == 0 {
		return float{}, false
	}
	return c.divide(excess, below), true
}

// signedRoot returns x × √(a/b), which is not defined if b is 0.
func (c *calculator) signedRoot(x, a, b *exact) (float, bool) {
	if b.coef.Sign() == 0 {
		return float{}, false
	}
	f := c.root(c.mul(x, x, a), b)
	f.frac *= float64(x.coef.Sign())
	return f, true
}
