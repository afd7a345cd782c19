package state

import (
	"math"
	"math/big"
	"math/bits"
	"sync"

	"github.com/xsort/xsort/internal/decimal"
)

// Logarithms and reciprocals are added up in fixed point, so that their order cannot matter. They are
// computed with integers alone, so that every machine agrees, and to some 70 bits, so that the mean
// of 2 and 8 is 4.

// logBits is the number of binary places in a logarithm.
const logBits = 76

type logTable struct {
	ln2, ln10 int128
	// A mantissa whose first 8 bits are 128+i, times inverse[i], lies just above 2^72.
	inverse [128]uint64
	ln      [128]int128 // of 512/inverse[i]
}

var logs = sync.OnceValue(func() *logTable {
	t := &logTable{ln2: slowLog(2, 1)}
	ln8, _ := t.ln2.times(3)
	t.ln10 = ln8.add(slowLog(5, 4))
	for i := range t.inverse {
		t.inverse[i] = uint64((1<<16 + 127 + i) / (128 + i))
		t.ln[i] = slowLog(512, int64(t.inverse[i]))
	}
	return t
})

// slowLog returns ln(a/b), for a ratio from 1 to 2, as twice the inverse hyperbolic tangent of (a-b)/(a+b).
func slowLog(a, b int64) int128 {
	const guardBits = 16 // take the rounding errors of the terms
	sum, term := new(big.Int), new(big.Int)
	power := new(big.Int).Lsh(big.NewInt(a-b), logBits+guardBits+1)
	power.Quo(power, big.NewInt(a+b))
	for k := int64(1); power.Sign() > 0; k += 2 {
		sum.Add(sum, term.Quo(power, big.NewInt(k)))
		power.Quo(power.Mul(power, big.NewInt((a-b)*(a-b))), big.NewInt((a+b)*(a+b)))
	}
	return magnitudeOf(sum.Rsh(sum.Add(sum, big.NewInt(1<<(guardBits-1))), guardBits))
}

// log returns ln(coef × 2^shift / 10^scale) for a positive coef.
func (t *logTable) log(coef uint64, shift, scale int) int128 {
	zeros := bits.LeadingZeros64(coef)
	coef <<= zeros
	i := coef >> 56 & 127
	hi, lo := bits.Mul64(coef, t.inverse[i])
	hi -= 1 << 8
	r := hi<<62 | lo>>2 // what is left is 1+r; this has 70 places

	// ln(1+r) = r - r²(1/2 - r/3 + r²/4 - ...)
	var series uint64
	for _, k := range [...]uint64{1 << 64 / 11, 1 << 64 / 10, 1 << 64 / 9, 1 << 61, 1 << 64 / 7, 1 << 64 / 6, 1 << 64 / 5, 1 << 62, 1 << 64 / 3, 1 << 63} {
		product, _ := bits.Mul64(series, r)
		series = k - product>>6
	}
	square, _ := bits.Mul64(r, r)
	tail, _ := bits.Mul64(square, series)

	twos, _ := t.ln2.times(int64(63 - zeros + shift))
	tens, _ := t.ln10.times(int64(-scale))
	return int128{lo << 4, int64(hi<<4 | lo>>60)}.add(int128{lo: tail}.neg()).add(t.ln[i]).add(twos).add(tens)
}

// logOf returns the logarithm of a positive number, from its first 64 bits.
func (c *calculator) logOf(x *exact) int128 {
	shift := max(x.coef.BitLen()-64, 0)
	return logs().log(c.next(0).coef.Rsh(&x.coef, uint(shift)).Uint64(), shift, x.scale)
}

// expOfMean returns e^(sum/n): the library's answer, corrected by the logarithm of that answer.
// Only a damaged state gives an exponent past mostExp.
func (c *calculator) expOfMean(sum, n *exact, mostExp int64) (float, bool) {
	t := logs()
	mean, twos, rest := &c.next(0).coef, &c.next(0).coef, &c.next(0).coef
	twos.DivMod(mean.Quo(&sum.coef, &n.coef), &c.wide(t.ln2, 0).coef, rest)
	want := magnitudeOf(rest)
	guess := math.Exp(math.Ldexp(float64(want.hi), 64-logBits) + math.Ldexp(float64(want.lo), -logBits))
	miss := want.add(t.log(uint64(guess*0x1p52), -52, 0).neg())
	frac := math.FMA(guess, math.Ldexp(float64(int64(miss.lo)), -logBits), guess)
	return float{frac, int(twos.Int64())}, twos.CmpAbs(&c.int(mostExp).coef) <= 0
}

// reciprocal returns 1/coef with at least 21 digits, and its scale.
func reciprocal(coef uint64) (int128, int) {
	scale := 27
	if coef >= 1e6 {
		scale = 33
	}
	if coef >= 1e12 {
		scale = 38
	}
	hi, lo := bits.Mul64(decimal.Pow10[19], decimal.Pow10[scale-19])
	low, _ := bits.Div64(hi%coef, lo, coef)
	return int128{low, int64(hi / coef)}, scale
}

// reciprocalOf is reciprocal for a positive number of any size.
func (c *calculator) reciprocalOf(x *exact) *exact {
	digits := x.coef.BitLen()/3 + 22
	q := c.next(digits - x.scale)
	q.coef.Quo(&c.scaled(c.int(1), digits).coef, &x.coef)
	return c.scaled(q, 0)
}
