package state

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/swar"
)

// A valueSet keeps all values of a column, repeats included, as entries in no order.
type valueSet struct {
	*part
	store  *Store
	chains slab.Field[chain]
	log    entryLog
	// usualSize is what a group's entries are expected to take, if they need a chunk: see LearnSizes.
	usualSize int
}

// longestCounted is the longest value that a set keeps if it only counts the different ones.
// For a longer one it keeps the SHA-256.
const longestCounted = 32 << 10

// onlyCounts reports whether all that is asked of the set is how many different byte strings it has.
func (p *part) onlyCounts() bool { return p.queries.kinds == 1<<queryDistinct && p.byBytes }

// skips reports whether a value is null, or the modifier trim makes it so.
func (p *part) skips(value []byte, kind key.Kind) bool {
	return value == nil || p.spec.Trim && kind == key.Text && len(decimal.TrimSpace(value)) == 0
}

func (v *valueSet) chunks(group uint32) iter.Seq[[]byte] {
	return v.chains.At(group).chunks(v.store.values)
}

func (v *valueSet) add(rows *Rows, from int, groups []uint32) {
	if v.kind == numberSet {
		v.addNumbers(rows, from, groups)
	} else {
		v.addValues(rows, from, groups)
	}
}

// takesPlainText reports whether the set's entries of some rows need neither a position nor a kind.
func (v *valueSet) takesPlainText(rows *Rows) bool {
	return !v.positional() && (len(rows.Kinds) == 0 || rows.Kinds[v.columns[0]] == nil)
}

func (v *valueSet) addNumbers(rows *Rows, from int, groups []uint32) {
	var queue shortQueue
	queued := 0
	for i, n := range rows.Numbers[v.columns[0]][from:][:len(groups)] {
		if hasShortEntry(n) {
			lo, hi, size := shortNumberEntry(n)
			queue.set(queued, groups[i], lo, hi, size)
			queued++
		} else if n.State != decimal.Null {
			text := rows.NumberText[v.columns[0]][from+i]
			v.store.key = appendLongItem(v.store.key[:0], text, formatOf(n, text, rows.parser.format))
			v.put(v.chains.At(groups[i]), entry{item: v.store.key, count: 1})
		}
	}
	v.putQueued(&queue, queued)
}

func (v *valueSet) addValues(rows *Rows, from int, groups []uint32) {
	column, positional := v.columns[0], v.positional()
	plain := v.takesPlainText(rows)
	var queue shortQueue
	queued := 0
	for i, value := range rows.Values[column][from:][:len(groups)] {
		if plain && isShortText(value) {
			lo, hi, size := shortTextEntry(value)
			queue.set(queued, groups[i], lo, hi, size)
			queued++
			continue
		}
		c, kind := v.chains.At(groups[i]), rows.kind(column, from+i)
		switch {
		case v.skips(value, kind):
		case len(value) > longestCounted && v.onlyCounts():
			v.store.key = appendDigestItem(v.store.key[:0], value, kind)
			v.put(c, entry{item: v.store.key, count: 1})
		case positional:
			v.putValue(c, value, kind, rows.Pos[from+i])
		default:
			v.putValue(c, value, kind, 0)
		}
	}
	v.putQueued(&queue, queued)
}

// entryRoom returns what writing an entry may touch. It is tight for the usual one, which has a byte of length and a position.
func entryRoom(item int, count uint64) int {
	if count == 1 && item < 0x40 {
		return 1 + item + maxUintSize
	}
	return item + entrySlack
}

// reserve is chain.reserve, with a first chunk of the usual size while the slab has room.
func (v *valueSet) reserve(c *chain, n int) []byte {
	heap := v.store.values
	if c.link() == 0 {
		n = max(n, min(v.usualSize, heap.Room()))
	}
	return c.reserve(heap, n)
}

// LearnSizes expects the next groups to be like those of the slab, which is about to be emptied.
// Each chunk costs a cache miss when it is begun and another when it is read, so a group should need few.
func (s *Store) LearnSizes() {
	const sampleSize = 64 // gives a median that is close enough
	for _, p := range s.layout.valueSets {
		v, sizes := s.valueSet(p), make([]int, 0, sampleSize)
		for group := 0; group < s.slab.Len(); group += s.slab.Len()/sampleSize + 1 {
			if c := v.chains.At(uint32(group)); c.link() != 0 {
				sizes = append(sizes, c.size())
			}
		}
		v.usualSize = 0
		if len(sizes) > 0 {
			slices.Sort(sizes)
			v.usualSize = min(sizes[len(sizes)/2]+shortEntry, maxChunk)
		}
	}
}

