package slab

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"

	"github.com/xsort/xsort/internal/mem"
)

// A Table gives each different key a record of its slab. The key is at the front of the record: a
// short one in place, with its length in the last byte, and a long one as a Ref and a length.
//
// The index is open-addressed and at most half full. An entry is a record's number plus one, under
// 8 bits of the key's hash, so that a probe seldom touches a record in vain.
type Table struct {
	*Slab
	keyWidth int
	indexMem []byte
	index    []uint32 // the part in use
	seed     maphash.Seed
	salt     [2]uint64

	mostlyNew bool // the last step found that, so the next does not guess

	// These describe the keys of one step.
	lo, hi, hash [MaxStep]uint64
	missed       [MaxStep]uint16
	touched      uint32 // keeps the loads that only warm the cache
}

// The widths of a key in a record. Narrow holds keys of up to 7 bytes in place, and Wide up to 15.
const (
	Narrow = 8
	Wide   = 16
)

const (
	idBits     = 24
	idMask     = 1<<idBits - 1
	maxRecords = idMask - MaxStep
	minIndex   = 4 * MaxStep
	// cachedIndex is the largest index that is searched key by key, as it and its records stay in cache.
	cachedIndex = 1 << 14
	longKey     = 0xff
	// maxLongKey is what 27 bits can say. With 29 for its Ref, a long key takes one word.
	longLengthBits = 27
	maxLongKey     = 1<<longLengthBits - 1
)

// NewTable returns a table of about size bytes, whose records are a key of keyWidth and then stateWidth bytes.
func NewTable(arena *mem.Scope, purpose string, size, keyWidth, stateWidth int) (*Table, error) {
	size = min(size, MaxSize)
	stride := keyWidth + stateWidth
	// The index is the power of two that leaves room for the most records.
	entries := minIndex
	for entries < 2*maxRecords && (size-8*entries)/stride > entries/2 {
		entries *= 2
	}
	t := &Table{keyWidth: keyWidth, seed: maphash.MakeSeed(), salt: [2]uint64{rand.Uint64(), rand.Uint64()}}
	var err error
	if t.indexMem, err = arena.Alloc(purpose, 4*entries); err != nil {
		return nil, err
	}
	if t.Slab, err = New(arena, purpose, size-4*entries, stride); err != nil {
		arena.Free(t.indexMem)
		return nil, err
	}
	t.index = mem.View[uint32](t.indexMem)[:minIndex]
	return t, nil
}

// KeyWidth returns where the state starts in a record.
func (t *Table) KeyWidth() int { return t.keyWidth }

// Capacity returns the most records that the table can hold.
func (t *Table) Capacity() int { return min(len(t.indexMem)/8, len(t.mem)/t.stride, maxRecords) }

// Full reports whether the table must be emptied before the next step.
func (t *Table) Full() bool { return t.Slab.Full() || t.records+t.step > t.Capacity() }

// Reset empties the table, and sizes its index for the number of keys expected.
func (t *Table) Reset(expected int) {
	t.Slab.Reset()
	t.resize(expected)
}

// Close gives the memory back. It does nothing to a nil table.
func (t *Table) Close() {
	if t != nil {
		t.arena.Free(t.indexMem)
		t.indexMem, t.index = nil, nil
		t.Slab.Close()
	}
}

// resize clears an index that is about a quarter full with n keys, where memory allows.
func (t *Table) resize(n int) {
	all := mem.View[uint32](t.indexMem)
	t.index = all[:min(max(1<<bits.Len(uint(3*n)), minIndex), len(all))]
	clear(t.index)
}

// Key returns a record's key. It stays valid until Reset.
func (t *Table) Key(record uint32) []byte {
	at := int(record) * t.stride
	front := t.mem[at:]
	if n := front[t.keyWidth-1]; n != longKey {
		return front[:n]
	}
	word := binary.LittleEndian.Uint64(front[t.keyWidth-8:])
	length := int(word & maxLongKey)
	held := t.At(Ref(word << 8 >> (8 + longLengthBits)))
	if length == maxLongKey {
		length, held = int(binary.LittleEndian.Uint64(held)), held[8:]
	}
	return held[:length]
}

// Lookup sets records[i] to the record of keys[i], adding zeroed ones for new keys in the order in
// which they come. It takes at most Step keys.
func (t *Table) Lookup(keys [][]byte, records []uint32) {
	if need := t.records + len(keys); 2*need > len(t.index) {
		t.grow(need)
	}
	records = records[:len(keys)]
	anyLong, before := t.pack(keys), t.records
	if len(t.index) > cachedIndex {
		t.warmIndex(len(keys))
	}
	if t.mostlyNew || before == 0 {
		for i, k := range keys {
			records[i] = t.find(i, k)
		}
	} else {
		t.guess(records)
		for _, i := range t.wrongGuesses(keys, records, anyLong) {
			records[i] = t.find(int(i), keys[i])
		}
	}
	t.mostlyNew = 2*(t.records-before) > len(keys)
}

func (t *Table) mix(lo, hi uint64) uint64 {
	a, b := bits.Mul64(lo^t.salt[0], hi^t.salt[1])
	a, b = bits.Mul64(a^b, 0x9e3779b97f4a7c15)
	return a ^ b
}

