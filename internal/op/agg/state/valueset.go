package state

import (
	"encoding/binary"
	"iter"
	"math"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/op/agg/slab"
	"github.com/xsort/xsort/internal/swar"
)

// A valueSet keeps all values of a column, repeats included, as entries in no order.
type valueSet struct {
	*part
	store  *Store
	chains slab.Field[chain]
}

// A chain is a list of chunks of whole entries, the newest first. A chunk starts with the Ref and
// the length of the one before.
type chain struct {
	chunk      slab.Ref
	used, room uint32
	earlier    uint32 // bytes in the other chunks, until that overflows
}

const (
	chunkHead = 8
	// A chunk is half as large as all before it, within these bounds: a few entries, and a page.
	minChunk = 40
	maxChunk = 4 << 10
	// longestCounted is the longest value that a set keeps if it only counts the different ones.
	// For a longer one it keeps the SHA-256.
	longestCounted = 32 << 10
)

// onlyCounts reports whether all that is asked of the set is how many different byte strings it has.
func (p *part) onlyCounts() bool { return p.queries.kinds == 1<<queryDistinct && p.byBytes }

// skips reports whether a value is null, or the modifier trim makes it so.
func (p *part) skips(value []byte, kind key.Kind) bool {
	return value == nil || p.spec.Trim && kind == key.Text && len(decimal.TrimSpace(value)) == 0
}

// reserve returns the free end of a chain, which has room for n bytes.
func (v *valueSet) reserve(c *chain, n int) []byte {
	if int(c.room-c.used) < n {
		v.extend(c, n)
	}
	return v.store.values.At(c.chunk)[chunkHead+c.used:][:0]
}

func (v *valueSet) extend(c *chain, n int) {
	heap := v.store.values
	earlier := min(uint64(c.earlier)+uint64(c.used), math.MaxUint32)
	// A slab that is full gives only small chunks, since every group of a step may want one.
	room := max(n, minChunk, min(int(earlier/2), maxChunk, heap.Room()))
	room = (room + 7) &^ 7
	ref := heap.Alloc(chunkHead + room)
	binary.LittleEndian.PutUint64(heap.At(ref), uint64(c.used)<<32|uint64(c.chunk))
	*c = chain{ref, 0, uint32(room), uint32(earlier)}
}

// chunks yields the entries of a group, a chunk at a time.
func (v *valueSet) chunks(group uint32) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		c := v.chains.At(group)
		for ref, used := c.chunk, c.used; ref != 0; {
			chunk := v.store.values.At(ref)
			if !yield(chunk[chunkHead:][:used]) {
				return
			}
			ref, used = slab.Ref(binary.LittleEndian.Uint32(chunk)), binary.LittleEndian.Uint32(chunk[4:])
		}
	}
}

func (v *valueSet) add(rows *Rows, from int, groups []uint32) {
	if v.kind == numberSet {
		v.addNumbers(rows, from, groups)
	} else {
		v.addValues(rows, from, groups)
	}
}

func (v *valueSet) addNumbers(rows *Rows, from int, groups []uint32) {
	chains, heap := v.chains, v.store.values
	for i, n := range rows.Numbers[v.columns[0]][from:][:len(groups)] {
		c := chains.At(groups[i])
		if n.State == decimal.Small && n.Scale < longItem {
			if c.room-c.used < shortNumberRoom {
				v.extend(c, shortNumberRoom)
			}
			out, coef := (*[shortNumberRoom]byte)(heap.At(c.chunk)[chunkHead+c.used:]), zigzag(n.Coef)
			length := uint32(shortItemSize(coef))
			out[0], out[1] = byte(length<<1), byte(n.Scale)
			binary.LittleEndian.PutUint64(out[2:], coef)
			c.used += 1 + length
		} else if n.State != decimal.Null {
			text := rows.NumberText[v.columns[0]][from+i]
			v.store.key = appendLongItem(v.store.key[:0], text, formatOf(n, text, rows.parser.format))
			v.put(c, entry{item: v.store.key, count: 1})
		}
	}
}

