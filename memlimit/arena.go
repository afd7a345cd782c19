package memlimit

import "github.com/xsort/xsort/internal/mem"

// ErrBudget is wrapped by the error of a request that the budget cannot hold.
var ErrBudget = mem.ErrBudget

// An Arena hands out memory from a fixed budget. It is safe for concurrent use.
//
// The garbage collector does not see this memory: store no Go pointers in it, and do not touch it
// after Free or Close. Each allocation is a mapping of its own, so ask for few and large ones.
type Arena struct{ scope *mem.Scope }

// NewArena returns an arena that never holds more than budget bytes.
func NewArena(budget int64) *Arena { return &Arena{mem.NewRoot(budget)} }

// Alloc returns n zeroed bytes, aligned to a page, and charges them in whole pages. The purpose is a label for errors.
func (a *Arena) Alloc(purpose string, n int) ([]byte, error) { return a.scope.Alloc(purpose, n) }

// Free gives back the allocation that starts where b does. It ignores nil, and what Close has freed.
func (a *Arena) Free(b []byte) { a.scope.Free(b) }

// Charge accounts for n bytes held elsewhere, such as on the heap, until release is called.
// Calling release again does nothing.
func (a *Arena) Charge(purpose string, n int64) (release func(), err error) {
	return a.scope.Charge(purpose, n)
}

// Left returns the part of the budget that is neither allocated nor charged.
func (a *Arena) Left() int64 { return a.scope.Left() }

// Close frees every allocation.
func (a *Arena) Close() { a.scope.Close() }

// View returns b as a slice of T, which must hold no pointers. b must be aligned for T.
func View[T any](b []byte) []T { return mem.View[T](b) }
