package state

import (
	"crypto/sha256"
	"encoding/binary"
	"math/bits"
	"strconv"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/op/agg/slab"
	"github.com/xsort/xsort/internal/swar"
)

// A valueSet keeps all values of a column, in no order, as entries:
//
//	uvarint(length<<1 | repeated)  item  [count, if repeated]  [position, if the valueSet is positional]
//
// The item of a value is its bytes, after its kind unless that is Text and the bytes could not be taken
// for a kind. The item of a number is its scale, then its coefficient, zigzagged and little-endian; or
// longItem, then its text with a decimal point.
type valueSet struct {
	*part
	store  *Store
	chains slab.Field[chain]
	item   []byte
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
	minChunk  = 40
	maxChunk  = 4 << 10
	// entrySlack covers an entry's numbers, and the bytes that writing whole words spoils.
	entrySlack = 40
	longItem   = 0xff
)

// An entry is an item that occurs count times, first at pos.
type entry struct {
	item       []byte
	count, pos uint64
}

// positional reports whether the entries have positions: for their order, for ties, or to choose among spellings.
func (p *part) positional() bool {
	return p.kind == listSet || p.kind == tallySet && (p.queries.has(queryMode) || !p.byBytes)
}

// reserve returns the free end of a chain, which has room for n bytes.
func (b *valueSet) reserve(c *chain, n int) []byte {
	if int(c.room-c.used) < n {
		b.extend(c, n)
	}
	return b.store.values.At(c.chunk)[chunkHead+c.used:][:0]
}

func (b *valueSet) extend(c *chain, n int) {
	earlier := uint32(min(uint64(c.earlier)+uint64(c.used), 1<<32-1))
	room := (max(n, min(max(int(earlier/2), minChunk), maxChunk)) + 7) &^ 7
	ref := b.store.values.Alloc(chunkHead + room)
	binary.LittleEndian.PutUint64(b.store.values.At(ref), uint64(c.used)<<32|uint64(c.chunk))
	*c = chain{ref, 0, uint32(room), earlier}
}

// chunks yields the entries of a group, a chunk at a time.
func (b *valueSet) chunks(group uint32) func(yield func([]byte) bool) {
	return func(yield func([]byte) bool) {
		c := b.chains.At(group)
		for ref, used := c.chunk, c.used; ref != 0; {
			chunk := b.store.values.At(ref)
			if !yield(chunk[chunkHead:][:used]) {
				return
			}
			ref, used = slab.Ref(binary.LittleEndian.Uint32(chunk)), binary.LittleEndian.Uint32(chunk[4:])
		}
	}
}

func (b *valueSet) add(rows *Rows, from int, groups []uint32) {
	if b.kind == numberSet {
		b.addNumbers(rows, from, groups)
	} else {
		b.addValues(rows, from, groups)
	}
}

func (b *valueSet) addNumbers(rows *Rows, from int, groups []uint32) {
	const room = 10 // length, scale, and a whole word
	chains, heap := b.chains, b.store.values
	for i, n := range rows.Numbers[b.columns[0]][from:][:len(groups)] {
		c := chains.At(groups[i])
		if n.State == decimal.Small && n.Scale < longItem {
			if c.room-c.used < room {
				b.extend(c, room)
			}
			out, coef := (*[room]byte)(heap.At(c.chunk)[chunkHead+c.used:]), zigzag(n.Coef)
			length := uint32(bits.Len64(coef)+15) >> 3
			out[0], out[1] = byte(length<<1), byte(n.Scale)
			binary.LittleEndian.PutUint64(out[2:], coef)
			c.used += 1 + length
		} else if n.State != decimal.Null {
			text := rows.NumberText[b.columns[0]][from+i]
			b.item = appendLongItem(b.item[:0], text, formatOf(n, text, rows.parser.format))
			b.put(c, entry{item: b.item, count: 1})
		}
	}
	b.dropLongItem()
}

func appendLongItem(dst, text []byte, format decimal.Format) []byte {
	var p decimal.Parts
	format.Scan(text, &p)
	if dst = append(dst, longItem); p.Negative {
		dst = append(dst, '-')
	}
	return strconv.AppendInt(append(p.AppendDigits(dst), 'e'), p.Exponent-int64(len(p.Fraction)), 10)
}

