package join

import (
	"cmp"
	"encoding/binary"
	"math"

	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/spool"
)

// A sortMergeFallback finds the matches of the partitions that do not fit an index. It sorts their lookup rows together
// with the probes, sweeps that for the matches, and sorts those back into the order of the probes. Under --full the second
// sort also puts the lookup rows that no row took, from all partitions, in their order.
//
//	key sort     key, start, lookupTag, ordinal          ->  limit, ticket
//	             key, point, probeTag, number of probe   ->  nothing
//	result sort  number of probe, [ordinal of the match] ->  ticket   (the ordinal only if there are several)
//	             leftoverNumber, ordinal                 ->  ticket
//
// A ticket stands for a lookup row's text, or under --full for its whole record. One goroutine feeds and reads the
// sorts, which do their own work on all workers.
type sortMergeFallback struct {
	grace    *graceJoin
	oversize []int
	scope    *mem.Scope
	codec    *spool.Codec
	block    []byte
	blobs    blobStore
	longest  int // of the items in the spools

	keys, results *mergesort.Sorter
}

const (
	lookupTag = iota // below any point, so that an open start comes first
	probeTag
)

// Ordinals and the numbers of probes take seven bytes in a key, which is what a sort keeps in its entries.
const (
	numberSize     = 7
	leftoverNumber = 1<<(8*numberSize) - 1
)

func appendNumber(dst []byte, n uint64) []byte {
	var word [8]byte
	binary.BigEndian.PutUint64(word[:], n)
	return append(dst, word[8-numberSize:]...)
}

func numberAt(b []byte) uint64 {
	var word [8]byte
	copy(word[8-numberSize:], b[:numberSize])
	return binary.BigEndian.Uint64(word[:])
}

// The fallback's own memory, besides the sorts and its long rows.
const (
	// leastSweepCache holds the open ranges of a thousand rows or so.
	leastSweepCache = 128 << 10
	// fallbackBuffers is a block, and the short part of an item in three forms, each rounded up to pages.
	fallbackBuffers = 4 * (spool.MaxBlock + mem.PageSize)
)

// fallbackNeed declares the memory of the fallback. It holds four long rows while it feeds the key sort: a record, its
// key and limit, and the sort's copy. While it sweeps, it holds one beside those of the merge.
func fallbackNeed(sorts mergesort.Config) mem.Need {
	const feedingRows = 4
	adding, merging := sorts.RunNeed(""), sorts.MergeNeed("")
	keySort, resultSort := max(adding.Least, merging.Least), adding.Least
	return mem.Need{Least: keySort + resultSort + leastSweepCache + fallbackBuffers, LongRows: max(merging.LongRows+1, feedingRows)}
}

func (g *graceJoin) sortAndMerge(p probed, memory int64, leftovers *spool.Writer) (err error) {
	f := &sortMergeFallback{grace: g, oversize: p.oversize, codec: g.workers[0].codec, block: make([]byte, spool.MaxBlock)}
	f.scope, f.blobs.codec = g.env.Memory.Child("sorts", memory), f.codec
	defer f.scope.Close()
	defer f.blobs.Close()
	var size int64
	for partition := range g.empty {
		f.longest = max(f.longest, g.measure(partition).longest)
	}
	for _, partition := range p.oversize {
		s := g.measure(partition)
		size += s.recordBytes + s.probeBytes + s.probes*numberSize
	}

	// What the long rows and the least of each part leave is shared out: most to the key sort, whose rows are longer.
	sorts := g.env.SortConfig(0)
	spare := max(memory-fallbackNeed(sorts).On(1, f.longest), 0)
	results := sorts.RunNeed("").Least + spare*3/8
	cache := leastSweepCache + spare/16
	withRow := func(memory int64, rows int) int64 { return memory - fallbackBuffers - int64(rows*f.longest) }
	if len(p.oversize) == 0 {
		results = withRow(memory, 1)
	}
	if f.results, err = f.newSorter(results, withRow(memory, 1), size); err != nil {
		return err
	}
	defer f.results.Close()
	if err := f.addLeftovers(p.leftovers); err != nil {
		return err
	}
	if len(p.oversize) > 0 {
		keys := memory - results - cache
		if f.keys, err = f.newSorter(withRow(keys, 2), withRow(keys, 1), size); err != nil {
			return err
		}
		defer f.keys.Close()
		if err := f.fillKeySort(leftovers != nil); err != nil {
			return err
		}
		if err := f.sweep(cache, leftovers != nil); err != nil {
			return err
		}
		f.keys.Close()
	}
	return f.spoolResults(leftovers)
}

// newSorter starts a sort with as many workers as its memory is good for.
func (f *sortMergeFallback) newSorter(adding, merging, inputSize int64) (*mergesort.Sorter, error) {
	env := f.grace.env
	config := env.SortConfig(adding)
	config.Scope, config.MergeMemory, config.InputSize = f.scope, merging, inputSize
	workers := func(need mem.Need, memory int64) int {
		return int(max(1, min(1+(memory-need.On(1, f.longest))/need.PerWorker, int64(len(f.grace.workers)))))
	}
	config.Workers, config.MergeWorkers = workers(config.RunNeed(""), adding), workers(config.MergeNeed(""), merging)
	return mergesort.New(env.Context, config)
}

