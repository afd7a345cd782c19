package extsort

import (
	"slices"

	"github.com/xsort/xsort/internal/mergesort"
)

// Merge ends the input, and calls consume with each range of the result, from several goroutines
// at once. It stops at the first error in the result's order. All builders must be closed.
// To write the ranges in order, consume calls [Range.Wait] first.
func (s *Sorter) Merge(consume func(*Range) error) error {
	return s.sorter.Merge(func(r *mergesort.Range) error { return consume(&Range{r}) })
}

// A Range is a stretch of the sorted result, about a MiB at most unless it is one long row, and
// never empty. Rows with equal keys may lie in neighbouring ranges.
//
// A range and its rows are borrowed: they are valid until the function that received the range returns, and must not be changed.
type Range struct{ rows *mergesort.Range }

// Len returns the number of rows.
func (r *Range) Len() int { return r.rows.Len() }

// Key returns the key of row i.
func (r *Range) Key(i int) []byte { return slices.Clip(r.rows.Key(i)) }

// Payload returns the payload of row i.
func (r *Range) Payload(i int) []byte { return slices.Clip(r.rows.Payload(i)) }

// Rows fills keys and payloads with the rows that start at from, and returns how many: as many as are left
// and fit in both lists. Either list may be empty, and is then left out.
func (r *Range) Rows(from int, keys, payloads [][]byte) int {
	n := 0
	if len(keys) > 0 || len(payloads) > 0 {
		n = max(0, r.Len()-from)
	}
	for _, list := range [...][][]byte{keys, payloads} {
		if len(list) > 0 {
			n = min(n, len(list))
		}
	}
	for i := range min(n, len(keys)) {
		keys[i] = r.Key(from + i)
	}
	for i := range min(n, len(payloads)) {
		payloads[i] = r.Payload(from + i)
	}
	return n
}

// Same reports whether row i has the key of the row before it, which for row 0 is in the range before.
func (r *Range) Same(i int) bool { return r.rows.Same(i) }

// Prev returns the last key before the range, unless the range is the first.
func (r *Range) Prev() (key []byte, ok bool) {
	key, ok = r.rows.Prev()
	return slices.Clip(key), ok
}

// Worker returns a number below Plan.Workers that no other range in progress has.
func (r *Range) Worker() int { return r.rows.Worker() }

// Wait blocks until all earlier ranges are done. From then until the function that received the
// range returns, no other gets past Wait, so it may write output. An error means that the merge has failed: return it.
func (r *Range) Wait() error { return r.rows.Wait() }
