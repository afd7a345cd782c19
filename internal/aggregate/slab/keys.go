package slab

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
)

// A record of a table starts with its key, in one word or two. A short key is there itself, padded with zeros,
// and the last byte is its length. For a long key the last word is longKey, a Ref and the length.

// The widths of a key in a record. Narrow holds keys of up to 7 bytes in place, and Wide up to 15.
const (
	Narrow = 8
	Wide   = 16
)

const (
	longKey = 0xff
	// longLengthBits leaves 29 bits of the word for the Ref. A longer key has its length in front of it.
	longLengthBits = 27
	maxLongKey     = 1<<longLengthBits - 1
	// golden is 2^64 over the golden ratio, the usual multiplier that spreads bits.
	golden = 0x9e3779b97f4a7c15
)

// WidthFor returns the key width that suits keys like the given ones.
func WidthFor(keys [][]byte) int {
	for _, k := range keys {
		if Narrow <= len(k) && len(k) < Wide {
			return Wide
		}
	}
	return Narrow
}

// Key returns a record's key. It stays valid until Reset.
func (t *Table) Key(record uint32) []byte {
	front := t.mem[int(record)*t.stride:]
	if n := front[t.keyWidth-1]; n != longKey {
		return front[:n]
	}
	at, length := placeOfLong(binary.LittleEndian.Uint64(front[t.keyWidth-8:]))
	held := t.At(Ref(at / unit))
	if length == maxLongKey {
		return held[8:][:binary.LittleEndian.Uint64(held)]
	}
	return held[:length]
}

// placeOfLong returns the offset and the length that the last word of a long key has.
func placeOfLong(word uint64) (at, length int) {
	return Ref(word << 8 >> (8 + longLengthBits)).Offset(), int(word & maxLongKey)
}

// keyWords reads the fronts of a table's records. A loop keeps it in registers, which it cannot do with the table.
type keyWords struct {
	fronts Field[[Wide]byte] // a slab never ends in a record, so a narrow one has as many bytes
	hiMask uint64            // a narrow key has no second word, and so 0
}

func (t *Table) keyWords() keyWords {
	return keyWords{FieldOf[[Wide]byte](t.Slab, 0), -uint64(t.keyWidth / Wide)}
}

func (w keyWords) at(record uint32) (lo, hi uint64) {
	front := w.fronts.At(record)
	return binary.LittleEndian.Uint64(front[:]), binary.LittleEndian.Uint64(front[8:]) & w.hiMask
}

// isLong reports whether the front of a record refers to a long key. The last word is never 0 then.
func isLong(lo, hi uint64) bool {
	if hi == 0 {
		hi = lo
	}
	return hi>>56 == longKey
}

// add appends a record that starts with the words, and has a zeroed state.
func (t *Table) add(lo, hi uint64) uint32 {
	record := t.records
	t.records++
	all := t.mem[record*t.stride : t.records*t.stride : t.top]
	binary.LittleEndian.PutUint64(all, lo)
	for at := 8; at < len(all); at += 8 { // shorter than a call of clear
		binary.LittleEndian.PutUint64(all[at:], hi)
		hi = 0
	}
	return uint32(record)
}

// setFront writes the key of the last record, which is zeroed. The second word of a narrow key is 0, like what it overwrites.
func setFront(front *[Wide]byte, lo, hi uint64) {
	binary.LittleEndian.PutUint64(front[:], lo)
	binary.LittleEndian.PutUint64(front[8:], hi)
}

// holdLong copies a long key, and returns the words that stand for it.
func (t *Table) holdLong(k []byte) (lo, hi uint64) {
	prefix := 0
	if len(k) >= maxLongKey {
		prefix = 8
	}
	ref := t.Alloc(prefix + len(k))
	held := t.At(ref)
	binary.LittleEndian.PutUint64(held, uint64(len(k)))
	copy(held[prefix:], k)
	word := longKey<<56 | uint64(ref)<<longLengthBits | uint64(min(len(k), maxLongKey))
	if t.keyWidth == Narrow {
		return word, 0
	}
	return 0, word
}

// A keyForm has, for each length of a short key, the bits that its bytes have in the two words, and those that say its length.
type keyForm [Wide]struct{ bytesLo, bytesHi, lengthLo, lengthHi uint64 }

// keyForms are those of the two widths: see formOf.
var keyForms = func() (forms [2]keyForm) {
	for n := range uint64(Wide) {
		narrow, wide := &forms[0][n], &forms[1][n]
		narrow.bytesLo, narrow.lengthLo = 1<<(8*n)-1, n<<56
		wide.bytesLo, wide.bytesHi, wide.lengthHi = narrow.bytesLo, 1<<(8*(max(n, 8)-8))-1, n<<56
	}
	return forms
}()

