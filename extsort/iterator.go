package extsort

import (
	"iter"
	"slices"

	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/owned"
)

// All ends the input and yields a copy of each key and payload, in order. Check Err afterwards.
// Short copies share an allocation of 512 bytes with their neighbours.
func (s *Sorter) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, payload []byte) bool) {
		var copier owned.Copier
		for key, payload := range s.sorter.All() {
			if !yield(copier.Copy(key), copier.Copy(payload)) {
				return
			}
		}
	}
}

// BorrowAll is All without the copies. A key and its payload are valid only until the next row, the end of
// the loop or Close, and must not be changed.
func (s *Sorter) BorrowAll() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, payload []byte) bool) {
		for key, payload := range s.sorter.All() {
			if !yield(slices.Clip(key), slices.Clip(payload)) {
				return
			}
		}
	}
}

// Err returns what ended All or BorrowAll early, if anything but the caller did.
func (s *Sorter) Err() error { return s.sorter.Err() }

// An Iterator pulls the result row by row, while the workers merge ahead of it. It serves one goroutine.
type Iterator struct {
	rows   *mergesort.Iterator
	copier owned.Copier
}

// Iter ends the input and returns an iterator that stands before the first row.
func (s *Sorter) Iter() *Iterator { return &Iterator{rows: s.sorter.Iter()} }

// Next moves to the next row, and reports whether there is one. Check Err when there is not.
func (it *Iterator) Next() bool { return it.rows.Next() }

// Key returns a copy of the current key, or nil if there is no row.
func (it *Iterator) Key() []byte { return it.copier.Copy(it.rows.Key()) }

// Payload returns a copy of the current payload, or nil if there is no row.
func (it *Iterator) Payload() []byte { return it.copier.Copy(it.rows.Payload()) }

// BorrowKey is Key without the copy. The bytes are valid only until Next or Close, and must not be changed.
func (it *Iterator) BorrowKey() []byte { return slices.Clip(it.rows.Key()) }

// BorrowPayload is Payload without the copy. The bytes are valid only until Next or Close, and must not be changed.
func (it *Iterator) BorrowPayload() []byte { return slices.Clip(it.rows.Payload()) }

// Err returns what stopped Next, or nil at the end of the result.
func (it *Iterator) Err() error { return it.rows.Err() }

// Close stops the merge. Closing the sorter does that too.
func (it *Iterator) Close() { it.rows.Close() }
