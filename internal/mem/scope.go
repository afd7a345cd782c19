package mem

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"sync"
	"unsafe"

	"github.com/xsort/xsort/internal/mapped"
)

// ErrBudget is wrapped by the error of a request that the budget cannot hold.
var ErrBudget = errors.New("over the memory budget")

// A Scope hands out memory from a fixed budget. It is safe for concurrent use.
//
// The garbage collector does not see this memory: store no Go pointers in it, and do not touch it
// after Free or Close. Each allocation is a mapping of its own, so ask for few and large ones.
type Scope struct {
	mu       sync.Mutex
	budget   int64
	used     int64
	purposes map[string]int64
	regions  map[*byte]region
}

type region struct {
	purpose string
	mapping []byte
	charged int64
}

// A Use is the memory charged to one purpose.
type Use struct {
	Purpose string
	Bytes   int64
}

// NewRoot returns an arena that never holds more than budget bytes.
func NewRoot(budget int64) *Scope {
	return &Scope{budget: budget, purposes: map[string]int64{}, regions: map[*byte]region{}}
}

// Alloc returns n zeroed bytes, aligned to a page, and charges them in whole pages. The purpose is
// a label for Uses and for errors.
func (a *Scope) Alloc(purpose string, n int) ([]byte, error) {
	if n < 0 || n > math.MaxInt-os.Getpagesize() {
		return nil, fmt.Errorf("%w: %d bytes for %s", ErrBudget, n, purpose)
	}
	size := wholePages(n)
	if err := a.take(purpose, size); err != nil {
		return nil, err
	}
	mapping, err := mapMemory(int(size))
	a.mu.Lock()
	defer a.mu.Unlock()
	if err != nil {
		a.add(purpose, -size)
		return nil, fmt.Errorf("the system refuses %s for %s: %w", FormatSize(size), purpose, err)
	}
	mapped.Count.Add(1)
	a.regions[&mapping[0]] = region{purpose, mapping, size}
	return mapping[:n:n], nil
}

// Shrink gives back all but the first n bytes of an allocation, and returns those.
func (a *Scope) Shrink(b []byte, n int) []byte {
	a.mu.Lock()
	defer a.mu.Unlock()
	b = b[:n:n]
	r, keep := a.regions[unsafe.SliceData(b)], wholePages(n)
	if keep < r.charged {
		discardMemory(r.mapping[keep:r.charged])
		a.add(r.purpose, keep-r.charged)
		r.charged = keep
		a.regions[unsafe.SliceData(b)] = r
	}
	return b
}

// Free gives back the allocation that starts where b does. It ignores nil, and what Close has freed.
func (a *Scope) Free(b []byte) {
	a.mu.Lock()
	r, found := a.regions[unsafe.SliceData(b)]
	delete(a.regions, unsafe.SliceData(b))
	a.mu.Unlock()
	if found {
		unmapMemory(r.mapping)
		mapped.Count.Add(-1)
		a.giveBack(r.purpose, r.charged)
	}
}

// Charge accounts for n bytes held elsewhere, such as on the heap, until release is called.
// Calling release again does nothing.
func (a *Scope) Charge(purpose string, n int64) (release func(), err error) {
	n = max(n, 0) // it must not raise the budget
	if err := a.take(purpose, n); err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() { a.giveBack(purpose, n) }), nil
}

// Grant raises the budget by n bytes.
func (a *Scope) Grant(n int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.budget += n
}

// Budget returns the most that the arena may hold.
func (a *Scope) Budget() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.budget
}

// Left returns the part of the budget that is neither allocated nor charged.
func (a *Scope) Left() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.budget - a.used
}

// Uses lists what the arena holds now, in order of purpose.
func (a *Scope) Uses() []Use {
	a.mu.Lock()
	defer a.mu.Unlock()
	var uses []Use
	for _, purpose := range slices.Sorted(maps.Keys(a.purposes)) {
		if bytes := a.purposes[purpose]; bytes > 0 {
			uses = append(uses, Use{purpose, bytes})
		}
	}
	return uses
}

// Close frees every allocation. Charges stay until they are released.
func (a *Scope) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, r := range a.regions {
		unmapMemory(r.mapping)
		a.add(r.purpose, -r.charged)
	}
	mapped.Count.Add(-int64(len(a.regions)))
	clear(a.regions)
}

func (a *Scope) take(purpose string, n int64) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if left := a.budget - a.used; n > left {
		return fmt.Errorf("%w: %s for %s, with %s left", ErrBudget, FormatSize(n), purpose, FormatSize(left))
	}
	a.add(purpose, n)
	return nil
}

func (a *Scope) giveBack(purpose string, n int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.add(purpose, -n)
}

func (a *Scope) add(purpose string, n int64) {
	a.used += n
	a.purposes[purpose] += n
}

func wholePages(n int) int64 {
	page := int64(os.Getpagesize())
	return (max(int64(n), 1) + page - 1) / page * page
}

// View returns b as a slice of T, which must hold no pointers. b must be aligned for T.
func View[T any](b []byte) []T {
	var element T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/int(unsafe.Sizeof(element)))
}
