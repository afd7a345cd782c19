// Package dfa matches regular expressions as package regexp does, with one table look-up for each character and
// no allocation.
//
// A state is the ordered list of threads that regexp's own matcher would have at a place in the text. Each
// transition also records where each of its threads came from, and which groups it passed on the way. So a search
// notes only the transitions that it takes, and finds the groups by following the winning thread back along them.
//
// The whole table is built ahead, and never changes: a DFA is safe for concurrent use.
package dfa

import (
	"bytes"
	"math/bits"
	"slices"
	"unicode/utf8"
	"unsafe"
)

// A DFA is a compiled regular expression.
type DFA struct {
	alphabet
	// next has a transition for each state and class of characters, and one for the end of the text. A state is
	// the place of its first transition.
	next   []uint16
	starts [contexts]uint16
	// The links of transition t start at links[first[t]]: that of its match, and then one for each thread of its target.
	first []uint16
	links []link

	// Every match starts with prefix, and contains required.
	prefix, required []byte
}

// The flags of a transition, beside its target.
const (
	matched   = 1 << 15 // a match ends before the character
	dead      = 1 << 14 // no thread is left, and none will start
	stateMask = dead - 1
)

// A link leads from a thread to the one that it continues.
type link struct {
	positions uint32 // those of the groups' starts and ends that the thread passed, as bits
	parent    int32  // among the threads of the state before; -1 if the thread starts here
}

// Memory returns the heap that the DFA holds.
func (d *DFA) Memory() int {
	return int(unsafe.Sizeof(*d)) + 2*cap(d.next) + 2*cap(d.first) + 8*cap(d.links) + 4*cap(d.bounds) + cap(d.classes)
}

// begin returns the first place from the given one where a match may start, or -1, and the state there.
func (d *DFA) begin(text []byte, from int) (int, uint16) {
	if len(d.required) > 0 && !bytes.Contains(text[from:], d.required) {
		return -1, 0
	}
	if len(d.prefix) > 0 {
		skipped := bytes.Index(text[from:], d.prefix)
		if skipped < 0 {
			return -1, 0
		}
		from += skipped
	}
	if from == 0 {
		return 0, d.starts[atStart]
	}
	return from, d.starts[contextAfter(rune(text[from-1]))]
}

// Match reports whether the text has a match.
func (d *DFA) Match(text []byte) bool {
	i, state := d.begin(text, 0)
	if i < 0 {
		return false
	}
	for next := d.next; i < len(text); {
		class, size := d.ascii[text[i]&(utf8.RuneSelf-1)], 1
		if text[i] >= utf8.RuneSelf {
			class, size = d.decode(text[i:])
		}
		if state = next[state+uint16(class)]; state > stateMask {
			return state&matched != 0
		}
		i += size
	}
	return d.next[state+d.end]&matched != 0
}

// within marks in a trail the bytes of a character after its first.
const within = 1<<16 - 1

// Find looks for the first match that starts at from or later. It sets at, which has room for all groups, as
// regexp.FindSubmatchIndex does. The trail is scratch, and must be longer than the text.
func (d *DFA) Find(text []byte, from int, trail []uint16, at []int) bool {
	i, state := d.begin(text, from)
	if i < 0 {
		return false
	}
	end, next := -1, d.next
	for trail = trail[:len(text)+1]; i < len(text); {
		class, size := d.ascii[text[i]&(utf8.RuneSelf-1)], 1
		if text[i] >= utf8.RuneSelf {
			class, size = d.decode(text[i:])
			for k := 1; k < size; k++ {
				trail[i+k] = within
			}
		}
		trail[i] = state + uint16(class)
		if state = next[trail[i]]; state > stateMask {
			if state&matched != 0 {
				end = i
			}
			if state&dead != 0 {
				break
			}
			state &= stateMask
		}
		i += size
	}
	if i == len(text) {
		if trail[i] = state + d.end; next[trail[i]]&matched != 0 {
			end = i
		}
	}
	if end >= 0 {
		d.retrace(trail, end, at)
	}
	return end >= 0
}

// retrace follows the thread that matched at end back to its start. A group that was passed several times has the last.
func (d *DFA) retrace(trail []uint16, end int, at []int) {
	for i := range at {
		at[i] = -1
	}
	var known uint32
	for i, l := end, d.links[d.first[trail[end]]]; ; l = d.links[int32(d.first[trail[i]])+1+l.parent] {
		for passed := l.positions &^ known; passed != 0; passed &= passed - 1 {
			at[bits.TrailingZeros32(passed)] = i
		}
		known |= l.positions
		if l.parent < 0 {
			at[0], at[1] = i, end
			return
		}
		for i--; trail[i] == within; {
			i--
		}
	}
}

// decode returns the class and the size of a character beyond ASCII.
func (a *alphabet) decode(text []byte) (class uint8, size int) {
	r, size := utf8.DecodeRune(text)
	i, found := slices.BinarySearch(a.bounds, r)
	if !found {
		i--
	}
	return a.classes[i], size
}
