// Package slab holds groups outside the Go heap: fixed-width records, the bytes that they refer to,
// and a hash table over them.
//
// Work comes in steps of a few hundred rows. A slab never refuses a request in the middle of one: it reports
// Full afterwards, and its owner then empties it. What a step adds beyond the slab's size goes to annexes,
// which last until then. Nothing here is safe for concurrent use.
package slab

import (
	"slices"
	"unsafe"

	"github.com/xsort/xsort/internal/mem"
)

const (
	// unit is the alignment of all that a slab hands out, and so what a Ref counts.
	unit = 8
	// MaxSize leaves half of what a Ref can address to the annexes.
	MaxSize = 1 << 30
	// minAnnex spares a slab that overflows a system call for each small request.
	minAnnex = 32 << 10
	// stepBytes keeps the records of one step in cache, however wide they are.
	stepBytes = 32 << 10
	// MaxStep is the most records that one step adds: a batch of rows.
	MaxStep = 256
)

// A Ref names bytes that Alloc returned. No allocation has the Ref 0.
type Ref uint32

// Offset returns the place of the bytes in Scratch. Those of an annex lie past its end.
func (r Ref) Offset() int { return int(r) * unit }

// A Slab holds records, numbered from 0, and bytes of any length.
type Slab struct {
	scope   *mem.Scope
	purpose string
	own     []byte // what Close frees
	mem     []byte // records from the front, other bytes from the back
	stride  int
	step    int
	records int
	top     int // where the bytes at the back begin
	limit   int

	annexScope *mem.Scope
	annexes    []annex
	annexFree  int // in the last annex
	err        error
}

// An annex is memory past the slab's own, at the offsets from start.
type annex struct {
	start, end int
	mem        []byte
}

// StepOf returns the Step of a slab whose records have stride bytes.
func StepOf(stride int) int { return min(max(stepBytes/max(stride, 1), 1), MaxStep) }

// MinSize returns the size of the smallest slab for such records, which holds two steps of them.
func MinSize(stride int) int { return 2*(StepOf(stride)+1)*stride + 2*unit }

// New returns a slab of about size bytes, for records of stride bytes, a multiple of 8.
func New(scope *mem.Scope, purpose string, size, stride int) (*Slab, error) {
	own, err := scope.Alloc(purpose, max(min(size, MaxSize), MinSize(stride)))
	if err != nil {
		return nil, err
	}
	s := slabIn(own, scope, purpose, stride)
	s.own = own
	return s, nil
}

func slabIn(memory []byte, scope *mem.Scope, purpose string, stride int) *Slab {
	size := len(memory) &^ (unit - 1)
	return &Slab{scope: scope, annexScope: scope, purpose: purpose, mem: memory[:size:size], stride: stride, step: StepOf(stride), top: size, limit: size}
}

// Step returns how many records may be added between two calls of Full.
func (s *Slab) Step() int { return s.step }

// SetLimit makes the slab count as full at n bytes, if that is less than its limit so far.
func (s *Slab) SetLimit(n int) { s.limit = min(n, s.limit) }

// OverflowInto names the scope for what does not fit the slab. Call it before the first Alloc.
func (s *Slab) OverflowInto(scope *mem.Scope) { s.annexScope = scope }

// Room returns how many more bytes the slab takes before it is full.
func (s *Slab) Room() int { return s.limit - s.Used() }

// Len returns the number of records.
func (s *Slab) Len() int { return s.records }

// Size returns the bytes that the slab has of its own.
func (s *Slab) Size() int { return len(s.mem) }

// Used returns how many of the slab's own bytes are in use.
func (s *Slab) Used() int { return s.records*s.stride + len(s.mem) - s.top }

// Full reports whether the slab must be emptied before the next step.
func (s *Slab) Full() bool {
	return s.Used() > s.limit || s.top < s.floor() || len(s.annexes) > 0
}

// OnlyRecords reports whether Alloc has handed out nothing.
func (s *Slab) OnlyRecords() bool { return s.HoldsAtMost(0) }

// HoldsAtMost reports whether Alloc has handed out at most n bytes.
func (s *Slab) HoldsAtMost(n int) bool { return len(s.mem)-s.top <= n && len(s.annexes) == 0 }

// floor is where the records would end after one more step.
func (s *Slab) floor() int { return (s.records+s.step+1)*s.stride + unit }

