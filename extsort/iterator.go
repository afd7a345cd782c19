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
		for key, payload := range s.BorrowAll() {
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
				break
			}
		}
		s.err = s.sorter.Err()
	}
}

// Groups ends the input and yields each group of rows in order: its key, and a sequence of its rows' keys and payloads.
// All are copies. Check Err afterwards, since a failure also cuts the last group short.
//
// If by is nil, a group is the rows that have the same key. Otherwise by appends a row's group key to dst. That is
// usually the leading part of the sort key, whose rest then orders the rows within a group. Rows with equal sort keys
// are always in one group. Group keys that do not ascend are an error, so no group is ever yielded in two pieces.
//
// Rows stream from the merge, so a group may be far larger than memory. Its sequence can be ranged over only once, and only
// before the loop moves to the next group; any other use panics. Rows that the caller does not take are skipped.
func (s *Sorter) Groups(by func(dst, key, payload []byte) []byte) iter.Seq2[[]byte, iter.Seq2[[]byte, []byte]] {
	return func(yield func([]byte, iter.Seq2[[]byte, []byte]) bool) {
		var copier owned.Copier
		s.read(by, func(c *cursor[pair]) {
			c.groups(func(first pair, rows iter.Seq[pair]) bool {
				key := first.key
				if by != nil {
					key = c.groupKey
				}
				return yield(copier.Copy(key), func(yield func(key, payload []byte) bool) { rows(unpaired(yield)) })
			})
		})
	}
}

// Distinct ends the input and yields a copy of the first row of each group, as [Sorter.Groups] forms them. Check Err afterwards.
// If by is nil, Config.Unique gives the same result faster, since it drops repeats before they spill.
func (s *Sorter) Distinct(by func(dst, key, payload []byte) []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, payload []byte) bool) {
		s.read(by, func(c *cursor[pair]) { c.distinct(unpaired(yield)) })
	}
}

// A pair is a copy of a row.
type pair struct{ key, payload []byte }

func unpaired(yield func(key, payload []byte) bool) func(pair) bool {
	return func(p pair) bool { return yield(p.key, p.payload) }
}

func (s *Sorter) read(by func(dst, key, payload []byte) []byte, consume func(*cursor[pair])) {
	it := s.Iter()
	defer it.Close()
	var row pair
	c := cursor[pair]{rows: it.rows, decode: func() (*pair, error) {
		row = pair{it.Key(), it.Payload()}
		return &row, nil
	}}
	if by != nil {
		c.by = func(dst []byte, p pair) []byte { return by(dst, p.key, p.payload) }
	}
	consume(&c)
	s.err = c.err
}

// Err returns what ended All, BorrowAll, Groups or Distinct early, if anything but the caller did.
func (s *Sorter) Err() error { return s.err }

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
