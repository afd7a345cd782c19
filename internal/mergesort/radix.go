package mergesort

import (
	"bytes"
	"math/bits"
	"slices"

	"github.com/xsort/xsort/internal/swar"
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
	return swar.Load(key)&^0xff | uint64(min(len(key), prefixBytes+1))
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
	// counterStep is how many counters are summed at a time.
	counterStep = 8
)

// counters serve the passes under way, whose digits together have no more bits than a prefix.
type counters [(64/maxDigitBits+1)<<maxDigitBits + counterStep]uint32

// A radixSorter sorts entries whose keys lie in buf.
type radixSorter struct {
	buf      []byte
	counters *counters
}

// sortRun sorts stably by key. If all keys start alike, it first moves their prefixes past that,
// which is cheap while the entries are in the order of their memory, and saves a round of ties.
func sortRun(buf []byte, entries, scratch []entry, counters *counters) {
	r := &radixSorter{buf, counters}
	var differ uint64
	for _, e := range entries {
		differ |= e.prefix ^ entries[0].prefix
		if differ>>56 != 0 || !e.keyGoesOn() {
			r.sortEntries(entries, scratch, 0)
			return
		}
	}
	depth := min(bits.LeadingZeros64(differ)/8, prefixBytes)
	if depth == prefixBytes {
		r.sortTies(entries, scratch, depth)
	} else {
		r.sortFrom(entries, scratch, depth)
	}
}

// sortEntries sorts stably by key, given that all keys agree before depth and that the prefixes
// start there. scratch is as long as entries.
func (r *radixSorter) sortEntries(entries, scratch []entry, depth int) {
	if !inOrder(entries) {
		sortByPrefix(entries, scratch, r.counters[:], false)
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
		for i < len(entries) && entries[i].prefix == entries[start].prefix {
			i++
		}
		if entries[start].keyGoesOn() {
			if start >= fetched {
				fetched = start + prefetchTies(r.buf, entries[start:], depth+prefixBytes)
			}
			r.sortTies(entries[start:i], scratch[:i-start], depth+prefixBytes)
		}
	}
}

// prefetchTies starts to load the keys of the next ties, and returns how many entries it has looked at.
func prefetchTies(buf []byte, entries []entry, depth int) int {
	var keys [batchRows][]byte
	i, n := 1, 0
	for ; i < len(entries) && n+2 <= len(keys); i++ {
		if e := entries[i]; e.prefix == entries[i-1].prefix && e.keyGoesOn() {
			keys[n] = entries[i-1].bytes(buf)[depth:][:1]
			keys[n+1] = e.bytes(buf)[depth:][:1]
			n += 2
		}
	}
	swar.Prefetch(keys[:n])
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
func (r *radixSorter) sortTies(entries, scratch []entry, depth int) {
	if len(entries) <= fewTies {
		for i := 1; i < len(entries); i++ {
			e, j := entries[i], i
			for ; j > 0 && bytes.Compare(entries[j-1].bytes(r.buf)[depth:], e.bytes(r.buf)[depth:]) > 0; j-- {
				entries[j] = entries[j-1]
			}
			entries[j] = e
		}
		return
	}
	r.sortFrom(entries, scratch, depth+sharedByAll(r.buf, entries, depth))
}

// sortFrom loads the prefixes at depth, before which the keys agree, and sorts by them.
func (r *radixSorter) sortFrom(entries, scratch []entry, depth int) {
	for i, e := range entries {
		entries[i].prefix = prefixOf(e.bytes(r.buf)[depth:])
	}
	r.sortEntries(entries, scratch, depth)
}

// sharedByAll returns how many bytes from depth on are the same in all keys. It gives up with 0
// once that is too few to be worth the rest of the pass.
func sharedByAll(buf []byte, entries []entry, depth int) int {
	shared := entries[len(entries)-1].bytes(buf)[depth:]
	for some := range slices.Chunk(entries, batchRows) {
		touchKeys(buf, some, depth)
		for _, e := range some {
			shared = shared[:swar.CommonPrefix(shared, e.bytes(buf)[depth:])]
			if len(shared) < prefixBytes/2 {
				return 0
			}
		}
	}
	return len(shared)
}

// touchKeys brings a vector of each key, from depth on, into the cache. With no branch on what it loads, the misses overlap.
//
//go:noinline
func touchKeys(buf []byte, entries []entry, depth int) (sum byte) {
	for _, e := range entries {
		at, last := int(e.offset)+depth, len(buf)-1
		sum += buf[min(at, last)] + buf[min(at+swar.Slack-1, last)]
	}
	return sum
}

// sortByPrefix sorts entries stably by prefix, into other if move is set and in place otherwise.
// Either may be overwritten.
func sortByPrefix(entries, other []entry, counters []uint32, move bool) {
	result := entries
	if move {
		result = other
	}
	if len(entries) <= fewEntries {
		insertInto(result, entries)
		return
	}
	mask, low, high := survey(entries)
	if low == high {
		if move {
			copy(result, entries)
		}
		return
	}
	// The digit is scaled to the range that is there, so bits that all entries share cost nothing.
	digitBits := min(bits.Len(uint(len(entries)))+1, maxDigitBits)
	shift := max(0, bits.Len64(high-low)-digitBits)
	buckets := int((high-low)>>shift + 1)
	ends := counters[:buckets]
	clear(counters[:buckets+counterStep])
	largest := distribute(other, entries, ends, digit{mask, low, uint(shift)})

	// Stretches of small buckets are finished by one insertion sort, in which no entry moves far.
	done := uint32(0)
	if largest > fewEntries {
		start := done
		for _, end := range ends {
			if end-start > fewEntries {
				insertInto(result[done:start], other[done:start])
				sortByPrefix(other[start:end], entries[start:end], counters[buckets:], !move)
				done = end
			}
			start = end
		}
	}
	insertInto(result[done:], other[done:])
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
