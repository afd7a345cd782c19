package index

import (
	"bytes"
	"cmp"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/op/join/record"
	"github.com/xsort/xsort/internal/turn"
)

// slotsFor returns the size of the hash table: two thirds full, or far emptier while it is small enough for the
// cache, so that most searches end at their first slot.
func slotsFor(keys int64) int64 {
	const sparseSlots = 16 << 10
	return keys + max(keys/2, min(3*keys, sparseSlots)) + 1
}

// rangeTables returns the most steps and spans that some rows with so many keys need.
func (r Rule) rangeTables(rows, keys int64) (steps, spans int64) {
	switch r.Ranges {
	case Between:
		return keys + 2*rows, rows
	case AsOf:
		return keys + rows, 0
	default:
		return 0, 0
	}
}

// IndexSize returns the memory in which an index with so many bytes of records, rows and keys can be built.
func (r Rule) IndexSize(records, rows, keys int64) int64 {
	const tables = 6 // each is aligned
	steps, spans := r.rangeTables(rows, keys)
	members := rows * sizeOf[member]()
	search := slotsFor(keys)*sizeOf[slot]() + steps*sizeOf[step]() + spans*(sizeOf[span]()+sizeOf[uint32]())
	size := records + members + max(members, search) + (tables+1)*tableAlign // members are sorted where the others will lie
	if r.Full {
		size += records / record.Align / 8
	}
	return size
}

// A bucket is the members whose hashes lie in one interval. Each is worked on by one worker.
type bucket struct {
	start, end     int // in members
	firstKey, keys int
}

// Build makes the rows findable, on several workers, and reports whether there was room. If not, the records are intact.
//
// It lists the rows by hash, cuts that list into buckets, and sorts each. That brings the rows of each key together,
// and tells how large the hash table must be.
func (x *Index) Build(workers int) bool {
	free := region{mem: x.mem, used: x.used}
	if x.rule.Full {
		x.written = carve[atomic.Uint32](&free, int64(x.used/record.Align/32+1))
		clear(x.written)
	}
	x.members = carve[member](&free, int64(x.rows))
	borrowed := free
	spare := carve[member](&borrowed, int64(x.rows))
	shortKeys := x.listMembers(spare, workers)
	buckets := x.scatter(spare, workers)
	inParallel(workers, len(buckets), func(i int) {
		b := &buckets[i]
		sortByHash(x.members[b.start:b.end], spare[b.start:b.end])
		b.keys = x.groupByKey(x.members[b.start:b.end])
	})
	keys := 0
	for i := range buckets {
		buckets[i].firstKey = keys
		keys += buckets[i].keys
	}
	if !x.Holds(0, 0, keys) {
		return false
	}

	steps, spans := x.rule.rangeTables(int64(x.rows), int64(keys))
	x.slots = carve[slot](&free, slotsFor(int64(keys)))
	x.steps = carve[step](&free, steps)
	x.spans = carve[span](&free, spans)
	x.ranks = carve[uint32](&free, spans)
	inParallel(workers, len(buckets), func(i int) {
		clear(x.slots[i*len(x.slots)/len(buckets) : (i+1)*len(x.slots)/len(buckets)])
	})
	inParallel(workers, len(buckets), func(i int) { x.fillSlots(buckets[i], shortKeys) })
	return true
}

// listMembers gives each row its member in list, or 0 if it is inert. It reports whether any key is short.
func (x *Index) listMembers(list []member, workers int) bool {
	var anyShort atomic.Bool
	inParallel(workers, len(x.segments), func(i int) {
		at, row, short := x.segments[i].offset, x.segments[i].row, false
		for rest := x.Segment(i); len(rest) > 0; row++ {
			var rec, key []byte
			rec, key, rest = record.Cut(rest)
			hash, _ := x.identify(key)
			list[row] = member(hash)<<32 | member(at/record.Align)
			if record.IsInert(rec) {
				list[row] = 0
			}
			short = short || len(key) <= longestShortKey
			at += len(rec)
		}
		if short {
			anyShort.Store(true)
		}
	})
	return anyShort.Load()
}

// scatter moves the members in list to their buckets in x.members, and keeps their order within each.
func (x *Index) scatter(list []member, workers int) []bucket {
	const bucketRows = 16 << 10 // are sorted within a core's cache
	const mostBuckets = 256     // more would miss the cache while they are filled
	buckets := make([]bucket, min(len(list)/bucketRows+1, mostBuckets))

	// Each worker counts, and then moves, its share of the list.
	shares := min(workers, len(buckets))
	share := func(i int) []member { return list[i*len(list)/shares : (i+1)*len(list)/shares] }
	next := make([][mostBuckets]uint32, shares)
	inParallel(workers, shares, func(i int) {
		for _, m := range share(i) {
			if m != 0 {
				next[i][ScaleHash(m.hash(), len(buckets))]++
			}
		}
	})
	end := 0
	for b := range buckets {
		buckets[b].start = end
		for i := range next {
			count := int(next[i][b])
			next[i][b] = uint32(end)
			end += count
		}
		buckets[b].end = end
	}
	inParallel(workers, shares, func(i int) {
		for _, m := range share(i) {
			if m != 0 {
				at := &next[i][ScaleHash(m.hash(), len(buckets))]
				x.members[*at] = m
				*at++
			}
		}
	})
	return buckets
}

