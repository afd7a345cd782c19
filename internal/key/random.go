package key

import "github.com/zeebo/xxh3"

// A random key is a text: a head, 63 bits of a hash in bytes that need no escape, and the value, which keeps apart
// those with the same hash.
const randomPrefix = 1 + 9

func (s *scratch) putRandom(value []byte, seed uint64) {
	hash := xxh3.HashSeed(value, seed)
	s.putByte(headLowText)
	for range randomPrefix - 1 {
		s.putByte(byte(hash) | 0x80)
		hash >>= 7
	}
	s.putText(value)
}

// NeedsSeed reports whether the spec is random, and has not been given a seed.
func (s Spec) NeedsSeed() bool { return s.Type == TypeRandom && !s.Seeded }

// WithSeed returns the specs with a seed for those that need one.
func WithSeed(specs []Spec, seed uint64) (seeded []Spec) {
	for _, s := range specs {
		if s.NeedsSeed() {
			s.Seed, s.Seeded = seed, true
		}
		seeded = append(seeded, s)
	}
	return seeded
}