func (b *valueSet) addValues(rows *Rows, from int, groups []uint32) {
	const room = 1 + 16
	chains, heap, column := b.chains, b.store.values, b.columns[0]
	positional, trim := b.positional(), b.spec.Trim
	simple := !positional && (len(rows.Kinds) == 0 || rows.Kinds[column] == nil)
	for i, value := range rows.Values[column][from:][:len(groups)] {
		c := chains.At(groups[i])
		if simple && uint(len(value)-1) < room-1 && cap(value) >= room-1 && key.Kind(value[0]) > key.Nested {
			if c.room-c.used < room {
				b.extend(c, room)
			}
			out := (*[room]byte)(heap.At(c.chunk)[chunkHead+c.used:])
			out[0] = byte(len(value) << 1)
			*(*[room - 1]byte)(out[1:]) = [room - 1]byte(value[:room-1])
			c.used += uint32(1 + len(value))
			continue
		}
		kind := rows.kind(column, from+i)
		if value == nil || trim && isBlank(value, kind) {
			continue
		}
		e := entry{item: value, count: 1}
		if len(value) > longestCounted && b.onlyCounts() {
			b.item = appendDigestItem(b.item[:0], value, kind)
			e.item = b.item
		} else if kind != key.Text || len(value) == 0 || key.Kind(value[0]) <= key.Nested {
			b.item = append(append(b.item[:0], byte(kind)), value...)
			e.item = b.item
		}
		if positional {
			e.pos = rows.Pos[from+i]
		}
		b.put(c, e)
	}
	b.dropLongItem()
}

// longestCounted is the longest value that a value set keeps if it only counts the different ones. A longer
// one would need several times its size to be sorted, so its SHA-256 stands for it.
const longestCounted = 32 << 10

func (p *part) onlyCounts() bool { return p.queries.kinds == 1<<queryDistinct && p.byBytes }

// appendDigestItem starts with two bytes that the item of no value has.
func appendDigestItem(dst, value []byte, kind key.Kind) []byte {
	digest := sha256.Sum256(value)
	return append(append(dst, byte(key.Text), byte(key.Nested+1+kind)), digest[:]...)
}

func (b *valueSet) dropLongItem() {
	if cap(b.item) > maxChunk {
		b.item = nil
	}
}

// valueOf returns the value that an item stands for.
func valueOf(item []byte) ([]byte, key.Kind) {
	if kind := key.Kind(item[0]); kind <= key.Nested {
		return item[1:], kind
	}
	return item, key.Text
}

// numberOf returns the number that an item stands for, unless it is long.
func numberOf(item []byte) (coef int64, scale int) {
	var w uint64
	if digits := item[1:]; cap(digits) >= 8 {
		w = binary.LittleEndian.Uint64(digits[:8]) & (1<<(8*uint(len(digits))) - 1)
	} else {
		var padded [8]byte
		copy(padded[:], digits)
		w = binary.LittleEndian.Uint64(padded[:])
	}
	return unzigzag(w), int(item[0])
}

func (b *valueSet) put(c *chain, e entry) {
	room := len(e.item) + entrySlack
	if e.count == 1 && len(e.item) < 64 {
		room = len(e.item) + 9
	}
	c.used += uint32(len(appendEntry(b.reserve(c, room), e, b.positional())))
}

func appendEntry(dst []byte, e entry, positional bool) []byte {
	if e.count == 1 {
		dst = append(binary.AppendUvarint(dst, uint64(len(e.item))<<1), e.item...)
	} else {
		dst = appendUint(append(binary.AppendUvarint(dst, uint64(len(e.item))<<1|1), e.item...), e.count)
	}
	if positional {
		dst = appendUint(dst, e.pos)
	}
	return dst
}

// entry reads an entry, whose item is empty only if the reader has failed.
func (r *reader) entry(positional bool) entry {
	head := uint64(r.data[r.at])
	if r.at++; head >= 0x80 {
		var n int
		if head, n = binary.Uvarint(r.data[r.at-1:]); n <= 0 {
			r.fail()
			return entry{}
		}
		r.at += n - 1
	}
	e := entry{item: r.bytes(head >> 1), count: 1}
	if head&1 == 1 {
		e.count = r.uint()
	}
	if positional {
		e.pos = r.position()
	}
	return e
}

// isShort reports whether an entry's first byte is all that it has besides its item, in a value set without positions.
func isShort(head byte) bool { return head&0x81 == 0 }

