package join

import (
	"cmp"
	"hash/maphash"
	"sync/atomic"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/spool"
)

// A graceJoin is a grace hash join, for a lookup that does not fit.
//
//  1. The lookup is cut into partitions by the hash of its key.
//  2. Each worker spools its rows of ROWS as they are, with the number of their partition. Only the key and the point
//     of each go to that partition, as a probe (rowSpooler).
//  3. Each partition is indexed, and gives a spool of matches for each spool of probes (partitionProber).
//     Those that still do not fit, as when one key has too many rows, are sorted instead (sortMergeFallback).
//  4. Each worker reads its rows again, and takes the matches of each from the front of its partition's spool (spoolReplayer).
//
// So rows keep their order without being sorted, and are written to disk once. Each worker has spools of its own,
// so that no step but the output of the last needs a lock or a turn.
type graceJoin struct {
	env     *job.Env // with the scope of the match stage
	rule    rule
	plan    gracePlan
	started atomic.Bool

	seed      maphash.Seed
	workers   []*workerSpools
	empty     []bool // for each partition, whether it has no lookup rows
	blockSize int    // of the spools of partitions
	buffers   []byte // a block for each worker and partition

	// The chunks of ROWS that are to be replayed. Any later ones come after an error.
	firstChunk, endChunk int64
}

// workerSpools are one worker's files.
type workerSpools struct {
	codec                    *spool.Codec
	rows                     spool.Spool
	records, probes, matches []spool.Spool  // for each partition
	writers                  []spool.Writer // of the records, and then of the probes
}

// A gracePlan is the memory of a grace join.
type gracePlan struct {
	workers int
	buffers int64 // for the blocks and the overhead of all spools
	probing int64 // for the spools' overhead, and for the indexes of the partitions or else the sorts
	cells   int64 // the most pairs of a worker and a partition whose overhead leaves the sorts their least
}

const (
	// cellOverhead is the heap of one worker's three spools for one partition.
	cellOverhead = 3 * spool.Overhead
	// A block is the size of a read or a write. Below goodBlock the system calls begin to show, and below leastBlock they dominate.
	leastBlock, goodBlock = 4 << 10, 16 << 10
	// mostPartitions leaves room for a partition's number in 16 bits, and bounds the blocks that a worker fills side by side.
	mostPartitions = 4096
	// blindPartitions are for a lookup of unknown size: enough for one of a hundred times the memory.
	blindPartitions = 256
	// cachedIndex is the size up to which an index is faster for being small.
	cachedIndex = 4 << 20
)

// partitions returns their number for a lookup whose index would take the given size, or 0 if that is unknown.
func (p gracePlan) partitions(r rule, indexSize, runLimit int64) int {
	workers := int64(p.workers)
	affordable := func(block int64) int64 { return p.buffers / (workers * (block + cellOverhead)) }
	n := min(affordable(goodBlock), blindPartitions)
	switch {
	case !r.keyed:
		n = 1
	case runLimit > 0 && indexSize < cachedIndex:
		n = 3 // a few, since such a cap only tries this path on small data
	case indexSize > 0:
		// Twice as many as lets every worker index one, since keys and the estimate are uneven.
		needed := 2 * (indexSize*workers/p.probing + 1)
		n = max(needed, min(indexSize/cachedIndex, affordable(spool.MaxBlock)))
	}
	return int(max(1, min(n, affordable(leastBlock), p.cells/workers, mostPartitions)))
}

// partitionOf spreads keys by another hash than the index of a partition will use.
func (g *graceJoin) partitionOf(key []byte) int {
	return int(scaleHash(uint32(maphash.Bytes(g.seed, key)), len(g.empty)))
}

func (g *graceJoin) cells() int64 { return int64(len(g.workers) * len(g.empty)) }

