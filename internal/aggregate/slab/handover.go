package slab

import (
	"bytes"
	"encoding/binary"

	"github.com/xsort/xsort/internal/mem"
)

// A worker's table hands its records over to shared ones. For that it needs no index, and keeps
// each record's hash in its place, so that the key is not hashed again. Reset brings the index back.

// hashes has room for each record, since the index is at most half full.
func (t *Table) hashes() []uint64 { return mem.View[uint64](t.indexMem) }

// DropIndex gets the records that Lookup has added ready to be handed over.
func (t *Table) DropIndex() {
	hashes := t.hashes()[:t.records]
	for record := range hashes {
		hashes[record] = t.hashOf(uint32(record))
	}
}

// Append is Lookup without the index: each key gets a new record, or may share that of the same key just before it.
func (t *Table) Append(keys [][]byte, records []uint32) {
	t.zeroNext(len(keys))
	for i := t.appendShort(keys, records, 0); i < len(keys); i = t.appendShort(keys, records, i+1) {
		if k := keys[i]; i == 0 || !bytes.Equal(k, keys[i-1]) {
			lo, hi, hash := t.hashKey(k)
			if len(k) >= t.keyWidth {
				lo, hi = t.holdLong(k)
			}
			t.hashes()[t.add(lo, hi)] = hash
		}
		records[i] = uint32(t.records - 1)
	}
}

// appendShort is Append as packShort is pack. The records to come are zeroed.
func (t *Table) appendShort(keys [][]byte, records []uint32, i int) int {
	width, form, fronts, hashes, next := t.keyWidth, formOf(t.keyWidth), t.keyWords().fronts, t.hashes(), uint32(t.records)
	lastLo, lastHi := uint64(0), ^uint64(0) // no short key has these words
	for records = records[:len(keys)]; uint(i) < uint(len(keys)) && len(keys[i]) < width && cap(keys[i]) >= Wide; i++ {
		if lo, hi := form.words(keys[i]); lo != lastLo || hi != lastHi {
			setFront(fronts.At(next), lo, hi)
			hashes[next] = t.hasher.ofWords(lo, hi)
			lastLo, lastHi = lo, hi
			next++
		}
		records[i] = next - 1
	}
	t.records = int(next)
	return i
}

// Hashes returns those of the records of a table without an index.
func (t *Table) Hashes() []uint64 { return t.hashes()[:t.records] }

// HashKeys returns the hashes of at most MaxStep keys. They are valid until the next lookup.
func (t *Table) HashKeys(keys [][]byte) []uint64 {
	t.pack(t.probe, keys)
	return t.probe.hash[:len(keys)]
}

// LookupFrom is LookupFor for the keys of some records of own, which has the same shape and no index.
func (t *Table) LookupFrom(own *Table, from, records []uint32) {
	p := own.probe
	t.reserve(p, len(from))
	own.repack(from)
	if !own.OnlyRecords() && p.anyLong(len(from)) {
		t.resolveFrom(own, from, records)
	} else {
		t.resolve(p, records[:len(from)], nil)
	}
}

// repack is pack for some records of a table without an index.
func (t *Table) repack(records []uint32) {
	p, fronts, hashes := t.probe, t.keyWords().fronts, t.hashes()
	lo, hash := p.lo[:len(records)], p.hash[:len(records)]
	for i, record := range records {
		lo[i], hash[i] = binary.LittleEndian.Uint64(fronts.At(record)[:]), hashes[record]
	}
	if t.keyWidth == Narrow { // whose second word is always 0
		return
	}
	for i, record := range records {
		p.hi[uint8(i)] = binary.LittleEndian.Uint64(fronts.At(record)[8:])
	}
}

func (p *probe) anyLong(n int) bool {
	for i := range n {
		if isLong(p.lo[i], p.hi[i]) {
			return true
		}
	}
	return false
}

// resolveFrom is apart from LookupFrom so that short keys are spared the clearing of its list.
func (t *Table) resolveFrom(own *Table, from, records []uint32) {
	var keys [MaxStep][]byte
	for i, record := range from {
		keys[i] = own.Key(record)
	}
	t.resolve(own.probe, records[:len(from)], keys[:len(from)])
}