// shortItems lists the items of the short entries at the front of a chunk, and returns their number and size.
func shortItems(items [][]byte, chunk []byte) (n, used int) {
	for ; n < len(items) && used < len(chunk) && isShort(chunk[used]); n++ {
		end := used + 1 + int(chunk[used]>>1)
		items[n], used = chunk[used+1:end], end
	}
	return n, used
}

// shortNumbers appends the numbers of the short entries at the front of a chunk, while they have one
// scale and numbers has room, and returns their size.
func shortNumbers(numbers []int64, chunk []byte, scale int) (_ []int64, used int) {
	n, all, whole := len(numbers), numbers[:cap(numbers)], chunk[:cap(chunk)]
	for ; n < len(all) && used < len(chunk) && used+10 <= len(whole); n++ {
		entry := whole[used : used+10]
		if !isShort(entry[0]) || int(entry[1]) != scale {
			break
		}
		length := uint(entry[0] >> 1)
		all[n] = unzigzag(binary.LittleEndian.Uint64(entry[2:]) & (1<<(8*length-8) - 1))
		used += 1 + int(length)
	}
	return all[:n], used
}

// prefetch starts to load the entries of a few groups. Their chains are followed side by side, so that the misses overlap.
func (b *valueSet) prefetch(first uint32, n int) {
	const mostChunks = 12
	var links [prefetchGroups]uint64
	var chunks [prefetchGroups][]byte
	for i := range n {
		c := b.chains.At(first + uint32(i))
		links[i] = uint64(c.used)<<32 | uint64(c.chunk)
	}
	for level := 0; level < mostChunks && n > 0; level++ {
		open := 0
		for _, link := range links[:n] {
			if ref := slab.Ref(link); ref != 0 {
				chunk := b.store.values.At(ref)
				chunks[open], links[open] = chunk[:chunkHead+link>>32], binary.LittleEndian.Uint64(chunk)
				open++
			}
		}
		n = open
		swar.Prefetch(chunks[:n])
	}
}

func (b *valueSet) size(group uint32) int {
	c := b.chains.At(group)
	return 8 + int(c.earlier) + int(c.used)
}

func (b *valueSet) encode(dst []byte, group uint32) []byte {
	dst = appendUint(dst, uint64(b.size(group)-8))
	for chunk := range b.chunks(group) {
		dst = append(dst, chunk...)
	}
	return dst
}

func (b *valueSet) merge(group uint32, r *reader) {
	c, piece := b.chains.At(group), r.bytes(r.uint())
	if b.store.wait == nil { // this job wrote it
		if len(piece) > 0 {
			c.used += uint32(len(append(b.reserve(c, len(piece)), piece...)))
		}
		return
	}
	for entries := (reader{data: piece, base: r.base}); entries.more(); {
		e := entries.entry(b.positional())
		if entries.failed || entries.at > len(piece) || !b.valid(e) {
			r.fail()
			return
		}
		b.put(c, e)
	}
}

// maxRepeats keeps the sums of a damaged file's counts from overflowing.
const maxRepeats = 1 << 48

func (b *valueSet) valid(e entry) bool {
	switch {
	case len(e.item) == 0, e.count == 0, e.count > maxRepeats, b.kind == listSet && e.count > 1:
		return false
	case b.kind != numberSet:
		return true
	case e.item[0] == longItem:
		_, ok := longParts(e.item, b.store.layout.mostScale())
		return ok
	}
	coef, _ := numberOf(e.item)
	return len(e.item) <= 9 && -1e18 < coef && coef < 1e18
}

// longParts takes a long item apart, and reports whether it is digits with an exponent within bounds.
func longParts(item []byte, mostScale uint64) (p decimal.Parts, ok bool) {
	ok = decimal.Format{}.Scan(item[1:], &p)
	return p, ok && len(p.Fraction) == 0 && -int64(mostScale) <= p.Exponent && p.Exponent <= decimal.MaxExponent
}

// exactOf returns the number that an item stands for.
func (c *calculator) exactOf(item []byte) *exact {
	if item[0] != longItem {
		return c.number(numberOf(item))
	}
	p, _ := longParts(item, 0)
	x := c.next(-int(p.Exponent))
	if decimal.SetDigits(&x.coef, p.Whole); p.Negative {
		x.coef.Neg(&x.coef)
	}
	return c.scaled(x, 0)
}
