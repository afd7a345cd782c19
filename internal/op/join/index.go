package join

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"iter"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/swar"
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
	rule      rule
	seed      maphash.Seed
	salt      uint64
	mem       []byte
	used      int // by records
	rows      int
	shortKeys bool // some key may lie in its slot

	members     []uint64 // hash<<32 | ref of each row that can match, by key and then in lookup order
	memberBytes []byte   // their memory
	slots       []slot
	steps       []step
	spans       []span
	written     []atomic.Uint32 // under --full, a bit for each ref
}

// A slot of the hash table stands for the rows of one key.
type slot struct {
	id    keyID  // 0 if the slot is empty
	start uint32 // in steps if there are ranges; else in members, or the ref itself if there is one row
	count uint32
}

// A keyID is a key of up to 7 bytes itself, with its length and a 1 in the last byte. For a longer key it is the hash,
// the ref of a row that has the key, and a 0.
type keyID uint64

func (id keyID) row() ref { return ref(id) >> 1 }

// identify returns the hash of a key, and its id but for the ref.
func (x *index) identify(key []byte) (hash uint32, id keyID) {
	if len(key) >= 8 {
		hash = uint32(maphash.Bytes(x.seed, key))
		return hash, keyID(hash) << 32
	}
	id = keyID(swar.Load(key)) | keyID(len(key))<<1 | 1
	high, low := bits.Mul64(uint64(id)^x.salt, 0x9E3779B97F4A7C15)
	return uint32((high ^ low) * 0x9E3779B97F4A7C15 >> 32), id
}

// sparseSlots is how many empty slots a small table may have, so that most searches end at their first.
const sparseSlots = 16 << 10

// buildBytesPerRow is the least that build needs: members, and room to sort them.
const buildBytesPerRow = 16

func newIndex(r rule, mem []byte) *index {
	return &index{rule: r, seed: maphash.MakeSeed(), salt: rand.Uint64(), mem: mem, used: recordAlign}
}

// reset empties the index.
func (x *index) reset() { x.used, x.rows = recordAlign, 0 }

// add stores a number of rows, given as records back to back, and reports whether there was room.
func (x *index) add(records []byte, rows int) bool {
	if x.used+len(records)+(x.rows+rows)*buildBytesPerRow+3*regionAlign > len(x.mem) {
		return false
	}
	x.used += copy(x.mem[x.used:], records)
	x.rows += rows
	return true
}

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

// byPart yields the records with their part, by part and then in lookup order. It uses the room that add left for build.
func (x *index) byPart(partOf func(key []byte) int) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		free := &region{mem: x.mem, used: x.used}
		order, spare := carve[uint64](free, x.rows)[:0], carve[uint64](free, x.rows)
		var e entry
		for r := range x.entries(&e) {
			order = append(order, uint64(partOf(e.key))<<32|uint64(r))
		}
		sortByHash(order, spare, 16)
		var starts [32][]byte
		for some := range slices.Chunk(order, len(starts)) {
			for i, member := range some {
				record := x.record(ref(member))
				starts[i] = record[:min(len(record), usualRecord)]
			}
			swar.Prefetch(starts[:len(some)])
			for _, member := range some {
				if record := x.record(ref(member)); !yield(int(member>>32), record[:e.decode(record)]) {
					return
				}
			}
		}
	}
}

// usualRecord is how much of a record to fetch ahead when its size is not known yet.
const usualRecord = 128

// keepLeftovers adds the rows that no row took to a stream.
func (x *index) keepLeftovers(leftovers *stream) error {
	for r, record := range x.entries(new(entry)) {
		if !x.wasWritten(r) {
			leftovers.add(record, nil)
		}
	}
	return leftovers.err
}

func (x *index) record(r ref) []byte { return x.mem[int(r)*recordAlign:] }

func (x *index) key(r ref) []byte {
	_, rest := cutField(x.record(r))
	key, _ := cutField(rest)
	return key
}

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
	x.members = mem.View[uint64](x.memberBytes)[:0]
	afterMembers := free.used
	spare := carve[uint64](free, x.rows)
	if free.exhausted {
		return false
	}
	for at := recordAlign; at < x.used; {
		key, inert, size := skim(x.mem[at:])
		if !inert {
			hash, _ := x.identify(key)
			x.shortKeys = x.shortKeys || len(key) < 8
			x.members = append(x.members, uint64(hash)<<32|uint64(at/recordAlign))
		}
		at += size
	}
	sortByHash(x.members, spare[:len(x.members)], 32)
	free.used = afterMembers

	keys, largest := x.separateKeys()
	x.slots = carve[slot](free, keys+max(keys/2, min(3*keys, sparseSlots))+1)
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
		group[0] &^= uint64(refFlag)
		first, hash := ref(group[0]), uint32(group[0]>>32)
		s := slot{keyID(hash)<<32 | keyID(first)<<1, uint32(start), uint32(len(group))}
		if x.shortKeys {
			if key := x.key(first); len(key) < 8 {
				_, s.id = x.identify(key)
			}
		}
		if ranges == nil && len(group) == 1 {
			s.start = uint32(first)
		} else if ranges != nil && !ranges.add(group, &s) {
			return false
		}
		at := x.home(hash)
		for x.slots[at].id != 0 {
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

// sortByHash sorts members, whose low halves ascend already and whose high halves have 16 or 32 bits.
func sortByHash(members, spare []uint64, hashBits int) {
	if len(members) < 256 {
		slices.Sort(members)
		return
	}
	for shift := 32; shift < 32+hashBits; shift += 8 { // an even number of passes ends where it began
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
	return mem.View[T](r.mem[start:end])
}

// rest hands out all that is left, as whole 16-byte elements.
func (r *region) rest() []byte {
	return carve[byte](r, max(len(r.mem)-r.used-2*regionAlign, 0)&^(regionAlign-1))
}
