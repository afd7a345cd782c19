package extsort

import (
	"bytes"
	"math/bits"

	"github.com/xsort/xsort/internal/word"
)

// An entry stands for a row while a run is sorted.
type entry struct {
	// prefix is prefixBytes of the key, then how many bytes were left, counting no further than 8.
	// So equal prefixes mean equal keys unless that count is 8.
	prefix uint64
	// offset and length locate the key in the builder's memory, or the payload if the prefix holds the whole key.
	offset, length uint32
}

const (
	entrySize   = 16
	prefixBytes = 7

	// Flags in entry.length.
	keyInPrefix = 1 << 31
	hasPayload  = 1 << 30 // its offset and length stand before the key
	lengthMask  = hasPayload - 1
)

func prefixOf(key []byte) uint64 {
	return word.Load(key)&^0xff | uint64(min(len(key), prefixBytes+1))
}

func (e entry) keyGoesOn() bool { return byte(e.prefix) > prefixBytes }

func (e entry) bytes(buf []byte) []byte { return buf[e.offset:][:e.length&lengthMask] }

const (
	// More buckets than this miss the first-level cache more than they save in passes.
	maxDigitBits = 11
	// Up to this many entries, insertion beats another pass.
	fewEntries = 24
	// Up to this many ties, comparing whole keys beats loading their next prefixes.
	fewTies = 4
	// The keys of up to this many entries are still in the cache after their prefixes were loaded.
	cachedEntries = 2048
	// sortScratch covers the stack that the passes' counters take, and a gathered batch.
	sortScratch = 96 << 10
)

// sortRun sorts stably by key. If all keys start alike, it first moves their prefixes past that,
// which is cheap while the entries are in the order of their memory, and saves a round of ties.
func sortRun(buf []byte, entries, scratch []entry) {
	var differ uint64
	for _, e := range entries {
		if differ |= e.prefix ^ entries[0].prefix; differ>>56 != 0 || !e.keyGoesOn() {
			sortEntries(buf, entries, scratch, 0)
			return
		}
	}
	depth := min(bits.LeadingZeros64(differ)/8, prefixBytes)
	if depth == prefixBytes {
		sortTies(buf, entries, scratch, depth)
	} else {
		sortFrom(buf, entries, scratch, depth)
	}
}

// sortEntries sorts stably by key, given that all keys agree before depth and that the prefixes
// start there. scratch is as long as entries.
func sortEntries(buf []byte, entries, scratch []entry, depth int) {
	if !inOrder(entries) {
		sortByPrefix(entries, scratch, false)
	}
	fetched := cachedEntries // the keys of ties before this are in the cache, or on their way
	if len(entries) > cachedEntries {
		fetched = 0
	}
	for i := 1; i < len(entries); i++ {
		if entries[i].prefix != entries[i-1].prefix {
			continue
		}
		start := i - 1
		for i++; i < len(entries) && entries[i].prefix == entries[start].prefix; i++ {
		}
		if entries[start].keyGoesOn() {
			if start >= fetched {
				fetched = start + prefetchTies(buf, entries[start:], depth+prefixBytes)
			}
			sortTies(buf, entries[start:i], scratch[:i-start], depth+prefixBytes)
		}
	}
}

// prefetchTies starts to load the keys of the next ties, and returns how many entries it has looked at.
func prefetchTies(buf []byte, entries []entry, depth int) int {
	var keys [batchRows][]byte
	i, n := 1, 0
	for ; i < len(entries) && n+2 <= len(keys); i++ {
		if e := entries[i]; e.prefix == entries[i-1].prefix && e.keyGoesOn() {
			keys[n], keys[n+1], n = entries[i-1].bytes(buf)[depth:][:1], e.bytes(buf)[depth:][:1], n+2
		}
	}
	word.Prefetch(keys[:n])
	return i - 1
}

func inOrder(entries []entry) bool {
	for i := 1; i < len(entries); i++ {
		if entries[i].prefix < entries[i-1].prefix {
			return false
		}
	}
	return true
}

