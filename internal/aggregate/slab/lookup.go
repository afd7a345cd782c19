package slab

import (
	"bytes"
	"encoding/binary"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/swar"
)

// A probe describes the keys of one step. It is the worker's, since in a shared table it would pass between cores at every turn.
type probe struct {
	lo, hi, hash [MaxStep]uint64
	slots        [MaxStep]uint32
	missed       [MaxStep]uint16
	mostlyNew    bool // most keys of the last step were new, so guessing would not pay in the next
}

// Lookup sets records[i] to the record of keys[i], adding zeroed ones for new keys in the order in
// which they come. It takes at most Step keys.
func (t *Table) Lookup(keys [][]byte, records []uint32) { t.LookupFor(t, keys, records) }

// LookupFor is Lookup in a table that may be shared, for the worker that has the table own.
func (t *Table) LookupFor(own *Table, keys [][]byte, records []uint32) {
	p := own.probe
	t.reserve(p, len(keys))
	if anyLong := t.pack(p, keys); anyLong {
		t.resolve(p, records[:len(keys)], keys)
	} else {
		t.resolve(p, records[:len(keys)], nil)
	}
}

// pack hashes the keys of a step, and turns the short ones into words.
func (t *Table) pack(p *probe, keys [][]byte) (anyLong bool) {
	for i := t.packShort(p, keys, 0); i < len(keys); i = t.packShort(p, keys, i+1) {
		for ; i < len(keys) && len(keys[i]) >= t.keyWidth; i++ {
			p.hash[uint8(i)] = t.hasher.ofLong(keys[i])
			anyLong = true
		}
		if i < len(keys) {
			lo, hi, hash := t.hashKey(keys[i])
			p.set(i, lo, hi, hash)
		}
	}
	return anyLong
}

// packShort is pack from key i up to one that is long or cannot be read in words, whose number it returns.
// It makes no call, so all stays in registers.
func (t *Table) packShort(p *probe, keys [][]byte, i int) int {
	width, form := t.keyWidth, formOf(t.keyWidth)
	for ; uint(i) < uint(len(keys)) && len(keys[i]) < width && cap(keys[i]) >= Wide; i++ {
		lo, hi := form.words(keys[i])
		p.set(i, lo, hi, t.hasher.ofWords(lo, hi))
	}
	return i
}

func (p *probe) set(i int, lo, hi, hash uint64) {
	p.lo[uint8(i)], p.hi[uint8(i)], p.hash[uint8(i)] = lo, hi, hash
}

// resolve finds the records of the packed keys. If they are all short, keys is nil.
//
// It first guesses each record from its tag and then checks all guesses, in two loops whose loads do not
// depend on one another. Only the keys that are left take the plain search.
func (t *Table) resolve(p *probe, records []uint32, keys [][]byte) {
	before := t.records
	if p.mostlyNew || before == 0 {
		t.addNew(p, records, keys)
	} else {
		t.guess(p, records)
		for _, i := range t.wrongGuesses(p, records, keys) {
			records[i] = t.find(p, int(i), keys)
		}
	}
	// In a large table, each key that the plain search finds costs a cache miss that overlaps with no other.
	found, share := len(records)-(t.records-before), 2
	if t.isCold() {
		share = 16
	}
	p.mostlyNew = share*found < len(records)
}

// addNew is find for a step of keys that are mostly new. For short ones it zeroes all records at once,
// and leaves to find only the keys that meet their own tag.
func (t *Table) addNew(p *probe, records []uint32, keys [][]byte) {
	if t.isCold() {
		t.warmIndex(t.slotsOf(p, len(records)))
	}
	if keys != nil {
		for i := range records {
			records[i] = t.find(p, i, keys)
		}
		return
	}
	t.zeroNext(len(records))
	for i := t.addUnseen(p, records, 0); i < len(records); i = t.addUnseen(p, records, i+1) {
		records[i] = t.find(p, i, nil)
	}
}

// addUnseen adds the keys from i on while the index shows them to be new, and returns where it stopped.
func (t *Table) addUnseen(p *probe, records []uint32, i int) int {
	index, fronts, next := t.index, FieldOf[[Wide]byte](t.Slab, 0), uint32(t.records)
	mask := uint64(len(index) - 1)
	for ; uint(i) < uint(len(records)); i++ {
		at := p.hash[uint8(i)]
		tag := tagOf(at)
		for ; index[at&mask] != 0; at++ {
			if index[at&mask]^tag <= idMask {
				t.records = int(next)
				return i
			}
		}
		setFront(fronts.At(next), p.lo[uint8(i)], p.hi[uint8(i)])
		records[i] = next
		next++
		index[at&mask] = tag | next
	}
	t.records = int(next)
	return i
}

// slotsOf returns where in the index the searches for the step's n keys start.
func (t *Table) slotsOf(p *probe, n int) []uint32 {
	mask := uint64(len(t.index) - 1)
	for i, h := range p.hash[:n] {
		p.slots[uint8(i)] = uint32(h & mask)
	}
	return p.slots[:n]
}

// warmIndex starts to load some entries, so that the cache misses overlap.
func (t *Table) warmIndex(slots []uint32) {
	swar.PrefetchRecords(t.indexMem, entrySize, crowdedEntries*entrySize, slots)
}

