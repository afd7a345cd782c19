// Package escape makes any bytes safe to show on a terminal, on one line.
package escape

import (
	"encoding/binary"
	"strconv"
	"unicode"
	"unicode/utf8"
)

// MaxGrowth is the most bytes that Append makes of one.
const MaxGrowth = 4

// Append appends text with Go's escapes for control characters, characters that reorder or break a line, and
// bytes that are not UTF-8. Backslashes stay as they are: the result is for reading, not for parsing.
func Append(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	for {
		plain := Plain(text)
		dst, text = append(dst, text[:plain]...), text[plain:]
		if len(text) == 0 {
			return dst
		}
		r, size := utf8.DecodeRune(text)
		switch {
		case r == utf8.RuneError && size == 1:
			dst = append(dst, '\\', 'x', hex[text[0]>>4], hex[text[0]&15])
		case unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			var scratch [12]byte
			quoted := strconv.AppendQuoteRuneToASCII(scratch[:0], r)
			dst = append(dst, quoted[1:len(quoted)-1]...)
		default:
			dst = append(dst, text[:size]...)
		}
		text = text[size:]
	}
}

// Plain returns how many bytes at the front of text are printable ASCII, which Append leaves as they are.
func Plain(text []byte) (n int) {
	const ones = 0x0101010101010101
	for ; n+8 <= len(text); n += 8 {
		if w := binary.LittleEndian.Uint64(text[n:]); (w|(w+ones)|(w-' '*ones))&(0x80*ones) != 0 {
			break
		}
	}
	for n < len(text) && text[n]-' ' < 0x7f-' ' {
		n++
	}
	return n
}

// String returns text as Append writes it.
func String(text string) string { return string(Append(nil, []byte(text))) }

// Cut returns the longest front of text that has at most n bytes and does not end inside a character.
func Cut(text []byte, n int) []byte {
	if len(text) <= n {
		return text
	}
	for end := n; end > 0 && end > n-utf8.UTFMax; end-- {
		if utf8.RuneStart(text[end]) {
			return text[:end]
		}
	}
	return text[:n]
}