// sortByHash sorts members whose refs ascend already.
func sortByHash(members, spare []member) {
	const digits = 256
	if len(members) < digits { // too few to pay for the counters
		slices.Sort(members)
		return
	}
	for shift := 32; shift < 64; shift += 8 { // an even number of passes ends where it began
		var next [digits]uint32
		for _, m := range members {
			next[byte(m>>shift)]++
		}
		var start uint32
		for digit, count := range next {
			next[digit] = start
			start += count
		}
		for _, m := range members {
			spare[next[byte(m>>shift)]] = m
			next[byte(m>>shift)]++
		}
		members, spare = spare, members
	}
}

// groupByKey takes members that are sorted by hash. It puts those of each key together and in lookup order,
// flags the first of them, and returns the number of keys.
func (x *Index) groupByKey(members []member) (keys int) {
	byKey := func(a, b member) int { return bytes.Compare(x.key(a.ref()), x.key(b.ref())) }
	byOrdinal := func(a, b member) int {
		return cmp.Compare(record.Ordinal(x.record(a.ref())), record.Ordinal(x.record(b.ref())))
	}
	for len(members) > 0 {
		n, collision, unordered := 1, false, false
		for ; n < len(members) && members[n].hash() == members[0].hash(); n++ {
			collision = collision || byKey(members[0], members[n]) != 0
			unordered = unordered || byOrdinal(members[n-1], members[n]) > 0
		}
		if collision {
			slices.SortFunc(members[:n], func(a, b member) int { return cmp.Or(byKey(a, b), byOrdinal(a, b)) })
		} else if unordered {
			slices.SortFunc(members[:n], byOrdinal)
		}
		for i := n - 1; i >= 0; i-- {
			if i == 0 || collision && byKey(members[i-1], members[i]) != 0 {
				members[i] |= member(refFlag)
				keys++
			}
		}
		members = members[n:]
	}
	return keys
}

// fillSlots enters the keys of a bucket in the hash table, and clears the flags of their members.
func (x *Index) fillSlots(b bucket, shortKeys bool) {
	ranges := newStepBuilder(x, b)
	for start, end := b.start, 0; start < b.end; start = end {
		end = start + 1
		for end < b.end && x.members[end].ref()&refFlag == 0 {
			end++
		}
		x.members[start] &^= member(refFlag)
		first := x.members[start]
		s := slot{id: keyID(first.hash())<<32 | keyID(first.ref())<<1, start: uint32(start), count: uint32(end - start)}
		if shortKeys { // else the record need not be fetched
			if key := x.key(first.ref()); len(key) <= longestShortKey {
				_, s.id = x.identify(key)
			}
		}
		if x.rule.Ranges != NoRanges {
			s.start, s.count = ranges.add(start, end)
		} else if s.count == 1 {
			s.start = uint32(first.ref())
		}
		x.insert(first.hash(), s)
	}
}

// insert is safe for concurrent use, since the last keys of a bucket may run over into the slots of the next.
func (x *Index) insert(hash uint32, s slot) {
	at := x.home(hash)
	for {
		id := (*uint64)(&x.slots[at].id)
		if atomic.LoadUint64(id) == 0 && atomic.CompareAndSwapUint64(id, 0, uint64(s.id)) {
			break
		}
		at = x.nextSlot(at)
	}
	x.slots[at].start, x.slots[at].count = s.start, s.count
}

// A region hands out the rest of a block of memory, not zeroed.
type region struct {
	mem  []byte
	used int
}

// tableAlign keeps 16-byte table elements within a cache line.
const tableAlign = 16

func alignTable(n int) int { return (n + tableAlign - 1) &^ (tableAlign - 1) }

// carve returns n values from a region that has room for them.
func carve[T any](r *region, n int64) []T {
	start := alignTable(r.used)
	r.used = start + int(n*sizeOf[T]())
	return mem.View[T](r.mem[start:r.used])
}

func sizeOf[T any]() int64 {
	var value T
	return int64(unsafe.Sizeof(value))
}

// inParallel is turn.ForEach for work that cannot fail.
func inParallel(workers, n int, do func(i int)) {
	_ = turn.ForEach(workers, n, func(_, i int) error {
		do(i)
		return nil
	})
}
