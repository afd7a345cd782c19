package table

import (
	"encoding/binary"
	"slices"
)

// A layout is a good row of JSON Lines with its values cut out. Another row that has the same text around
// its values, and good values in the holes, is good too, and has its fields in the same holes.
type layout struct {
	holes    []hole // the last one has only the text that ends the row
	literals []byte
	learning bool
}

type hole struct {
	// The text before the hole is literals[from:from+size], and its first 16 bytes are also kept as masked words.
	words, masks [2]uint64
	from, size   int32
	slot         int32 // of the wanted path that has its value here, or -1
	noObject     bool  // an object here might hold wanted fields
	at, end      int32 // while learning: the value's place in the row
}

const (
	maxHoles     = 256
	maxLiterals  = 8 << 10
	layoutMemory = 56*(maxHoles+1) + maxLiterals
)

// begin starts to learn the layout of the row about to be parsed, if learn is set.
func (l *layout) begin(learn bool) {
	if l.learning = learn; learn {
		l.holes = l.holes[:0]
	}
}

func (l *layout) add(at, end int, noObject bool) {
	switch {
	case !l.learning:
	case len(l.holes) == maxHoles || end > BatchBytes:
		l.abandon()
	default:
		l.holes = append(l.holes, hole{at: int32(at), end: int32(end), slot: -1, noObject: noObject})
	}
}

func (l *layout) abandon() {
	if l.learning {
		l.holes, l.learning = l.holes[:0], false
	}
}

// finish completes the layout from the row's body and its wanted values.
func (l *layout) finish(body []byte, values []span) {
	if l.add(len(body), len(body), false); !l.learning {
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
		var head [16]byte
		n := copy(head[:], text)
		for k := range 2 {
			h.words[k] = binary.LittleEndian.Uint64(head[8*k:])
			h.masks[k] = 1<<(8*max(n-8*k, 0)) - 1
		}
	}
	for slot, v := range values {
		if i, ok := slices.BinarySearchFunc(l.holes, v.from, func(h hole, at int) int { return int(h.at) - at }); ok {
			l.holes[i].slot = int32(slot)
		}
	}
	l.learning = false
}

// match sets the picker's values from the first row of text and returns the end of its body, if it has this layout.
// Otherwise the result is negative.
func (l *layout) match(text []byte, p *picker) int {
	if p.misses > 0 {
		clear(p.values) // the parser may have set some that this layout lacks
	}
	p.escaped = false
	i := 0
	for k := range l.holes {
		h := &l.holes[k]
		if h.size <= 16 && i+16 <= len(text) {
			if (word(text, i)^h.words[0])&h.masks[0]|(word(text, i+8)^h.words[1])&h.masks[1] != 0 {
				return -1
			}
		} else if want := l.literals[h.from : h.from+h.size]; string(text[i:min(i+len(want), len(text))]) != string(want) {
			return -1
		}
		i += int(h.size)
		if k == len(l.holes)-1 {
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
