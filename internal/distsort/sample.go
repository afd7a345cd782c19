package distsort

import (
	"bytes"
	"math/bits"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/swar"
)

const (
	// keysPerPartition of a sample leave the largest of a thousand partitions about twice the mean.
	keysPerPartition = 16
	// sampledBytes are as much of a key as is looked at. Keys that differ only later fall in one partition.
	sampledBytes = 64
)

// A Sample is the keys from which the partitions are chosen. It serves one goroutine.
type Sample struct {
	scope  *mem.Scope
	memory []byte
	keys   []byte // one after another
	most   int
	sorter mergesort.KeySorter
	sorted bool
}

// NewSample returns a sample that takes about size bytes.
func NewSample(scope *mem.Scope, size int) (*Sample, error) {
	const usualKey = 32
	most := size / (mergesort.KeyMemory + usualKey)
	memory, err := scope.Alloc("a sample of keys", most*(mergesort.KeyMemory+usualKey))
	if err != nil {
		return nil, err
	}
	entries, keys := memory[:most*mergesort.KeyMemory], memory[most*mergesort.KeyMemory:]
	s := &Sample{scope: scope, memory: memory, keys: keys[:0:len(keys)], most: most}
	s.sorter.Reset(keys, entries, 0)
	return s, nil
}

// Add adds keys, and reports whether the sample has room for more.
func (s *Sample) Add(keys [][]byte) bool {
	for _, key := range keys {
		start := len(s.keys)
		if s.Len() == s.most || start+sampledBytes+swar.Slack > cap(s.keys) {
			return false
		}
		s.keys = append(s.keys, key[:min(len(key), sampledBytes)]...)
		s.sorter.Add(start, len(s.keys))
	}
	return true
}

// Len returns the number of keys, repeats included.
func (s *Sample) Len() int { return s.sorter.Len() }

// distinct yields the different keys in order. No key may be added afterwards.
func (s *Sample) distinct(yield func([]byte) bool) {
	if !s.sorted {
		s.sorter.Sort()
		s.sorted = true
	}
	var last []byte
	for i := range s.Len() {
		start, end := s.sorter.At(i)
		key := s.keys[start:end]
		if (i == 0 || !bytes.Equal(key, last)) && !yield(key) {
			return
		}
		last = key
	}
}

// Distinct returns the number of different keys. No key may be added afterwards.
func (s *Sample) Distinct() (n int) {
	for range s.distinct {
		n++
	}
	return n
}

// MostPartitions returns how many partitions a sample with so many different keys can bound evenly.
func MostPartitions(distinct int) int { return powerOfTwoIn(distinct / keysPerPartition) }

func powerOfTwoIn(n int) int { return 1 << bits.Len(uint(n)) >> 1 }

// splitters divides the different keys evenly into n ranges. Frequent keys count once, since a caller reduces them first.
func (s *Sample) splitters(n int) *splitters {
	keys, all, seen := make([][]byte, 1, n), s.Distinct(), 0
	for key := range s.distinct {
		if seen == len(keys)*all/n {
			keys = append(keys, bytes.Clone(key))
		}
		seen++
	}
	return newSplitters(keys)
}

// Close gives the memory back. It does nothing to a nil sample.
func (s *Sample) Close() {
	if s != nil {
		s.scope.Free(s.memory)
		s.memory, s.keys = nil, nil
	}
}
