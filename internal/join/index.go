package join

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"iter"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/xsort/xsort/memlimit"
)

// A ref is the place of a record in an index, in units of recordAlign. Refs grow in the order of the
// lookup, and 0 is no record. The top bit is left for a flag.
type ref uint32

const (
	refFlag      ref = 1 << 31
	maxIndexSize     = recordAlign * int64(refFlag)
)

// An index holds lookup rows in one block of memory: their records from the front, and behind those
// the tables that build makes. Once built it is safe for concurrent use.
type index struct {
	rule rule
	seed maphash.Seed
	mem  []byte
	used int // by records
	rows int

	members     []uint64 // hash<<32 | ref of each row that can match, by key and then in lookup order
	memberBytes []byte   // their memory
	slots       []slot
	steps       []step
	spans       []span
	written     []atomic.Uint32 // under --full, a bit for each ref
}

// A slot of the hash table stands for the rows of one key.
type slot struct {
	hash         uint32
	first        ref
	start, count uint32 // in steps if there are ranges, else in members
}

// buildBytesPerRow is the least that build needs: members, and room to sort them.
const buildBytesPerRow = 16

func newIndex(r rule, mem []byte) *index {
	return &index{rule: r, seed: maphash.MakeSeed(), mem: mem, used: recordAlign}
}

// reset empties the index.
func (x *index) reset() { x.used, x.rows = recordAlign, 0 }

// add stores a number of rows, given as records back to back, and reports whether there was room.
func (x *index) add(records []byte, rows int) bool {
	if x.used+len(records)+(x.rows+rows)*buildBytesPerRow > len(x.mem) {
		return false
	}
	x.used += copy(x.mem[x.used:], records)
	x.rows += rows
	return true
}

// records returns all that was added.
func (x *index) records() []byte { return x.mem[recordAlign:x.used] }

// entries yields each row's record in lookup order, after decoding it into e.
func (x *index) entries(e *entry) iter.Seq2[ref, []byte] {
	return func(yield func(ref, []byte) bool) {
		for at := recordAlign; at < x.used; {
			size := e.decode(x.mem[at:])
			if !yield(ref(at/recordAlign), x.mem[at:at+size]) {
				return
			}
			at += size
		}
	}
}

func (x *index) record(r ref) []byte { return x.mem[int(r)*recordAlign:] }

func (x *index) text(r ref) []byte {
	text, _ := cutField(x.record(r))
	return text
}

func (x *index) key(r ref) []byte {
	_, rest := cutField(x.record(r))
	key, _ := cutField(rest)
	return key
}

func (x *index) hash(key []byte) uint32 { return uint32(maphash.Bytes(x.seed, key)) }

// home returns the slot at which the search for a hash starts.
func (x *index) home(hash uint32) uint32 { return uint32(uint64(hash) * uint64(len(x.slots)) >> 32) }

func (x *index) nextSlot(at uint32) uint32 {
	if at++; int(at) == len(x.slots) {
		return 0
	}
	return at
}

func (x *index) markWritten(r ref) {
	// Reading first keeps the cache line shared once its bits are set.
	if word, bit := &x.written[r/32], uint32(1)<<(r%32); word.Load()&bit == 0 {
		word.Or(bit)
	}
}

func (x *index) wasWritten(r ref) bool { return x.written[r/32].Load()&(1<<(r%32)) != 0 }

// build makes the rows findable, and reports whether there was room. If not, the records are intact.
func (x *index) build() bool {
	free := &region{mem: x.mem, used: x.used}
	if x.rule.full {
		x.written = carve[atomic.Uint32](free, x.used/recordAlign/32+1)
		clear(x.written)
	}
	x.memberBytes = carve[byte](free, 8*x.rows)
	x.members = memlimit.View[uint64](x.memberBytes)[:0]
	afterMembers := free.used
	spare := carve[uint64](free, x.rows)
	if free.exhausted {
		return false
	}
	var e entry
	for r := range x.entries(&e) {
		if !e.inert {
			x.members = append(x.members, uint64(x.hash(e.key))<<32|uint64(r))
		}
	}
	sortByHash(x.members, spare[:len(x.members)])
	free.used = afterMembers

	keys, largest := x.separateKeys()
	x.slots = carve[slot](free, keys+keys/2+1)
	var ranges *stepBuilder
	if x.rule.ranges != noRanges {
		ranges = newStepBuilder(x, free, largest)
	}
	if free.exhausted {
		return false
	}
	clear(x.slots)
	for start := 0; start < len(x.members); {
		group := x.members[start:x.groupEnd(start)]
		s := slot{uint32(group[0] >> 32), ref(group[0]) &^ refFlag, uint32(start), uint32(len(group))}
		group[0] &^= uint64(refFlag)
		if ranges != nil && !ranges.add(group, &s) {
			return false
		}
		at := x.home(s.hash)
		for x.slots[at].first != 0 {
			at = x.nextSlot(at)
		}
		x.slots[at] = s
		start += len(group)
	}
	return true
}

// separateKeys brings the members of each key together where several keys share a hash, and flags the
// first of each. It returns the number of keys and the most rows that one has.
func (x *index) separateKeys() (keys, largest int) {
	byKey := func(a, b uint64) int { return bytes.Compare(x.key(ref(a)), x.key(ref(b))) }
	for rest := x.members; len(rest) > 0; {
		n, mixed := 1, false
		for ; n < len(rest) && rest[n]>>32 == rest[0]>>32; n++ {
			mixed = mixed || byKey(rest[0], rest[n]) != 0
		}
		if mixed {
			slices.SortFunc(rest[:n], func(a, b uint64) int { return cmp.Or(byKey(a, b), cmp.Compare(a, b)) })
			for i := n - 1; i > 0; i-- {
				if byKey(rest[i-1], rest[i]) != 0 {
					rest[i] |= uint64(refFlag)
					keys++
				}
			}
		}
		rest[0] |= uint64(refFlag)
		keys, largest, rest = keys+1, max(largest, n), rest[n:]
	}
	return keys, largest
}

func (x *index) groupEnd(start int) int {
	end := start + 1
	for end < len(x.members) && ref(x.members[end])&refFlag == 0 {
		end++
	}
	return end
}

// sortByHash sorts members, whose low halves ascend already.
func sortByHash(members, spare []uint64) {
	if len(members) < 256 {
		slices.Sort(members)
		return
	}
	for shift := 32; shift < 64; shift += 8 { // an even number of passes ends where it began
		var next [256]uint32
		for _, m := range members {
			next[byte(m>>shift)]++
		}
		var start uint32
		for digit, count := range next {
			next[digit], start = start, start+count
		}
		for _, m := range members {
			spare[next[byte(m>>shift)]] = m
			next[byte(m>>shift)]++
		}
		members, spare = spare, members
	}
}

// A region hands out the rest of a block of memory, not zeroed.
type region struct {
	mem       []byte
	used      int
	exhausted bool
}

// regionAlign keeps 16-byte table elements within a cache line.
const regionAlign = 16

// carve returns n values from r, or nil if it is exhausted.
func carve[T any](r *region, n int) []T {
	var element T
	start := (r.used + regionAlign - 1) &^ (regionAlign - 1)
	end := start + n*int(unsafe.Sizeof(element))
	if r.exhausted = r.exhausted || end >= len(r.mem); r.exhausted {
		return nil
	}
	r.used = end
	return memlimit.View[T](r.mem[start:end])
}

// rest hands out all that is left, as whole 16-byte elements.
func (r *region) rest() []byte {
	return carve[byte](r, max(len(r.mem)-r.used-2*regionAlign, 0)&^(regionAlign-1))
}