// withLong calls use with a buffer that holds any item, and whatever the fallback makes of one.
func (f *sortMergeFallback) withLong(use func(long []byte) error) error {
	long, err := f.scope.Alloc("long rows", f.longest+recordFrame+maxTicket)
	if err != nil {
		return err
	}
	defer f.scope.Free(long)
	return use(long)
}

// drain calls use with each item of a spool, and closes it.
func (f *sortMergeFallback) drain(s *spool.Spool, long []byte, use func(item []byte) error) error {
	defer s.Close()
	r := s.Drain(f.codec, f.block)
	return r.Each(long, use)
}

func (f *sortMergeFallback) addLeftovers(spools []spool.Spool) error {
	return f.withLong(func(long []byte) (err error) {
		for i := 0; i < len(spools) && err == nil; i++ {
			err = f.drain(&spools[i], long, f.addLeftover)
		}
		return err
	})
}

func (f *sortMergeFallback) addLeftover(record []byte) error {
	ticket, err := f.blobs.ticketFor(record)
	if err != nil {
		return err
	}
	return addResult(f.results, leftoverNumber, ordinalOf(record), ticket)
}

// soleMatch stands for the ordinal of a match that is its probe's only one, and so needs none.
const soleMatch = math.MaxUint64

func addResult(results *mergesort.Sorter, probe, ordinal uint64, ticket []byte) error {
	key := appendNumber(make([]byte, 0, 2*numberSize), probe)
	if ordinal != soleMatch {
		key = appendNumber(key, ordinal)
	}
	return results.Add(key, ticket)
}

func (f *sortMergeFallback) fillKeySort(keepLeftovers bool) error {
	return f.withLong(func(long []byte) error {
		return f.withLong(func(pair []byte) error {
			addRecord := func(record []byte) error {
				if !isInert(record) {
					return f.addRecord(pair[:0], record)
				} else if keepLeftovers {
					return f.addLeftover(record)
				}
				return nil
			}
			var probes uint64
			addProbe := func(probe []byte) error {
				point, key := cutField(probe)
				probes++
				return f.keys.Add(appendSortKey(pair[:0], key, point, probeTag, probes-1), nil)
			}
			for _, partition := range f.oversize {
				for _, w := range f.grace.workers {
					if err := f.drain(&w.records[partition], long, addRecord); err != nil {
						return err
					}
					if err := f.drain(&w.probes[partition], long, addProbe); err != nil {
						return err
					}
				}
			}
			return nil
		})
	})
}

func appendSortKey(dst, key, value []byte, tag byte, number uint64) []byte {
	dst = appendField(dst, key)
	dst = append(dst, value...)
	dst = append(dst, tag)
	return appendNumber(dst, number)
}

func cutSortKey(b []byte) (key, value []byte, tag byte, number uint64) {
	key, b = cutField(b)
	end := len(b) - numberSize - 1
	return key, b[:end], b[end], numberAt(b[end+1:])
}

func (f *sortMergeFallback) addRecord(pair, record []byte) error {
	e := decodeRecord(record)
	cargo := e.text
	if f.grace.rule.full {
		cargo = record
	}
	ticket, err := f.blobs.ticketFor(cargo)
	if err != nil {
		return err
	}
	pair = appendSortKey(pair, e.key, e.from, lookupTag, e.ordinal)
	keySize := len(pair)
	pair = append(appendField(pair, e.limit), ticket...)
	return f.keys.Add(pair[:keySize], pair[keySize:])
}

// sweep turns the key sort into the result sort.
func (f *sortMergeFallback) sweep(cacheSize int64, keepLeftovers bool) error {
	cache, err := f.scope.Alloc("open ranges", int(cacheSize)&^(mem.PageSize-1))
	if err != nil {
		return err
	}
	defer f.scope.Free(cache)
	return f.withLong(func(long []byte) error {
		rule := f.grace.rule
		rule.full = keepLeftovers
		s := newSweeper(rule, f.results, f.codec, cache, long)
		defer s.close()
		if err := f.keys.Merge(s.sweepRange); err != nil {
			return err
		}
		s.endKey()
		return s.failure()
	})
}

// spoolResults turns the result sort into spools of matches, and leftovers.
func (f *sortMergeFallback) spoolResults(leftovers *spool.Writer) error {
	return f.withLong(func(long []byte) error {
		r := &resultReader{Iterator: f.results.Iter(), blobs: &f.blobs, long: long, full: f.grace.rule.full}
		defer r.Close()
		r.advance()
		var probe uint64
		for _, partition := range f.oversize {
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
			record, err := f.blobs.redeem(r.Payload(), long)
			if err != nil {
				return err
			}
			leftovers.Add(nil, record)
			r.advance()
		}
		return r.Err()
	})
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
	matches := none
	for r.probe == probe && w.Err() == nil {
		text, err := r.blobs.redeem(r.Payload(), r.long)
		if err != nil {
			return err
		}
		if r.full {
			text = decodeRecord(text).text
		}
		matches = one
		if len(r.Key()) > numberSize {
			matches = several
		}
		addMatch(w, matches, text)
		r.advance()
	}
	if matches != one {
		addMatch(w, none, nil)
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
