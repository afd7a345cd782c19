// Package grace is a grace hash join, for a lookup that does not fit in memory.
//
//  1. The lookup's records are cut into partitions by the hash of their key.
//  2. Each worker spools its rows as they are, with the number of their partition. Only the key and the point
//     of each go to that partition, as a probe.
//  3. Each partition is indexed, and gives a spool of matches for each spool of probes (partitionProber).
//     Those that still do not fit, as when one key has too many rows, are sorted instead (sortMergeFallback).
//  4. Each worker reads its rows again, and takes the matches of each from the front of its partition's spool.
//
// So rows keep their order without being sorted, and are written to disk once, or not at all if they can be read from their file again.
//
// Each worker has spools of its own. So the calls that name a worker may run at once, and need no lock. All others are made alone.
package grace

import (
	"cmp"
	"hash/maphash"
	"io"
	"sync/atomic"

	"github.com/xsort/xsort/internal/job"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/op/join/index"
	"github.com/xsort/xsort/internal/op/join/record"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/spool"
	"github.com/xsort/xsort/internal/turn"
)

// A Join goes through Start, AddRecords, EndLookup, AddRows, EndRows, Match and Replays.
type Join struct {
	env     *job.Env
	scope   *mem.Scope
	rule    index.Rule
	plan    Plan
	started atomic.Bool

	seed      maphash.Seed
	workers   []*worker
	empty     []bool      // for each partition, whether it has no lookup rows
	blockSize int         // of the spools of partitions
	original  io.ReaderAt // may be nil
	buffers   []byte      // a block for each worker and partition
}

// A worker is one goroutine's files.
type worker struct {
	codec                    *spool.Codec
	records, probes, matches []spool.Spool  // for each partition
	writers                  []spool.Writer // of the records, and then of the probes

	rows      spool.Spool
	rowWriter spool.Writer
	rowBlock  []byte
	nextChunk int64 // the first that has not begun
	tags      [row.BatchRows]uint16

	// These are for rows that stay in their file.
	stretch, list []byte
	originalBytes int64
	pause         int // batches until it looks there again
}

// New returns a join that takes its memory from the Env's, and none before NewIndex.
func New(env *job.Env, rule index.Rule, plan Plan) *Join {
	return &Join{env: env, scope: env.Memory.Child(env.Memory.Name(), mem.Unbounded), rule: rule, plan: plan}
}

// NewIndex returns the index that a join tries first, no larger than a limit that is not 0. Start takes over its memory.
func (j *Join) NewIndex(limit int64) (*index.Index, error) {
	buf, err := j.scope.Alloc("index", index.Fit(j.plan.Index, limit))
	return index.New(j.rule, buf), err
}

// Workers returns the number of those that the plan allows.
func (j *Join) Workers() int { return j.plan.Workers }

// Started reports whether Start has succeeded. Any goroutine may ask at any time.
func (j *Join) Started() bool { return j.started.Load() }

// partitionOf spreads keys by another hash than the index of a partition will use.
func (j *Join) partitionOf(key []byte) int {
	return int(index.ScaleHash(uint32(maphash.Bytes(j.seed, key)), len(j.empty)))
}

func (j *Join) cells() int64 { return int64(len(j.workers) * len(j.empty)) }

// Start partitions the records of a full index on all workers, and frees it. expectedSize is what
// an index of the whole lookup would take, or 0 if that is unknown.
func (j *Join) Start(x *index.Index, expectedSize int64) error {
	n := j.plan.Partitions(j.env, j.rule, expectedSize)
	j.seed, j.empty = maphash.MakeSeed(), make([]bool, n)
	x.Trim(j.scope)
	for range mem.Apart(j.plan.Workers) {
		j.workers = append(j.workers, &worker{
			codec:   spool.NewCodec(j.env),
			records: make([]spool.Spool, n), probes: make([]spool.Spool, n), matches: make([]spool.Spool, n),
			writers: make([]spool.Writer, n),
		})
	}
	records := func(w *worker) []spool.Spool { return w.records }

	// The blocks are smaller while the index still has its records.
	if err := j.openWriters(j.plan.Buffers-min(int64(x.Used()), j.plan.Buffers/4*3), records); err != nil {
		return err
	}
	err := turn.ForEach(len(j.workers), x.Segments(), func(worker, i int) error { return j.AddRecords(worker, x.Segment(i)) })
	if err = cmp.Or(err, j.closeWriters()); err != nil {
		return err
	}
	j.scope.Free(x.Memory())
	if err := j.openWriters(j.plan.Buffers, records); err != nil {
		return err
	}
	j.started.Store(true)
	return nil
}

