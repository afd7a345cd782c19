package key

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/xsort/xsort/extsort/sortkey"
	"github.com/xsort/xsort/internal/decimal"
)

// A number is a body, which orders it by value, and an end byte. The body of a
// positive number is one of:
//
//	headTiny     exponent (inverted)         all digits in pairs   below 10^-20
//	headWhole+n  the whole part in n bytes   the fraction in pairs
//	headHuge     exponent                    all digits in pairs   from 10^19
//
// Pairs stop at the last digit that is not zero. For a negative number the head
// is mirrored around headZero and the rest is inverted.
const (
	headZero  = 0x20
	headTiny  = headZero + 1
	headWhole = headZero + 2
	headHuge  = headWhole + 9

	// A pair is pairZero plus its value; inverted, it lies in the same range.
	// End bytes lie below that range, and for negative numbers above it.
	pairZero    = 78
	negativeEnd = pairZero + 100

	tinyZeros   = 20 // after the point: from here on an exponent is shorter than pairs of zeros
	wholeDigits = 19 // the most that always fit eight bytes
)

// The end byte orders the spellings of one value as their bytes would. A plain
// spelling (no padding, plus sign, exponent or separators) is known by how many
// zeros trail it, so it needs nothing more. Any other spelling lies in a gap
// between two plain ones, and its text follows the end byte.
//
//	0: 07   1: 7   2: "7"   3: 7.   4: 7.0   5: "7.0"   6: 7.0␠   7: 7.00 ...
type spelling byte

const (
	beforePlain spelling = 0
	plain       spelling = 1
	plainString spelling = 2 // as a JSON string
	afterPlain  spelling = 3
	perZero     spelling = 3

	maxZeros     = decimal.SmallDigits
	afterAll     = afterPlain + perZero*maxZeros
	maxPlainBody = 24 // bytes: enough for wholeDigits and as many decimals, and its text fits the slack
)

func (s spelling) textFollows() bool { return s%perZero == 0 }

func writePairs(out, digits []byte, flip byte) (size int) {
	for ; len(digits) >= 2; digits = digits[2:] {
		out[size] = (pairZero + (digits[0]-'0')*10 + digits[1] - '0') ^ flip
		size++
	}
	if len(digits) == 1 {
		out[size] = (pairZero + (digits[0]-'0')*10) ^ flip
		size++
	}
	return size
}

// putDigits appends the body of any number: digits, times ten to the exponent.
// The caller has made room.
func (s *scratch) putDigits(negative bool, digits []byte, exponent int64) {
	digits = bytes.TrimLeft(digits, "0")
	point := int64(len(digits)) + exponent // the number is 0.DIGITS times 10^point
	digits = bytes.TrimRight(digits, "0")
	if len(digits) == 0 {
		s.putByte(headZero)
		return
	}
	head := s.size()
	switch {
	case point > wholeDigits:
		s.buf = sortkey.AppendUint(append(s.buf, headHuge), uint64(point))
	case point <= -tinyZeros:
		s.buf = sortkey.AppendUint(append(s.buf, headTiny), uint64(-point))
		s.descend(head + 1)
	case point < 0:
		s.putByte(headWhole)
		for ; point <= -2; point += 2 {
			s.putByte(pairZero)
		}
		if point < 0 {
			s.putByte(pairZero + digits[0] - '0')
			digits = digits[1:]
		}
	default:
		whole, n := decimal.LeadingDigits(digits[:min(len(digits), int(point))])
		var out slot
		s.buf = append(s.buf, out[:writeWhole(&out, whole*decimal.Pow10[int(point)-n], 0, 0)]...)
		digits = digits[n:]
	}
	if s.room((len(digits) + 1) / 2) {
		at := len(s.buf)
		s.buf = s.buf[:at+writePairs(s.buf[at:cap(s.buf)], digits, 0)]
	}
	if negative {
		s.key()[head] = 2*headZero - s.key()[head]
		s.descend(head + 1)
	}
}

// putParts is putDigits for a scanned number.
func (s *scratch) putParts(p *decimal.Parts) {
	if s.tooLong || !s.room(len(p.Whole)+len(p.Fraction)) {
		s.putByte(headZero)
		return
	}
	// The digits are gathered in the spare room, further on than any head and exponent reach. Pairs take
	// half their length, so writing them never overtakes reading.
	const ahead = slack / 2
	digits := p.AppendDigits(s.buf[len(s.buf)+ahead : len(s.buf)+ahead])
	s.putDigits(p.Negative, digits, p.Exponent-int64(len(p.Fraction)))
}

