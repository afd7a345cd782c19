package text

import (
	"bytes"
	"math/bits"
)

// The first pass of a scan finds the marks of a stretch of text: the position after each separator and each line
// end that is outside quotes. It takes 64 bytes a step, as one bit mask for each kind of byte, and leaves
// the last bytes that do not fill a step. This file is the portable twin of marks_amd64.s and marks_arm64.s.

const (
	step = 64
	// markSlack is the room that marks need past their limit: one more step's worth, and a vector.
	markSlack = step + 8
)

// A marking is a request to markFields, and its result.
type marking struct {
	limit          int // stop once there are this many marks
	sep            byte
	quoted, padded bool

	marks, rows int  // how many marks there are, and how many of them end a row
	hasCR       bool // some line end may have a CR
	hasEscapes  bool // some field may have a doubled quote
}

// markFieldsPortable marks delimited text. It needs one byte past each step, to tell CR from CRLF, and stops
// before a step in which text follows a closing quote.
func markFieldsPortable(data []byte, marks []uint16, m *marking) {
	var quotes quoteMasker
	quotes.mayOpen = 1
	n, rows := 0, 0
	m.hasCR = false
	for at := 0; at+step < len(data) && n < m.limit; at += step {
		block := (*[step]byte)(data[at:])
		seps, ends, rare := commonMasks(block, m.sep)
		edges := seps | ends
		var quoted uint64
		if rare || m.padded || quotes.inside|quotes.closed != 0 {
			if crs := maskOf(block, '\r'); crs != 0 {
				nextLF := ends >> 1
				if data[at+step] == '\n' {
					nextLF |= 1 << 63
				}
				edges, ends, m.hasCR = edges|crs, ends|crs&^nextLF, true
			}
			if m.quoted {
				var ok bool
				if quoted, ok = quotes.next(block, seps, edges, m.padded); !ok {
					break
				}
			}
		} else {
			quotes.mayOpen = edges >> 63
		}
		rows += bits.OnesCount64(ends &^ quoted)
		n = flatten(marks, n, at, (seps|ends)&^quoted)
	}
	m.marks, m.rows, m.hasEscapes = n, rows, quotes.doubled != 0
}

// A quoteMasker carries the state of quoting from step to step.
type quoteMasker struct {
	inside          uint64 // all ones within a quoted field
	closed, mayOpen uint64 // 1 if the last byte was a closing quote; if a quote after it would open
	afterSep        uint64 // 1 if the last byte was a separator
	doubled         uint64
}

// next returns the mask of the bytes inside quotes, or false if text follows a closing quote. Quotes open and close
// in turn, which is a running parity. A quote that would open in the middle of a field is an ordinary byte:
// it is dropped, and the parity taken again.
func (q *quoteMasker) next(block *[step]byte, seps, edges uint64, padded bool) (inside uint64, ok bool) {
	quotes, starts := maskOf(block, '"'), edges
	if padded {
		starts |= (seps<<1 | q.afterSep) & maskOf(block, ' ')
		q.afterSep = seps >> 63
	}
	for {
		inside = runningParity(quotes) ^ q.inside
		stray := quotes & inside &^ ((starts|quotes)<<1 | q.mayOpen)
		if stray == 0 {
			break
		}
		quotes ^= stray & -stray
	}
	closing := quotes &^ inside
	afterClosing := closing<<1 | q.closed
	if afterClosing&^(edges|quotes) != 0 {
		return 0, false
	}
	q.doubled |= afterClosing & quotes
	q.inside, q.closed, q.mayOpen = -(inside >> 63), closing>>63, (starts|quotes)>>63
	return inside, true
}

func runningParity(x uint64) uint64 {
	x ^= x << 1
	x ^= x << 2
	x ^= x << 4
	x ^= x << 8
	x ^= x << 16
	return x ^ x<<32
}

// commonMasks returns the masks of separators and of LFs, and whether the block has a quote or a CR.
func commonMasks(block *[step]byte, sep byte) (seps, lfs uint64, rare bool) {
	const low7 = ^uint64(highBits)
	wideSep, usual := spread(sep), ^uint64(0)
	for i := 0; i < step; i += 8 {
		w := word(block[:], i)
		low := w & low7
		seps = seps>>1 | zeroBytes(w^wideSep)
		lfs = lfs>>1 | highBits&^((low^spread('\n'))+low7|w)
		usual &= ((low^spread('"'))+low7)&((low^spread('\r'))+low7) | w
	}
	return transpose(seps), transpose(lfs), usual&highBits != highBits
}

func maskOf(block *[step]byte, c byte) (mask uint64) {
	wide := spread(c)
	for i := 0; i < step; i += 32 {
		mask = mask>>4 | zeroBytes(word(block[:], i)^wide)>>3 | zeroBytes(word(block[:], i+8)^wide)>>2 |
			zeroBytes(word(block[:], i+16)^wide)>>1 | zeroBytes(word(block[:], i+24)^wide)
	}
	return transpose(mask)
}

// transpose moves bit i of byte j to bit j of byte i. The loops above leave there the result for byte j of word i.
func transpose(x uint64) uint64 {
	t := (x ^ x>>7) & 0x00aa00aa00aa00aa
	x ^= t ^ t<<7
	t = (x ^ x>>14) & 0x0000cccc0000cccc
	x ^= t ^ t<<14
	t = (x ^ x>>28) & 0x00000000f0f0f0f0
	return x ^ t ^ t<<28
}

// flatten stores the position after each bit of a step's mask from marks[n] on, and returns the new n.
func flatten(marks []uint16, n, at int, mask uint64) int {
	for ; mask != 0; mask &= mask - 1 {
		marks[n] = uint16(at + 1 + bits.TrailingZeros64(mask))
		n++
	}
	return n
}

// markLinesPortable stores the position after each end byte, until there are limit marks, and returns their number.
// After a long line it searches with bytes.IndexByte, which has vector code on most machines.
func markLinesPortable(data []byte, marks []uint16, limit int, end byte) (n int) {
	for at := 0; at+step <= len(data) && n < limit; {
		mask := maskOf((*[step]byte)(data[at:]), end)
		n = flatten(marks, n, at, mask)
		at += step
		for sparse := bits.OnesCount64(mask) <= 2; sparse && n < limit; n++ {
			i := bytes.IndexByte(data[at:], end)
			if i < 0 {
				return n
			}
			at += i + 1
			marks[n], sparse = uint16(at), i >= 8
		}
	}
	return n
}

// countLineEndsPortable counts LFs, CRLFs and CRs, and reports whether there is a quote.
func countLineEndsPortable(data []byte) (lines int, quotes bool) {
	lines = bytes.Count(data, []byte{'\n'})
	for rest := data; ; {
		i := bytes.IndexByte(rest, '\r')
		if i < 0 {
			return lines, bytes.IndexByte(data, '"') >= 0
		}
		if rest = rest[i+1:]; len(rest) == 0 || rest[0] != '\n' {
			lines++
		}
	}
}
