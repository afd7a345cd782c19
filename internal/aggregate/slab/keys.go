package slab

import "encoding/binary"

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
