package key

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// cSpaces are the bytes of C's isspace.
const cSpaces = " \t\n\v\f\r"

// isBlank counts a newline, which only a line that ends in a zero byte can hold.
func isBlank(c byte) bool { return c <= ' ' && (c == ' ' || c-'\t' < 2) }

func skipBlanks(line []byte, at int) int {
	for at < len(line) && isBlank(line[at]) {
		at++
	}
	return at
}

// fieldFinder finds the fields of one line, going on from the last one that it found.
type fieldFinder struct {
	sep          int // negative: a field is blanks, then other bytes
	field, start int // the last field found, from 1, and its offset
}

func (f *fieldFinder) restart() { f.field, f.start = 1, 0 }

// fieldEnd returns the end of the field that starts at that offset.
func (f *fieldFinder) fieldEnd(line []byte, at int) int {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	if f.sep < 0 {
		at = skipBlanks(line, at)
		for ; at+8 <= len(line); at += 8 {
			word := binary.LittleEndian.Uint64(line[at:])
			if low := (word - ones*(' '+1)) &^ word & tops; low != 0 {
				at += bits.TrailingZeros64(low) >> 3
				break
			}
		}
		for at < len(line) && !isBlank(line[at]) {
			at++
		}
		return at
	}
	// Most fields end within two words, for which a call is not worth its cost.
	for stop := min(at+16, len(line)); at < stop && at+8 <= cap(line); at += 8 {
		word := binary.LittleEndian.Uint64(line[at:at+8]) ^ ones*uint64(f.sep)
		if found := (word - ones) &^ word & tops; found != 0 {
			return min(at+bits.TrailingZeros64(found)>>3, len(line))
		}
	}
	if at < len(line) {
		if i := bytes.IndexByte(line[at:], byte(f.sep)); i >= 0 {
			return at + i
		}
	}
	return len(line)
}

// fieldStart returns where a field starts, or the end of the line.
func (f *fieldFinder) fieldStart(line []byte, field int) int {
	if field < f.field {
		f.restart()
	}
	for ; f.field < field && f.start < len(line); f.field++ {
		f.start = f.fieldEnd(line, f.start)
		if f.sep >= 0 && f.start < len(line) {
			f.start++
		}
	}
	return f.start
}

// cut returns the part of line that k covers. A character position may run past
// its field, but not past the line.
func (f *fieldFinder) cut(line []byte, k *LineKey) []byte {
	start := f.fieldStart(line, k.Field)
	if k.Options&Blanks != 0 {
		start = skipBlanks(line, start)
	}
	start = min(start+k.Char-1, len(line))
	if k.EndField == 0 {
		return line[start:]
	}
	end := f.fieldStart(line, k.EndField)
	if k.EndChar == 0 {
		end = f.fieldEnd(line, end)
	} else {
		if k.EndBlanks {
			end = skipBlanks(line, end)
		}
		end = min(end+k.EndChar, len(line))
	}
	return line[start:max(start, end)]
}
