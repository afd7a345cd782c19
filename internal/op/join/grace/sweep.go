package grace

import (
	"bytes"
	"cmp"
	"unsafe"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/op/join/index"
	"github.com/xsort/xsort/internal/op/join/record"
	"github.com/xsort/xsort/internal/spool"
	"github.com/xsort/xsort/internal/swar"
)

// A sweeper finds matches in the key sort, where each key's lookup rows, by their start, lie among its probes,
// by their point. It keeps the lookup rows that have begun, and drops each when a point is past its limit.
// So a probe costs the matches that it gives plus the lookup rows that it drops.
//
// The open rows are paged, since they may be more than memory holds.
type sweeper struct {
	index.Rule
	results *resultSort
	err     error

	open   *spool.Array // of openRow: a heap by ordinal under index.PickFirst, and else in any order
	count  int64
	log    *spool.Array // of their limits and tickets
	logEnd int64
	buf    []byte // for one of those that crosses a page
}

type openRow struct {
	ordinal uint64
	limit   uint64 // its first word
	at      int64  // in the log
	size    int32
	written bool
}

const (
	openRowSize = int64(unsafe.Sizeof(openRow{}))
	// heapWidth is how many children a row has in the heap. They share a page, and few levels make few page faults.
	heapWidth = 64
)

// openOffset returns where open row i is, so that the children of a row start at a multiple of heapWidth.
func openOffset(i int64) int64 { return (i + heapWidth - 1) * openRowSize }

func newSweeper(r index.Rule, results *resultSort, codec *spool.Codec, cache, buf []byte) *sweeper {
	half := len(cache) / 2 &^ (spool.PageSize - 1)
	return &sweeper{Rule: r, results: results, open: spool.NewArray(codec, cache[:half]), log: spool.NewArray(codec, cache[half:]), buf: buf}
}

func (s *sweeper) close() {
	s.open.Close()
	s.log.Close()
}

func (s *sweeper) failure() error { return cmp.Or(s.err, s.open.Err(), s.log.Err()) }

// sweepRange takes a range of the key sort, in its turn. The key that it ends on stays open.
func (s *sweeper) sweepRange(r *mergesort.Range) error {
	if err := r.Wait(); err != nil {
		return err
	}
	var previous []byte
	if last, ok := r.Prev(); ok {
		previous, _ = record.CutField(last)
	}
	for i := range r.Len() {
		key, rest := record.CutField(r.Key(i))
		if !bytes.Equal(key, previous) {
			s.endKey()
		}
		previous = key
		value, tag := rest[:len(rest)-1], rest[len(rest)-1]
		if tag == lookupTag {
			s.begin(numberAt(value[len(value)-numberSize:]), r.Payload(i))
		} else if s.count > 0 {
			s.probe(numberAt(r.Payload(i)), value)
		}
	}
	return s.failure()
}

func (s *sweeper) row(i int64) openRow { return mem.View[openRow](s.open.View(openOffset(i)))[0] }

func (s *sweeper) setRow(i int64, row openRow) {
	mem.View[openRow](s.open.Edit(openOffset(i)))[0] = row
}

// read returns the limit and the ticket of an open row, until the next call. After a failure they are empty.
func (s *sweeper) read(row openRow) (limit, ticket []byte) {
	payload := s.log.Load(row.at, int(row.size), s.buf)
	if s.open.Err() != nil || s.log.Err() != nil {
		return nil, nil
	}
	return record.CutField(payload)
}

// begin takes a lookup row. Those with equal starts come in lookup order.
func (s *sweeper) begin(ordinal uint64, payload []byte) {
	limit, ticket := record.CutField(payload)
	row := openRow{ordinal: ordinal, limit: swar.Load(limit), size: int32(len(payload))}
	if s.Ranges == index.AsOf {
		s.endKey() // the new row hides the one before it
	} else if s.Pick == index.PickFirst && s.count > 0 && s.hides(s.row(0), row) {
		s.leftover(ordinal, ticket)
		return
	}
	row.at = s.logEnd
	s.log.Store(row.at, payload)
	s.logEnd += int64(len(payload))
	at := s.count
	s.count++
	for ; s.Pick == index.PickFirst && at > 0; at = (at - 1) / heapWidth {
		parent := s.row((at - 1) / heapWidth)
		if parent.ordinal < ordinal {
			break
		}
		s.setRow(at, parent)
	}
	s.setRow(at, row)
}

