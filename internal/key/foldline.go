package key

import (
	"encoding/binary"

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
	at := len(dst)
	dst = append(dst, key...)
	if key = dst[at:]; descending {
		sortkey.Descending(key)
	}
	// Each nine bytes of the key, or fewer at its end, have one byte of bits.
	size := len(key) - (len(key)+8)/9
	cases := key[size:]
	i := 0
	for ; i+8 <= size; i += 8 {
		lower := uint64(cases[i/8]) * 0x8040201008040201 & 0x8080808080808080
		binary.LittleEndian.PutUint64(key[i:], binary.LittleEndian.Uint64(key[i:])|lower>>2)
	}
	for ; i < size; i++ {
		key[i] |= cases[i/8] << (i % 8) & 0x80 >> 2
	}
	dst, _, _ = sortkey.CutBytes(dst[:at], key[:size])
	return dst
}
