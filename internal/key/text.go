package key

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/transform"

	"github.com/xsort/xsort/internal/decimal"
)

const foldVersion = "unicode-" + cases.UnicodeVersion

// putFolded appends text under Unicode's full case folding. Bytes that are not
// UTF-8 stay as they are.
func (s *scratch) putFolded(text []byte) {
	if isASCII(text) {
		s.putCased(text, 'A')
		return
	}
	// The slack always holds the next folded character, so each step advances.
	for s.room(0) {
		at := len(s.buf)
		written, read, err := cases.Fold().Transform(s.buf[at:cap(s.buf)], text, true)
		s.buf, text = s.buf[:at+written], text[read:]
		if err != transform.ErrShortDst {
			s.putRaw(text)
			return
		}
	}
}

// putFoldedTurkic is putFolded for the languages that pair I with ı, and İ with i.
func (s *scratch) putFoldedTurkic(text []byte) {
	for {
		at := bytes.IndexAny(text, "Iİ")
		if at < 0 {
			s.putFolded(text)
			return
		}
		s.putFolded(text[:at])
		small, size := "ı", len("I")
		if text[at] != 'I' {
			small, size = "i", len("İ")
		} else if bytes.HasPrefix(text[at:], []byte("I\u0307")) { // İ, with its dot apart
			small, size = "i", len("I\u0307")
		}
		s.putRaw([]byte(small))
		text = text[at+size:]
	}
}

// putFoldedFor folds text as the language of a collator does. It may be nil.
func (s *scratch) putFoldedFor(c *collator, text []byte) {
	if c != nil && c.turkic {
		s.putFoldedTurkic(text)
	} else {
		s.putFolded(text)
	}
}

func isASCII(text []byte) bool {
	var all uint64
	for ; len(text) >= 8; text = text[8:] {
		all |= binary.LittleEndian.Uint64(text)
	}
	for _, c := range text {
		all |= uint64(c)
	}
	return all&0x8080808080808080 == 0
}

// putCased appends text with the 26 letters from a ('a' or 'A') in their other case.
func (s *scratch) putCased(text []byte, a byte) {
	if !s.room(len(text)) {
		return
	}
	out := s.buf[len(s.buf):cap(s.buf)]
	i := 0
	for ; i < len(text) && i+8 <= cap(text); i += 8 {
		word := binary.LittleEndian.Uint64(text[i : i+8])
		binary.LittleEndian.PutUint64(out[i:], word^lettersIn(word, a)>>2)
	}
	for ; i < len(text); i++ {
		out[i] = text[i]
		if text[i]-a < 26 {
			out[i] ^= 0x20
		}
	}
	s.buf = s.buf[:len(s.buf)+len(text)]
}

// lettersIn sets the top bit of each byte of word that is one of the 26 letters from a.
func lettersIn(word uint64, a byte) uint64 {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	low := word &^ tops
	return (low + ones*uint64(0x80-a)) &^ (low + ones*uint64(0x80-a-26)) &^ word & tops
}

// cutRuns cuts text after its first run of digits.
func cutRuns(text []byte) (others, digits, rest []byte) {
	i := 0
	for i < len(text) && !decimal.IsDigit(text[i]) {
		i++
	}
	j := i
	for j < len(text) && decimal.IsDigit(text[j]) {
		j++
	}
	return text[:i], text[i:j], text[j:]
}

func isPadded(digits []byte) bool { return len(digits) > 1 && digits[0] == '0' }

// putNatural appends text so that its runs of digits order by value. A run takes
// the place of a digit among the other bytes.
func (s *scratch) putNatural(text []byte) {
	padded := false
	for rest := text; !s.tooLong; {
		var others, digits []byte
		others, digits, rest = cutRuns(rest)
		s.putText(others)
		if len(digits) == 0 || s.tooLong {
			break
		}
		s.buf[len(s.buf)-1] = '0' // in place of the text's end
		s.putCount(digits)
		padded = padded || isPadded(digits)
	}
	s.putTieBreak(text, padded)
}

// noTieBreak puts a2 after a02, as bytes would.
const noTieBreak = 2

// putTieBreak keeps apart, by their bytes, texts that are ordered alike.
func (s *scratch) putTieBreak(text []byte, needed bool) {
	if !needed {
		s.putByte(noTieBreak)
		return
	}
	s.putByte(noTieBreak - 1)
	s.putText(text)
}

// textEnd returns the end of the text that starts at key[from], or an offset
// beyond key if it has none. flip is 0xff for a descending key.
func textEnd(key []byte, from int, flip byte) int {
	if from < len(key) {
		if i := bytes.IndexByte(key[from:], flip); i >= 0 {
			return from + i + 1
		}
	}
	return len(key) + 1
}

// tieBrokenLen returns the length of a text and the tie-break after it.
func tieBrokenLen(key []byte, flip byte) int {
	n := textEnd(key, 0, flip)
	if n < len(key) && key[n]^flip == noTieBreak {
		return n + 1
	}
	return textEnd(key, n, flip)
}

// trimSpace removes Unicode white space, and never returns nil.
func trimSpace(text []byte) []byte {
	if n := len(text); n > 0 && isGraphic(text[0]) && isGraphic(text[n-1]) {
		return text
	}
	if trimmed := bytes.TrimSpace(text); trimmed != nil {
		return trimmed
	}
	return text[:0]
}

func isGraphic(c byte) bool { return ' ' < c && c < utf8.RuneSelf }

// putCount appends a string of digits so that it orders by value, with no zero
// byte. Its first byte lies between firstCount and lastCount.
func (s *scratch) putCount(digits []byte) {
	for len(digits) > 0 && digits[0] == '0' {
		digits = digits[1:]
	}
	pairs := (len(digits) + 1) / 2
	if !s.room(pairs) {
		return
	}
	switch {
	case len(digits) == 0:
		s.putByte(firstCount)
		return
	case len(digits) == 1:
		s.putByte(firstCount + digits[0] - '0')
		return
	case len(digits) == 2:
		s.putByte(firstCount + (digits[0]-'0')*10 + digits[1] - '0')
		return
	case pairs < lastCount-(firstCount+100):
		s.putByte(firstCount + 100 + byte(pairs))
	default:
		var length [20]byte
		s.putByte(lastCount)
		s.putCount(decimal.AppendUint(length[:0], uint64(pairs)))
		if !s.room(pairs) {
			return
		}
	}
	if len(digits)%2 == 1 {
		s.putByte(pairZero + digits[0] - '0')
		digits = digits[1:]
	}
	at := len(s.buf)
	s.buf = s.buf[:at+writePairs(s.buf[at:cap(s.buf)], digits, 0)]
}

// The first bytes of counts lie above the codes of versionTilde and versionEnd, and leave room above for those of ASCII.
const firstCount, lastCount = 3, 130
