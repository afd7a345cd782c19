package state

import (
	"encoding/binary"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
)

// Most entries of value sets are short: they are the front of two little-endian words, and are written as those.

// shortEntry is the most bytes of such an entry.
const shortEntry = 16

func hasShortEntry(n decimal.Number) bool { return n.State == decimal.Small && n.Scale < longItem }

// shortNumberEntry returns the entry of such a number.
func shortNumberEntry(n decimal.Number) (lo, hi uint64, size int) {
	coef := zigzag(n.Coef)
	length := shortItemSize(coef)
	return coef<<16 | uint64(n.Scale)<<8 | uint64(length)<<1, coef >> 48, 1 + length
}

func isShortText(value []byte) bool {
	return uint(len(value)-1) < shortEntry-1 && cap(value) >= shortEntry && key.Kind(value[0]) > key.Nested
}

// shortTextEntry returns the entry of such a plain text.
func shortTextEntry(value []byte) (lo, hi uint64, size int) {
	padded := value[:shortEntry]
	return binary.LittleEndian.Uint64(padded)<<8 | uint64(len(value))<<1, binary.LittleEndian.Uint64(padded[7:]), 1 + len(value)
}

// A shortQueue holds up to a step of short entries on their way to their groups.
type shortQueue [slab.MaxStep]struct {
	lo, hi uint64
	size   uint32
	// place is the entry's group, and once it has room, its offset in the slab.
	place uint32
}

func (q *shortQueue) set(i int, place uint32, lo, hi uint64, size int) {
	e := &q[uint8(i)]
	e.lo, e.hi, e.size, e.place = lo, hi, uint32(size), place
}

// putQueued adds the first n entries of a queue. It finds room for all before it writes any,
// so that no write waits for the one before, and their cache misses overlap.
func (v *valueSet) putQueued(q *shortQueue, n int) {
	placed := 0
	for i := 0; i < n; i++ {
		if i, placed = v.place(q, i, n, placed); i < n {
			// No earlier entry of the queue has room in the chunk that this one gets, so it need not wait.
			e := &q[uint8(i)]
			c := v.chains.At(e.place)
			putWords(v.reserve(c, shortEntry)[:shortEntry], e.lo, e.hi)
			c.advance(int(e.size))
		}
	}
	memory := v.store.values.Scratch()
	for i := range placed {
		e := &q[uint8(i)]
		putWords(memory[e.place:], e.lo, e.hi)
	}
}

// place finds room for the entries from i on, and stops at one that needs a new chunk or an annex.
// Those that are still to be written gather at the front of the queue, and placed counts them.
func (v *valueSet) place(q *shortQueue, i, n, placed int) (stop, nowPlaced int) {
	chains, annexes := v.chains, v.store.values.Size()
	for ; i < n; i++ {
		e := &q[uint8(i)]
		c, size := chains.At(e.place), int(e.size)
		switch at := c.endOffset(); {
		case c.free() >= shortEntry && at < annexes:
			c.advance(size)
			q.set(placed, uint32(at), e.lo, e.hi, size)
			placed++
		case c.empty() && size <= mostInline:
			c.setInPlace(e.lo, e.hi, size)
		default:
			return i, placed
		}
	}
	return n, placed
}

func putWords(dst []byte, lo, hi uint64) {
	words := (*[shortEntry]byte)(dst)
	binary.LittleEndian.PutUint64(words[:], lo)
	binary.LittleEndian.PutUint64(words[8:], hi)
}