// start takes over from a full index, whose memory it frees. No loader uses its own spools yet, so it borrows them all.
func (g *graceJoin) start(x *index, expectedSize int64) error {
	n := g.plan.partitions(g.rule, expectedSize, g.env.RunLimit)
	g.seed, g.empty = maphash.MakeSeed(), make([]bool, n)
	x.mem = g.env.Memory.Shrink(x.mem, x.used)
	for range g.plan.workers {
		g.workers = append(g.workers, &workerSpools{
			codec:   spool.NewCodec(g.env),
			records: make([]spool.Spool, n), probes: make([]spool.Spool, n), matches: make([]spool.Spool, n),
			writers: make([]spool.Writer, n),
		})
	}
	records := func(w *workerSpools) []spool.Spool { return w.records }

	// The blocks are smaller while the index still has its records.
	if err := g.openWriters(g.plan.buffers-min(int64(x.used), g.plan.buffers/4*3), records); err != nil {
		return err
	}
	err := forEach(len(g.workers), len(x.segments), func(worker, i int) error { return g.addRecords(worker, x.segmentRecords(i)) })
	if err = cmp.Or(err, g.closeWriters()); err != nil {
		return err
	}
	g.env.Memory.Free(x.mem)
	if err := g.openWriters(g.plan.buffers, records); err != nil {
		return err
	}
	g.started.Store(true)
	return nil
}

// allocateBuffers divides some memory, less the spools' overhead, into a block for each worker and partition.
func (g *graceJoin) allocateBuffers(memory int64) (err error) {
	// An odd number of cache lines keeps the blocks' ends from meeting in the same sets of the cache.
	lines := min(memory/g.cells()-cellOverhead, spool.MaxBlock) / cacheLine
	g.blockSize = int((lines-1)|1) * cacheLine
	g.buffers, err = g.env.Memory.Alloc("spools", int(g.cells())*g.blockSize)
	return err
}

func (g *graceJoin) buffer(worker, partition int) []byte {
	return g.buffers[(worker*len(g.empty)+partition)*g.blockSize:][:g.blockSize]
}

func (g *graceJoin) openWriters(memory int64, spools func(*workerSpools) []spool.Spool) error {
	if err := g.allocateBuffers(memory); err != nil {
		return err
	}
	for worker, w := range g.workers {
		for p := range w.writers {
			w.writers[p] = spools(w)[p].NewWriter(w.codec, g.buffer(worker, p))
		}
	}
	return nil
}

func (g *graceJoin) closeWriters() error {
	defer g.env.Memory.Free(g.buffers)
	return forEach(len(g.workers), len(g.workers), func(_, worker int) (err error) {
		writers := g.workers[worker].writers
		for p := 0; p < len(writers) && err == nil; p++ {
			err = writers[p].Flush()
		}
		return err
	})
}

// addRecords adds records of the lookup to a worker's spools.
func (g *graceJoin) addRecords(worker int, records []byte) error {
	writers := g.workers[worker].writers
	for len(records) > 0 {
		var record, key []byte
		record, key, records = cutRecord(records)
		w := &writers[g.partitionOf(key)]
		w.Add(nil, record)
		if err := w.Err(); err != nil {
			return err
		}
	}
	return nil
}

// endLookup gets ready for ROWS.
func (g *graceJoin) endLookup() error {
	if err := g.closeWriters(); err != nil {
		return err
	}
	for p := range g.empty {
		g.empty[p] = g.measure(p).rows == 0
		if !g.empty[p] {
			g.env.Meter.Runs.Add(1)
		}
	}
	return g.openWriters(g.plan.buffers, func(w *workerSpools) []spool.Spool { return w.probes })
}

// A partitionSize sums up the spools of one partition.
type partitionSize struct {
	rows, recordBytes  int64
	probes, probeBytes int64
	longest            int // item
}

func (g *graceJoin) measure(partition int) (size partitionSize) {
	for _, w := range g.workers {
		records, probes := &w.records[partition], &w.probes[partition]
		size.rows += records.Len()
		size.recordBytes += records.Size()
		size.probes += probes.Len()
		size.probeBytes += probes.Size()
		size.longest = max(size.longest, records.Longest(), probes.Longest())
	}
	return size
}

// hasChunks reports whether a chunk of ROWS has been spooled. It is for the holder of the turn.
func (g *graceJoin) hasChunks() bool { return g.endChunk > 0 }

// match gives every probe its matches. If leftovers is not nil, it gets the lookup rows that no row took.
func (g *graceJoin) match(leftovers *spool.Writer) error {
	memory := g.plan.probing - g.cells()*cellOverhead
	probed, err := g.probePartitions(memory, leftovers != nil)
	defer probed.close()
	if err != nil || len(probed.oversize) == 0 && leftovers == nil {
		return err
	}
	return g.sortAndMerge(probed, memory, leftovers)
}

func (g *graceJoin) close() {
	for _, w := range g.workers {
		w.rows.Close()
		for p := range w.records {
			w.records[p].Close()
			w.probes[p].Close()
			w.matches[p].Close()
		}
	}
}