func formOf(width int) *keyForm { return &keyForms[width/Wide] }

// words returns the words of a key that is shorter than the width. Its capacity must be Wide at least.
func (f *keyForm) words(k []byte) (lo, hi uint64) {
	form, padded := &f[uint(len(k))%Wide], k[:Wide]
	return binary.LittleEndian.Uint64(padded)&form.bytesLo | form.lengthLo, binary.LittleEndian.Uint64(padded[8:])&form.bytesHi | form.lengthHi
}

func mix(lo, hi uint64, salt *[2]uint64) uint64 {
	a, b := bits.Mul64(lo^salt[0], hi^salt[1])
	a, b = bits.Mul64(a^b, golden)
	return a ^ b
}

func (t *Table) hashOf(record uint32) uint64 {
	lo, hi := t.keyWords().at(record)
	if isLong(lo, hi) {
		return maphash.Bytes(t.seed, t.Key(record))
	}
	return mix(lo, hi, &t.salt)
}

// pack hashes the keys of a step, and turns the short ones into words.
func (t *Table) pack(keys [][]byte) (anyLong bool) {
	var padded [Wide]byte
	for i := t.packShort(keys, 0); i < len(keys); i = t.packShort(keys, i+1) {
		for ; i < len(keys) && len(keys[i]) >= t.keyWidth; i++ {
			t.hash[uint8(i)] = maphash.Bytes(t.seed, keys[i])
			anyLong = true
		}
		if i < len(keys) {
			lo, hi := formOf(t.keyWidth).words(append(padded[:0], keys[i]...))
			t.setWords(i, lo, hi)
		}
	}
	return anyLong
}

// packShort is pack from key i up to one that is long or cannot be read in words, whose number it returns.
// It makes no call, so all stays in registers.
func (t *Table) packShort(keys [][]byte, i int) int {
	width, form := t.keyWidth, formOf(t.keyWidth)
	for ; uint(i) < uint(len(keys)) && len(keys[i]) < width && cap(keys[i]) >= Wide; i++ {
		lo, hi := form.words(keys[i])
		t.setWords(i, lo, hi)
	}
	return i
}

func (t *Table) setWords(i int, lo, hi uint64) {
	t.lo[uint8(i)], t.hi[uint8(i)], t.hash[uint8(i)] = lo, hi, mix(lo, hi, &t.salt)
}

// repack is pack for records of a table with the same key width. It gives up at a long key.
func (t *Table) repack(other *Table, records []uint32) (allShort bool) {
	words := other.keyWords()
	for i, record := range records {
		lo, hi := words.at(record)
		if isLong(lo, hi) {
			return false
		}
		t.setWords(i, lo, hi)
	}
	return true
}

// Append is Lookup without the index: each key gets a new record, or may share that of the same key just before it.
// Call Reset before the next Lookup.
func (t *Table) Append(keys [][]byte, records []uint32) {
	t.zeroNext(len(keys))
	var padded [Wide]byte
	for i := t.appendShort(keys, records, 0); i < len(keys); i = t.appendShort(keys, records, i+1) {
		if k := keys[i]; i == 0 || !bytes.Equal(k, keys[i-1]) {
			var lo, hi uint64
			if len(k) < t.keyWidth {
				lo, hi = formOf(t.keyWidth).words(append(padded[:0], k...))
			} else {
				lo, hi = t.holdLong(k)
			}
			t.add(lo, hi)
		}
		records[i] = uint32(t.records - 1)
	}
}

// appendShort is Append as packShort is pack. The records to come are zeroed.
func (t *Table) appendShort(keys [][]byte, records []uint32, i int) int {
	width, form, fronts, next := t.keyWidth, formOf(t.keyWidth), FieldOf[[Wide]byte](t.Slab, 0), uint32(t.records)
	lastLo, lastHi := uint64(0), ^uint64(0) // no short key has these words
	for records = records[:len(keys)]; uint(i) < uint(len(keys)) && len(keys[i]) < width && cap(keys[i]) >= Wide; i++ {
		if lo, hi := form.words(keys[i]); lo != lastLo || hi != lastHi {
			setFront(fronts.At(next), lo, hi)
			lastLo, lastHi = lo, hi
			next++
		}
		records[i] = next - 1
	}
	t.records = int(next)
	return i
}
