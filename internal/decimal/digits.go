package decimal

import (
	"encoding/binary"
	"math/bits"
)

// SmallDigits is the most digits that always fit an int64.
const SmallDigits = 18

// EightZeros turns a word of ASCII digits into their values, and back, by XOR.
const EightZeros = 0x3030303030303030

// Pow10 holds the powers of ten that fit a uint64.
var Pow10 = [20]uint64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9,
	1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
}

// IsDigit reports whether c is an ASCII digit.
func IsDigit(c byte) bool { return c-'0' < 10 }

// MinusMask is all ones if c is a minus sign, else zero. Signs come in any order,
// so a branch on them would often be mispredicted.
func MinusMask(c byte) uint64 { return uint64((int64(c^'-') - 1) >> 63) }

// NonDigits sets the top bit of the first byte of word that is above 9. It may
// also flag digits, but only after a byte that is not ASCII.
func NonDigits(word uint64) uint64 {
	return (word + 0x7676767676767676 | word) & 0x8080808080808080
}

// PairDigits turns eight digits into four numbers below 100, of 16 bits each.
func PairDigits(word uint64) uint64 { return word * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff }

// JoinDigits returns the value of eight digits, the first in the lowest byte.
func JoinDigits(word uint64) uint64 {
	word = PairDigits(word) * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return word * (10000<<32 + 1) >> 32
}

// SplitDigits is the inverse of JoinDigits, for v below 10^8.
func SplitDigits(v uint64) uint64 {
	high := uint64(uint32(v) / 10000)
	word := high | (v-high*10000)<<32
	high = word * 10486 >> 20 & 0x0000007f0000007f // each half divided by 100
	word = high | (word-high*100)<<16
	high = word * 103 >> 10 & 0x000f000f000f000f // each quarter divided by 10
	return high | (word-high*10)<<8
}

// LoadDigits returns the first eight bytes of text as digits, the first in the
// lowest byte, and counts those at the front that are digits, up to most.
func LoadDigits(text []byte, most int) (word uint64, count int) {
	word = binary.LittleEndian.Uint64(text) ^ EightZeros
	return word, min(bits.TrailingZeros64(NonDigits(word))>>3, most)
}

// AddDigits returns value followed by the first count digits of word, up to seven.
func AddDigits(value, word uint64, count int) uint64 {
	// Two shifts, since one by 64 would cost a test.
	return value*Pow10[count&7] + JoinDigits(word<<8<<(uint(56-8*count)&63))
}

// LeadingDigits counts the digits at the front of text. The value is theirs if
// there are at most 19.
func LeadingDigits(text []byte) (value uint64, n int) {
	for cap(text)-n >= 8 {
		word, count := LoadDigits(text[n:n+8], len(text)-n)
		if count < 8 {
			return AddDigits(value, word, count), n + count
		}
		value = value*1e8 + JoinDigits(word)
		n += 8
	}
	for ; n < len(text) && IsDigit(text[n]); n++ {
		value = value*10 + uint64(text[n]-'0')
	}
	return value, n
}

// AppendUint appends v in decimal, eight digits a step.
func AppendUint(dst []byte, v uint64) []byte {
	if v >= 1e8 {
		high := v / 1e8
		return binary.LittleEndian.AppendUint64(AppendUint(dst, high), SplitDigits(v-high*1e8)|EightZeros)
	}
	word := SplitDigits(v)
	zeros := bits.TrailingZeros64(word|1<<56) >> 3
	return appendFront(dst, (word|EightZeros)>>(8*zeros&63), 8-zeros)
}

// appendFront appends the first n bytes of a word.
func appendFront(dst []byte, word uint64, n int) []byte {
	return binary.LittleEndian.AppendUint64(dst, word)[:len(dst)+n]
}
