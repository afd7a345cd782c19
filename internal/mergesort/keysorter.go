package mergesort

import "github.com/xsort/xsort/internal/mem"

// KeyMemory is what a KeySorter needs for each key, and KeySorterHeap what it takes itself.
const (
	KeyMemory     = rowMemory
	KeySorterHeap = 4 * len(counters{})
)

// A KeySorter is a builder's radix sort, for a caller whose keys lie in a buffer of its own.
type KeySorter struct {
	buf      []byte
	entries  []entry
	shared   int
	longest  int
	counters counters
}

// Reset starts on keys in buf whose first shared bytes are the same. buf goes on for swar.Slack bytes past the last.
// memory is aligned, and has KeyMemory for each key.
func (s *KeySorter) Reset(buf, memory []byte, shared int) {
	s.buf, s.entries, s.shared, s.longest = buf, mem.View[entry](memory)[:0], shared, 0
}

// Add adds the key buf[start:end].
func (s *KeySorter) Add(start, end int) {
	s.entries = append(s.entries, entry{prefixOf(s.buf[start+s.shared : end]), uint32(start), uint32(end - start)})
	s.longest = max(s.longest, end-start)
}

// Sort puts the keys in order.
func (s *KeySorter) Sort() {
	n := len(s.entries)
	if scratch := s.entries[n : 2*n]; s.longest-s.shared <= prefixBytes { // there are no ties to look for
		sortByPrefix(s.entries, scratch, s.counters[:], false)
	} else {
		(&radixSorter{s.buf, &s.counters}).sortEntries(s.entries, scratch, s.shared)
	}
}

// Len returns the number of keys.
func (s *KeySorter) Len() int { return len(s.entries) }

// At returns where key i lies.
func (s *KeySorter) At(i int) (start, end int) {
	e := &s.entries[i]
	return int(e.offset), int(e.offset + e.length)
}
