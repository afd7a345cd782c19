package state

import (
	"encoding/binary"
	"slices"

	"github.com/xsort/xsort/internal/mem"
)

// Adding an entry to its chain writes two cache lines, which in a table that workers share were last written by
// another core. So Absorb appends short entries to one log for each value set, and Settle moves them
// to their chains in one go.
//
// A logged entry is its chain, whose first 24 bits have become its group's number under 4 bits of length.
// With one size for all, no step of a loop over them waits for the one before.
type entryLog struct {
	chain   chain
	entries int // their bytes
}

const (
	// logChunk holds eight full steps, so that little is left at its end.
	logChunk  = 32 << 10
	groupBits = 20
	groupMask = 1<<groupBits - 1
	// largestSettled keeps the chunk that a group gets for its logged entries within a record.
	largestSettled = recordSize / 2
)

func (v *valueSet) absorb(groups []uint32, other accumulator, from []uint32) {
	o, heap := other.(*valueSet), v.store.values
	size := len(groups) * len(chain{})
	if v.log.chain.free() < size {
		v.log.chain.extend(heap, max(size, min(logChunk, heap.Room()/8)))
	}
	log := mem.View[chain](v.log.chain.end(heap)[:size])
	logged, entries := 0, 0
	for i, g := range groups {
		source := o.chains.At(from[i])
		if n := source.inPlace(); n > 0 && g <= groupMask {
			front := binary.LittleEndian.Uint64(source[:]) >> (8 * inPlaceAt) << (8 * inPlaceAt)
			binary.LittleEndian.PutUint64(log[logged][:], front|uint64(n)<<groupBits|uint64(g))
			binary.LittleEndian.PutUint64(log[logged][8:], binary.LittleEndian.Uint64(source[8:]))
			logged++
			entries += n
			continue
		}
		for chunk := range source.chunks(o.store.values) {
			v.chains.At(g).append(heap, chunk)
		}
	}
	v.log.chain.advance(logged * len(chain{}))
	v.log.entries += entries
}

// logged returns the group and the length of an entry of a log.
func (c *chain) logged() (group, length uint32) {
	head := binary.LittleEndian.Uint32(c[:])
	return head & groupMask, head >> groupBits & 0xf
}

// Unsettled returns about the room that Settle will take in the slab.
func (s *Store) Unsettled() (room int) {
	// A group takes a counter, and the head and the slack of a chunk.
	const perGroup = 4 + chunkHead + shortEntry + 4
	for _, p := range s.layout.valueSets {
		if entries := s.valueSet(p).log.entries; entries > 0 {
			room += entries + s.slab.Len()*perGroup
		}
	}
	return room
}

// Settle completes the states after Absorb. Call it before they are read, or their slab is reset.
func (s *Store) Settle() {
	for _, p := range s.layout.valueSets {
		v := s.valueSet(p)
		if v.log.entries > 0 {
			v.reserveLogged()
			v.moveLogged()
		}
		v.log = entryLog{}
	}
}

// reserveLogged gives each group one chunk for its logged entries, unless they fit its record.
func (v *valueSet) reserveLogged() {
	heap, groups := v.store.values, v.store.slab.Len()
	sizes := mem.View[uint32](heap.At(heap.Alloc(4 * groups)))[:groups]
	clear(sizes)
	for chunk := range v.log.chain.chunks(heap) {
		log := mem.View[chain](chunk)
		for i := range log {
			group, length := log[i].logged()
			sizes[group] += length
		}
	}
	for group, size := range sizes {
		if int(size) > mostInline {
			v.chains.At(uint32(group)).reserve(heap, min(int(size), largestSettled)+shortEntry)
		}
	}
}

func (v *valueSet) moveLogged() {
	var queue shortQueue
	for chunk := range v.log.chain.chunks(v.store.values) {
		for step := range slices.Chunk(mem.View[chain](chunk), len(queue)) {
			for i := range step {
				entry := &step[i]
				group, length := entry.logged()
				lo, hi := binary.LittleEndian.Uint64(entry[inPlaceAt:]), binary.LittleEndian.Uint64(entry[8:])>>(8*inPlaceAt)
				queue.set(i, group, lo, hi, int(length))
			}
			v.putQueued(&queue, len(step))
		}
	}
}
