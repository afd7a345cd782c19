package state

import (
	"encoding/binary"
	"iter"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/swar"
)

// Adding entries to their chain writes two cache lines, which in a table that workers share were last written by
// another core. So Absorb appends short pieces of chains to one log for each value set, and Settle moves them
// to their groups in one go.
//
// A log is a list of pages. Each has its pieces side by side, and from its end backwards a label for each:
//
//	| the page before | piece | piece | ... free ... | label | label |
//
// Apart from the pieces, the labels can be read without waiting for one another.
type entryLog struct {
	logPage     // the newest
	bytes   int // of all pieces
}

// A logPage says where a page is, and what it has.
type logPage struct {
	ref                slab.Ref
	size, used, labels uint32
}

// A label is a piece's group, and in its low byte the length.
type label uint32

func labelOf(group uint32, length int) label { return label(group<<8 | uint32(length)) }

func (l label) group() uint32  { return uint32(l >> 8) }
func (l label) length() uint32 { return uint32(uint8(l)) }

const (
	labelSize = 4
	// longestLogged is the most that a label can say. A longer piece repays its own cache misses.
	longestLogged = 255
	// A page holds from one step of short pieces to eight. Small ones are for a slab that is nearly full.
	smallestLogPage, largestLogPage = 4 << 10, 32 << 10
	// largestSettled keeps the chunk that a group gets for its logged entries within a record.
	largestSettled = recordSize / 2
)

// free returns the room of the newest page. Short pieces are copied in words, so some stays behind the last.
func (l *entryLog) free() int { return int(l.size-l.used-l.labels*labelSize) - shortEntry }

// reserve makes room for a piece of that length.
func (l *entryLog) reserve(heap *slab.Slab, length int) {
	if l.free() >= length+labelSize {
		return
	}
	size := max(smallestLogPage, min(largestLogPage, heap.Room()/8)) &^ (labelSize - 1)
	ref := heap.Alloc(size)
	mem.View[logPage](heap.At(ref))[0] = l.logPage
	l.logPage = logPage{ref: ref, size: uint32(size), used: uint32(slab.SizeOf[logPage]())}
}

// warm starts to load the room that n usual pieces will take.
func (l *entryLog) warm(heap *slab.Slab, n int) {
	if l.labels == 0 {
		return
	}
	page, free := l.open(heap)
	room := page[l.used : len(free)*labelSize]
	swar.PrefetchSpanToWrite(room[:min(n*int(l.used/l.labels), len(room))])
	swar.PrefetchSpanToWrite(room[max(len(room)-n*labelSize, 0):])
}

// open returns a page's bytes, and the room of the labels that it has so far.
func (p logPage) open(heap *slab.Slab) (page []byte, labels []label) {
	page = heap.At(p.ref)[:p.size]
	return page, mem.View[label](page)[:p.size/labelSize-p.labels]
}

// pages yields the pieces of each page, and their labels in the opposite order.
func (l *entryLog) pages(heap *slab.Slab) iter.Seq2[[]byte, []label] {
	return func(yield func([]byte, []label) bool) {
		for p := l.logPage; p.ref != 0; {
			page, free := p.open(heap)
			if !yield(page[slab.SizeOf[logPage]():], mem.View[label](page)[len(free):]) {
				return
			}
			p = mem.View[logPage](page)[0]
		}
	}
}

func (l *entryLog) add(heap *slab.Slab, group uint32, piece []byte) {
	l.reserve(heap, len(piece))
	page, free := l.open(heap)
	copy(page[l.used:], piece)
	free[len(free)-1] = labelOf(group, len(piece))
	l.advance(1, len(piece))
}

