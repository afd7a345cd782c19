package state

import (
	"encoding/binary"
	"iter"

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
	const cached = 512 << 10 // half of a second-level cache
	if v.store.values.Used() > cached {
		v.warmEnds(groups)
	}
	if v.kind == numberSet {
		v.addNumbers(rows, from, groups)
	} else {
		v.addValues(rows, from, groups)
	}
}

// shortEntry is the most that putShort takes.
const shortEntry = 16

func hasShortEntry(n decimal.Number) bool { return n.State == decimal.Small && n.Scale < longItem }

// shortNumberEntry returns the entry of such a number as putShort takes it.
func shortNumberEntry(n decimal.Number) (lo, hi uint64, size int) {
	coef := zigzag(n.Coef)
	length := shortItemSize(coef)
	return coef<<16 | uint64(n.Scale)<<8 | uint64(length)<<1, coef >> 48, 1 + length
}

// takesPlainText reports whether the set's entries of some rows need neither a position nor a kind.
func (v *valueSet) takesPlainText(rows *Rows) bool {
	return !v.positional() && (len(rows.Kinds) == 0 || rows.Kinds[v.columns[0]] == nil)
}

func isShortText(value []byte) bool {
	return uint(len(value)-1) < shortEntry-1 && cap(value) >= shortEntry && key.Kind(value[0]) > key.Nested
}

// shortTextEntry returns the entry of such a plain text as putShort takes it.
func shortTextEntry(value []byte) (lo, hi uint64, size int) {
	padded := value[:shortEntry]
	return binary.LittleEndian.Uint64(padded)<<8 | uint64(len(value))<<1, binary.LittleEndian.Uint64(padded[7:]), 1 + len(value)
}

// putShort adds an entry of n bytes, which is the front of two little-endian words.
func (v *valueSet) putShort(c *chain, lo, hi uint64, n int) {
	heap := v.store.values
	if c.free() < shortEntry {
		if c.empty() && n <= mostInline {
			c.setInPlace(lo, hi, n)
			return
		}
		c.extend(heap, shortEntry)
	}
	end := (*[shortEntry]byte)(heap.At(c.ref())[chunkHead+c.used():]) // c.end is not inlined
	binary.LittleEndian.PutUint64(end[:], lo)
	binary.LittleEndian.PutUint64(end[8:], hi)
	c.advance(n)
}

// warmEnds starts to load the ends of the groups' chains, so that the misses overlap.
func (v *valueSet) warmEnds(groups []uint32) {
	var ends [slab.MaxStep][]byte
	memory := v.store.values.Scratch()
	for i, g := range groups {
		c := v.chains.At(g)
		at := min(c.ref().Offset()+chunkHead+c.used(), len(memory)-shortEntry) // a wrong guess is cheaper than a branch
		ends[uint8(i)] = memory[at : at+shortEntry]
	}
	swar.Prefetch(ends[:len(groups)])
}

func (v *valueSet) addNumbers(rows *Rows, from int, groups []uint32) {
	for i, n := range rows.Numbers[v.columns[0]][from:][:len(groups)] {
		c := v.chains.At(groups[i])
		if hasShortEntry(n) {
			lo, hi, size := shortNumberEntry(n)
			v.putShort(c, lo, hi, size)
		} else if n.State != decimal.Null {
			text := rows.NumberText[v.columns[0]][from+i]
			v.store.key = appendLongItem(v.store.key[:0], text, formatOf(n, text, rows.parser.format))
			v.put(c, entry{item: v.store.key, count: 1})
		}
	}
}

func (v *valueSet) addValues(rows *Rows, from int, groups []uint32) {
	column, positional := v.columns[0], v.positional()
	plain := v.takesPlainText(rows)
	for i, value := range rows.Values[column][from:][:len(groups)] {
		c := v.chains.At(groups[i])
		if plain && isShortText(value) {
			lo, hi, size := shortTextEntry(value)
			v.putShort(c, lo, hi, size)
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
	written := appendEntry(c.reserve(v.store.values, entryRoom(len(e.item), e.count)), e, v.positional())
	c.advance(len(written))
}

func (v *valueSet) putValue(c *chain, value []byte, kind key.Kind, pos uint64) {
	written := appendValueHead(c.reserve(v.store.values, entryRoom(1+len(value), 1)), value, kind)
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
