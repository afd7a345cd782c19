package decimal

import (
	"math/big"
	"math/bits"
	"slices"
)

// ParseBig sets coef so that the number is coef / 10^scale, with the scale that
// Parse gives.
func (f Format) ParseBig(text []byte, coef *big.Int) (scale int32, err error) {
	var p Parts
	decimals, zeros, err := f.scanBounded(text, &p)
	if err != nil {
		return 0, err
	}
	var short [64]byte // spares most numbers an allocation
	digits := p.AppendDigits(slices.Grow(short[:0], len(p.Whole)+len(p.Fraction)+zeros))
	for range zeros {
		digits = append(digits, '0')
	}
	SetDigits(coef, digits)
	if p.Negative {
		coef.Neg(coef)
	}
	return int32(decimals), nil
}

// leafDigits is about where multiplying halves gets faster than adding a word of digits at a time.
const leafDigits = 1 << 10

// SetDigits sets z to the value of a string of digits. Unlike big.Int.SetString,
// it reuses z for short ones and is not quadratic in long ones.
func SetDigits(z *big.Int, digits []byte) *big.Int {
	if len(digits) <= leafDigits {
		return setFewDigits(z, digits)
	}
	levels := make([]level, bits.Len(uint(len(digits)-1)/leafDigits))
	levels[0].fives.Exp(big.NewInt(5), big.NewInt(leafDigits), nil)
	for i := 1; i < len(levels); i++ {
		levels[i].fives.Mul(&levels[i-1].fives, &levels[i-1].fives)
	}
	return setManyDigits(z, digits, levels)
}

// Level i splits off the last leafDigits<<i digits of a number. Its numbers serve all splits of that size,
// so a long number leaves little garbage.
type level struct {
	fives big.Int // 5 to the power of that many: a shift supplies the twos of a power of ten
	part  big.Int
}

func setManyDigits(z *big.Int, digits []byte, levels []level) *big.Int {
	if len(digits) <= leafDigits {
		return setFewDigits(z, digits)
	}
	i := bits.Len(uint(len(digits)-1)/leafDigits) - 1
	l, low := &levels[i], leafDigits<<i
	z.Mul(setManyDigits(&l.part, digits[:len(digits)-low], levels), &l.fives)
	z.Lsh(z, uint(low))
	return z.Add(z, setManyDigits(&l.part, digits[len(digits)-low:], levels))
}

func setFewDigits(z *big.Int, digits []byte) *big.Int {
	const wordDigits = 9 + (bits.UintSize/64)*10 // the most that always fit a big.Word
	words := z.Bits()[:0]
	for len(digits) > 0 {
		value, n := LeadingDigits(digits[:min(len(digits), wordDigits)])
		carry := uint(value)
		for i, word := range words {
			high, low := bits.Mul(uint(word), uint(Pow10[n]))
			low, carry = bits.Add(low, carry, 0)
			words[i] = big.Word(low)
			carry += high
		}
		if carry != 0 {
			words = append(words, big.Word(carry))
		}
		digits = digits[n:]
	}
	return z.SetBits(words)
}