// addInPlace logs the entries of the sources up to one that has none in place, or to the end of a page, and returns how many it took.
func (l *entryLog) addInPlace(heap *slab.Slab, groups []uint32, sources slab.Field[chain], from []uint32) (n int) {
	l.reserve(heap, mostInline)
	groups = groups[:min(len(groups), l.free()/(mostInline+labelSize))]
	page, free := l.open(heap)
	labels, at := free[len(free)-len(groups):], int(l.used)
	for from = from[:len(groups)]; n < len(groups); n++ {
		source := sources.At(from[n])
		length := source.inPlace()
		if length == 0 {
			break
		}
		*(*[mostInline]byte)(page[at:]) = [mostInline]byte(source[inPlaceAt:])
		labels[len(labels)-1-n] = labelOf(groups[n], length)
		at += length
	}
	l.advance(n, at-int(l.used))
	return n
}

func (l *entryLog) advance(pieces, bytes int) {
	l.labels += uint32(pieces)
	l.used += uint32(bytes)
	l.bytes += bytes
}

func (v *valueSet) absorb(groups []uint32, other accumulator, from []uint32) {
	o, heap := other.(*valueSet), v.store.values
	for i := 0; i < len(groups); {
		source := o.chains.At(from[i])
		if source.inPlace() > 0 {
			i += v.log.addInPlace(heap, groups[i:], o.chains, from[i:])
			continue
		}
		for piece := range source.chunks(o.store.values) {
			if len(piece) <= longestLogged {
				v.log.add(heap, groups[i], piece)
			} else {
				v.chains.At(groups[i]).append(heap, piece)
			}
		}
		i++
	}
}

// WarmLogs starts to load what Absorb will write for n groups. Call it a little ahead.
func (s *Store) WarmLogs(n int) {
	for _, p := range s.layout.valueSets {
		s.valueSet(p).log.warm(s.values, n)
	}
}

// Unsettled returns about the room that Settle will take in the slab.
func (s *Store) Unsettled() (room int) {
	// A group takes a counter, and the head and the slack of a chunk.
	const perGroup = 4 + chunkHead + shortEntry + 4
	for _, p := range s.layout.valueSets {
		if bytes := s.valueSet(p).log.bytes; bytes > 0 {
			room += bytes + s.slab.Len()*perGroup
		}
	}
	return room
}

// Settle completes the states after Absorb. Call it before they are read, or their slab is reset.
func (s *Store) Settle() {
	for _, p := range s.layout.valueSets {
		v := s.valueSet(p)
		if v.log.bytes > 0 {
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
	for _, labels := range v.log.pages(heap) {
		addLengths(sizes, labels)
	}
	heap.Warm(v.log.bytes)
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

func addLengths(sizes []uint32, labels []label) {
	for _, l := range labels {
		sizes[l.group()] += l.length()
	}
}

func (v *valueSet) moveLogged(places []uint32) {
	var queue shortQueue
	heap, queued := v.store.values, 0
	for pieces, labels := range v.log.pages(heap) {
		for {
			if pieces, labels = moveShort(heap.Scratch(), places, pieces, labels); len(labels) == 0 {
				break
			}
			next := labels[len(labels)-1]
			group, length := next.group(), next.length()
			switch at := places[group]; {
			case at != 0:
				copy(heap.Scratch()[at:], pieces[:length])
				places[group] = at + length
			case length > shortEntry:
				v.chains.At(group).append(heap, pieces[:length])
			default:
				queue.set(queued, group, binary.LittleEndian.Uint64(pieces), binary.LittleEndian.Uint64(pieces[8:]), int(length))
				queued++
			}
			if queued == len(queue) {
				v.putQueued(&queue, queued)
				queued = 0
			}
			pieces, labels = pieces[length:], labels[:len(labels)-1]
		}
	}
	v.putQueued(&queue, queued)
}

// moveShort writes pieces to the places of their groups, up to one that is not short or has no place. It returns the rest.
func moveShort(memory []byte, places []uint32, pieces []byte, labels []label) ([]byte, []label) {
	from, n := 0, len(labels)
	for ; n > 0; n-- {
		group, length := labels[n-1].group(), labels[n-1].length()
		at := places[group]
		if at == 0 || length > shortEntry {
			break
		}
		places[group] = at + length
		*(*[shortEntry]byte)(memory[at:][:shortEntry]) = [shortEntry]byte(pieces[from:][:shortEntry])
		from += int(length)
	}
	return pieces[from:], labels[:n]
}
