package state

import (
	"math"
	"math/big"
	"strings"

	"github.com/xsort/xsort/internal/decimal"
)

// A float is a float64 whose exponent cannot overflow: frac × 2^exp.
type float struct {
	frac float64
	exp  int
}

func (f float) append(dst []byte, format decimal.Format) []byte {
	const smallestNormal = 0x1p-1022
	v := f.frac
	if f.exp != 0 {
		v = math.Ldexp(v, f.exp)
	}
	if f.frac == 0 || math.Abs(v) >= smallestNormal && !math.IsInf(v, 0) {
		return format.AppendFloat(dst, v)
	}
	coef, scale := f.shortest()
	return append(format.Append(dst, coef, max(scale, 0)), strings.Repeat("0", max(-scale, 0))...)
}

// shortest returns the decimal coef / 10^scale of fewest digits that identifies f. big.Float can print
// that too, but in time that grows with the square of the exponent.
func (f float) shortest() (coef int64, scale int) {
	const precision = 256 // ample for the errors of some dozen products
	wide := func(v float64) *big.Float { return big.NewFloat(v).SetPrec(precision) }
	x := new(big.Float).SetMantExp(big.NewFloat(f.frac), f.exp)
	scale = -int(math.Floor(float64(x.MantExp(nil))*math.Log10(2))) - 1 // leaves less than one digit
	power, square := wide(1), wide(10)
	if scale < 0 {
		square.Quo(power, square)
	}
	for n := max(scale, -scale); n > 0; n >>= 1 {
		if n&1 != 0 {
			power.Mul(power, square)
		}
		square.Mul(square, square)
	}
	for back := new(big.Float).SetPrec(x.Prec()); ; scale++ {
		scaled := wide(0).Mul(x, power)
		coef, _ = scaled.Add(scaled, wide(math.Copysign(0.5, f.frac))).Int64()
		if back.Quo(wide(0).SetInt64(coef), power).Cmp(x) == 0 {
			return coef, scale
		}
		power.Mul(power, wide(10))
	}
}

// quotient returns |a/b| as q × 2^exp. exp is even, for the sake of root, and q has 124 to 126 bits, the last of
// which is set if the division was not exact.
func (c *calculator) quotient(a, b *exact) (q int128, exp int) {
	x, y, _ := c.aligned(a, b)
	exp = (x.BitLen() - y.BitLen() - 124) &^ 1
	shifted, whole, rest := &c.next(0).coef, &c.next(0).coef, &c.next(0).coef
	if exp < 0 {
		whole.QuoRem(shifted.Lsh(x, uint(-exp)), y, rest)
	} else {
		whole.QuoRem(x, shifted.Lsh(y, uint(exp)), rest)
	}
	q = magnitudeOf(whole)
	if rest.Sign() != 0 {
		q.lo |= 1
	}
	return q, exp
}

// divide returns the float nearest to a/b.
func (c *calculator) divide(a, b *exact) float {
	if a.coef.Sign() == 0 {
		return float{}
	}
	q, exp := c.quotient(a, b)
	return float{float64(a.coef.Sign()*b.coef.Sign()) * float64(q.hi|int64(min(q.lo, 1))), exp + 64}
}

// root returns the square root of |a/b|. One Newton step on the bits that a float64 drops rounds it.
func (c *calculator) root(a, b *exact) float {
	if a.coef.Sign() == 0 {
		return float{}
	}
	q, exp := c.quotient(a, b)
	high := float64(q.hi)
	low := float64(q.hi-int64(high)) + float64(float64(q.lo)*0x1p-64)
	s := math.Sqrt(high)
	return float{s + (math.FMA(-s, s, high)+low)/(2*s), (exp + 64) / 2}
}
