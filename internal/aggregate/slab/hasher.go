package slab

import (
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
)

// A Hasher hashes keys. A table uses only the low half of a hash, and leaves the other to [Partitions].
// So a key that passes between tables with one Hasher is hashed once. It is safe for concurrent use.
type Hasher struct {
	seed maphash.Seed
	salt [2]uint64
}

// NewHasher returns a hasher with a random seed.
func NewHasher() *Hasher { return &Hasher{maphash.MakeSeed(), [2]uint64{rand.Uint64(), rand.Uint64()}} }

func (h *Hasher) ofWords(lo, hi uint64) uint64 {
	const golden = 0x9e3779b97f4a7c15 // 2^64 over the golden ratio, the usual multiplier that spreads bits
	a, b := bits.Mul64(lo^h.salt[0], hi^h.salt[1])
	a, b = bits.Mul64(a^b, golden)
	return a ^ b
}

func (h *Hasher) ofLong(k []byte) uint64 { return maphash.Bytes(h.seed, k) }

// hashKey hashes a key of any length and capacity. A short one is returned as words too.
func (t *Table) hashKey(k []byte) (lo, hi, hash uint64) {
	if len(k) >= t.keyWidth {
		return 0, 0, t.hasher.ofLong(k)
	}
	if cap(k) < Wide {
		var padded [Wide]byte
		k = append(padded[:0], k...)
	}
	lo, hi = formOf(t.keyWidth).words(k)
	return lo, hi, t.hasher.ofWords(lo, hi)
}

func (t *Table) hashOf(record uint32) uint64 {
	lo, hi := t.keyWords().at(record)
	if isLong(lo, hi) {
		return t.hasher.ofLong(t.Key(record))
	}
	return t.hasher.ofWords(lo, hi)
}
