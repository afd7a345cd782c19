package slab

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/swar"
)

// A Table gives each different key a record of its slab. The key is at the front of the record: see keys.go.
//
// The index is open-addressed and at most half full. An entry is a record's number plus one, under a tag
// of 8 bits of the key's hash, so that a probe seldom touches a record in vain.
type Table struct {
	*Slab
	keyWidth int
	indexMem []byte
	index    []uint32 // the part in use
	seed     maphash.Seed
	salt     [2]uint64

	shared    bool
	mostlyNew bool // most keys of the last step were new, so guessing would not pay in the next

	// These describe the keys of one step.
	lo, hi, hash [MaxStep]uint64
	slots        [MaxStep]uint32
	missed       [MaxStep]uint16
}

const (
	idBits     = 24 // of an entry; the other 8 are a tag from the hash
	idMask     = 1<<idBits - 1
	maxRecords = idMask - MaxStep
	entrySize  = 4
	// minIndex lets an empty table take two steps before it grows.
	minIndex = 4 * MaxStep
	// crowdedEntries are looked at together in a crowded index.
	crowdedEntries = 4
	// cachedIndex is the largest index that stays in cache with its records, and so needs no warming.
	cachedIndex = 1 << 14
)

// MinTableSize returns the size of the smallest table for states of that width.
func MinTableSize(stateWidth int) int { return MinSize(Wide+stateWidth) + minIndex*entrySize }

// A Shape describes the records of a table: a key, and then a state.
type Shape struct {
	KeyWidth, StateWidth int
	// Reserve is what one step may add besides its records. The table is full once less is free.
	Reserve int
}

func (s Shape) stride() int { return s.KeyWidth + s.StateWidth }

// indexEntries returns the power of two that leaves room for the most records in a table of that size.
func (s Shape) indexEntries(size int) int {
	size -= max(s.Reserve, MinSize(s.stride()))
	entries := minIndex
	for entries < 2*maxRecords && (size-2*entries*entrySize)/s.stride() > entries/2 {
		entries *= 2
	}
	return entries
}

// Capacity returns about the most records that a table of that size holds.
func (s Shape) Capacity(size int) int {
	size = min(size, MaxSize)
	entries := s.indexEntries(size)
	return min(entries/2, (size-s.Reserve-entries*entrySize)/s.stride())
}

// NewTable returns a table of about size bytes.
func NewTable(scope *mem.Scope, purpose string, size int, shape Shape) (*Table, error) {
	own, err := scope.Alloc(purpose, max(min(size, MaxSize), MinTableSize(shape.StateWidth)))
	if err != nil {
		return nil, err
	}
	t := TableIn(own, scope, purpose, shape)
	t.own = own
	return t, nil
}

// TableIn returns a table in zeroed memory that stays the caller's, from MinTableSize to MaxSize bytes. Annexes come from the scope.
func TableIn(memory []byte, scope *mem.Scope, purpose string, shape Shape) *Table {
	indexSize := shape.indexEntries(len(memory)) * entrySize
	t := &Table{
		Slab: slabIn(memory[indexSize:], scope, purpose, shape.stride()), keyWidth: shape.KeyWidth, indexMem: memory[:indexSize],
		seed: maphash.MakeSeed(), salt: [2]uint64{rand.Uint64(), rand.Uint64()},
	}
	t.SetLimit(t.Size() - shape.Reserve)
	t.index = mem.View[uint32](t.indexMem)[:minIndex]
	return t
}

// SetShared says that several cores take turns at the table, so that it is in no cache however small it is.
func (t *Table) SetShared() { t.shared = true }

func (t *Table) isCold() bool { return t.shared || len(t.index) > cachedIndex }

// KeyWidth returns where the state starts in a record.
func (t *Table) KeyWidth() int { return t.keyWidth }

// Capacity returns the most records that the table can hold.
func (t *Table) Capacity() int {
	return min(len(t.indexMem)/entrySize/2, len(t.mem)/t.stride, maxRecords)
}

// Full reports whether the table must be emptied before the next step.
func (t *Table) Full() bool { return t.Slab.Full() || t.records+t.step > t.Capacity() }

// NearlyFull reports whether the table has less than a quarter of its room left, with more bytes to come.
func (t *Table) NearlyFull(more int) bool {
	return t.Room()-more < t.limit/4 || t.records > t.Capacity()/4*3
}

// Reset empties the table, and sizes its index for the number of keys expected.
func (t *Table) Reset(expected int) {
	t.Slab.Reset()
	t.resize(expected)
}

