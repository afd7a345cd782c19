package key

import (
	"unicode/utf8"

	"github.com/xsort/xsort/internal/decimal"
)

// Under -V a text is a series of runs of other bytes, each with the number after
// it (zero if there is none). Its codes, in order: a tilde, the end of the text,
// the numbers of putCount, letters, the rest of ASCII, and a prefix for the rest.
const (
	versionTilde   = 1
	versionEnd     = 2
	versionLetters = lastCount + 1
	versionOthers  = versionLetters + 52
	versionHigh    = 0xff
)

// versionCodes is indexed by ASCII bytes that are not digits. It is a constant to
// cost nothing at start-up; a test derives it from the rule above.
const versionCodes = "" +
	"\xb7\xb8\xb9\xba\xbb\xbc\xbd\xbe\xbf\xc0\xc1\xc2\xc3\xc4\xc5\xc6" +
	"\xc7\xc8\xc9\xca\xcb\xcc\xcd\xce\xcf\xd0\xd1\xd2\xd3\xd4\xd5\xd6" +
	"\xd7\xd8\xd9\xda\xdb\xdc\xdd\xde\xdf\xe0\xe1\xe2\xe3\xe4\xe5\xe6" +
	"\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\xe7\xe8\xe9\xea\xeb\xec" +
	"\xed\x83\x84\x85\x86\x87\x88\x89\x8a\x8b\x8c\x8d\x8e\x8f\x90\x91" +
	"\x92\x93\x94\x95\x96\x97\x98\x99\x9a\x9b\x9c\xee\xef\xf0\xf1\xf2" +
	"\xf3\x9d\x9e\x9f\xa0\xa1\xa2\xa3\xa4\xa5\xa6\xa7\xa8\xa9\xaa\xab" +
	"\xac\xad\xae\xaf\xb0\xb1\xb2\xb3\xb4\xb5\xb6\xf4\xf5\xf6\x01\xf7"

// putVersion appends the key of -V, which ends in its only zero byte.
func (s *scratch) putVersion(text []byte) {
	switch string(text) {
	case "", ".", "..":
		s.buf = append(s.buf, byte(1+len(text)), 0)
		return
	}
	if text[0] == '.' { // hidden files come first
		s.putByte(4)
	} else {
		s.putByte(5)
	}
	// File extensions only break ties. They then continue the last run of the
	// name, or start a new one if the name ends in a digit.
	n := extensionsStart(text)
	s.putVersionRuns(text[:n])
	if n < len(text) {
		if decimal.IsDigit(text[n-1]) {
			s.putByte(firstCount)
		}
		s.putVersionRuns(text[n:])
	}
	s.putByte(0)
}

func (s *scratch) putVersionRuns(text []byte) {
	for len(text) > 0 && s.room(0) {
		// A step takes what the slack is sure to hold.
		out, step := s.buf, text[:min(len(text), slack/4)]
		i := 0
		for ; i < len(step) && !decimal.IsDigit(step[i]); i++ {
			if c := step[i]; c < utf8.RuneSelf {
				out = append(out, versionCodes[c])
			} else {
				out = append(out, versionHigh, c)
			}
		}
		s.buf = s.buf[:len(out)]
		j := i
		for j < len(text) && decimal.IsDigit(text[j]) {
			j++
		}
		if j > i || j == len(text) {
			s.putCount(text[i:j])
		}
		text = text[j:]
	}
	s.putByte(versionEnd)
}

// extensionsStart returns where the longest match of (\.[A-Za-z~][A-Za-z0-9~]*)*$
// starts in text, leaving at least one byte before it.
func extensionsStart(text []byte) int {
	start := len(text)
	for i := len(text) - 1; i > 0; i-- {
		switch c := text[i]; {
		case isLetter(c) || c == '~' || decimal.IsDigit(c):
		case c == '.' && i+1 < start && !decimal.IsDigit(text[i+1]):
			start = i
		default:
			return start
		}
	}
	return start
}
