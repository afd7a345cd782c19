package grace

import (
	"cmp"
	"encoding/binary"
	"math"

	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/op/join/index"
	"github.com/xsort/xsort/internal/op/join/record"
	"github.com/xsort/xsort/internal/spool"
)

// A resultSort puts matches in the order of their probes, and then the leftovers in theirs.
type resultSort struct {
	*mergesort.Sorter
	key [2 * numberSize]byte
}

// soleMatch stands for the ordinal of a match that is its probe's only one, and so needs none.
const soleMatch = math.MaxUint64

func (s *resultSort) add(probe, ordinal uint64, ticket []byte) error {
	key := appendNumber(s.key[:0], probe)
	if ordinal != soleMatch {
		key = appendNumber(key, ordinal)
	}
	return s.Add(key, ticket)
}

// spoolResults turns the result sort into spools of matches, and leftovers.
func (f *sortMergeFallback) spoolResults(leftovers *spool.Writer) error {
	r := &resultReader{Iterator: f.results.Iter(), blobs: &f.blobs, long: f.long, full: f.grace.rule.Full}
	defer r.Close()
	r.advance()
	var probe uint64
	for _, partition := range f.unfitted {
		for _, w := range f.grace.workers {
			matches := w.matches[partition].NewWriter(f.codec, f.block[:f.grace.blockSize])
			for range w.probes[partition].Len() {
				if err := r.copyMatches(&matches, probe); err != nil {
					return err
				}
				probe++
			}
			if err := matches.Flush(); err != nil {
				return err
			}
		}
	}
	for r.probe == leftoverNumber {
		rec, err := f.blobs.redeem(r.Payload(), f.long)
		if err != nil {
			return err
		}
		leftovers.Add(nil, rec)
		r.advance()
	}
	return r.Err()
}

// A resultReader stands on one row of the result sort.
type resultReader struct {
	*mergesort.Iterator
	probe uint64 // the number that its key starts with, or one above leftoverNumber at the end
	blobs *blobStore
	long  []byte
	full  bool
}

func (r *resultReader) advance() {
	r.probe = leftoverNumber + 1
	if r.Next() {
		r.probe = numberAt(r.Key())
	}
}

func (r *resultReader) copyMatches(w *spool.Writer, probe uint64) error {
	matches := index.None
	for r.probe == probe && w.Err() == nil {
		text, err := r.blobs.redeem(r.Payload(), r.long)
		if err != nil {
			return err
		}
		if r.full {
			text = record.Decode(text).Text
		}
		matches = index.One
		if len(r.Key()) > numberSize {
			matches = index.Several
		}
		addMatch(w, matches, text)
		r.advance()
	}
	if matches != index.One {
		addMatch(w, index.None, nil)
	}
	return cmp.Or(w.Err(), r.Err())
}

// A blobStore keeps long values out of the sorts, which would need room for several at once. What goes through
// them is a ticket: the value's length<<1 as a uvarint, and then the value, or with the low bit set its offset.
type blobStore struct {
	spool.Blobs
	codec  *spool.Codec
	ticket []byte
}

const (
	// longestInline is well within a block of the smallest sort.
	longestInline = 4 << 10
	maxTicket     = longestInline + binary.MaxVarintLen64
)

// ticketFor returns a ticket that lasts until the next call.
func (s *blobStore) ticketFor(value []byte) ([]byte, error) {
	if len(value) <= longestInline {
		s.ticket = binary.AppendUvarint(s.ticket[:0], uint64(len(value))<<1)
		s.ticket = append(s.ticket, value...)
		return s.ticket, nil
	}
	offset, err := s.Put(s.codec, value)
	s.ticket = binary.AppendUvarint(s.ticket[:0], uint64(len(value))<<1|1)
	s.ticket = binary.AppendUvarint(s.ticket, uint64(offset))
	return s.ticket, err
}

// redeem returns what a ticket stands for. If that is long it is read into buf.
func (s *blobStore) redeem(ticket, buf []byte) ([]byte, error) {
	head, n := binary.Uvarint(ticket)
	if head&1 == 0 {
		return ticket[n:], nil
	}
	offset, _ := binary.Uvarint(ticket[n:])
	value := buf[:head>>1]
	return value, s.Get(s.codec, int64(offset), value)
}