// warmRecords is that for records. To write one that another core holds, a read would have to ask that core twice.
func (t *Table) warmRecords(records []uint32) {
	if width := min(t.stride, mem.CacheLine); t.updated {
		swar.PrefetchRecordsToWrite(t.mem, t.stride, width, records)
	} else {
		swar.PrefetchRecords(t.mem, t.stride, width, records)
	}
}

func tagOf(hash uint64) uint32 { return uint32(hash) &^ idMask }

// guess finds for each key the first record with its tag, or else record 0.
//
// In a cold table it asks for entries and records a few at a time. Their misses then overlap with the guessing,
// which matters most where the records come from a far core.
func (t *Table) guess(p *probe, records []uint32) {
	const few, ahead = 32, 64 // guessing so many keys ahead takes about as long as a line from a far core
	n := len(records)
	if !t.isCold() {
		t.guessSome(p.hash[:n], records)
		return
	}
	slots := t.slotsOf(p, n)
	t.warmIndex(slots[:min(ahead, n)])
	for at := 0; at < n; at += few {
		end := min(at+few, n)
		t.warmIndex(slots[min(at+ahead, n):min(end+ahead, n)])
		t.guessSome(p.hash[at:end], records[at:end])
		t.warmRecords(records[at:end])
	}
}

func (t *Table) guessSome(hashes []uint64, records []uint32) {
	index := t.index
	if crowded := 8*t.records > len(index); crowded {
		guessCrowded(index, hashes, records)
		return
	}
	for i, h := range hashes[:len(records)] {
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

// guessCrowded is for an index so full that the length of a search cannot be predicted. It looks at four entries at once.
func guessCrowded(index []uint32, hashes []uint64, records []uint32) {
	mask := uint64(len(index) - 1)
	for i, h := range hashes[:len(records)] {
		// Less its tag and one, an entry is its record. One that is empty or has another tag is more than any.
		tag, record := tagOf(h), uint32(idMask)
		if at := int(h & mask); at+crowdedEntries <= len(index) {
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
func (t *Table) wrongGuesses(p *probe, records []uint32, keys [][]byte) []uint16 {
	if keys != nil {
		return t.checkKeys(p, records, keys)
	}
	n := 0
	if t.keyWidth == Narrow {
		words := FieldOf[[Narrow]byte](t.Slab, 0)
		for i, record := range records {
			differs := binary.LittleEndian.Uint64(words.At(record)[:]) ^ p.lo[uint8(i)]
			p.missed[uint8(n)] = uint16(i)
			n += int((differs | -differs) >> 63)
		}
		return p.missed[:n]
	}
	words := FieldOf[[Wide]byte](t.Slab, 0)
	for i, record := range records {
		held := words.At(record)
		differs := binary.LittleEndian.Uint64(held[:]) ^ p.lo[uint8(i)] | (binary.LittleEndian.Uint64(held[8:]) ^ p.hi[uint8(i)])
		p.missed[uint8(n)] = uint16(i)
		n += int((differs | -differs) >> 63)
	}
	return p.missed[:n]
}

// checkKeys is wrongGuesses for keys of which some are long. One in an annex counts as wrong, and so is left to find.
func (t *Table) checkKeys(p *probe, records []uint32, keys [][]byte) []uint16 {
	if t.isCold() {
		t.warmKeys(p, records)
	}
	missed, words, memory := p.missed[:0], t.keyWords(), t.mem
	for i, k := range keys[:len(records)] {
		lo, hi := words.at(records[i])
		same := lo == p.lo[uint8(i)] && hi == p.hi[uint8(i)]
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
func (t *Table) warmKeys(p *probe, records []uint32) {
	lastWords, last := FieldOf[[8]byte](t.Slab, t.keyWidth-8), len(t.mem)-1
	for i, record := range records {
		word := binary.LittleEndian.Uint64(lastWords.At(record)[:])
		at, _ := placeOfLong(word & uint64(int64(word)>>63))
		p.slots[uint8(i)] = uint32(min(at, last) / unit)
	}
	swar.PrefetchRecords(t.mem, unit, mem.CacheLine, p.slots[:len(records)])
}

// find returns the record of the step's i-th key, and adds one if it has none.
func (t *Table) find(p *probe, i int, keys [][]byte) uint32 {
	index, h := t.index, p.hash[uint8(i)]
	lo, hi := p.lo[uint8(i)], p.hi[uint8(i)]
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
func (t *Table) reserve(p *probe, n int) {
	if 2*(t.records+n) <= len(t.index) || len(t.index)*entrySize == len(t.indexMem) {
		return
	}
	t.resize(t.records + n)
	index, mask := t.index, uint64(len(t.index)-1)
	for first := 0; first < t.records; first += MaxStep {
		hashes := p.hash[:min(MaxStep, t.records-first)]
		for i := range hashes {
			hashes[i] = t.hashOf(uint32(first + i))
		}
		t.warmIndex(t.slotsOf(p, len(hashes)))
		for i, h := range hashes {
			tag := tagOf(h)
			for index[h&mask] != 0 {
				h++
			}
			index[h&mask] = tag | uint32(first+i+1)
		}
	}
}
