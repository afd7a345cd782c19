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
	ties []tie
}

// A tie tells a splitter from its neighbours that have the same word, as keys do whose first column has few values.
type tie struct {
	word   uint64 // the 8 bytes after those that they share
	shared uint32
	end    uint32 // of those neighbours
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
	s.ties = make([]tie, n)
	for first, end := 1, 1; first < n; first = end {
		for end < n && s.words[end] == s.words[first] {
			end++
		}
		shared := swar.CommonPrefix(keys[first], keys[end-1])
		for i := first; i < end; i++ {
			s.ties[i] = tie{swar.Load(keys[i][shared:]), uint32(shared), uint32(end)}
		}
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
		if s.words[first%mostPartitions+1] == b.words[uint8(i)] {
			ranges[i] = s.breakTie(keys[i], int(first))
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
func (s *splitters) breakTie(key []byte, last int) uint16 {
	if last+1 == len(s.keys) {
		return uint16(last)
	}
	shared, end := int(s.ties[last+1].shared), int(s.ties[last+1].end)
	switch order := bytes.Compare(key[:min(shared, len(key))], s.keys[last+1][:shared]); {
	case order < 0:
		return uint16(last)
	case order > 0:
		return uint16(end - 1)
	}
	word := swar.Load(key[shared:])
	for n := end - last; n > 1; n -= n / 2 { // without a branch on the words
		_, less := bits.Sub64(s.ties[last+n/2].word, word, 0)
		last += n / 2 & -int(less)
	}
	above := func(i int) bool { return s.ties[i].word != word || bytes.Compare(s.keys[i], key) > 0 }
	reach := 1 // what still ties is usually little, so the search widens from the first
	for last+reach < end && !above(last+reach) {
		last += reach
		reach *= 2
	}
	return uint16(last + sort.Search(min(reach, end-last)-1, func(i int) bool { return above(last + 1 + i) }))
}
