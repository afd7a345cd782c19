package state

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
	"strings"

	"github.com/xsort/xsort/internal/decimal"
)

// An exact is coef / 10^scale.
type exact struct {
	coef  big.Int
	scale int
}

func (x *exact) append(dst []byte, format decimal.Format) []byte {
	if x.coef.IsInt64() {
		return format.Append(dst, x.coef.Int64(), x.scale)
	}
	return format.AppendBig(dst, &x.coef, x.scale)
}

// room is an upper bound on what append writes.
func (x *exact) room() int { return x.coef.BitLen()/3 + x.scale + 32 }

// A calculator does exact arithmetic without garbage. Its results are valid until reset.
type calculator struct {
	pool []*exact
	used int

	power      big.Int // 10^powerScale, the last large one
	powerScale int
}

func (c *calculator) reset() { c.used = 0 }

func (c *calculator) next(scale int) *exact {
	if c.used == len(c.pool) {
		c.pool = append(c.pool, new(exact))
	}
	x := c.pool[c.used]
	c.used++
	x.scale = scale
	return x
}

func (c *calculator) number(coef int64, scale int) *exact {
	x := c.next(scale)
	x.coef.SetInt64(coef)
	return x
}

func (c *calculator) int(v int64) *exact { return c.number(v, 0) }

func (c *calculator) wide(v int128, scale int) *exact {
	if v.isInt64() {
		return c.number(int64(v.lo), scale)
	}
	x := c.next(scale)
	var bytes [16]byte
	binary.BigEndian.PutUint64(bytes[:], uint64(v.abs().hi))
	binary.BigEndian.PutUint64(bytes[8:], v.abs().lo)
	if x.coef.SetBytes(bytes[:]); v.hi < 0 {
		x.coef.Neg(&x.coef)
	}
	return x
}

// parsed returns the value of a number that was read from text.
func (c *calculator) parsed(n decimal.Number, text []byte, format decimal.Format) *exact {
	if n.State == decimal.Small {
		return c.number(n.Coef, int(n.Scale))
	}
	x := c.next(int(n.Scale))
	_, _ = formatOf(n, text, format).ParseBig(text, &x.coef) // it has been read once
	return x
}

// formatOf returns the format in which text gave n: a JSON number has a point, whatever the options say.
func formatOf(n decimal.Number, text []byte, format decimal.Format) decimal.Format {
	if format != (decimal.Format{}) {
		if again, err := format.Parse(text); err != nil || again != n {
			return decimal.Format{}
		}
	}
	return format
}

// scaled returns x with at least the given scale.
func (c *calculator) scaled(x *exact, scale int) *exact {
	shift := scale - x.scale
	if shift <= 0 {
		return x
	}
	factor := &c.power
	if shift < len(decimal.Pow10) {
		factor = c.next(0).coef.SetUint64(decimal.Pow10[shift])
	} else if shift != c.powerScale {
		c.power.Exp(&c.int(10).coef, &c.int(int64(shift)).coef, nil)
		c.powerScale = shift
	}
	y := c.next(scale)
	y.coef.Mul(&x.coef, factor)
	return y
}

func (c *calculator) aligned(a, b *exact) (x, y *big.Int, scale int) {
	return &c.scaled(a, b.scale).coef, &c.scaled(b, a.scale).coef, max(a.scale, b.scale)
}

func (c *calculator) add(a, b *exact) *exact {
	x, y, scale := c.aligned(a, b)
	z := c.next(scale)
	z.coef.Add(x, y)
	return z
}

func (c *calculator) sub(a, b *exact) *exact {
	x, y, scale := c.aligned(a, b)
	z := c.next(scale)
	z.coef.Sub(x, y)
	return z
}

func (c *calculator) mul(product *exact, factors ...*exact) *exact {
	for _, f := range factors {
		z := c.next(product.scale + f.scale)
		z.coef.Mul(&product.coef, &f.coef)
		product = z
	}
	return product
}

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

// quotient returns |a/b| as q × 2^exp, with exp even and q of 124 to 126 bits, the last set if any were dropped.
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

// An int128 is a signed integer in two's complement.
type int128 struct {
	lo uint64
	hi int64
}

// headroom bounds the high word of what a sum holds, so that adding any number of int64s cannot overflow it.
const headroom = 1 << 61

func int128Of(v int64) int128 { return int128{uint64(v), v >> 63} }

// magnitudeOf returns |x|, which must fit.
func magnitudeOf(x *big.Int) int128 {
	var bytes [16]byte
	x.FillBytes(bytes[:])
	return int128{binary.BigEndian.Uint64(bytes[8:]), int64(binary.BigEndian.Uint64(bytes[:]))}
}

func (a int128) isInt64() bool { return a.hi == int64(a.lo)>>63 }
func (a int128) roomy() bool   { return -headroom < a.hi && a.hi < headroom }

func (a int128) add(b int128) int128 {
	lo, carry := bits.Add64(a.lo, b.lo, 0)
	return int128{lo, a.hi + b.hi + int64(carry)}
}

func (a int128) neg() int128 { return int128{^a.lo, ^a.hi}.add(int128{lo: 1}) }

func (a int128) abs() int128 {
	if a.hi < 0 {
		return a.neg()
	}
	return a
}

// times returns a × b, and whether that is right and roomy.
func (a int128) times(b int64) (int128, bool) {
	m, factor := a.abs(), uint64(max(b, -b))
	carry, lo := bits.Mul64(m.lo, factor)
	over, hi := bits.Mul64(uint64(m.hi), factor)
	hi, lost := bits.Add64(hi, carry, 0)
	product := int128{lo, int64(hi)}
	if a.hi^b < 0 {
		product = product.neg()
	}
	return product, over|lost == 0 && hi < headroom-1
}

// shifted returns a × 10^digits, and whether that is right and roomy.
func (a int128) shifted(digits int) (_ int128, ok bool) {
	for ok = true; ok && digits > 0 && a != (int128{}); digits -= decimal.SmallDigits {
		a, ok = a.times(int64(decimal.Pow10[min(digits, decimal.SmallDigits)]))
	}
	return a, ok
}
