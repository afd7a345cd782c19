package decimal

import (
	"encoding/binary"
	"math/bits"
)

// parseShortPortable reads the texts that are a minus sign, digits and a mark within one word. It returns the index of
// the first other one, or len(texts). Its twins in assembly take up to two words.
func parseShortPortable(texts [][]byte, out []Number, mark byte) int {
	out = out[:len(texts)]
	for i, text := range texts {
		size := uint(len(text))
		if size-1 >= 8 || cap(text) < 8 {
			return i
		}
		// The text as one word of digits, with zeros shifted in before it.
		word := binary.LittleEndian.Uint64(text[:8]) ^ EightZeros
		negative := MinusMask(text[0]) & 1
		word = word &^ (negative * 0xff) << ((64 - 8*size) & 63)
		digits := size - uint(negative)
		others := NonDigits(word)
		if others == 0 && digits > 0 {
			out[i] = Number{Coef: signed(JoinDigits(word), negative), State: Small}
			continue
		}
		at := uint(bits.TrailingZeros64(others)) & 56
		if others&(others-1) != 0 || byte(word>>at) != mark^'0' || digits < 2 {
			return i
		}
		before := uint64(1)<<at - 1
		word = word&before<<8 | word&(^before<<8)
		out[i] = Number{Coef: signed(JoinDigits(word), negative), Scale: int32(7 - at/8), State: Small}
	}
	return len(texts)
}
