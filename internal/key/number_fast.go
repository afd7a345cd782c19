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

// writeShortNumber writes the whole key of the first n bytes of in, if they are a plain
// number of the commonest shapes: an integer in up to 16 bytes, or a decimal in up
// to 8, that does not start with a zero. It returns the key's length, or 0.
// zeroStep is perZero, or 0 to leave trailing zeros out of the key.
//
// Knowing where the number ends, it has far shorter chains of dependent
// instructions than writeCommonNumber, and those set the pace.
func writeShortNumber(out *slot, in *window, n uint, mark byte, zeroStep spelling, desc uint64) (size int) {
	word := binary.LittleEndian.Uint64(in[:]) ^ decimal.EightZeros
	flip := decimal.MinusMask(in[0])
	if n-1 >= 16 || in[flip&1]-'1' >= 9 || n == uint(flip&1) {
		return 0
	}
	word = word &^ (flip & 0xff) << (-n * 8 & 63)
	end := endByte(in[0], plain)
	others := decimal.NonDigits(word)
	if n > 8 {
		low := binary.LittleEndian.Uint64(in[n-8:]) ^ decimal.EightZeros
		if others|decimal.NonDigits(low) != 0 {
			return 0
		}
		size = writeWhole(out, decimal.JoinDigits(word)*1e8+decimal.JoinDigits(low), flip, desc)
	} else if others == 0 {
		size = writeWhole(out, decimal.JoinDigits(word), flip, desc)
	} else {
		at := uint(bits.TrailingZeros64(others)) & 56
		if others&(others-1) != 0 || byte(word>>at) != mark^'0' || at == 56 {
			return 0
		}
		size = writeWhole(out, decimal.JoinDigits(word<<(-at&63)), flip, desc)
		// The mark, which is no zero, stops the count of trailing zeros.
		trailing := uint(bits.LeadingZeros64(word|1)) >> 3
		binary.LittleEndian.PutUint32(out[size&15:], pairBytes(word>>at>>8)^uint32(flip^desc))
		size += int(8-at/8-trailing) >> 1
		end += byte(zeroStep) * byte(trailing)
	}
	out[size&31] = end ^ byte(desc)
	return size + 1
}

// pairBytes turns eight digits into the four bytes of their pairs.
func pairBytes(word uint64) uint32 {
	word = decimal.PairDigits(word)
	word = (word | word>>8) & 0x0000ffff0000ffff
	return uint32(word|word>>16) + pairZero*0x01010101
}

// writeCommonNumber writes the number at the front of the first n bytes of in, if it is an
// optional minus sign, 1 to 19 digits, and maybe a mark and 1 to 18 more. It
// returns the length of its body, how much text it used (none if there is no such
// number), and that text's spelling if plain, else beforePlain. The end byte is
// left to the caller. desc is all ones to invert the body.
//
// It calls nothing, and does not branch on the sign or on trailing zeros.
func writeCommonNumber(out *slot, in *window, n int, mark byte, desc uint64) (body, used int, how spelling) {
	flip := decimal.MinusMask(in[0])
	negative := int(flip & 1)
	var whole uint64
	for used = negative; ; used += 8 {
		word, count := decimal.LoadDigits(in[used&31:], n-used)
		if count < 8 {
			whole = decimal.AddDigits(whole, word, count)
			used += count
			break
		}
		whole = whole*1e8 + decimal.JoinDigits(word)
		if used >= 16 {
			return 0, 0, 0
		}
	}
	if uint(used-negative-1) >= wholeDigits {
		return 0, 0, 0
	}
	padded := in[negative] == '0' && used-negative > 1
	body, how = writeWhole(out, whole, flip, desc), plain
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
			binary.LittleEndian.PutUint32(out[(body+decimals>>1)&31:], pairBytes(word)^uint32(flip^desc))
		}
		if uint(decimals-1) >= maxZeros {
			return 0, 0, 0
		}
		body += (significant + 1) >> 1
		used += decimals
		how += perZero * spelling(decimals-significant)
	}
	if body == 1 {
		out[0] = headZero ^ byte(desc)
		padded = padded || negative == 1
	}
	if padded {
		how = beforePlain
	}
	return body, used, how
}

// lowBytes[n] keeps the first n bytes of a little-endian word.
var lowBytes = [16]uint64{0, 1<<8 - 1, 1<<16 - 1, 1<<24 - 1, 1<<32 - 1, 1<<40 - 1, 1<<48 - 1, 1<<56 - 1, 1<<64 - 1}

// writeWhole writes the head and the whole part; flip is all ones if negative.
func writeWhole(out *slot, whole, flip, desc uint64) (size int) {
	n := (bits.Len64(whole) + 7) >> 3
	out[0] = headZero + (byte(headWhole-headZero+n) ^ byte(flip) - byte(flip)) ^ byte(desc)
	binary.BigEndian.PutUint64(out[1:], whole<<(uint(-8*n)&63)^flip^desc)
	return 1 + n
}

// endByte ends a number that starts with this byte of text.
func endByte(first byte, how spelling) byte {
	return negativeEnd&byte(decimal.MinusMask(first)) + byte(how)
}

// putCommonNumber appends the body of the number that writeCommonNumber finds.
// The caller has made room.
func (s *scratch) putCommonNumber(text []byte, mark byte) (used int, how spelling) {
	var in *window
	if cap(text) >= len(in) {
		in = (*window)(text[:len(in)])
	} else {
		in = new(window)
		copy(in[:], text)
	}
	at := len(s.buf)
	body, used, how := writeCommonNumber((*slot)(s.buf[at:at+len(slot{})]), in, len(text), mark, 0)
	s.buf = s.buf[:at+body]
	return used, how
}

// integerStride is the room for the text of one integer: 16 digits and a sign, in whole words.
const integerStride = 24

// formatIntegersPortable writes the text of each key at the end of its stretch of
// text, and where in that it starts. It stops at a key that is not just a plain
// integer of up to 16 digits, and returns its index.
func formatIntegersPortable(keys [][]byte, desc uint64, text []byte, starts []uint8) int {
	for i, key := range keys {
		n := len(key) - 2
		if uint(n-1) >= 7 || cap(key) < 9 {
			return i
		}
		offset := int64(key[0]^byte(desc)) - headZero
		flip := offset >> 63
		whole := (binary.BigEndian.Uint64(key[1:9]) ^ uint64(flip) ^ desc) >> (uint(-8*n) & 63)
		if offset^flip-flip != int64(headWhole-headZero+n) || whole >= 1e16 ||
			key[n+1]^byte(desc) != byte(plain)+negativeEnd&byte(flip) {
			return i
		}
		high, low := decimal.SplitDigits(whole/1e8), decimal.SplitDigits(whole%1e8)
		out := (*[integerStride]byte)(text[i*integerStride:])
		binary.LittleEndian.PutUint64(out[integerStride-16:], high|decimal.EightZeros)
		binary.LittleEndian.PutUint64(out[integerStride-8:], low|decimal.EightZeros)
		start := integerStride - 16 + bits.TrailingZeros64(high)>>3
		if high == 0 {
			start += bits.TrailingZeros64(low|1<<56) >> 3
		}
		out[start-1] = '-'
		starts[i] = uint8(start + int(flip))
	}
	return len(keys)
}
