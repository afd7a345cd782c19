package key

import (
	"encoding/binary"
	"math/bits"

	"github.com/xsort/xsort/internal/decimal"
)

// window is the start of a value with whatever lies behind it, so that words can
// be loaded with no checks. slot is room for a short part, stored the same way.
type (
	window = [48]byte
	slot   = [48]byte
)

// putUsual writes the number at the front of the first n bytes of in, if it is an
// optional minus sign, 1 to 19 digits, and maybe a mark and 1 to 18 more. It
// returns the length of its body, how much text it used (none if there is no such
// number), and that text's spelling if plain, else beforePlain. The end byte is
// left to the caller. desc is all ones to invert the body.
//
// It calls nothing, and does not branch on the sign or on trailing zeros.
func putUsual(out *slot, in *window, n int, mark byte, desc uint64) (body, used int, how spelling) {
	var negative int
	if in[0] == '-' {
		negative = 1
	}
	var whole uint64
	for used = negative; ; used += 8 {
		word, count := decimal.LoadDigits(in[used&31:], n-used)
		if count < 8 {
			whole, used = decimal.AddDigits(whole, word, count), used+count
			break
		}
		if whole = whole*1e8 + decimal.JoinDigits(word); used >= 16 {
			return 0, 0, 0
		}
	}
	if uint(used-negative-1) >= wholeDigits {
		return 0, 0, 0
	}
	padded := in[negative] == '0' && used-negative > 1
	flip := -uint64(negative)
	body, how = putWhole(out, whole, flip, desc), plain
	if used < n && in[used&31] == mark {
		used++
		decimals, significant := 0, 0
		for count := 8; count == 8 && decimals <= maxZeros; decimals += count {
			var word uint64
			word, count = decimal.LoadDigits(in[min(used+decimals, 40):], n-used-decimals)
			word &= lowBytes[count&15]
			if digits := (bits.Len64(word) + 7) >> 3; digits > 0 {
				significant = decimals + digits
			}
			word = decimal.PairDigits(word)
			word = (word | word>>8) & 0x0000ffff0000ffff
			binary.LittleEndian.PutUint32(out[(body+decimals>>1)&31:], uint32(word|word>>16)+pairZero*0x01010101^uint32(flip^desc))
		}
		if uint(decimals-1) >= maxZeros {
			return 0, 0, 0
		}
		body, used = body+(significant+1)>>1, used+decimals
		how += perZero * spelling(decimals-significant)
	}
	if body == 1 {
		out[0], padded = headZero^byte(desc), padded || negative == 1
	}
	if padded {
		how = beforePlain
	}
	return body, used, how
}

// lowBytes[n] keeps the first n bytes of a little-endian word.
var lowBytes = [16]uint64{0, 1<<8 - 1, 1<<16 - 1, 1<<24 - 1, 1<<32 - 1, 1<<40 - 1, 1<<48 - 1, 1<<56 - 1, 1<<64 - 1}

// putWhole writes the head and the whole part; flip is all ones if negative.
func putWhole(out *slot, whole, flip, desc uint64) (size int) {
	n := (bits.Len64(whole) + 7) >> 3
	out[0] = headZero + (byte(headWhole-headZero+n) ^ byte(flip) - byte(flip)) ^ byte(desc)
	binary.BigEndian.PutUint64(out[1:], whole<<(uint(-8*n)&63)^flip^desc)
	return 1 + n
}

// endByte ends a number that starts with this byte of text.
func endByte(first byte, how spelling) byte {
	var base byte
	if first == '-' {
		base = negativeEnd
	}
	return base + byte(how)
}

// putUsual appends the body of the number that the function putUsual finds.
// The caller has made room.
func (s *scratch) putUsual(text []byte, mark byte) (used int, how spelling) {
	var in *window
	if cap(text) >= len(in) {
		in = (*window)(text[:len(in)])
	} else {
		in = new(window)
		copy(in[:], text)
	}
	at := len(s.buf)
	body, used, how := putUsual((*slot)(s.buf[at:at+len(slot{})]), in, len(text), mark, 0)
	s.buf = s.buf[:at+body]
	return used, how
}

// appendInteger appends the text of a key that is just a plain integer, and
// reports whether it is. It is appendPlain for the commonest case.
func appendInteger(dst, key []byte, desc uint64) ([]byte, bool) {
	n := len(key) - 2
	if uint(n-1) >= 8 || cap(key) < 9 || len(dst) == cap(dst) {
		return dst, false
	}
	offset := int64(key[0]^byte(desc)) - headZero
	flip := offset >> 63
	if offset^flip-flip != int64(headWhole-headZero+n) || key[n+1]^byte(desc) != byte(plain)+negativeEnd&byte(flip) {
		return dst, false
	}
	whole := (binary.BigEndian.Uint64(key[1:9]) ^ uint64(flip) ^ desc) >> (uint(-8*n) & 63)
	at := len(dst)
	dst[:at+1][at] = '-'
	return decimal.AppendUint(dst[:at-int(flip)], whole), true
}
