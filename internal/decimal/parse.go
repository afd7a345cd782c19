package decimal

import (
	"bytes"
	"fmt"
	"math"
	"unicode/utf8"
)

// Parse reads a number for arithmetic. A nil text is Null.
func (f Format) Parse(text []byte) (Number, error) {
	var out [1]Number
	if parseShortPortable([][]byte{text}, out[:], f.DecimalMark()) == 1 { // the vector code is slower on one
		return out[0], nil
	}
	return f.parseLong(text)
}

// ParseAll parses texts into out. It returns len(texts), or the index of the
// first text that is not a number, with the error.
func (f Format) ParseAll(texts [][]byte, out []Number) (int, error) {
	mark := f.DecimalMark()
	for i := 0; i < len(texts); i++ {
		i += parseShort(texts[i:], out[i:], mark)
		if i == len(texts) {
			break
		}
		var err error
		if out[i], err = f.parseLong(texts[i]); err != nil {
			return i, err
		}
	}
	return len(texts), nil
}

// signed negates v if negative is 1, without a branch to mispredict.
func signed(v, negative uint64) int64 { return int64(v ^ -negative + negative) }

// parseLong reads what parseShort leaves.
func (f Format) parseLong(text []byte) (Number, error) {
	if text == nil {
		return Number{}, nil
	}
	var negative uint64
	if len(text) > 0 {
		negative = MinusMask(text[0]) & 1
	}
	rest := text[negative:]
	coef, n := LeadingDigits(rest)
	rest = rest[n:]
	var fraction uint64
	var scale int
	if len(rest) > 0 && rest[0] == f.DecimalMark() {
		fraction, scale = LeadingDigits(rest[1:])
		rest = rest[1+scale:]
	}
	if len(rest) > 0 || n+scale == 0 || n+scale > SmallDigits {
		return f.parseAny(text)
	}
	return Number{Coef: signed(coef*Pow10[scale]+fraction, negative), Scale: int32(scale), State: Small}, nil
}

func (f Format) parseAny(text []byte) (Number, error) {
	var p Parts
	scale, zeros, err := f.scanBounded(text, &p)
	if err != nil {
		return Number{}, err
	}
	number := Number{Scale: int32(scale), State: Big}
	var coef uint64
	for _, digits := range [...][]byte{p.Whole, p.Fraction} {
		for _, c := range digits {
			if IsDigit(c) {
				coef = coef*10 + uint64(c-'0')
				if coef >= 1e18 {
					return number, nil
				}
			}
		}
	}
	if coef != 0 {
		if zeros >= SmallDigits || coef >= Pow10[SmallDigits-zeros] {
			return number, nil
		}
		coef *= Pow10[zeros]
	}
	number.Coef, number.State = int64(coef), Small
	if p.Negative {
		number.Coef = -number.Coef
	}
	return number, nil
}

// scanBounded scans a number for arithmetic. Its coefficient is its digits
// followed by that many zeros.
func (f Format) scanBounded(text []byte, p *Parts) (scale, zeros int, err error) {
	if !f.Scan(text, p) {
		return 0, 0, f.Explain(text)
	}
	if p.Exponent < -MaxExponent || p.Exponent > MaxExponent || len(p.Fraction) > math.MaxInt32-MaxExponent {
		return 0, 0, fmt.Errorf("%.40q has an exponent beyond ±%d; use --null or --reject to leave it out", text, MaxExponent)
	}
	scale = len(p.Fraction) - int(p.Exponent)
	return max(scale, 0), max(-scale, 0), nil
}

// Parts are the pieces of a number's text.
type Parts struct {
	Negative bool
	Whole    []byte // digits, with any thousands separators
	Fraction []byte // digits
	Exponent int64  // at most 18 digits
}

// AppendDigits appends the digits of the whole part and of the fraction.
func (p *Parts) AppendDigits(dst []byte) []byte {
	for _, c := range p.Whole {
		if IsDigit(c) {
			dst = append(dst, c)
		}
	}
	return append(dst, p.Fraction...)
}

// CutDigits sets the whole part and the fraction to those at the front of text,
// either or both of which may be empty, and returns the rest.
func (p *Parts) CutDigits(text []byte, mark byte) (rest []byte) {
	_, n := LeadingDigits(text)
	return p.cut(text, n, mark)
}

func (p *Parts) cut(text []byte, whole int, mark byte) (rest []byte) {
	p.Whole, rest = text[:whole], text[whole:]
	if len(rest) == 0 || rest[0] != mark {
		return rest
	}
	_, n := LeadingDigits(rest[1:])
	p.Fraction = rest[1 : 1+n]
	return rest[1+n:]
}

// IsNumber reports whether text is a number.
func (f Format) IsNumber(text []byte) bool {
	var p Parts
	return f.Scan(text, &p)
}

// Scan cuts text into p, and reports whether it is a number.
func (f Format) Scan(text []byte, p *Parts) bool {
	*p = Parts{}
	if f.Accounting {
		a, ok := cutAmount(text)
		if !ok {
			return false
		}
		text, p.Negative = a.number, a.negative
	} else {
		text, p.Negative = CutSign(TrimSpace(text))
	}
	text = p.cut(text, f.wholeLen(text), f.DecimalMark())
	if len(p.Whole)+len(p.Fraction) == 0 {
		return false
	}
	if len(text) == 0 || text[0]|0x20 != 'e' {
		return len(text) == 0
	}
	text, negative := CutSign(text[1:])
	exponent, n := LeadingDigits(text)
	p.Exponent = int64(exponent)
	if negative {
		p.Exponent = -p.Exponent
	}
	return n > 0 && n == len(text) && (n <= SmallDigits || len(bytes.TrimLeft(text, "0")) <= SmallDigits)
}

// wholeLen returns the length of the whole part at the front of text. Separators
// belong to it only between proper groups: of three digits, or of two before the
// last as in India (12,34,567). So a decimal comma is never just dropped.
func (f Format) wholeLen(text []byte) int {
	_, first := LeadingDigits(text)
	if f.Thousands == 0 || first == 0 || first > 3 || text[0] == '0' {
		return first
	}
	end, last, inner := first, 0, 0
	for {
		r, size := utf8.DecodeRune(text[end:])
		if !f.separates(r) {
			break
		}
		if inner != 0 && last != inner {
			return first
		}
		inner = last
		_, last = LeadingDigits(text[end+size:])
		if last != 2 && last != 3 {
			return first
		}
		end += size + last
	}
	if last != 3 || inner == 2 && first == 3 {
		return first
	}
	return end
}

// separates reports whether r is the thousands separator. Spreadsheets write a
// space as a no-break space, and an apostrophe as a curly one.
func (f Format) separates(r rune) bool {
	return r == f.Thousands ||
		f.Thousands == ' ' && (r == '\u00a0' || r == '\u202f' || r == '\u2009') ||
		f.Thousands == '\'' && r == '’'
}

// CutSign removes a leading + or -.
func CutSign(text []byte) (rest []byte, negative bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

// TrimSpace removes the spaces and tabs that may surround a number.
func TrimSpace(text []byte) []byte {
	for len(text) > 0 && (text[0] == ' ' || text[0] == '\t') {
		text = text[1:]
	}
	for n := len(text); n > 0 && (text[n-1] == ' ' || text[n-1] == '\t'); n-- {
		text = text[:n-1]
	}
	return text
}