// putEnd ends the number whose head is at that offset.
func (s *scratch) putEnd(head int, how spelling) {
	var base byte
	if s.buf[s.start+head] < headZero {
		base = negativeEnd
	}
	s.putByte(base + byte(how))
}

// hasPlainSpelling is false for numbers whose text always follows.
func hasPlainSpelling(body []byte) bool {
	magnitude := max(body[0], 2*headZero-body[0])
	return len(body) <= maxPlainBody && magnitude != headTiny && magnitude < headHuge &&
		len(body) > int(magnitude)-headWhole // unless the key is damaged
}

// spellingOf places text among the plain spellings of the number with this body.
func spellingOf(text, body []byte, mark byte) spelling {
	if len(text) == 0 || text[0] < '-' || !hasPlainSpelling(body) {
		return beforePlain
	}
	var buf [slack]byte
	shortest := appendPlain(buf[:0], body, plain, mark)
	rest, ok := bytes.CutPrefix(text, shortest)
	switch {
	case !ok && bytes.Compare(text, shortest) < 0:
		return beforePlain
	case !ok:
		return afterAll
	case len(rest) == 0:
		return plain
	}
	if bytes.IndexByte(shortest, mark) < 0 {
		if rest[0] > mark {
			return afterAll
		}
		if rest[0] < mark || len(rest) == 1 {
			return afterPlain
		}
		rest = rest[1:]
	}
	zeros := len(rest) - len(bytes.TrimLeft(rest, "0"))
	switch {
	case zeros > maxZeros:
		return afterAll
	case zeros == len(rest):
		return plain + perZero*spelling(zeros)
	case rest[zeros] < '0':
		return afterPlain + perZero*spelling(zeros)
	}
	return afterAll
}

// appendPlain appends a plain spelling of the number with this body, which is
// neither tiny nor huge.
func appendPlain(dst, body []byte, how spelling, mark byte) []byte {
	// Signs come in any order, so nothing here branches on them.
	flip := uint64((int64(body[0]) - headZero) >> 8)
	n := max(int((body[0]-headZero)^byte(flip)-byte(flip))-(headWhole-headZero), 0)
	var word uint64
	if cap(body) > 8 {
		word = binary.BigEndian.Uint64(body[1:9])
	} else {
		var padded [8]byte
		copy(padded[:], body[1:])
		word = binary.BigEndian.Uint64(padded[:])
	}
	dst = append(dst, '-')
	dst = decimal.AppendUint(dst[:len(dst)-1+int(flip&1)], (word^flip)>>uint(64-8*n))
	pairs := body[1+n:]
	if len(pairs) == 0 && how < plain+perZero {
		return dst
	}
	dst = append(dst, mark)
	for _, pair := range pairs {
		pair = pair ^ byte(flip) - pairZero
		dst = append(dst, '0'+pair/10, '0'+pair%10)
	}
	if dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	for range how / perZero {
		dst = append(dst, '0')
	}
	return dst
}

// cutNumber returns the length of the body at the front of key, and the spelling
// in the end byte after it. flip is 0xff for a descending key. If key is cut
// short, the body is all of it.
func cutNumber(key []byte, flip byte) (body int, how spelling) {
	if len(key) < 2 {
		return len(key), plain
	}
	head := key[0] ^ flip
	negative := byte((int(head) - headZero) >> 8)
	switch magnitude := headZero + ((head - headZero) ^ negative - negative); magnitude {
	case headZero:
		body = 1
	case headTiny:
		body = 2 + int(^key[1]^flip^negative)
	case headHuge:
		body = 2 + int(key[1]^flip^negative)
	default:
		body = 1 + int(magnitude-headWhole)
	}
	for ; body < len(key); body++ {
		if key[body]-pairZero >= 100 {
			return body, spelling(key[body] ^ flip - negativeEnd&negative)
		}
	}
	return len(key), plain
}

// AppendNumber appends the key that an ascending num spec gives a Small number.
func AppendNumber(dst []byte, n decimal.Number) []byte {
	s := scratch{buf: slices.Grow(dst, 2*slack), start: len(dst), limit: math.MaxInt}
	var digits [20]byte
	s.putDigits(n.Coef < 0, decimal.AppendUint(digits[:0], uint64(max(n.Coef, -n.Coef))), -int64(n.Scale))
	s.putEnd(0, plain)
	return s.buf
}