// pack turns short keys into the words that a record holds, and hashes all of them.
func (t *Table) pack(keys [][]byte) (anyLong bool) {
	var padded [Wide]byte
	for i, k := range keys {
		i := uint8(i)
		n := uint(len(k))
		if n >= uint(t.keyWidth) {
			t.hash[i], anyLong = maphash.Bytes(t.seed, k), true
			continue
		}
		if cap(k) < Wide {
			k = append(padded[:0], k...)
		}
		k = k[:Wide]
		lo, hi := binary.LittleEndian.Uint64(k)&(1<<(8*n)-1), uint64(0)
		if t.keyWidth == Narrow {
			lo |= uint64(n) << 56
		} else {
			hi = binary.LittleEndian.Uint64(k[8:])&(1<<(8*(max(n, 8)-8))-1) | uint64(n)<<56
		}
		t.lo[i], t.hi[i], t.hash[i] = lo, hi, t.mix(lo, hi)
	}
	return anyLong
}

// warmIndex loads the step's entries in a loop with no branch, so that the cache misses overlap.
func (t *Table) warmIndex(n int) {
	index, sum := t.index, uint32(0)
	for _, h := range t.hash[:n] {
		sum += index[h&uint64(len(index)-1)]
	}
	t.touched = sum
}

func tagOf(hash uint64) uint32 { return uint32(hash>>32) &^ idMask }

// guess finds for each key the first record with its tag, or else record 0.
func (t *Table) guess(records []uint32) {
	index, mask := t.index, uint64(len(t.index)-1)
	for i, h := range t.hash[:len(records)] {
		tag := tagOf(h)
		entry := index[h&mask]
		for entry^tag > idMask && entry != 0 {
			h++
			entry = index[h&mask]
		}
		records[i] = max(entry&idMask, 1) - 1
	}
}

// wrongGuesses lists the keys that are not those of their records. For short ones it has no branch that depends on a record.
func (t *Table) wrongGuesses(keys [][]byte, records []uint32, anyLong bool) []uint16 {
	if anyLong {
		return t.checkKeys(keys, records)
	}
	n := 0
	if t.keyWidth == Narrow {
		words := FieldOf[[8]byte](t.Slab, 0)
		for i, record := range records {
			differs := binary.LittleEndian.Uint64(words.At(record)[:]) ^ t.lo[uint8(i)]
			t.missed[uint8(n)] = uint16(i)
			n += int((differs | -differs) >> 63)
		}
		return t.missed[:n]
	}
	words := FieldOf[[16]byte](t.Slab, 0)
	for i, record := range records {
		held := words.At(record)
		differs := binary.LittleEndian.Uint64(held[:]) ^ t.lo[uint8(i)] | (binary.LittleEndian.Uint64(held[8:]) ^ t.hi[uint8(i)])
		t.missed[uint8(n)] = uint16(i)
		n += int((differs | -differs) >> 63)
	}
	return t.missed[:n]
}

func (t *Table) checkKeys(keys [][]byte, records []uint32) []uint16 {
	if len(t.index) > cachedIndex {
		t.warmKeys(records)
	}
	missed := t.missed[:0]
	for i, k := range keys {
		if !bytes.Equal(k, t.Key(records[i])) {
			missed = append(missed, uint16(i))
		}
	}
	return missed
}

func (t *Table) warmKeys(records []uint32) {
	sum := byte(0)
	fronts := FieldOf[byte](t.Slab, t.keyWidth-1)
	for _, record := range records {
		sum += *fronts.At(record)
	}
	for _, record := range records {
		if k := t.Key(record); len(k) > 0 {
			sum += k[0]
		}
	}
	t.touched = uint32(sum)
}

// find returns the record of the step's i-th key, and adds one if it has none.
func (t *Table) find(i int, k []byte) uint32 {
	index, h := t.index, t.hash[uint8(i)]
	tag, mask := tagOf(h), uint64(len(index)-1)
	for ; index[h&mask] != 0; h++ {
		if entry := index[h&mask]; entry^tag <= idMask && bytes.Equal(k, t.Key(entry&idMask-1)) {
			return entry&idMask - 1
		}
	}
	record := t.records
	t.records++
	index[h&mask] = tag | uint32(t.records)
	front := t.mem[record*t.stride : t.records*t.stride : t.top]
	for at := t.keyWidth; at < len(front); at += 8 { // shorter than a call of clear
		binary.LittleEndian.PutUint64(front[at:], 0)
	}
	switch {
	case len(k) >= t.keyWidth:
		binary.LittleEndian.PutUint64(front[t.keyWidth-8:], t.holdLong(k))
	case t.keyWidth == Wide:
		binary.LittleEndian.PutUint64(front[8:], t.hi[i])
		fallthrough
	default:
		binary.LittleEndian.PutUint64(front, t.lo[i])
	}
	return uint32(record)
}

// holdLong copies a long key, and returns the word that stands for it.
func (t *Table) holdLong(k []byte) uint64 {
	prefix := 0
	if len(k) >= maxLongKey {
		prefix = 8
	}
	ref := t.Alloc(prefix + len(k))
	held := t.At(ref)
	binary.LittleEndian.PutUint64(held, uint64(len(k)))
	copy(held[prefix:], k)
	return longKey<<56 | uint64(ref)<<longLengthBits | uint64(min(len(k), maxLongKey))
}

// grow builds a larger index, a step at a time so that its cache misses overlap too.
func (t *Table) grow(need int) {
	if 4*len(t.index) == len(t.indexMem) {
		return
	}
	t.resize(need)
	index, mask := t.index, uint64(len(t.index)-1)
	var keys [MaxStep][]byte
	for from := 0; from < t.records; from += MaxStep {
		step := keys[:min(MaxStep, t.records-from)]
		for i := range step {
			step[i] = t.Key(uint32(from + i))
		}
		t.pack(step)
		t.warmIndex(len(step))
		for i, h := range t.hash[:len(step)] {
			tag := tagOf(h)
			for index[h&mask] != 0 {
				h++
			}
			index[h&mask] = tag | uint32(from+i+1)
		}
	}
}
