package state

import (
	"encoding/binary"
	"iter"

	"github.com/xsort/xsort/internal/aggregate/slab"
)

// A chain is a group's entries of one value set. A first short entry is in the record itself, so that a state of
// one row takes no allocation. More go in a list of chunks of whole entries, the newest first:
//
//	| 0    | length | up to 13 bytes of entries                                |
//	| free | 0      | unused | newest chunk | its length | bytes of the others |
//
// A chunk starts with the Ref and the length of the one before.
type chain [16]byte

const (
	inPlaceAt  = 3
	mostInline = len(chain{}) - inPlaceAt

	chunkHead = 8
	// A chunk is half as large as all before it, within these bounds: a few entries, and a page.
	minChunk = 40
	maxChunk = 4 << 10
)

// free returns the room that the newest chunk has left.
func (c *chain) free() int     { return int(binary.LittleEndian.Uint16(c[:])) }
func (c *chain) inPlace() int  { return int(c[2]) }
func (c *chain) ref() slab.Ref { return slab.Ref(binary.LittleEndian.Uint32(c[4:])) }
func (c *chain) used() int     { return int(binary.LittleEndian.Uint32(c[8:])) }
func (c *chain) earlier() int  { return int(binary.LittleEndian.Uint32(c[12:])) }

func (c *chain) empty() bool { return c.inPlace() == 0 && c.ref() == 0 }

// size returns the bytes of the entries.
func (c *chain) size() int {
	if n := c.inPlace(); n > 0 {
		return n
	}
	return c.earlier() + c.used()
}

// end returns the free end of the newest chunk.
func (c *chain) end(heap *slab.Slab) []byte { return heap.At(c.ref())[chunkHead+c.used():] }

// endOffset returns the place of that end in the slab's Scratch, past which lie the annexes.
func (c *chain) endOffset() int { return c.ref().Offset() + chunkHead + c.used() }

// advance says that n bytes have been written at the end.
func (c *chain) advance(n int) {
	binary.LittleEndian.PutUint16(c[:], uint16(c.free()-n))
	binary.LittleEndian.PutUint32(c[8:], uint32(c.used()+n))
}

// setInPlace gives an empty chain n bytes of entries, which are the front of two little-endian words.
func (c *chain) setInPlace(lo, hi uint64, n int) {
	binary.LittleEndian.PutUint64(c[:], lo<<(8*inPlaceAt)|uint64(n)<<16)
	binary.LittleEndian.PutUint64(c[8:], lo>>(64-8*inPlaceAt)|hi<<(8*inPlaceAt))
}

// reserve returns the end of a chunk that has room for n bytes. Call advance afterwards.
func (c *chain) reserve(heap *slab.Slab, n int) []byte {
	if c.free() < n {
		c.extend(heap, n)
	}
	return c.end(heap)[:0]
}

// extend starts a chunk with room for n bytes. An entry in the record moves there.
func (c *chain) extend(heap *slab.Slab, n int) {
	old := *c
	moved := old[inPlaceAt:][:old.inPlace()]
	if len(moved) > 0 {
		*c = chain{}
	}
	earlier := c.size()
	// A slab that is full gives only small chunks, since every group of a step may want one.
	room := max(len(moved)+n, minChunk, min(earlier/2, maxChunk, heap.Room()))
	room = (room + 7) &^ 7
	ref := heap.Alloc(chunkHead + room)
	chunk := heap.At(ref)
	binary.LittleEndian.PutUint64(chunk, uint64(c.used())<<32|uint64(c.ref()))
	copy(chunk[chunkHead:], moved)
	// The room of a long entry is counted modulo 2^16, and comes right when advance takes that entry off.
	binary.LittleEndian.PutUint32(c[:], uint32(uint16(room-len(moved))))
	binary.LittleEndian.PutUint32(c[4:], uint32(ref))
	binary.LittleEndian.PutUint32(c[8:], uint32(len(moved)))
	binary.LittleEndian.PutUint32(c[12:], uint32(earlier))
}

// append adds whole entries.
func (c *chain) append(heap *slab.Slab, entries []byte) {
	if len(entries) > 0 {
		copy(c.reserve(heap, len(entries))[:len(entries)], entries)
		c.advance(len(entries))
	}
}

// chunks yields the entries, a chunk at a time.
func (c *chain) chunks(heap *slab.Slab) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if n := c.inPlace(); n > 0 {
			yield(c[inPlaceAt:][:n])
			return
		}
		for ref, used := c.ref(), uint32(c.used()); ref != 0; {
			chunk := heap.At(ref)
			if !yield(chunk[chunkHead:][:used]) {
				return
			}
			ref, used = slab.Ref(binary.LittleEndian.Uint32(chunk)), binary.LittleEndian.Uint32(chunk[4:])
		}
	}
}

// link returns what a next chunk would start with, or 0 if there is no chunk.
func (c *chain) link() uint64 {
	if c.inPlace() > 0 {
		return 0
	}
	return uint64(c.used())<<32 | uint64(c.ref())
}
