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

// A Scope hands out memory up to a limit. Scopes form a tree: what a child holds is charged to its parent too,
// so no stage can take the process over the root's limit. A Scope is safe for concurrent use.
//
// The garbage collector does not see this memory: store no Go pointers in it, and do not touch it
// after Free or Close. Each allocation is a mapping of its own, so ask for few and large ones.
type Scope struct {
	name   string
	parent *Scope

	mu       *sync.Mutex // one for the whole tree
	budget   int64
	used     int64 // with what the children hold
	purposes map[string]int64
	regions  map[*byte]region
	children map[*Scope]struct{}
	closed   int // how often; a charge from before the last Close is void

	mark   int64 // see OnPassing
	atMark func()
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

// NewRoot returns a scope that never holds more than budget bytes. A process has one.
func NewRoot(budget int64) *Scope {
	return &Scope{mu: new(sync.Mutex), budget: budget, purposes: map[string]int64{}, regions: map[*byte]region{}}
}

// Child returns a scope that holds at most budget bytes, and no more than s has left. It sets nothing aside.
func (s *Scope) Child(name string, budget int64) *Scope {
	child := NewRoot(budget)
	child.name, child.parent, child.mu = name, s, s.mu
	return child
}

// Name returns the name that the scope was given as a child.
func (s *Scope) Name() string { return s.name }

// Alloc returns n zeroed bytes, aligned to a page, and charges them in whole pages. The purpose is
// a label for Uses and for errors.
func (s *Scope) Alloc(purpose string, n int) ([]byte, error) {
	if n < 0 || n > math.MaxInt-systemPage {
		return nil, fmt.Errorf("%w: %d bytes for %s", ErrBudget, n, purpose)
	}
	size := charge(n)
	if err := s.take(purpose, size); err != nil {
		return nil, err
	}
	mapping, err := mapMemory(wholePages(n))
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.add(purpose, -size)
		return nil, fmt.Errorf("the system refuses %s for %s: %w", FormatSize(size), purpose, err)
	}
	mapped.Count.Add(1)
	s.regions[&mapping[0]] = region{purpose, mapping, size}
	return mapping[:n:n], nil
}

// Shrink gives back all but the first n bytes of an allocation, and returns those. Use only that slice afterwards:
// fast copies read up to the capacity of a slice, and what was given back cannot be read.
func (s *Scope) Shrink(b []byte, n int) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	b = b[:n:n]
	r, keep := s.regions[unsafe.SliceData(b)], charge(n)
	if keep < r.charged {
		if from, to := wholePages(n), wholePages(int(r.charged)); from < to {
			discardMemory(r.mapping[from:to])
		}
		s.add(r.purpose, keep-r.charged)
		r.charged = keep
		s.regions[unsafe.SliceData(b)] = r
	}
	return b
}

// Free gives back the allocation that starts where b does. It ignores nil, and what Close has freed.
func (s *Scope) Free(b []byte) {
	s.mu.Lock()
	r, found := s.regions[unsafe.SliceData(b)]
	delete(s.regions, unsafe.SliceData(b))
	s.mu.Unlock()
	if found {
		unmapMemory(r.mapping)
		mapped.Count.Add(-1)
		s.giveBack(r.purpose, r.charged)
	}
}

// Charge accounts for n bytes held elsewhere, such as on the heap, until release is called.
// Calling release again does nothing.
func (s *Scope) Charge(purpose string, n int64) (release func(), err error) {
	n = max(n, 0) // it must not raise the budget
	if err := s.take(purpose, n); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	closed := s.closed
	return sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.closed == closed {
			s.add(purpose, -n)
		}
	}), nil
}

// SetBudget changes the most that the scope may hold. It is for the scope's parent to call, between phases.
func (s *Scope) SetBudget(budget int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.budget = budget
}

// Budget returns the most that the scope may hold.
func (s *Scope) Budget() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.budget
}

// Left returns the most that the next request may take.
func (s *Scope) Left() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.left()
}

func (s *Scope) left() int64 {
	left := s.budget - s.used
	if s.parent != nil {
		left = min(left, s.parent.left())
	}
	return left
}

// Used returns what the scope and its children hold now.
func (s *Scope) Used() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.used
}

// Uses lists what the scope holds now, in order of purpose.
func (s *Scope) Uses() []Use {
	s.mu.Lock()
	defer s.mu.Unlock()
	var uses []Use
	for _, purpose := range slices.Sorted(maps.Keys(s.purposes)) {
		if bytes := s.purposes[purpose]; bytes > 0 {
			uses = append(uses, Use{purpose, bytes})
		}
	}
	return uses
}

// Close frees the allocations and ends the charges of the scope and of its children. It may be used again afterwards.
func (s *Scope) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.close()
}

func (s *Scope) close() {
	for child := range s.children {
		child.close()
	}
	for _, r := range s.regions {
		unmapMemory(r.mapping)
	}
	mapped.Count.Add(-int64(len(s.regions)))
	clear(s.regions)
	for purpose, n := range s.purposes {
		s.add(purpose, -n)
	}
	s.closed++
}

// OnPassing has each request that leaves a root with more than n bytes wait for a call of do. Call it before any request.
func (s *Scope) OnPassing(n int64, do func()) { s.mark, s.atMark = n, do }

func (s *Scope) take(purpose string, n int64) error {
	root := s
	for root.parent != nil {
		root = root.parent
	}
	s.mu.Lock()
	left := s.left()
	if n <= left {
		s.add(purpose, n)
	}
	passed := root.atMark != nil && root.used > root.mark
	s.mu.Unlock()
	if n > left {
		return fmt.Errorf("%w: %s for %s, with %s left", ErrBudget, FormatSize(n), purpose, FormatSize(max(left, 0)))
	}
	if passed {
		root.atMark()
	}
	return nil
}

func (s *Scope) giveBack(purpose string, n int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.add(purpose, -n)
}

func (s *Scope) add(purpose string, n int64) {
	for ; s != nil; s = s.parent {
		s.used += n
		s.purposes[purpose] += n
		s.parent.track(s)
	}
}

// track lists a child for as long as it holds memory, so that short-lived ones do not pile up. s may be nil.
func (s *Scope) track(child *Scope) {
	switch {
	case s == nil:
	case child.used == 0:
		delete(s.children, child)
	case s.children == nil:
		s.children = map[*Scope]struct{}{child: {}}
	default:
		s.children[child] = struct{}{}
	}
}

// systemPage is a variable for tests.
var systemPage = os.Getpagesize()

func wholePages(n int) int { return roundUp(n, systemPage) }

// charge returns what an allocation counts as. Needs allow for no larger page than PageSize.
func charge(n int) int64 { return int64(roundUp(n, min(systemPage, PageSize))) }

func roundUp(n, unit int) int { return (max(n, 1) + unit - 1) / unit * unit }

// View returns b as a slice of T, which must hold no pointers. b must be aligned for T.
func View[T any](b []byte) []T {
	var element T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/int(unsafe.Sizeof(element)))
}

// Bytes undoes View.
func Bytes[T any](elements []T) []byte {
	var element T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(elements))), len(elements)*int(unsafe.Sizeof(element)))
}