func (v *valueSet) addValues(rows *Rows, from int, groups []uint32) {
	const short = 16 // as much as one vector instruction copies
	chains, heap, column := v.chains, v.store.values, v.columns[0]
	positional := v.positional()
	plain := !positional && (len(rows.Kinds) == 0 || rows.Kinds[column] == nil)
	for i, value := range rows.Values[column][from:][:len(groups)] {
		c := chains.At(groups[i])
		if plain && uint(len(value)-1) < short && cap(value) >= short && key.Kind(value[0]) > key.Nested {
			if c.room-c.used < 1+short {
				v.extend(c, 1+short)
			}
			out := (*[1 + short]byte)(heap.At(c.chunk)[chunkHead+c.used:])
			out[0] = byte(len(value) << 1)
			*(*[short]byte)(out[1:]) = [short]byte(value[:short])
			c.used += uint32(1 + len(value))
			continue
		}
		kind := rows.kind(column, from+i)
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
}

// entryRoom returns what writing an entry may touch. It is tight for the usual one, which has a byte of length and a position.
func entryRoom(item int, count uint64) int {
	if count == 1 && item < 0x40 {
		return 1 + item + maxUintSize
	}
	return item + entrySlack
}

func (v *valueSet) put(c *chain, e entry) {
	written := appendEntry(v.reserve(c, entryRoom(len(e.item), e.count)), e, v.positional())
	c.used += uint32(len(written))
}

func (v *valueSet) putValue(c *chain, value []byte, kind key.Kind, pos uint64) {
	written := appendValueHead(v.reserve(c, entryRoom(1+len(value), 1)), value, kind)
	written = append(written, value...)
	if v.positional() {
		written = appendUint(written, pos)
	}
	c.used += uint32(len(written))
}

// putEntries adds whole entries as they are.
func (v *valueSet) putEntries(c *chain, entries []byte) {
	if len(entries) > 0 {
		copy(v.reserve(c, len(entries))[:len(entries)], entries)
		c.used += uint32(len(entries))
	}
}

func (v *valueSet) absorb(groups []uint32, other accumulator, from []uint32) {
	const short = 16 // as much as one vector instruction copies
	o := other.(*valueSet)
	for i, g := range groups {
		c, source := v.chains.At(g), o.chains.At(from[i])
		if source.earlier == 0 && source.used-1 < short && c.room-c.used >= short {
			*(*[short]byte)(v.store.values.At(c.chunk)[chunkHead+c.used:]) = [short]byte(o.store.values.At(source.chunk)[chunkHead:])
			c.used += source.used
			continue
		}
		for chunk := range o.chunks(from[i]) {
			v.putEntries(c, chunk)
		}
	}
}

// prefetch starts to load the entries of a few groups. Their chains are followed side by side, so that the misses overlap.
func (v *valueSet) prefetch(first uint32, n int) {
	const mostChunks = 12 // a chain of so many holds a few KiB
	var links [prefetchGroups]uint64
	var chunks [prefetchGroups][]byte
	for i := range n {
		c := v.chains.At(first + uint32(i))
		links[i] = uint64(c.used)<<32 | uint64(c.chunk)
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

func (v *valueSet) size(group uint32) int {
	c := v.chains.At(group)
	return maxUintSize + int(c.earlier) + int(c.used)
}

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
		v.putEntries(c, r.bytes(length))
	}
}

func (v *valueSet) mergeStored(c *chain, piece []byte, r *reader) {
	for entries := (reader{data: piece, base: r.base}); entries.more(); {
		e := entries.entry(v.positional())
		if entries.err != nil || entries.at > len(piece) {
			r.fail()
			return
		}
		if err := v.check(e); err != nil {
			r.refuse(err)
			return
		}
		v.put(c, e)
	}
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
