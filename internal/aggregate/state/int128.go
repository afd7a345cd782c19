package state

import (
	"encoding/binary"
	"math/big"
	"math/bits"

	"github.com/xsort/xsort/internal/decimal"
)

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

func (a int128) isInt64() bool     { return a.hi == int64(a.lo)>>63 }
func (a int128) hasHeadroom() bool { return -headroom < a.hi && a.hi < headroom }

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

// times returns a × b, and whether that fits with headroom.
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

// shifted returns a × 10^digits, and whether that fits with headroom.
func (a int128) shifted(digits int) (_ int128, ok bool) {
	ok = true
	for ; ok && digits > 0 && a != (int128{}); digits -= decimal.SmallDigits {
		a, ok = a.times(int64(decimal.Pow10[min(digits, decimal.SmallDigits)]))
	}
	return a, ok
}
