package parquet

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"

	"github.com/xsort/xsort/internal/mem"
)

const (
	// dictionariesMemory is shared by the leaves, and mostEntries is for one. Readers keep a dictionary in their cache.
	dictionariesMemory = 6 << 20
	mostEntries        = 32 << 10
	fewestEntries      = 64
	// Each entry has room for a value of usual length, its start, and two slots.
	entryBytes  = 16
	entryMemory = entryBytes + 4 + 2*2
	// firstSlots keeps the table of a small file, or of few values, quick to clear and in the cache.
	firstSlots = 2 * fewestEntries
)

// dictionaryEntries returns the limit for each of so many leaves. It is a power of two.
func dictionaryEntries(leaves int) int {
	share := max(dictionariesMemory/entryMemory/leaves, fewestEntries)
	return min(1<<(bits.Len(uint(share))-1), mostEntries)
}

// dictionarySlack follows the values, for loadShort.
const dictionarySlack = 24

func dictionaryMemory(entries int) int { return entries*entryMemory + dictionarySlack + 8 }

// A dictionaryBuilder numbers the different values of one leaf in one row group, in the order in which they come.
type dictionaryBuilder struct {
	plain   []byte   // the values, as their page has them
	starts  []uint32 // of each, and the end of the last
	slots   []uint16 // an index plus one, or 0
	entries int
	seed    maphash.Seed
	salt    uint64
	isArray bool // its values follow their lengths

	// used says that a page refers to it, and closed that no more will.
	used, closed bool
	// A leaf whose values did not repeat in so many row groups in a row gets a rest from trying.
	failures, resting int
}

func newDictionaryBuilder(memory []byte, entries int) dictionaryBuilder {
	plain, slots := entries*entryBytes+dictionarySlack, 4*entries
	d := dictionaryBuilder{
		plain: memory[:0:plain], slots: mem.View[uint16](memory[plain : plain+slots]), starts: mem.View[uint32](memory[plain+slots:]),
		seed: maphash.MakeSeed(),
	}
	d.salt = maphash.String(d.seed, "") | 1
	d.reset()
	return d
}

func (d *dictionaryBuilder) reset() {
	d.plain, d.slots, d.entries, d.used, d.closed = d.plain[:0], d.slots[:firstSlots], 0, false, false
	clear(d.slots)
}

// endGroup gets ready for the next row group.
func (d *dictionaryBuilder) endGroup() {
	const longestRest = 3 // a few percent of a large file, if the values start to repeat
	switch {
	case d.resting > 0:
		d.resting--
	case d.closed && !d.used:
		d.resting = min(d.failures, longestRest)
		d.failures++
	default:
		d.failures = 0
	}
	d.reset()
	d.closed = d.resting > 0
}

// endFile forgets the row groups so far.
func (d *dictionaryBuilder) endFile() { d.failures, d.resting, d.closed = 0, 0, false }

func (d *dictionaryBuilder) hashWord(word uint64) int {
	high, low := bits.Mul64(word^d.salt>>7, d.salt)
	return int((high ^ low) * 0x9e3779b97f4a7c15 >> 40) // the golden ratio spreads what is left of any pattern
}

// shortArray is the longest byte array that fits two words with a byte for its length.
const shortArray = 15

// loadShort returns those words, given the array after its length with capacity for the longest.
func loadShort(value []byte) (low, high uint64) {
	le, all := binary.LittleEndian, (*[4 + 16]byte)(value[:4+16])
	n := uint(all[0])
	return le.Uint64(all[4:]) & (1<<(8*n) - 1), le.Uint64(all[12:])&(1<<(8*(max(n, 8)-8)&63)-1) | uint64(n)<<56
}

func (d *dictionaryBuilder) hashShort(low, high uint64) int {
	return d.hashWord(low + bits.RotateLeft64(high*d.salt, 32))
}

// findShort gives the indexes of the first byte arrays, as far as they are short and in their own slots.
// It returns their number, and the rest of the page.
func (d *dictionaryBuilder) findShort(indexes []int32, plain []byte) (n int, rest []byte) {
	at, mask := 0, len(d.slots)-1
	for ; n < len(indexes); n++ {
		length := binary.LittleEndian.Uint32(plain[at:])
		if length > shortArray {
			break
		}
		low, high := loadShort(plain[at:])
		entry := int32(d.slots[d.hashShort(low, high)&mask]) - 1
		if entry < 0 {
			break
		}
		known := d.plain[d.starts[entry]:]
		if knownLow, knownHigh := loadShort(known); knownLow != low || knownHigh != high || binary.LittleEndian.Uint32(known) != length {
			break
		}
		indexes[n], at = entry, at+4+int(length)
	}
	return n, plain[at:]
}

