package join

import (
	"bytes"
	"cmp"
	"unsafe"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/swar"
)

// A sweeper finds matches in the key sort, where each key's lookup rows, by their start, lie among the
// questions, by their point. It keeps the lookup rows that have begun, and drops each when a point is past its limit.
// A question so costs the matches that it gives plus the lookup rows that it drops.
//
// The open rows are paged, since they may be more than memory holds.
type sweeper struct {
	rule
	results *mergesort.Builder
	err     error

	open   *pager // of openRow: a heap under pickFirst, and else in any order
	count  int64
	log    *pager // of their payloads
	logEnd int64
	buf    []byte // for a payload that crosses a page
	key    [2 * placeSize]byte
}

type openRow struct {
	place   uint64 // in the lookup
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

func newSweeper(env *job.Env, r rule, mem []byte) *sweeper {
	half := len(mem) / 2 &^ (pageSize - 1)
	return &sweeper{rule: r, open: newPager(env, mem[:half]), log: newPager(env, mem[half:])}
}

func (s *sweeper) close() {
	s.open.file.close()
	s.log.file.close()
}

func (s *sweeper) failure() error { return cmp.Or(s.err, s.open.err, s.log.err) }

// sweep takes rows from to to-1 of a range. The key that it ends on stays open.
func (s *sweeper) sweep(r *mergesort.Range, from, to int) {
	var group []byte
	for i := from; i < to; i++ {
		key, rest := cutField(r.Key(i))
		if i > from && !bytes.Equal(key, group) {
			s.endKey()
		}
		group = key
		switch last := len(rest) - 1; {
		case rest[last] == rowTag && s.count > 0:
			s.probe(r.Payload(i), rest[:last])
		case rest[last] == lookupTag:
			s.begin(r.Payload(i), s.count > 0 && s.ranges == asOf && r.Same(i))
		case rest[last] == inertTag:
			_, ticket := cutField(r.Payload(i)[placeSize:])
			s.leftover(placeOf(r.Payload(i)), ticket)
		}
	}
}

func (s *sweeper) row(i int64) openRow {
	return mem.View[openRow](s.open.page(openOffset(i), false))[0]
}

func (s *sweeper) setRow(i int64, row openRow) {
	mem.View[openRow](s.open.page(openOffset(i), true))[0] = row
}

// read returns the limit and the ticket of an open row, until the next call.
func (s *sweeper) read(row openRow) (limit, ticket []byte) {
	if payload := s.log.read(row.at, int(row.size), &s.buf); s.open.err == nil && s.log.err == nil {
		return cutField(payload)
	}
	return nil, []byte{0}
}

// begin takes a lookup row. sameStart says that the one before it has the same key and start.
func (s *sweeper) begin(payload []byte, sameStart bool) {
	place, payload := placeOf(payload), payload[placeSize:]
	limit, ticket := cutField(payload)
	row := openRow{place: place, limit: swar.Load(limit), size: int32(len(payload))}
	if s.count > 0 && (s.ranges == asOf || s.pick == pickFirst) {
		switch top := s.row(0); {
		case s.ranges == asOf && sameStart && top.place > place,
			s.ranges == noRanges && top.place < place,
			s.ranges == between && top.place < place && top.limit > row.limit:
			s.leftover(place, ticket) // top will always be taken before it
			return
		case s.ranges != between:
			s.endKey()
		}
	}
	row.at = s.logEnd
	s.log.write(row.at, payload)
	s.logEnd += int64(len(payload))
	at := s.count
	for s.count++; s.pick == pickFirst && at > 0; at = (at - 1) / heapWidth {
		parent := s.row((at - 1) / heapWidth)
		if parent.place < place {
			break
		}
		s.setRow(at, parent)
	}
	s.setRow(at, row)
}

// covers reports whether an open row's limit is past a point.
func (s *sweeper) covers(row openRow, point []byte) bool {
	if prefix := swar.Load(point); prefix != row.limit {
		return prefix < row.limit
	}
	if len(point) < 8 { // no key is a prefix of another, so it equals the limit
		return false
	}
	limit, _ := s.read(row)
	return bytes.Compare(point, limit) < 0
}

// probe takes a question, and adds its matches to the results.
func (s *sweeper) probe(place, point []byte) {
	var first, end int64
	if s.pick == pickFirst {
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
	key := s.key[:placeSize]
	if copy(key, place); end-first > 1 {
		key = s.key[:]
	}
	for i := first; i < end && s.err == nil; i++ {
		row := s.row(i)
		_, ticket := s.read(row)
		putPlace(s.key[placeSize:], row.place)
		s.err = s.results.Add(key, ticket)
		if s.full && !row.written {
			row.written = true
			s.setRow(i, row)
		}
	}
}

// keepCovering finds as many open rows that cover a point as the rule needs, looking from the end, and drops the
// others that it passes. It returns the place of the first; the rest follow it.
func (s *sweeper) keepCovering(point []byte) (first int64) {
	if s.pick != pickAll {
		wanted := 1
		if s.pick == pickOnly {
			wanted = 2
		}
		for first = s.count; first > 0 && wanted > 0; {
			if first--; s.covers(s.row(first), point) {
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
		children := mem.View[openRow](s.open.page(openOffset(first), false))[:min(heapWidth, s.count-first)]
		child, least := first, children[0]
		for i := range children {
			if children[i].place < least.place {
				child, least = first+int64(i), children[i]
			}
		}
		if row.place < least.place {
			break
		}
		s.setRow(at, least)
		at = child
	}
	s.setRow(at, row)
}

// endKey drops all open rows.
func (s *sweeper) endKey() {
	for i := int64(0); s.full && i < s.count; i++ {
		s.drop(s.row(i))
	}
	s.count, s.logEnd = 0, 0
}

func (s *sweeper) drop(row openRow) {
	if s.full && !row.written {
		_, ticket := s.read(row)
		s.leftover(row.place, ticket)
	}
}

// leftover adds a lookup row that no row took to the results, if they are wanted, behind all others.
func (s *sweeper) leftover(place uint64, ticket []byte) {
	if s.full && s.err == nil {
		putPlace(s.key[:], lastPlace)
		putPlace(s.key[placeSize:], place)
		s.err = s.results.Add(s.key[:], ticket)
	}
}
