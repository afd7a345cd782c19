package distsort

import (
	"bytes"
	"math"
	"math/bits"
	"sort"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/swar"
)

// splitters divide all keys into ranges, whose number is a power of two. They are safe for concurrent use.
type splitters struct {
	keys [][]byte // the least of each range; that of the first is empty
	// prefix is what the other keys start with, and words are the 8 bytes that follow it in each.
	prefix []byte
	words  [mostPartitions + 1]uint64
	// tree has those words inverted, as a binary search visits them: the children of node i are 2i and 2i+1.
	tree [mostPartitions]uint64
}

// newSplitters keeps the keys, which ascend from an empty one.
func newSplitters(keys [][]byte) *splitters {
	// Checking for a shorter prefix costs more than the ties that it saves.
	const leastPrefix = 3
	s, n := &splitters{keys: keys}, len(keys)
	if shared := swar.CommonPrefix(keys[1], keys[n-1]); shared >= leastPrefix {
		s.prefix = keys[1][:shared]
	}
	for i := 1; i < n; i++ {
		s.words[i] = swar.Load(keys[i][len(s.prefix):])
		s.tree[(n+i)>>(bits.TrailingZeros(uint(i))+1)] = ^s.words[i]
	}
	return s
}

// shared returns how many bytes all keys of a range start with.
func (s *splitters) shared(i int) int {
	if i+1 == len(s.keys) {
		return 0
	}
	return swar.CommonPrefix(s.keys[i], s.keys[i+1])
}

// A search finds the ranges of a batch of keys.
type search struct {
	words  [text.BatchRows]uint64
	ranges [text.BatchRows]uint16
}

// run returns the range of each key.
func (b *search) run(s *splitters, keys [][]byte) []uint16 {
	if len(s.prefix) == 0 {
		for i, key := range keys {
			b.words[uint8(i)] = swar.Load(key)
		}
	} else {
		for i, key := range keys {
			b.words[uint8(i)] = s.wordAfterPrefix(key)
		}
	}
	for i := 0; i < len(keys); i += lanes {
		s.descend((*[lanes]uint64)(b.words[i:]), (*[lanes]uint16)(b.ranges[i:]))
	}
	ranges := b.ranges[:len(keys)]
	for i, first := range ranges {
		if word := b.words[uint8(i)]; s.words[first%mostPartitions+1] == word {
			ranges[i] = s.breakTie(keys[i], word, int(first))
		}
	}
	return ranges
}

// wordAfterPrefix never gives a greater key a smaller word.
func (s *splitters) wordAfterPrefix(key []byte) uint64 {
	switch {
	case bytes.HasPrefix(key, s.prefix):
		return swar.Load(key[len(s.prefix):])
	case bytes.Compare(key, s.prefix) < 0:
		return 0
	}
	return math.MaxUint64
}

// lanes is how many searches run side by side, so that their loads overlap. More would not fit the registers.
const lanes = 8

// descend finds for each word the last range whose word is less, or else the first range. It takes no branch on them.
func (s *splitters) descend(words *[lanes]uint64, ranges *[lanes]uint16) {
	tree, n := &s.tree, uint64(len(s.keys))
	child := func(node, word uint64) uint64 {
		_, greater := bits.Add64(word, tree[node%mostPartitions], 0)
		node, _ = bits.Add64(node, node, greater)
		return node
	}
	var a, b, c, d, e, f, g, h uint64 = 1, 1, 1, 1, 1, 1, 1, 1
	for a < n {
		a, b, c, d = child(a, words[0]), child(b, words[1]), child(c, words[2]), child(d, words[3])
		e, f, g, h = child(e, words[4]), child(f, words[5]), child(g, words[6]), child(h, words[7])
	}
	*ranges = [lanes]uint16{uint16(a - n), uint16(b - n), uint16(c - n), uint16(d - n), uint16(e - n), uint16(f - n), uint16(g - n), uint16(h - n)}
}

// breakTie returns the range of a key, given the last whose word is less than that of the key.
func (s *splitters) breakTie(key []byte, word uint64, first int) uint16 {
	above := func(i int) bool { return s.words[i] != word || bytes.Compare(s.keys[i], key) > 0 }
	reach := 1 // ties are usually few, so the search widens from the first
	for first+reach < len(s.keys) && !above(first+reach) {
		first += reach
		reach *= 2
	}
	return uint16(first + sort.Search(min(reach, len(s.keys)-first)-1, func(i int) bool { return above(first + 1 + i) }))
}
