// Package index finds the rows of a lookup that match a key and a point: a hash table of keys, and for each key the
// steps of its ranges. An index lives in one block of memory that its caller owns.
//
// Add records, call Build, and give each goroutine a [Prober]. All bytes that the package returns lie in that block.
package index

import (
	"hash/maphash"
	"math"
	"math/bits"
	"math/rand/v2"
	"sync/atomic"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/op/join/record"
	"github.com/xsort/xsort/internal/swar"
)

// A ref is the place of a record in an index, in units of record.Align. 0 is no record. The top bit is left for a flag.
type ref uint32

const (
	refFlag      ref = 1 << 31
	maxIndexSize     = record.Align * int64(refFlag)
)

// An Index holds lookup rows in one block of memory: their records from the front, and behind those the tables
// that Build makes. Records may be added in any order. Once built it is safe for concurrent use.
type Index struct {
	rule Rule
	seed maphash.Seed
	salt uint64

	mem      []byte
	used     int // by records
	rows     int
	segments []segment

	members []member // by key, and then in lookup order
	slots   []slot
	steps   []step
	spans   []span
	ranks   []uint32        // scratch for one value of each member
	written []atomic.Uint32 // under --full, a bit for each ref
}

// A segment is where a stretch of records starts. Segments let several workers read the records.
type segment struct{ offset, row int }

// A member is a row that can match: the hash of its key, above its ref.
type member uint64

func (m member) hash() uint32 { return uint32(m >> 32) }
func (m member) ref() ref     { return ref(m) }

// A slot of the hash table stands for the rows of one key.
type slot struct {
	id    keyID  // 0 if the slot is empty
	start uint32 // in steps if there are ranges; else in members, or the ref itself if there is one row
	count uint32
}

// A keyID is a short key itself, with its length and a 1 in the last byte. For a longer key it is the hash,
// the ref of a row that has the key, and a 0.
type keyID uint64

const (
	longestShortKey       = 7
	refBits         keyID = 1<<32 - 2 // of a long key's id
)

func (id keyID) ref() ref { return ref(id) >> 1 }

// goldenRatio is the usual multiplier of Fibonacci hashing: 2^64 over the golden ratio.
const goldenRatio = 0x9E3779B97F4A7C15

// identify returns the hash of a key, and its id without the ref.
func (x *Index) identify(key []byte) (hash uint32, id keyID) {
	if len(key) > longestShortKey {
		hash = uint32(maphash.Bytes(x.seed, key))
		return hash, keyID(hash) << 32
	}
	id = keyID(swar.Load(key)) | keyID(len(key))<<1 | 1
	high, low := bits.Mul64(uint64(id)^x.salt, goldenRatio)
	return uint32((high ^ low) * goldenRatio >> 32), id
}

// Fit returns the size of an index that may take so much, and no more than a limit that is not 0.
func Fit(free, limit int64) int {
	size := min(free, maxIndexSize, math.MaxInt)
	if limit > 0 {
		size = min(size, limit)
	}
	empty := Rule{}.IndexSize(record.Align, 0, 0)
	return max(int(size)&^(tableAlign-1), alignTable(int(empty)))
}

// New returns an empty index in memory of a size that Fit has returned.
func New(r Rule, block []byte) *Index {
	x := &Index{rule: r, seed: maphash.MakeSeed(), salt: rand.Uint64(), mem: block}
	x.Reset()
	return x
}

// Reset empties the index.
func (x *Index) Reset() {
	x.used, x.rows = record.Align, 0 // so that no record has the ref 0
	x.segments = append(x.segments[:0], segment{offset: x.used})
}

// Add stores a number of rows, given as records back to back, and reports whether there was room.
func (x *Index) Add(records []byte, rows int) bool {
	if !x.Holds(len(records), rows, 0) {
		return false
	}
	const mostSegments, leastSegment = 256, 256 << 10 // plenty for any number of workers, and each worth a goroutine's while
	if x.used-x.segments[len(x.segments)-1].offset >= max(len(x.mem)/mostSegments, leastSegment) {
		x.segments = append(x.segments, segment{x.used, x.rows})
	}
	x.used += copy(x.mem[x.used:], records)
	x.rows += rows
	return true
}

// Holds reports whether the index could take more records and still be built, if it then has so many keys in all.
// Records never take the last quarter, which a grace join needs for the buffers that empty the index.
func (x *Index) Holds(size, rows, keys int) bool {
	used := x.used + size
	return used <= len(x.mem)/4*3 && x.rule.IndexSize(int64(used), int64(x.rows+rows), int64(keys)) <= int64(len(x.mem))
}

// Rule returns the rule that the index was made for.
func (x *Index) Rule() Rule { return x.rule }

// Memory returns the block that the index lives in.
func (x *Index) Memory() []byte { return x.mem }

// Trim gives all of the block but the records back to its scope. The index can then only hand those out.
func (x *Index) Trim(scope *mem.Scope) { x.mem = scope.Shrink(x.mem, x.used) }

// Used returns how much of the block's front the records take.
func (x *Index) Used() int { return x.used }

// Len returns the number of records.
func (x *Index) Len() int { return x.rows }

// Size returns the memory that the index needs to be built, if it has so many keys.
func (x *Index) Size(keys int) int64 {
	return x.rule.IndexSize(int64(x.used), int64(x.rows), int64(keys))
}

// Records returns all records in the order in which they were added.
func (x *Index) Records() []byte { return x.mem[record.Align:x.used] }

// Segments returns the number of stretches that Segment cuts the records into.
func (x *Index) Segments() int { return len(x.segments) }

// Segment returns the records of one stretch.
func (x *Index) Segment(i int) []byte {
	if i+1 < len(x.segments) {
		return x.mem[x.segments[i].offset:x.segments[i+1].offset]
	}
	return x.mem[x.segments[i].offset:x.used]
}

// record returns bytes that start with a record.
func (x *Index) record(r ref) []byte { return x.mem[int(r)*record.Align:] }

func (x *Index) key(r ref) []byte {
	_, rest := record.CutField(x.record(r)[record.HeadSize:])
	key, _ := record.CutField(rest)
	return key
}

// home returns the slot at which the search for a hash starts.
func (x *Index) home(hash uint32) uint32 { return ScaleHash(hash, len(x.slots)) }

// ScaleHash maps hashes evenly, and in order, to the numbers below n.
func ScaleHash(hash uint32, n int) uint32 { return uint32(uint64(hash) * uint64(n) >> 32) }

func (x *Index) nextSlot(at uint32) uint32 {
	if int(at)+1 == len(x.slots) {
		return 0
	}
	return at + 1
}

// take returns the text of a row that is about to be written.
func (x *Index) take(r ref) []byte {
	// Reading first keeps the cache line shared once its bits are set.
	if x.rule.Full && !x.wasWritten(r) {
		x.written[r/32].Or(1 << (r % 32))
	}
	text, _ := record.CutField(x.record(r)[record.HeadSize:])
	return text
}

func (x *Index) wasWritten(r ref) bool { return x.written[r/32].Load()&(1<<(r%32)) != 0 }

// EachLeftover calls use with the record of each row that was never taken, in the order of adding. It is for --full.
func (x *Index) EachLeftover(use func(rec []byte) error) error {
	for at := record.Align; at < x.used; {
		rec, _, _ := record.Cut(x.mem[at:])
		if !x.wasWritten(ref(at / record.Align)) {
			if err := use(rec); err != nil {
				return err
			}
		}
		at += len(rec)
	}
	return nil
}