func (v *valueSet) put(c *chain, e entry) {
	written := appendEntry(v.reserve(c, entryRoom(len(e.item), e.count)), e, v.positional())
	c.advance(len(written))
}

func (v *valueSet) putValue(c *chain, value []byte, kind key.Kind, pos uint64) {
	written := appendValueHead(v.reserve(c, entryRoom(1+len(value), 1)), value, kind)
	written = append(written, value...)
	if v.positional() {
		written = appendUint(written, pos)
	}
	c.advance(len(written))
}

// prefetch starts to load the entries of a few groups. Their chains are followed side by side, so that the misses overlap.
func (v *valueSet) prefetch(first uint32, n int) {
	const mostChunks = 12 // a chain of so many holds a few KiB
	var links [prefetchGroups]uint64
	var chunks [prefetchGroups][]byte
	for i := range n {
		links[i] = v.chains.At(first + uint32(i)).link()
	}
	for level := 0; level < mostChunks && n > 0; level++ {
		open := 0
		for _, link := range links[:n] {
			if ref := slab.Ref(link); ref != 0 {
				chunk := v.store.values.At(ref)
				chunks[open] = chunk[:chunkHead+link>>32]
				links[open] = binary.LittleEndian.Uint64(chunk)
				open++
			}
		}
		n = open
		swar.Prefetch(chunks[:n])
	}
}

func (v *valueSet) size(group uint32) int { return maxUintSize + v.chains.At(group).size() }

func (v *valueSet) encode(dst []byte, group uint32) []byte {
	dst = appendUint(dst, uint64(v.size(group)-maxUintSize))
	for chunk := range v.chunks(group) {
		dst = append(dst, chunk...)
	}
	return dst
}

func (v *valueSet) merge(group uint32, r *reader) {
	c, length := v.chains.At(group), r.uint()
	switch {
	case r.stored:
		v.mergeStored(c, r.bytes(length), r)
	case length == referencePiece:
		value, kind := r.value()
		var pos uint64
		if v.positional() {
			pos = r.position()
		}
		v.putValue(c, value, kind, pos)
	default:
		c.append(v.store.values, r.bytes(length))
	}
}

func (v *valueSet) mergeStored(c *chain, piece []byte, r *reader) {
	for entries := (reader{data: piece, base: r.base}); entries.more(); {
		e := entries.entry(r.positional)
		if entries.err != nil || entries.at > len(piece) {
			r.fail()
			return
		}
		if err := v.check(e); err != nil {
			r.refuse(err)
			return
		}
		if len(e.item) > longestCounted && v.onlyCounts() { // the file may have kept it whole for another operation
			e.item = v.countedItem(e.item)
		}
		v.put(c, e)
	}
}

// countedItem returns the item that add makes of a value which is only counted.
func (v *valueSet) countedItem(item []byte) []byte {
	value, kind := valueOf(item)
	if len(value) <= longestCounted {
		return item
	}
	v.store.key = appendDigestItem(v.store.key[:0], value, kind)
	return v.store.key
}

// check returns why a stored entry cannot be taken.
func (v *valueSet) check(e entry) error {
	const maxRepeats = 1 << 48 // keeps the sums of a damaged file's counts from overflowing
	layout := v.store.layout
	switch {
	case len(e.item) == 0, e.count == 0, e.count > maxRepeats, v.kind == listSet && e.count > 1:
		return ErrDamaged
	case v.kind != numberSet:
		return nil
	case e.item[0] != longItem:
		if len(e.item) > shortNumberRoom-1 || !isShortNumber(numberOf(e.item)) {
			return ErrDamaged
		}
		return nil
	}
	p, ok := longParts(e.item)
	switch {
	case !ok || p.Exponent > decimal.MaxExponent || p.Exponent < -int64(layout.mostScale()):
		return ErrDamaged
	case !layout.withinLimit(v.part, v.columns[0], max(len(p.Whole), -int(p.Exponent))):
		return errManyDigits
	}
	return nil
}
