package decimal

import (
	"math"
	"math/bits"
)

// Shortest returns the shortest decimal that identifies a float, and of those the nearest, as strconv would print it.
// It takes magnitudes from about 10^-11 to 2^52, for which two words hold the exact product with a power of ten.
// It leaves out powers of two, whose lower neighbour is nearer than the upper.
func Shortest(f float64) (n Number, ok bool) {
	const (
		fractionBits = 52
		bias         = 1023 + fractionBits
		mostHalvings = 89    // gives a scale of 27, and 5^27 is the last power under 2^63
		log10Of2     = 78913 // over 2^18
	)
	word := math.Float64bits(math.Abs(f))
	fraction, halvings := word&(1<<fractionBits-1), bias-int(word>>fractionBits)
	if fraction == 0 || halvings < 1 || halvings > mostHalvings {
		return n, false
	}
	// At this scale the numbers that round to f span from 1 to 10 units, so at most one of them is a multiple of 10.
	scale := halvings*log10Of2>>18 + 1
	fives := powerOfFive(scale/2) * powerOfFive(scale-scale/2)
	high, low := bits.Mul64(2*(fraction|1<<fractionBits), fives)
	point := uint(halvings-scale+1) & 63
	whole, rest := int64(high<<(-point&63)|low>>point), low&(1<<point-1)
	below, top := whole+int64(rest-fives)>>point, whole+int64((rest+fives)>>point) // neither end is a whole number
	coef := whole + int64((rest+1<<point>>1-1+uint64(whole&1))>>point)             // a tie goes to the even one
	tens := int64(uint64(top) / 10)
	shorter := (below - 10*tens) >> 63 // all bits or none, since either is as likely
	digits, scale := trimZeros(uint64(coef^(coef^tens)&shorter), scale+int(shorter))
	return Number{Coef: signed(digits, math.Float64bits(f)>>63), Scale: int32(scale), State: Small}, true
}

func powerOfFive(n int) uint64 { return Pow10[n] >> (n & 63) }

// trimZeros drops up to 15 of the zeros that end some decimals. It takes no branch that depends on how many there are.
func trimZeros(coef uint64, scale int) (uint64, int) {
	// The product with the inverse of 5^n modulo 2^64, turned right by n bits, is small only if it is the exact quotient by 10^n.
	trim := func(n int, inverse, unit uint64) {
		quotient := bits.RotateLeft64(coef*inverse, -n)
		_, exact := bits.Sub64(quotient, math.MaxUint64/unit+1, 0)
		coef, scale = coef^(coef^quotient)&-exact, scale-n*int(exact)
	}
	trim(8, 0xc767074b22e90e21, 1e8)
	trim(4, 0xd288ce703afb7e91, 1e4)
	trim(2, 0x8f5c28f5c28f5c29, 1e2)
	trim(1, 0xcccccccccccccccd, 1e1)
	if scale < 0 { // a whole number keeps its zeros
		return coef * Pow10[-scale], 0
	}
	return coef, scale
}
