package state

import (
	"encoding/binary"
	"slices"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/mem"
)

// Adding an entry to its chain writes two cache lines, which in a table that workers share were last written by
// another core. So Absorb appends short entries to one log for each value set, and Settle moves them
// to their chains in one go.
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

// A loggedEntry is the bytes that a chain had in place, and in its last three its group's number and its length.
// With one size for all, no step of a loop over them waits for the one before.
type loggedEntry [shortEntry]byte

func (e *loggedEntry) set(c *chain, group uint32) {
	*(*[mostInline]byte)(e[:]) = [mostInline]byte(c[inPlaceAt:])
	binary.LittleEndian.PutUint32(e[mostInline-1:], uint32(c[len(c)-1])|group<<8|uint32(c.inPlace())<<(8+groupBits))
}

func (e *loggedEntry) get() (group, length uint32) {
	last := binary.LittleEndian.Uint32(e[mostInline-1:]) >> 8
	return last & groupMask, last >> groupBits
}

func (v *valueSet) absorb(groups []uint32, other accumulator, from []uint32) {
	o, heap := other.(*valueSet), v.store.values
	size := len(groups) * shortEntry
	if v.log.chain.free() < size {
		v.log.chain.extend(heap, max(size, min(logChunk, heap.Room()/8)))
	}
	for i := v.logInPlace(groups, o.chains, from); i < len(groups); i += 1 + v.logInPlace(groups[i+1:], o.chains, from[i+1:]) {
		for chunk := range o.chains.At(from[i]).chunks(o.store.values) {
			v.chains.At(groups[i]).append(heap, chunk)
		}
	}
}

// logInPlace logs the entries of the sources up to one that has none in place, and returns how many it took.
func (v *valueSet) logInPlace(groups []uint32, sources slab.Field[chain], from []uint32) (n int) {
	if len(groups) == 0 {
		return 0
	}
	log, entries := mem.View[loggedEntry](v.log.chain.end(v.store.values))[:len(groups)], 0
	for from = from[:len(groups)]; n < len(groups); n++ {
		source := sources.At(from[n])
		if source.inPlace() == 0 || groups[n] > groupMask {
			break
		}
		entries += source.inPlace()
		log[n].set(source, groups[n])
	}
	v.log.chain.advance(n * shortEntry)
	v.log.entries += entries
	return n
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
			v.moveLogged(v.reserveLogged())
		}
		v.log = entryLog{}
	}
}

// reserveLogged gives each group one chunk for its logged entries, and returns where in the slab they are to go.
// That is 0 if they may fit the group's record, are too many for a chunk, or have their room in an annex.
func (v *valueSet) reserveLogged() (places []uint32) {
	heap, groups := v.store.values, v.store.slab.Len()
	sizes := mem.View[uint32](heap.At(heap.Alloc(4 * groups)))[:groups]
	clear(sizes)
	for chunk := range v.log.chain.chunks(heap) {
		log := mem.View[loggedEntry](chunk)
		for i := range log {
			group, length := log[i].get()
			sizes[group] += length
		}
	}
	heap.Warm(v.log.entries)
	places = sizes
	for group, size := range sizes {
		places[group] = 0
		if int(size) <= mostInline {
			continue
		}
		c := v.chains.At(uint32(group))
		c.reserve(heap, min(int(size), largestSettled)+shortEntry)
		if at := c.endOffset(); size <= largestSettled && at < heap.Size() {
			places[group] = uint32(at)
			c.advance(int(size))
		}
	}
	return places
}

func (v *valueSet) moveLogged(places []uint32) {
	var queue shortQueue
	for chunk := range v.log.chain.chunks(v.store.values) {
		for step := range slices.Chunk(mem.View[loggedEntry](chunk), len(queue)) {
			v.putQueued(&queue, moveToPlaces(v.store.values.Scratch(), places, step, &queue))
		}
	}
}

// moveToPlaces writes logged entries to the places of their groups, and returns how many it has queued for want of one.
func moveToPlaces(memory []byte, places []uint32, log []loggedEntry, queue *shortQueue) (queued int) {
	for i := range log {
		group, length := log[i].get()
		if at := places[group]; at != 0 {
			*(*loggedEntry)(memory[at:]) = log[i]
			places[group] = at + length
		} else {
			queue.set(queued, group, binary.LittleEndian.Uint64(log[i][:]), binary.LittleEndian.Uint64(log[i][8:]), int(length))
			queued++
		}
	}
	return queued
}