// allocateBuffers divides some memory, less the spools' overhead, into a block for each worker and partition.
func (j *Join) allocateBuffers(memory int64) (err error) {
	// An odd number of cache lines keeps the blocks' ends from meeting in the same sets of the cache.
	lines := min(memory/j.cells()-cellOverhead, spool.MaxBlock) / mem.CacheLine
	j.blockSize = int((lines-1)|1) * mem.CacheLine
	j.buffers, err = j.scope.Alloc("spools", int(j.cells())*j.blockSize)
	return err
}

func (j *Join) buffer(worker, partition int) []byte {
	return j.buffers[(worker*len(j.empty)+partition)*j.blockSize:][:j.blockSize]
}

func (j *Join) openWriters(memory int64, spools func(*worker) []spool.Spool) error {
	if err := j.allocateBuffers(memory); err != nil {
		return err
	}
	for worker, w := range j.workers {
		for p := range w.writers {
			w.writers[p] = spools(w)[p].NewWriter(w.codec, j.buffer(worker, p))
		}
	}
	return nil
}

func (j *Join) closeWriters() error {
	defer j.scope.Free(j.buffers)
	return turn.ForEach(len(j.workers), len(j.workers), func(_, worker int) (err error) {
		writers := j.workers[worker].writers
		for p := 0; p < len(writers) && err == nil; p++ {
			err = writers[p].Flush()
		}
		return err
	})
}

// AddRecords adds records of the lookup to a worker's spools.
func (j *Join) AddRecords(worker int, records []byte) error {
	writers := j.workers[worker].writers
	for len(records) > 0 {
		var rec, key []byte
		rec, key, records = record.Cut(records)
		if err := writers[j.partitionOf(key)].Put(rec); err != nil {
			return err
		}
	}
	return nil
}

// EndLookup gets ready for the rows.
func (j *Join) EndLookup() error {
	if err := j.closeWriters(); err != nil {
		return err
	}
	for p := range j.empty {
		j.empty[p] = j.measure(p).rows == 0
		if !j.empty[p] {
			j.env.Meter.Runs.Add(1)
		}
	}
	for _, w := range j.workers {
		w.rowBlock = make([]byte, spool.MaxBlock)
		w.rowWriter = w.rows.NewWriter(w.codec, w.rowBlock)
	}
	return j.openWriters(j.plan.Buffers, func(w *worker) []spool.Spool { return w.probes })
}

// EndRows follows the last row, and frees the blocks.
func (j *Join) EndRows() error {
	for _, w := range j.workers {
		w.stretch = nil
		if err := w.rowWriter.Flush(); err != nil {
			return err
		}
	}
	return j.closeWriters()
}

// LookupSize returns the bytes of all records, which Match adds to the meter as it goes.
func (j *Join) LookupSize() int64 { return j.measureAll().recordBytes }

// A partitionSize sums up the spools of one partition.
type partitionSize struct {
	rows, recordBytes  int64
	probes, probeBytes int64
	longest            int // item
}

func (j *Join) measure(partition int) (size partitionSize) {
	for _, w := range j.workers {
		records, probes := &w.records[partition], &w.probes[partition]
		size.rows += records.Len()
		size.recordBytes += records.Size()
		size.probes += probes.Len()
		size.probeBytes += probes.Size()
		size.longest = max(size.longest, records.Longest(), probes.Longest())
	}
	return size
}

func (j *Join) measureAll() (all partitionSize) {
	for p := range j.empty {
		size := j.measure(p)
		all.recordBytes += size.recordBytes
		all.longest = max(all.longest, size.longest)
	}
	return all
}

// Match gives every probe its matches. If leftovers is not nil, it gets the lookup rows that no row took.
func (j *Join) Match(leftovers *spool.Writer) error {
	memory := j.plan.Probing - j.cells()*cellOverhead
	probed, err := j.probePartitions(memory, leftovers != nil)
	defer probed.close()
	if err != nil || len(probed.unfitted) == 0 && leftovers == nil {
		return err
	}
	return j.sortAndMerge(probed, memory, leftovers)
}

// Close frees the join's memory and temporary space. Closing again does nothing.
func (j *Join) Close() {
	j.scope.Close()
	for _, w := range j.workers {
		w.rows.Close()
		for p := range w.records {
			w.records[p].Close()
			w.probes[p].Close()
			w.matches[p].Close()
		}
	}
}