// hash takes a value as a page has it.
func (d *dictionaryBuilder) hash(value []byte) int {
	switch n := len(value); {
	case d.isArray && n <= 4+shortArray:
		return d.hashShort(loadShort(value))
	case n == 4:
		return d.hashWord(uint64(binary.LittleEndian.Uint32(value)))
	case n == 8:
		return d.hashWord(binary.LittleEndian.Uint64(value))
	}
	return int(maphash.Bytes(d.seed, value) >> 40)
}

// insert adds a value in an empty slot, unless the dictionary is full.
func (d *dictionaryBuilder) insert(value []byte, slot int) bool {
	if 2*d.entries == cap(d.slots) || len(value) > cap(d.plain)-dictionarySlack-len(d.plain) {
		return false
	}
	d.plain = append(d.plain, value...)
	d.entries++
	d.starts[d.entries], d.slots[slot] = uint32(len(d.plain)), uint16(d.entries)
	// A sparse table saves mispredicted branches.
	if 8*d.entries > len(d.slots) && len(d.slots) < cap(d.slots) {
		d.grow()
	}
	return true
}

func (d *dictionaryBuilder) grow() {
	d.slots = d.slots[:min(4*len(d.slots), cap(d.slots))]
	clear(d.slots)
	mask := len(d.slots) - 1
	for i := range d.entries {
		slot := d.hash(d.plain[d.starts[i]:d.starts[i+1]]) & mask
		for d.slots[slot] != 0 {
			slot = (slot + 1) & mask
		}
		d.slots[slot] = uint16(i + 1)
	}
}

// encode gives the index of each value of a page. If the dictionary cannot take them all, it is left as it was, and closed.
func (d *dictionaryBuilder) encode(indexes []int32, plain []byte, width int) bool {
	entries := d.entries
	switch width {
	case 4:
		d.closed = !indexWords[uint32](d, indexes, plain)
	case 8:
		d.closed = !indexWords[uint64](d, indexes, plain)
	default:
		d.closed = !d.indexBytes(indexes, plain, width)
	}
	if d.closed {
		d.entries, d.plain = entries, d.plain[:d.starts[entries]]
	}
	return !d.closed
}

func indexWords[T uint32 | uint64](d *dictionaryBuilder, indexes []int32, plain []byte) bool {
	known, words := mem.View[T](d.plain[:cap(d.plain)]), mem.View[T](plain)
	for i, word := range words {
		mask := len(d.slots) - 1
		slot := d.hashWord(uint64(word)) & mask
		for d.slots[slot] != 0 && known[d.slots[slot]-1] != word {
			slot = (slot + 1) & mask
		}
		if indexes[i] = int32(d.slots[slot]) - 1; indexes[i] < 0 {
			width := len(plain) / len(words)
			indexes[i] = int32(d.entries)
			if !d.insert(plain[i*width:][:width], slot) {
				return false
			}
		}
	}
	return true
}

func (d *dictionaryBuilder) indexBytes(indexes []int32, plain []byte, width int) bool {
	var last []byte
	d.isArray = width == 0
	for i := 0; i < len(indexes); i++ {
		size := width
		if d.isArray {
			found, rest := d.findShort(indexes[i:], plain)
			if i, plain = i+found, rest; i == len(indexes) {
				break
			} else if found > 0 {
				last = nil
			}
			size = 4 + int(binary.LittleEndian.Uint32(plain))
		}
		value := plain[:size]
		plain = plain[size:]
		if bytes.Equal(value, last) { // as it mostly is in a key of sorted rows
			indexes[i] = indexes[i-1]
			continue
		}
		mask := len(d.slots) - 1
		slot := d.hash(value) & mask
		for n := d.slots[slot]; n != 0 && !bytes.Equal(d.plain[d.starts[n-1]:d.starts[n]], value); n = d.slots[slot] {
			slot = (slot + 1) & mask
		}
		if indexes[i], last = int32(d.slots[slot])-1, value; indexes[i] < 0 {
			indexes[i] = int32(d.entries)
			if !d.insert(value, slot) {
				return false
			}
		}
	}
	return true
}

// indexWidth returns the bits of an index. Some readers fail on none.
func (d *dictionaryBuilder) indexWidth() int { return max(bits.Len(uint(d.entries-1)), 1) }

// pays judges a dictionary by the first page that it has encoded, which may be the only one.
func (d *dictionaryBuilder) pays(values, plainSize int, only bool) bool {
	if only {
		return len(d.plain)+values*d.indexWidth()/8 < plainSize*7/8
	}
	return d.entries <= values*3/4 // values repeat more often as the dictionary grows
}
