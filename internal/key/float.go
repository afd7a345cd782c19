package key

import (
	"bytes"
	"encoding/binary"
	"math/big"
	"math/bits"

	"github.com/xsort/xsort/internal/decimal"
)

// -g compares what C's strtold returns on x86: floats with a 64-bit mantissa and a
// 15-bit exponent. Lines that round to the same one are equal, so the rounding
// must be exact.
const (
	floatKeyLen = 10 // the sign and exponent in two bytes, the mantissa in eight

	exponentBias = 16383
	infExponent  = 0x7fff

	// Beyond 10 to the power of ± this, every number is infinite or zero.
	decimalRange = 4960
	// No point halfway between two floats has more digits than this.
	decidingDigits = 11600
)

// wideFloat is a 128-bit mantissa with its top bit set, or zero. The top bit is
// worth 2^exponent.
type wideFloat struct {
	high, low uint64
	exponent  int
}

// newWideFloat returns the 128-bit integer high:low, times 2^exponent.
func newWideFloat(high, low uint64, exponent int) wideFloat {
	if high == 0 {
		high, low, exponent = low, 0, exponent-64
	}
	n := uint(bits.LeadingZeros64(high))
	return wideFloat{high<<n | low>>(64-n), low << n, exponent + 127 - int(n)}
}

// wideFloatOf truncates x times 2^exponent. The last bit is set if any was lost.
func wideFloatOf(x *big.Int, exponent int, inexact bool) wideFloat {
	excess := max(x.BitLen()-128, 0)
	inexact = inexact || x.TrailingZeroBits() < uint(excess)
	var buf [16]byte
	x.Rsh(x, uint(excess)).FillBytes(buf[:])
	f := newWideFloat(binary.BigEndian.Uint64(buf[:]), binary.BigEndian.Uint64(buf[8:]), exponent+excess)
	if inexact {
		f.low |= 1
	}
	return f
}

// times returns the product, too small by a few units in the last place.
func (f wideFloat) times(g wideFloat) wideFloat {
	high, low := bits.Mul64(f.high, g.high)
	cross1, _ := bits.Mul64(f.high, g.low)
	cross2, _ := bits.Mul64(f.low, g.high)
	low, carry1 := bits.Add64(low, cross1, 0)
	low, carry2 := bits.Add64(low, cross2, 0)
	high += carry1 + carry2
	n := ^high >> 63
	return wideFloat{high<<n | low>>63&n, low << n, f.exponent + g.exponent + 1 - int(n)}
}

// round returns the nearest long double, ties to even.
func (f wideFloat) round() (exponent uint16, mantissa uint64) {
	biased := f.exponent + exponentBias
	if f.high == 0 || biased < -64 {
		return 0, 0
	}
	for ; biased < 1; biased++ { // subnormal
		f.high, f.low = f.high>>1, f.high<<63|f.low>>1|f.low&1
	}
	_, up := bits.Add64(f.low, 1<<63-1, f.high&1)
	mantissa, overflow := bits.Add64(f.high, 0, up)
	if overflow != 0 {
		mantissa, biased = 1<<63, biased+1
	}
	if biased >= infExponent {
		return infExponent, 1 << 63
	}
	return uint16(biased - int(^mantissa>>63)), mantissa
}

// floatParser makes the keys of -g.
type floatParser struct {
	powers *[2*decimalRange/powerPage + 2]*[powerPage]wideFloat // of ten, made when first needed
	digits []byte
}

// powerPage is how many powers are allocated at a time. Most inputs need only one page.
const powerPage = 32

// appendKey appends floatKeyLen bytes. What is no number comes first, then NaNs.
func (p *floatParser) appendKey(dst, text []byte) []byte {
	for len(text) > 0 && (text[0] == ' ' || text[0]-'\t' < 5) {
		text = text[1:]
	}
	text, negative := decimal.CutSign(text)
	var f wideFloat
	var parts decimal.Parts
	rest := parts.CutDigits(text, '.')
	switch {
	case len(text) > 2 && text[0] == '0' && text[1]|0x20 == 'x':
		f = parseHexFloat(text[2:])
	case len(parts.Whole)+len(parts.Fraction) > 0:
		f = p.fromDecimal(&parts, exponentAfter('e', rest))
	case hasFoldedPrefix(text, "inf"):
		f = wideFloat{high: 1 << 63, exponent: infExponent}
	case !hasFoldedPrefix(text, "nan"):
		return appendFloatKey(dst, 0, 0)
	case negative:
		return appendFloatKey(dst, 0, 1)
	default:
		return appendFloatKey(dst, 0, 2)
	}
	exponent, mantissa := f.round()
	var flip uint64
	if negative && mantissa != 0 {
		flip = ^flip
	}
	return appendFloatKey(dst, (exponent|1<<15)^uint16(flip), mantissa^flip)
}

func appendFloatKey(dst []byte, exponent uint16, mantissa uint64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint16(dst, exponent), mantissa)
}

func hasFoldedPrefix(text []byte, word string) bool {
	return len(text) >= 3 && text[0]|0x20 == word[0] && text[1]|0x20 == word[1] && text[2]|0x20 == word[2]
}

