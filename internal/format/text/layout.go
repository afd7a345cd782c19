package text

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"unsafe"
)

// A layout is a good row of JSON Lines with its values cut out. Another row that has the same text around
// its values, and good values in the holes, is good too, and has its fields in the same holes.
type layout struct {
	holes    []hole
	literals []byte
	learning bool
}

type hole struct {
	// The text before the hole is literals[from:from+size], and its first bytes are also kept as masked words.
	words, masks [literalWords]uint64
	from, size   int32
	slot         int32 // of the wanted path that has its value here, or unwanted, or noValue
	noObject     bool  // an object here might hold wanted fields
	at, end      int32 // while learning: the value's place in the row
}

const (
	unwanted = -1
	noValue  = -2 // the last hole, which has only the text that ends the row

	// A usual name with its punctuation fits the words. A row with more values or names than this has no layout.
	literalWords = 4
	maxHoles     = 256
	maxLiterals  = 8 << 10
	layoutMemory = int(unsafe.Sizeof(hole{}))*maxHoles + maxLiterals
)

// begin starts to learn the layout of the row about to be parsed, if learn is set.
func (l *layout) begin(learn bool) {
	l.learning = learn
	if learn {
		l.holes = l.holes[:0]
	}
}

func (l *layout) add(at, end int, noObject bool) {
	switch {
	case !l.learning:
	case len(l.holes) == maxHoles || end > BatchBytes:
		l.abandon()
	default:
		l.holes = append(l.holes, hole{at: int32(at), end: int32(end), slot: unwanted, noObject: noObject})
	}
}

func (l *layout) abandon() {
	if l.learning {
		l.holes, l.learning = l.holes[:0], false
	}
}

// finish completes the layout from the row's body and its wanted values.
func (l *layout) finish(body []byte, values []span) {
	l.add(len(body), len(body), false)
	if !l.learning {
		return
	}
	l.literals = l.literals[:0]
	var from int32
	for i := range l.holes {
		h := &l.holes[i]
		text := body[from:h.at]
		if len(l.literals)+len(text) > maxLiterals {
			l.abandon()
			return
		}
		h.from, h.size, from = int32(len(l.literals)), int32(len(text)), h.end
		l.literals = append(l.literals, text...)
		var head [8 * literalWords]byte
		n := copy(head[:], text)
		for k := range literalWords {
			h.words[k] = binary.LittleEndian.Uint64(head[8*k:])
			h.masks[k] = 1<<(8*max(n-8*k, 0)) - 1
		}
	}
	for slot, v := range values {
		if i, ok := slices.BinarySearchFunc(l.holes, v.from, func(h hole, at int) int { return int(h.at) - at }); ok {
			l.holes[i].slot = int32(slot)
		}
	}
	l.holes[len(l.holes)-1].slot, l.learning = noValue, false
}

// match sets the pathScanner's values from the first row of text and returns the end of its body, if it has this layout.
// Otherwise the result is negative.
func (l *layout) match(text []byte, p *pathScanner) int {
	if p.misses > 0 {
		clear(p.values) // the parser may have set some that this layout lacks
	}
	p.escaped = false
	for k, i := 0, 0; k < len(l.holes); k++ {
		var done int
		if done, i = matchPlain(l.holes[k:], text, i, p.values); i < 0 {
			return -1
		}
		if k += done; k == len(l.holes) {
			return i
		}
		h := &l.holes[k]
		if !bytes.HasPrefix(text[i:], l.literals[h.from:h.from+h.size]) {
			return -1
		}
		i += int(h.size)
		if h.slot == noValue {
			return i
		}
		end, escaped := skipValue(text, i)
		if end < 0 || h.noObject && text[i] == '{' {
			return -1
		}
		if h.slot >= 0 {
			p.values[h.slot] = span{i, end, escaped}
			p.escaped = p.escaped || escaped
		}
		i = end
	}
	return -1
}

// matchPlainPortable matches holes from text[i] on, for as long as their values are strings without escapes or numbers
// without exponents. It returns how many, and the index after them, or -1 if the row has another layout.
// It makes no calls, so that its state stays in registers.
func matchPlainPortable(holes []hole, text []byte, i int, values []span) (done, end int) {
	const reach = 8*literalWords + 16 // the most that is read past an index that has been checked
	base, safe := unsafe.Pointer(unsafe.SliceData(text)), len(text)-reach
	for k := range holes {
		h := &holes[k]
		if i > safe {
			return k, i
		}
		differs := (wordAt(base, i)^h.words[0])&h.masks[0] | (wordAt(base, i+8)^h.words[1])&h.masks[1]
		if h.size > 16 {
			if h.size > 8*literalWords {
				return k, i
			}
			differs |= (wordAt(base, i+16)^h.words[2])&h.masks[2] | (wordAt(base, i+24)^h.words[3])&h.masks[3]
		}
		if differs != 0 {
			return k, -1
		}
		from := i + int(h.size)
		if h.slot == noValue {
			return k + 1, from
		}
		to := from
		if first := textAt(base, uintptr(from)); first == '"' {
			to++
			stops := stringStops(wordAt(base, to))
			for ; stops == 0; stops = stringStops(wordAt(base, to)) {
				if to += 8; to > safe {
					return k, i
				}
			}
			if to += bits.TrailingZeros64(stops)/8 + 1; textAt(base, uintptr(to-1)) != '"' {
				return k, i
			}
		} else {
			if first == '-' {
				to++
			}
			for fraction := false; ; fraction, to = true, to+1 {
				digits := to
				others := notDigits(wordAt(base, to))
				for ; others == 0; others = notDigits(wordAt(base, to)) {
					if to += 8; to > safe {
						return k, i
					}
				}
				to += bits.TrailingZeros64(others) / 8
				next := textAt(base, uintptr(to))
				if to == digits || to > safe || next|0x20 == 'e' ||
					!fraction && textAt(base, uintptr(digits)) == '0' && to > digits+1 {
					return k, i
				}
				if next != '.' || fraction {
					break
				}
			}
		}
		if uint(h.slot) < uint(len(values)) {
			values[h.slot] = span{from: from, to: to}
		}
		i = to
	}
	return len(holes), i
}
