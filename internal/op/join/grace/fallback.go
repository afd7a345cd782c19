package grace

import (
	"crypto/sha256"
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
//	key sort     key, start, lookupTag, ordinal, lookupTag  ->  limit, ticket
//	             key, point, probeTag                       ->  number of probe
//	result sort  number of probe, [ordinal of the match]    ->  ticket   (the ordinal only if there are several)
//	             leftoverNumber, ordinal                    ->  ticket
//
// A ticket stands for a lookup row's text, or under --full for its whole record. One goroutine feeds and reads the
// sorts, which do their own work on all workers.
type sortMergeFallback struct {
	grace    *Join
	unfitted []int
	scope    *mem.Scope
	codec    *spool.Codec
	blobs    blobStore

	block  []byte
	long   []byte // holds any item of the spools
	pair   []byte // holds any key of the key sort with its payload
	digest [longestKey + 1]byte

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

const (
	// longestKey is the longest that is sorted as it is. Keys need only be grouped, so a longer one gives way to its
	// digest, and takes no room in the sort.
	longestKey = 255
	// pairFrame is the most that a pair of the key sort takes besides its bounds.
	pairFrame = longestKey + record.Frame + maxTicket

	// leastSweepCache holds the open ranges of a thousand rows or so.
	leastSweepCache = 128 << 10
	// fallbackBuffers is a block, and both buffers for items that are no longer than that, in whole pages.
	fallbackBuffers = 3*(spool.MaxBlock+mem.PageSize) + pairFrame
)

// fallbackNeed declares the memory of the fallback, whose long rows are one record, and the bounds of one pair beside those in the merge.
func fallbackNeed(env *job.Env, boundRows float64) mem.Need {
	adding, merging := env.SortConfig(0).RunNeed(""), env.SortConfig(0).MergeNeed("")
	keySort, resultSort := max(adding.Least, merging.Least), adding.Least
	return mem.Need{Least: keySort + resultSort + leastSweepCache + fallbackBuffers, LongRows: 1 + boundRows*(1+merging.LongRows)}
}

func (j *Join) sortAndMerge(p probed, memory int64, leftovers *spool.Writer) (err error) {
	f := &sortMergeFallback{grace: j, unfitted: p.unfitted, codec: j.workers[0].codec, block: make([]byte, spool.MaxBlock)}
	f.scope, f.blobs.codec = j.scope.Child("sorts", memory), f.codec
	defer f.scope.Close()
	defer f.blobs.Close()
	longest := j.measureAll().longest
	if f.long, err = f.scope.Alloc("long rows", longest); err != nil {
		return err
	}
	if f.pair, err = f.scope.Alloc("long rows", min(longest, int(j.plan.BoundRows*float64(j.env.MaxRow())))+pairFrame); err != nil {
		return err
	}

	// What the least of each part leaves is shared out: most to the key sort, whose rows are longer.
	spare := max(memory-fallbackNeed(j.env, j.plan.BoundRows).On(1, longest), 0)
	results := j.env.SortConfig(0).RunNeed("").Least + spare*3/8
	cache := leastSweepCache + spare/16
	memory -= f.scope.Used() + spool.MaxBlock
	if len(p.unfitted) == 0 {
		results = memory
	}
	if f.results.Sorter, err = f.newSorter(results, memory); err != nil {
		return err
	}
	defer f.results.Close()
	for i := range p.leftovers {
		if err := f.drain(&p.leftovers[i], f.addLeftover); err != nil {
			return err
		}
	}
	if len(p.unfitted) > 0 {
		if err := f.findMatches(memory-results-cache, cache, leftovers != nil); err != nil {
			return err
		}
	}
	return f.spoolResults(leftovers)
}

// newSorter starts a sort with as many workers as its memory is good for.
func (f *sortMergeFallback) newSorter(adding, merging int64) (*mergesort.Sorter, error) {
	env := f.grace.env
	config := env.SortConfig(adding)
	config.Scope, config.MergeMemory = f.scope, merging
	for _, partition := range f.unfitted {
		size := f.grace.measure(partition)
		config.InputSize += size.recordBytes + size.probeBytes + size.probes*numberSize
	}
	workers := func(need mem.Need, memory int64) int {
		return int(max(1, min(1+(memory-need.On(1, len(f.pair)))/need.PerWorker, int64(len(f.grace.workers)))))
	}
	config.Workers, config.MergeWorkers = workers(config.RunNeed(""), adding), workers(config.MergeNeed(""), merging)
	return mergesort.New(env.Context, config)
}

// drain calls use with each item of a spool, and closes it.
func (f *sortMergeFallback) drain(s *spool.Spool, use func(item []byte) error) error {
	defer s.Close()
	r := s.Drain(f.codec, f.block)
	return r.Each(f.long, use)
}

func (f *sortMergeFallback) addLeftover(rec []byte) error {
	ticket, err := f.blobs.ticketFor(rec)
	if err != nil {
		return err
	}
	return f.results.add(leftoverNumber, record.Ordinal(rec), ticket)
}

// findMatches fills the key sort, and sweeps it into the result sort.
func (f *sortMergeFallback) findMatches(sorting, cacheSize int64, keepLeftovers bool) (err error) {
	if f.keys, err = f.newSorter(sorting, sorting); err != nil {
		return err
	}
	defer f.keys.Close()
	if err := f.fillKeySort(keepLeftovers); err != nil {
		return err
	}
	cache, err := f.scope.Alloc("open ranges", int(cacheSize)&^(mem.PageSize-1))
	if err != nil {
		return err
	}
	defer f.scope.Free(cache)
	rule := f.grace.rule
	rule.Full = keepLeftovers
	s := newSweeper(rule, &f.results, f.codec, cache, f.pair)
	defer s.close()
	if err := f.keys.Merge(s.sweepRange); err != nil {
		return err
	}
	s.endKey()
	return s.failure()
}

func (f *sortMergeFallback) fillKeySort(keepLeftovers bool) error {
	addRecord := func(rec []byte) error {
		switch {
		case !record.IsInert(rec):
			return f.addRecord(rec)
		case keepLeftovers:
			return f.addLeftover(rec)
		}
		return nil
	}
	var probes uint64
	addProbe := func(probe []byte) error {
		point, key := record.CutField(probe)
		sortKey := f.sortKey(key, point, probeTag)
		pair := appendNumber(sortKey, probes)
		probes++
		return f.keys.Add(sortKey, pair[len(sortKey):])
	}
	for _, partition := range f.unfitted {
		for _, w := range f.grace.workers {
			if err := f.drain(&w.records[partition], addRecord); err != nil {
				return err
			}
			if err := f.drain(&w.probes[partition], addProbe); err != nil {
				return err
			}
		}
	}
	return nil
}

// sortKey starts a key of the key sort at the front of f.pair.
func (f *sortMergeFallback) sortKey(key, value []byte, tag byte) []byte {
	if len(key) > longestKey {
		sum := sha256.Sum256(key)
		copy(f.digest[:], sum[:])
		key = f.digest[:] // its length keeps it apart from the keys that stay as they are
	}
	dst := record.AppendField(f.pair[:0], key)
	dst = append(dst, value...)
	return append(dst, tag)
}

func (f *sortMergeFallback) addRecord(rec []byte) error {
	e := record.Decode(rec)
	cargo := e.Text
	if f.grace.rule.Full {
		cargo = rec
	}
	ticket, err := f.blobs.ticketFor(cargo)
	if err != nil {
		return err
	}
	pair := f.sortKey(e.Key, e.From, lookupTag)
	pair = appendNumber(pair, e.Ordinal)
	pair = append(pair, lookupTag) // so that the last byte of any key is its tag
	keySize := len(pair)
	pair = record.AppendField(pair, e.Limit)
	pair = append(pair, ticket...)
	return f.keys.Add(pair[:keySize], pair[keySize:])
}