// hides reports whether an open row will always be taken before one that begins now.
func (s *sweeper) hides(open, row openRow) bool {
	return open.ordinal < row.ordinal && (s.Ranges == index.NoRanges || open.limit > row.limit)
}

// covers reports whether an open row's limit is past a point.
func (s *sweeper) covers(row openRow, point []byte) bool {
	if s.Ranges != index.Between {
		return true
	}
	if word := swar.Load(point); word != row.limit {
		return word < row.limit
	}
	const wordSize = 8
	if len(point) < wordSize { // no key is a prefix of another, so it equals the limit
		return false
	}
	limit, _ := s.read(row)
	return bytes.Compare(point, limit) < 0
}

// probe adds the matches of a probe to the results.
func (s *sweeper) probe(number uint64, point []byte) {
	var first, end int64
	if s.Pick == index.PickFirst {
		for s.count > 0 && !s.covers(s.row(0), point) {
			s.popEarliest()
		}
		end = min(s.count, 1)
	} else {
		first = s.keepCovering(point)
		end = s.count
	}
	if s.count == 0 {
		s.logEnd = 0
	}
	for i := first; i < end && s.err == nil; i++ {
		row := s.row(i)
		_, ticket := s.read(row)
		if end-first == 1 {
			s.err = s.results.add(number, soleMatch, ticket)
		} else {
			s.err = s.results.add(number, row.ordinal, ticket)
		}
		if s.Full && !row.written {
			row.written = true
			s.setRow(i, row)
		}
	}
}

// keepCovering finds as many open rows that cover a point as the rule needs, looking from the end, and drops the
// others that it passes. It returns the place of the first; the rest follow it.
func (s *sweeper) keepCovering(point []byte) (first int64) {
	if s.Pick != index.PickAll {
		wanted := 1
		if s.Pick == index.PickOnly {
			wanted = 2
		}
		for first = s.count; first > 0 && wanted > 0; {
			first--
			if s.covers(s.row(first), point) {
				wanted--
			}
		}
	}
	kept := first
	for i := first; i < s.count; i++ {
		row := s.row(i)
		if !s.covers(row, point) {
			s.drop(row)
			continue
		}
		if kept != i {
			s.setRow(kept, row)
		}
		kept++
	}
	s.count = kept
	return first
}

func (s *sweeper) popEarliest() {
	s.drop(s.row(0))
	s.count--
	row, at := s.row(s.count), int64(0)
	for first := int64(1); first < s.count; first = heapWidth*at + 1 {
		children := mem.View[openRow](s.open.View(openOffset(first)))[:min(heapWidth, s.count-first)]
		child, least := first, children[0]
		for i := range children {
			if children[i].ordinal < least.ordinal {
				child, least = first+int64(i), children[i]
			}
		}
		if row.ordinal < least.ordinal {
			break
		}
		s.setRow(at, least)
		at = child
	}
	s.setRow(at, row)
}

// endKey drops all open rows.
func (s *sweeper) endKey() {
	for i := int64(0); s.Full && i < s.count; i++ {
		s.drop(s.row(i))
	}
	s.count, s.logEnd = 0, 0
}

func (s *sweeper) drop(row openRow) {
	if s.Full && !row.written {
		_, ticket := s.read(row)
		s.leftover(row.ordinal, ticket)
	}
}

// leftover adds a lookup row that no row took to the results, if such rows are wanted.
func (s *sweeper) leftover(ordinal uint64, ticket []byte) {
	if s.Full && s.err == nil {
		s.err = s.results.add(leftoverNumber, ordinal, ticket)
	}
}
