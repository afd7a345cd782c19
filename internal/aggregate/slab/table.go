package slab

import (
	"math/bits"

	"github.com/xsort/xsort/internal/mem"
)

// A Table gives each different key a record of its slab. The key is at the front of the record: see keys.go.
//
// The index is open-addressed and at most half full. An entry is a record's number plus one, under a tag
// of 8 bits of the key's hash, so that a probe seldom touches a record in vain.
type Table struct {
	*Slab
	keyWidth int
	indexMem []byte
	index    []uint32 // the part in use
	hasher   Hasher
	updated  bool   // see Shape
	probe    *probe // nil if the table is shared
}

const (
	idBits     = 24 // of an entry; the other 8 are a tag from the hash
	idMask     = 1<<idBits - 1
	maxRecords = idMask - MaxStep
	entrySize  = 4
	// minIndex lets an empty table take two steps before it grows.
	minIndex = 4 * MaxStep
	// crowdedEntries are looked at together in a crowded index.
	crowdedEntries = 4
	// cachedSize is the most of an index and its records that stays in the second-level cache, and so needs no warming.
	cachedSize = 1 << 20
)

// MinTableSize returns the size of the smallest table for states of that width.
func MinTableSize(stateWidth int) int { return MinSize(Wide+stateWidth) + minIndex*entrySize }

// A Shape describes the records of a table: a key, and then a state.
type Shape struct {
	KeyWidth, StateWidth int
	// Reserve is what one step may add besides its records. The table is full once less is free.
	Reserve int
	// Updated says that a record is written whenever it is looked up.
	Updated bool
	// Hasher, if set, is that of other tables too.
	Hasher *Hasher
}

func (s Shape) stride() int { return s.KeyWidth + s.StateWidth }

// indexEntries returns the power of two that leaves room for the most records in a table of that size.
func (s Shape) indexEntries(size int) int {
	size -= max(s.Reserve, MinSize(s.stride()))
	entries := minIndex
	for entries < 2*maxRecords && (size-2*entries*entrySize)/s.stride() > entries/2 {
		entries *= 2
	}
	return entries
}

// Capacity returns about the most records that a table of that size holds.
func (s Shape) Capacity(size int) int {
	size = min(size, MaxSize)
	entries := s.indexEntries(size)
	return min(entries/2, (size-s.Reserve-entries*entrySize)/s.stride())
}

// NewTable returns a table of about size bytes.
func NewTable(scope *mem.Scope, purpose string, size int, shape Shape) (*Table, error) {
	own, err := scope.Alloc(purpose, max(min(size, MaxSize), MinTableSize(shape.StateWidth)))
	if err != nil {
		return nil, err
	}
	t := SharedTableIn(own, scope, purpose, shape)
	t.own, t.probe = own, new(probe)
	return t, nil
}

// SharedTableIn returns a table at which several workers take turns, each through a table of its own: see LookupFor.
// Its memory is zeroed, has from MinTableSize to MaxSize bytes, and stays the caller's. Annexes come from the scope.
func SharedTableIn(memory []byte, scope *mem.Scope, purpose string, shape Shape) *Table {
	if shape.Hasher == nil {
		shape.Hasher = NewHasher()
	}
	indexSize := shape.indexEntries(len(memory)) * entrySize
	t := &Table{
		Slab: slabIn(memory[indexSize:], scope, purpose, shape.stride()), keyWidth: shape.KeyWidth, indexMem: memory[:indexSize],
		updated: shape.Updated, hasher: *shape.Hasher,
	}
	t.SetLimit(t.Size() - shape.Reserve)
	t.index = mem.View[uint32](t.indexMem)[:minIndex]
	return t
}

// isCold reports whether the table is likely to be in no cache. One that is shared is, however small.
func (t *Table) isCold() bool { return t.probe == nil || len(t.index)*entrySize+t.Used() > cachedSize }

// KeyWidth returns where the state starts in a record.
func (t *Table) KeyWidth() int { return t.keyWidth }

// Capacity returns the most records that the table can hold.
func (t *Table) Capacity() int {
	return min(len(t.indexMem)/entrySize/2, len(t.mem)/t.stride, maxRecords)
}

// Full reports whether the table must be emptied before the next step.
func (t *Table) Full() bool { return t.Slab.Full() || t.records+t.step > t.Capacity() }

// NearlyFull reports whether the table has less than a quarter of its room left, with more bytes to come.
func (t *Table) NearlyFull(more int) bool {
	return t.Room()-more < t.limit/4 || t.records > t.Capacity()/4*3
}

// Reset empties the table, and sizes its index for the number of keys expected.
func (t *Table) Reset(expected int) {
	t.Slab.Reset()
	t.resize(expected)
}

// Close gives the memory back. It does nothing to a nil table.
func (t *Table) Close() {
	if t != nil {
		t.indexMem, t.index = nil, nil
		t.Slab.Close()
	}
}

// resize clears an index that is about a quarter full with n keys, where memory allows.
func (t *Table) resize(n int) {
	all := mem.View[uint32](t.indexMem)
	t.index = all[:min(max(1<<bits.Len(uint(3*n)), minIndex), len(all))]
	clear(t.index)
}