// Close gives the memory back. It does nothing to a nil table.
func (t *Table) Close() {
	if t != nil {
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

// Lookup sets records[i] to the record of keys[i], adding zeroed ones for new keys in the order in
// which they come. It takes at most Step keys.
func (t *Table) Lookup(keys [][]byte, records []uint32) {
	t.reserve(len(keys))
	if anyLong := t.pack(keys); anyLong {
		t.resolve(records[:len(keys)], keys)
	} else {
		t.resolve(records[:len(keys)], nil)
	}
}

// LookupFrom is Lookup for the keys of some records of another table.
func (t *Table) LookupFrom(other *Table, from, records []uint32) {
	t.reserve(len(from))
	if other.keyWidth == t.keyWidth && t.repack(other, from) {
		t.resolve(records[:len(from)], nil)
		return
	}
	var keys [MaxStep][]byte
	for i, record := range from {
		keys[i] = other.Key(record)
	}
	t.Lookup(keys[:len(from)], records)
}

// resolve finds the records of the packed keys. If they are all short, keys is nil.
//
// It first guesses each record from its tag and then checks all guesses, in two loops whose loads do not
// depend on one another. Only the keys that are left take the plain search.
func (t *Table) resolve(records []uint32, keys [][]byte) {
	before := t.records
	if t.isCold() {
		t.warmIndex(len(records))
	}
	switch mostlyNew := t.mostlyNew || before == 0; {
	case mostlyNew && keys == nil:
		t.addShort(records)
	case mostlyNew:
		for i := range records {
			records[i] = t.find(i, keys)
		}
	default:
		if crowded := 8*before > len(t.index); crowded {
			t.guessCrowded(records)
		} else {
			t.guess(records)
		}
		for _, i := range t.wrongGuesses(records, keys) {
			records[i] = t.find(int(i), keys)
		}
	}
	// In a large table, each key that the plain search finds costs a cache miss that overlaps with no other.
	found, share := len(records)-(t.records-before), 2
	if t.isCold() {
		share = 16
	}
	t.mostlyNew = share*found < len(records)
}

// addShort is find for a step of short keys that are mostly new. It zeroes records for all of them at once,
// and leaves to find only the keys that meet their own tag.
func (t *Table) addShort(records []uint32) {
	t.zeroNext(len(records))
	for i := t.addUnseen(records, 0); i < len(records); i = t.addUnseen(records, i+1) {
		records[i] = t.find(i, nil)
	}
}

// addUnseen adds the keys from i on while the index shows them to be new, and returns where it stopped.
func (t *Table) addUnseen(records []uint32, i int) int {
	index, fronts, next := t.index, FieldOf[[Wide]byte](t.Slab, 0), uint32(t.records)
	mask := uint64(len(index) - 1)
	for ; uint(i) < uint(len(records)); i++ {
		at := t.hash[uint8(i)]
		tag := tagOf(at)
		for ; index[at&mask] != 0; at++ {
			if index[at&mask]^tag <= idMask {
				t.records = int(next)
				return i
			}
		}
		setFront(fronts.At(next), t.lo[uint8(i)], t.hi[uint8(i)])
		records[i] = next
		next++
		index[at&mask] = tag | next
	}
	t.records = int(next)
	return i
}

// warmIndex starts to load the step's entries, so that the cache misses overlap.
func (t *Table) warmIndex(n int) {
	mask := uint64(len(t.index) - 1)
	for i, h := range t.hash[:n] {
		t.slots[uint8(i)] = uint32(h & mask)
	}
	swar.PrefetchRecords(t.indexMem, entrySize, crowdedEntries*entrySize, t.slots[:n])
}

func tagOf(hash uint64) uint32 { return uint32(hash>>32) &^ idMask }

// guess finds for each key the first record with its tag, or else record 0.
func (t *Table) guess(records []uint32) {
	index := t.index
	for i, h := range t.hash[:len(records)] {
		records[i] = firstWithTag(index, h, tagOf(h))
	}
}

func firstWithTag(index []uint32, at uint64, tag uint32) (record uint32) {
	mask := uint64(len(index) - 1)
	entry := index[at&mask]
	for entry^tag > idMask && entry != 0 {
		at++
		entry = index[at&mask]
	}
	return max(entry&idMask, 1) - 1
}

// guessCrowded is guess for an index so full that the length of a search cannot be predicted. It looks at four entries at once.
func (t *Table) guessCrowded(records []uint32) {
	index, mask := t.index, uint64(len(t.index)-1)
	for i, h := range t.hash[:len(records)] {
		// Less its tag and one, an entry is its record. One that is empty or has another tag is more than any.
		tag, record := tagOf(h), uint32(idMask)
		if at := h & mask; at+crowdedEntries <= uint64(len(index)) {
			four := (*[crowdedEntries]uint32)(index[at : at+crowdedEntries])
			record = min(four[0]^tag-1, four[1]^tag-1, four[2]^tag-1, four[3]^tag-1)
		}
		if record >= idMask {
			record = firstWithTag(index, h, tag)
		}
		records[i] = record
	}
}

// wrongGuesses lists the keys that are not those of their records. For short ones it has no branch that depends on a record.
func (t *Table) wrongGuesses(records []uint32, keys [][]byte) []uint16 {
	if t.isCold() {
		swar.PrefetchRecords(t.mem, t.stride, min(t.stride, mem.CacheLine), records)
	}
	if keys != nil {
		return t.checkKeys(records, keys)
	}
	n := 0
	if t.keyWidth == Narrow {
		words := FieldOf[[Narrow]byte](t.Slab, 0)
		for i, record := range records {
			differs := binary.LittleEndian.Uint64(words.At(record)[:]) ^ t.lo[uint8(i)]
			t.missed[uint8(n)] = uint16(i)
			n += int((differs | -differs) >> 63)
		}
		return t.missed[:n]
	}
	words := FieldOf[[Wide]byte](t.Slab, 0)
	for i, record := range records {
		held := words.At(record)
		differs := binary.LittleEndian.Uint64(held[:]) ^ t.lo[uint8(i)] | (binary.LittleEndian.Uint64(held[8:]) ^ t.hi[uint8(i)])
		t.missed[uint8(n)] = uint16(i)
		n += int((differs | -differs) >> 63)
	}
	return t.missed[:n]
}

// checkKeys is wrongGuesses for keys of which some are long. One in an annex counts as wrong, and so is left to find.
func (t *Table) checkKeys(records []uint32, keys [][]byte) []uint16 {
	if t.isCold() {
		t.warmKeys(records)
	}
	missed, words, memory := t.missed[:0], t.keyWords(), t.mem
	for i, k := range keys[:len(records)] {
		lo, hi := words.at(records[i])
		same := lo == t.lo[uint8(i)] && hi == t.hi[uint8(i)]
		if len(k) >= t.keyWidth {
			at, length := placeOfLong(lo | hi)
			same = isLong(lo, hi) && length == len(k) && length < maxLongKey && at < len(memory) && bytes.Equal(k, memory[at:at+length])
		}
		if !same {
			missed = append(missed, uint16(i))
		}
	}
	return missed
}

// warmKeys starts to load the long keys of some records. For a short key it loads something else, which spares a branch.
func (t *Table) warmKeys(records []uint32) {
	lastWords, last := FieldOf[[8]byte](t.Slab, t.keyWidth-8), len(t.mem)-1
	for i, record := range records {
		word := binary.LittleEndian.Uint64(lastWords.At(record)[:])
		at, _ := placeOfLong(word & uint64(int64(word)>>63))
		t.slots[uint8(i)] = uint32(min(at, last) / unit)
	}
	swar.PrefetchRecords(t.mem, unit, mem.CacheLine, t.slots[:len(records)])
}

// find returns the record of the step's i-th key, and adds one if it has none.
func (t *Table) find(i int, keys [][]byte) uint32 {
	index, h := t.index, t.hash[uint8(i)]
	lo, hi := t.lo[uint8(i)], t.hi[uint8(i)]
	long := keys != nil && len(keys[i]) >= t.keyWidth
	tag, mask := tagOf(h), uint64(len(index)-1)
	for ; index[h&mask] != 0; h++ {
		entry := index[h&mask]
		if entry^tag > idMask {
			continue
		}
		record := entry&idMask - 1
		if heldLo, heldHi := t.keyWords().at(record); !long && heldLo == lo && heldHi == hi || long && bytes.Equal(keys[i], t.Key(record)) {
			return record
		}
	}
	if long {
		lo, hi = t.holdLong(keys[i])
	}
	record := t.add(lo, hi)
	index[h&mask] = tag | (record + 1)
	return record
}

// reserve makes room in the index for n more keys. It rebuilds the index a step at a time, so that its cache misses overlap too.
func (t *Table) reserve(n int) {
	if 2*(t.records+n) <= len(t.index) || len(t.index)*entrySize == len(t.indexMem) {
		return
	}
	t.resize(t.records + n)
	index, mask := t.index, uint64(len(t.index)-1)
	for first := 0; first < t.records; first += MaxStep {
		hashes := t.hash[:min(MaxStep, t.records-first)]
		for i := range hashes {
			hashes[i] = t.hashOf(uint32(first + i))
		}
		t.warmIndex(len(hashes))
		for i, h := range hashes {
			tag := tagOf(h)
			for index[h&mask] != 0 {
				h++
			}
			index[h&mask] = tag | uint32(first+i+1)
		}
	}
}
