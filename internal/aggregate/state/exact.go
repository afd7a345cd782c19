package state

import (
	"encoding/binary"
	"math/big"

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

// room is an upper bound on what append writes: a digit has over three bits, and append may spoil a few words.
func (x *exact) room() int { return x.coef.BitLen()/3 + x.scale + 32 }

// A calculator does exact arithmetic without garbage. Its results are valid until reset.
type calculator struct {
	pool []*exact
	used int

	power      big.Int // 10^powerScale, the last large one
	powerScale int
}

// keptWords is the longest number whose memory a calculator keeps for its next use.
const keptWords = 32

// reset ends the life of all results.
func (c *calculator) reset() {
	if c.used == 0 { // a write would take the cache line of a shared table from another core
		return
	}
	for _, x := range c.pool[:c.used] {
		if cap(x.coef.Bits()) > keptWords {
			x.coef = big.Int{}
		}
	}
	if cap(c.power.Bits()) > keptWords {
		c.power, c.powerScale = big.Int{}, 0
	}
	c.used = 0
}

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
	x.coef.SetBytes(bytes[:])
	if v.hi < 0 {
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