// exponentAfter reads an exponent that starts with that letter, if text has one.
func exponentAfter(letter byte, text []byte) (exponent int64) {
	if len(text) < 2 || text[0]|0x20 != letter {
		return 0
	}
	text, negative := decimal.CutSign(text[1:])
	for i := 0; i < len(text) && decimal.IsDigit(text[i]); i++ {
		exponent = min(exponent*10+int64(text[i]-'0'), 1<<50)
	}
	if negative {
		return -exponent
	}
	return exponent
}

// parseHexFloat reads what follows 0x. With no digits there, the number is the 0.
func parseHexFloat(text []byte) wideFloat {
	var high, low, lost uint64
	var exponent, perDigit int64
	for ; len(text) > 0; text = text[1:] {
		c := text[0]
		if c == '.' && perDigit == 0 {
			perDigit = -4
			continue
		}
		digit := uint64(c - '0')
		if c|0x20-'a' < 6 {
			digit = uint64(c|0x20-'a') + 10
		} else if digit > 9 {
			break
		}
		exponent += perDigit
		if high>>60 == 0 {
			high, low = high<<4|low>>60, low<<4|digit
		} else {
			exponent += 4
			lost |= digit
		}
	}
	exponent += exponentAfter('p', text)
	return newWideFloat(high, low|min(lost, 1), int(max(-1<<20, min(exponent, 1<<20))))
}

// fromDecimal returns a value that rounds as the number does.
func (p *floatParser) fromDecimal(parts *decimal.Parts, exponent int64) wideFloat {
	exponent -= int64(len(parts.Fraction))
	if len(parts.Whole)+len(parts.Fraction) <= 19 && -decimalRange/2 < exponent && exponent < decimalRange/2 {
		whole, _ := decimal.LeadingDigits(parts.Whole)
		fraction, n := decimal.LeadingDigits(parts.Fraction)
		if whole|fraction == 0 {
			return wideFloat{}
		}
		if f, ok := p.estimate(0, whole*decimal.Pow10[n]+fraction, int(exponent)); ok {
			return f
		}
	}
	digits, dropped := p.significantDigits(parts)
	exponent += int64(dropped)
	switch magnitude := exponent + int64(len(digits)); {
	case len(digits) == 0 || magnitude < -decimalRange:
		return wideFloat{}
	case magnitude > decimalRange:
		return wideFloat{high: 1 << 63, exponent: infExponent}
	}
	first, n := decimal.LeadingDigits(digits[:min(len(digits), 19)])
	second, m := decimal.LeadingDigits(digits[n:min(len(digits), 38)])
	high, low := bits.Mul64(first, decimal.Pow10[m])
	low, carry := bits.Add64(low, second, 0)
	if f, ok := p.estimate(high+carry, low, int(exponent)+len(digits)-n-m); ok {
		return f
	}
	return exactly(decimal.SetDigits(new(big.Int), digits), int(exponent))
}

// significantDigits drops leading zeros, and digits too many to matter, for which
// a single 1 stands. It returns by how many digits the end was cut.
func (p *floatParser) significantDigits(parts *decimal.Parts) (digits []byte, dropped int) {
	digits = p.digits[:0]
	inexact := false
	for _, run := range [...][]byte{parts.Whole, parts.Fraction} {
		if len(digits) == 0 {
			run = bytes.TrimLeft(run, "0")
		}
		n := min(len(run), decidingDigits-len(digits))
		digits = append(digits, run[:n]...)
		dropped += len(run) - n
		inexact = inexact || len(bytes.TrimLeft(run[n:], "0")) > 0
	}
	if inexact {
		digits, dropped = append(digits, '1'), dropped-1
	}
	p.digits = digits
	return digits, dropped
}

// estimate returns high:low times 10^exponent, unless its error could change how
// it rounds. Digits cut off after the 38th are part of that error.
func (p *floatParser) estimate(high, low uint64, exponent int) (f wideFloat, ok bool) {
	if exponent < -decimalRange || exponent > decimalRange {
		return f, false
	}
	f = newWideFloat(high, low, 0)
	if exponent == 0 && high < 1<<56 { // no digit was cut off
		return f, true
	}
	f = f.times(p.powerOfTen(exponent))
	const maxError = 1 << 10 // units in the last place: well above what the cut digits, the power and the product lose
	return f, f.low-(1<<63-maxError) > maxError && f.exponent+exponentBias > 0
}

func (p *floatParser) powerOfTen(exponent int) wideFloat {
	if p.powers == nil {
		p.powers = new([len(p.powers)]*[powerPage]wideFloat)
	}
	i := uint(exponent + decimalRange)
	page := &p.powers[i/powerPage]
	if *page == nil {
		*page = new([powerPage]wideFloat)
	}
	power := &(*page)[i%powerPage]
	if power.high == 0 {
		*power = exactly(big.NewInt(1), exponent)
		power.low &^= 1 // never too large
	}
	return *power
}

// exactly returns x times 10^exponent.
func exactly(x *big.Int, exponent int) wideFloat {
	power := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(exponent, -exponent))), nil)
	if exponent >= 0 {
		return wideFloatOf(x.Mul(x, power), 0, false)
	}
	shift := max(power.BitLen()-x.BitLen(), 0) + 130
	_, remainder := x.QuoRem(x.Lsh(x, uint(shift)), power, new(big.Int))
	return wideFloatOf(x, -shift, remainder.Sign() != 0)
}