// Err reports that the scope could not hold an annex. The job must stop, since the bytes came from the heap instead.
func (s *Slab) Err() error { return s.err }

// Extend adds zeroed records until there are n.
func (s *Slab) Extend(n int) {
	if n > s.records {
		s.zeroNext(n - s.records)
		s.records = n
	}
}

// zeroNext zeroes the room of the next n records.
func (s *Slab) zeroNext(n int) { clear(s.mem[s.records*s.stride : (s.records+n)*s.stride : s.top]) }

// Alloc returns room for n bytes, which are not zeroed.
func (s *Slab) Alloc(n int) Ref {
	n = (n + unit - 1) &^ (unit - 1)
	if s.top-n < s.floor() {
		return s.allocInAnnex(n)
	}
	s.top -= n
	return Ref(s.top / unit)
}

// Warm brings the next n bytes that Alloc will return into the cache. Clearing them is much faster than missing them one by one.
func (s *Slab) Warm(n int) { clear(s.mem[min(max(s.top-n, s.floor()), s.top):s.top]) }

func (s *Slab) allocInAnnex(n int) Ref {
	if len(s.annexes) == 0 || n > s.annexFree {
		start := len(s.mem)
		if k := len(s.annexes); k > 0 {
			start = s.annexes[k-1].end
		}
		size := max(n, minAnnex)
		bytes, err := s.annexScope.Alloc(s.purpose, size)
		if err != nil {
			s.err = err
			bytes = make([]byte, size)
		}
		s.annexes = append(s.annexes, annex{start, start + size, bytes})
		s.annexFree = size
	}
	last := s.annexes[len(s.annexes)-1]
	s.annexFree -= n
	return Ref((last.end - s.annexFree - n) / unit)
}

// Free gives back an allocation of n bytes if it has an annex to itself. Others stay until Reset.
func (s *Slab) Free(ref Ref, n int) {
	for i := range s.annexes {
		if a := &s.annexes[i]; n >= minAnnex && a.start == ref.Offset() {
			s.annexScope.Free(a.mem)
			a.mem = nil
		}
	}
}

// At returns the bytes from ref on. They reach at least to the end of its allocation.
func (s *Slab) At(ref Ref) []byte {
	if int(ref)*unit < len(s.mem) { // with Offset, this would not be inlined
		return s.mem[int(ref)*unit:]
	}
	return s.inAnnex(ref)
}

func (s *Slab) inAnnex(ref Ref) []byte {
	at := ref.Offset()
	i, exact := slices.BinarySearchFunc(s.annexes, at, func(a annex, at int) int { return a.start - at })
	if !exact {
		i--
	}
	return s.annexes[i].mem[at-s.annexes[i].start:]
}

// Scratch returns the slab's own memory, records first. While the slab is empty, the caller may use it for anything.
func (s *Slab) Scratch() []byte { return s.mem }

// Reset empties the slab.
func (s *Slab) Reset() {
	s.records, s.top = 0, len(s.mem)
	if len(s.annexes) == 0 {
		return
	}
	for _, a := range s.annexes {
		s.annexScope.Free(a.mem)
	}
	clear(s.annexes)
	s.annexes = s.annexes[:0]
}

// Close gives the memory back. It does nothing to a nil slab.
func (s *Slab) Close() {
	if s != nil {
		s.Reset()
		s.scope.Free(s.own)
		s.own, s.mem = nil, nil
	}
}

// A Field is the same place in every record of a slab.
type Field[T any] struct {
	first  unsafe.Pointer
	stride uintptr
}

// FieldOf returns the field at an offset in the records. T must hold no pointer.
func FieldOf[T any](s *Slab, offset int) Field[T] {
	return Field[T]{unsafe.Pointer(&s.mem[offset]), uintptr(s.stride)}
}

// At returns the field of a record, which must exist.
func (f Field[T]) At(record uint32) *T {
	return (*T)(unsafe.Add(f.first, uintptr(record)*f.stride))
}

// Array returns the field of a record as the first of n consecutive ones.
func (f Field[T]) Array(record uint32, n int) []T { return unsafe.Slice(f.At(record), n) }

// SizeOf returns the room that a T takes in a record.
func SizeOf[T any]() int {
	var field T
	return (int(unsafe.Sizeof(field)) + unit - 1) &^ (unit - 1)
}
