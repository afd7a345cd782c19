package grace

import (
	"encoding/binary"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/op/join/record"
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
	grace    *Join
	oversize []int
	scope    *mem.Scope
	codec    *spool.Codec
	block    []byte
	blobs    blobStore
	longest  int // of the items in the spools

	keys    *mergesort.Sorter
	results resultSort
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
func fallbackNeed(env *job.Env) mem.Need {
	sorts := env.SortConfig(0)
	const feedingRows = 4
	adding, merging := sorts.RunNeed(""), sorts.MergeNeed("")
	keySort, resultSort := max(adding.Least, merging.Least), adding.Least
	return mem.Need{Least: keySort + resultSort + leastSweepCache + fallbackBuffers, LongRows: max(merging.LongRows+1, feedingRows)}
}

func (j *Join) sortAndMerge(p probed, memory int64, leftovers *spool.Writer) (err error) {
	f := &sortMergeFallback{grace: j, oversize: p.oversize, codec: j.workers[0].codec, block: make([]byte, spool.MaxBlock)}
	f.scope, f.blobs.codec = j.scope.Child("sorts", memory), f.codec
	defer f.scope.Close()
	defer f.blobs.Close()
	var size int64
	for partition := range j.empty {
		f.longest = max(f.longest, j.measure(partition).longest)
	}
	for _, partition := range p.oversize {
		s := j.measure(partition)
		size += s.recordBytes + s.probeBytes + s.probes*numberSize
	}

	// What the long rows and the least of each part leave is shared out: most to the key sort, whose rows are longer.
	spare := max(memory-fallbackNeed(j.env).On(1, f.longest), 0)
	results := j.env.SortConfig(0).RunNeed("").Least + spare*3/8
	cache := leastSweepCache + spare/16
	withRow := func(memory int64, rows int) int64 { return memory - fallbackBuffers - int64(rows*f.longest) }
	if len(p.oversize) == 0 {
		results = withRow(memory, 1)
	}
	if f.results.Sorter, err = f.newSorter(results, withRow(memory, 1), size); err != nil {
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
	long, err := f.scope.Alloc("long rows", f.longest+record.Frame+maxTicket)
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

func (f *sortMergeFallback) addLeftover(rec []byte) error {
	ticket, err := f.blobs.ticketFor(rec)
	if err != nil {
		return err
	}
	return f.results.add(leftoverNumber, record.Ordinal(rec), ticket)
}

func (f *sortMergeFallback) fillKeySort(keepLeftovers bool) error {
	return f.withLong(func(long []byte) error {
		return f.withLong(func(pair []byte) error {
			addRecord := func(rec []byte) error {
				if !record.IsInert(rec) {
					return f.addRecord(pair[:0], rec)
				} else if keepLeftovers {
					return f.addLeftover(rec)
				}
				return nil
			}
			var probes uint64
			addProbe := func(probe []byte) error {
				point, key := record.CutField(probe)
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
	dst = record.AppendField(dst, key)
	dst = append(dst, value...)
	dst = append(dst, tag)
	return appendNumber(dst, number)
}

func cutSortKey(b []byte) (key, value []byte, tag byte, number uint64) {
	key, b = record.CutField(b)
	end := len(b) - numberSize - 1
	return key, b[:end], b[end], numberAt(b[end+1:])
}

func (f *sortMergeFallback) addRecord(pair, rec []byte) error {
	e := record.Decode(rec)
	cargo := e.Text
	if f.grace.rule.Full {
		cargo = rec
	}
	ticket, err := f.blobs.ticketFor(cargo)
	if err != nil {
		return err
	}
	pair = appendSortKey(pair, e.Key, e.From, lookupTag, e.Ordinal)
	keySize := len(pair)
	pair = append(record.AppendField(pair, e.Limit), ticket...)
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
		rule.Full = keepLeftovers
		s := newSweeper(rule, &f.results, f.codec, cache, long)
		defer s.close()
		if err := f.keys.Merge(s.sweepRange); err != nil {
			return err
		}
		s.endKey()
		return s.failure()
	})
}
