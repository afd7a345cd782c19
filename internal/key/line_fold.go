package key

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/xsort/xsort/extsort/sortkey"
)

// Under -f on the whole line, lines that tie differ only in letter case. So the
// last resort needs a bit for each byte, set for lower case, and not the line again.

// putFoldedLine appends the line as text in upper case, and then those bits.
func (s *scratch) putFoldedLine(line []byte) {
	s.putText(line)
	size := s.size()
	words := (size + 7) / 8
	if s.tooLong || !s.room(words) {
		return
	}
	// The bits are built out of the way of the last word, then moved up to the text.
	key := s.buf[s.start : len(s.buf)+8+words]
	binary.LittleEndian.PutUint64(key[size:], 0)
	cases := key[size+8:]
	for i := range cases {
		word := binary.LittleEndian.Uint64(key[8*i:])
		lower := lettersIn(word, 'a')
		binary.LittleEndian.PutUint64(key[8*i:], word^lower>>2)
		cases[i] = byte((lower >> 7) * 0x8040201008040201 >> 56)
	}
	s.buf = append(s.buf, cases...)
}

// appendFoldedLine undoes putFoldedLine.
func appendFoldedLine(dst, key []byte, descending bool) []byte {
	// Each nine bytes of the key, or fewer at its end, have one byte of bits.
	at, size := len(dst), len(key)-(len(key)+8)/9
	dst = append(slices.Grow(dst, len(key)+8), key...)
	text, cases := dst[at:len(dst)+8], key[size:]
	var desc uint64
	if descending {
		desc = ^desc
	}
	for i, c := range cases {
		lower := uint64(c^byte(desc)) * 0x8040201008040201 & 0x8080808080808080
		binary.LittleEndian.PutUint64(text[8*i:], binary.LittleEndian.Uint64(text[8*i:])^desc|lower>>2)
	}
	if size > 0 && bytes.IndexByte(text[:size], 1) < 0 { // no escapes
		return dst[:at+size-1]
	}
	dst, _, _ = sortkey.CutBytes(dst[:at], text[:size])
	return dst
}