// sortTies sorts entries whose keys agree before depth.
func sortTies(buf []byte, entries, scratch []entry, depth int) {
	if len(entries) <= fewTies {
		for i := 1; i < len(entries); i++ {
			e, j := entries[i], i
			for ; j > 0 && bytes.Compare(entries[j-1].bytes(buf)[depth:], e.bytes(buf)[depth:]) > 0; j-- {
				entries[j] = entries[j-1]
			}
			entries[j] = e
		}
		return
	}
	sortFrom(buf, entries, scratch, depth+sharedByAll(buf, entries, depth))
}

// sortFrom loads the prefixes at depth, before which the keys agree, and sorts by them.
func sortFrom(buf []byte, entries, scratch []entry, depth int) {
	for i, e := range entries {
		entries[i].prefix = prefixOf(e.bytes(buf)[depth:])
	}
	sortEntries(buf, entries, scratch, depth)
}

// sharedByAll returns how many bytes from depth on are the same in all keys. It gives up with 0
// once that is too few to be worth the rest of the pass.
func sharedByAll(buf []byte, entries []entry, depth int) int {
	shared := entries[len(entries)-1].bytes(buf)[depth:]
	for _, e := range entries[:len(entries)-1] {
		if shared = shared[:word.CommonPrefix(shared, e.bytes(buf)[depth:])]; len(shared) < prefixBytes/2 {
			return 0
		}
	}
	return len(shared)
}

// sortByPrefix sorts entries stably by prefix, into other if move is set and in place otherwise.
// Either may be overwritten.
func sortByPrefix(entries, other []entry, move bool) {
	result := entries
	if move {
		result = other
	}
	if len(entries) <= fewEntries {
		insertInto(result, entries)
		return
	}
	low, high := entries[0].prefix, entries[0].prefix
	for _, e := range entries {
		low, high = min(low, e.prefix), max(high, e.prefix)
	}
	if low == high {
		if move {
			copy(result, entries)
		}
		return
	}
	// The digit is scaled to the range that is there, so bits that all entries share cost nothing.
	digitBits := min(bits.Len(uint(len(entries)))+1, maxDigitBits)
	shift := max(0, bits.Len64(high-low)-digitBits)
	var counters [1 << maxDigitBits]uint32
	ends := counters[:(high-low)>>shift+1]
	largest := distribute(other, entries, &counters, len(ends), low, uint(shift))

	// Stretches of small buckets are finished by one insertion sort, in which no entry moves far.
	done := uint32(0)
	if largest > fewEntries {
		start := done
		for _, end := range ends {
			if end-start > fewEntries {
				insertInto(result[done:start], other[done:start])
				sortByPrefix(other[start:end], entries[start:end], !move)
				done = end
			}
			start = end
		}
	}
	insertInto(result[done:], other[done:])
}

// distribute copies src to dst in order of digit, leaves the end of each bucket in ends, and
// returns the size of the largest.
func distribute(dst, src []entry, ends *[1 << maxDigitBits]uint32, buckets int, low uint64, shift uint) (largest uint32) {
	const mask = 1<<maxDigitBits - 1
	shift &= 63
	for _, e := range src {
		ends[(e.prefix-low)>>shift&mask]++
	}
	total := uint32(0)
	for digit, count := range ends[:buckets] {
		ends[digit], total, largest = total, total+count, max(largest, count)
	}
	for _, e := range src {
		next := &ends[(e.prefix-low)>>shift&mask]
		dst[*next] = e
		*next++
	}
	return largest
}

// insertInto is an insertion sort of src into dst, which may be the same slice.
func insertInto(dst, src []entry) {
	dst = dst[:len(src)]
	for i, e := range src {
		j := i
		for ; j > 0 && dst[j-1].prefix > e.prefix; j-- {
			dst[j] = dst[j-1]
		}
		dst[j] = e
	}
}
