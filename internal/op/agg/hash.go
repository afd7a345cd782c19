package agg

import (
	"cmp"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/op/agg/slab"
	"github.com/xsort/xsort/internal/op/agg/state"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/turn"
)

// A hashAggregator is one worker's part in the first phase: it adds rows to a hash table of states, and
// gives the states to the sorter whenever the table is full. Rows that go past the table become states
// of their own, a batch at a time.
type hashAggregator struct {
	job     *results
	builder *mergesort.Builder
	intake  intake
	batch   batch
	chunk   *source.Chunk

	table  *slab.Table // made for the keys of the first batch
	states *state.Store
	bypass hashBypass

	loose       *slab.Slab
	looseStates *state.Store

	// What is on its way to the sorter.
	encoder      *key.Encoder
	groups       [slab.MaxStep]uint32
	keys, values [slab.MaxStep][]byte
	records      [slab.MaxStep][]byte
	packed       []byte
	buffer       slab.Buffer
	longest      int
}

func (r *results) newHashAggregator(sorter *mergesort.Sorter) (g *hashAggregator, err error) {
	g = &hashAggregator{job: r, builder: sorter.NewBuilder()}
	g.batch.wait = func() error { return g.chunk.Wait() }
	// A long record is made of a long row, whose chunk has the turn, or of a table's few longer ones.
	g.buffer = slab.Buffer{Arena: r.env.Memory, Permit: func() error { return nil }}
	g.encoder = key.NewEncoder(r.grouping.Specs, r.in.Schema().Numbers, r.env.MaxRow())
	if g.loose, err = slab.New(r.env.Memory, "groups", smallLane, r.layout.Width()); err != nil {
		return nil, err
	}
	g.looseStates = r.layout.NewStore(g.loose, 0, g.loose)
	return g, nil
}

func (g *hashAggregator) close() {
	g.table.Close()
	g.loose.Close()
	g.encoder.Reset()
	g.buffer.Start()
}

// hold reads all the input into the sorter.
func (r *results) hashAll(sorter *mergesort.Sorter) error {
	var aggregators []*hashAggregator
	for range r.env.Workers {
		g, err := r.newHashAggregator(sorter)
		if err != nil {
			return err
		}
		defer g.close()
		aggregators = append(aggregators, g)
	}
	read := func(worker int, c *source.Chunk) error {
		g := aggregators[worker]
		g.chunk = c
		return c.Each(g.add)
	}
	flush := func(end func(*mergesort.Builder) error) error {
		return new(turn.Queue).Run(len(aggregators), func(worker int) error {
			g := aggregators[worker]
			return cmp.Or(g.spillTable(), end(g.builder))
		})
	}
	var err error
	if r.env.Checkpoint == "" {
		err = r.in.Each(read)
	} else {
		err = r.readInStages(read, func() error { return flush((*mergesort.Builder).Flush) })
	}
	if err != nil {
		return err
	}
	err = flush((*mergesort.Builder).Close)
	for _, g := range aggregators {
		r.longest = max(r.longest, g.longest)
	}
	return err
}

// readInStages is Input.Each with a pause now and then, in which flush puts all rows so far in runs,
// and the checkpoint records that.
func (r *results) readInStages(read func(worker int, c *source.Chunk) error, flush func() error) error {
	const stagesInAll, leastChunks, mostChunks = 24, 32, 1 << 14
	chunkSize, chunks := checkpointChunk, clamp(r.in.TextSize()/(stagesInAll*checkpointChunk), leastChunks, mostChunks)
	if r.env.RunLimit > 0 {
		chunkSize, chunks = checkpointChunk/2, chunks/leastChunks
	}
	buffers, err := r.env.Memory.Alloc("input", r.env.Workers*chunkSize)
	if err != nil {
		return err
	}
	defer r.env.Memory.Free(buffers)
	readers := make([]*source.Reader, r.env.Workers)
	for i := range readers {
		readers[i] = r.in.NewReader()
	}
	for atEnd := new(atomic.Bool); !atEnd.Load(); {
		var taken atomic.Int64
		var mu sync.Mutex
		var end *source.Position
		var workers turn.Queue
		err := workers.Run(len(readers), func(worker int) error {
			for taken.Add(1) <= chunks {
				c, err := readers[worker].Read(buffers[worker*chunkSize:][:chunkSize:chunkSize])
				if errors.Is(err, io.EOF) {
					atEnd.Store(true)
					return nil
				} else if err != nil {
					return err
				}
				if err = read(worker, c); err == nil {
					position := c.End() // which waits for the turn, so the last chunk comes last
					mu.Lock()
					end = &position
					mu.Unlock()
				}
				if err := c.Done(err); err != nil {
					return err
				}
			}
			return nil
		})
		if err == nil {
			err = flush()
		}
		if err != nil {
			return err
		}
		if end != nil {
			r.runs.Mark(*end)
		}
	}
	return nil
}

func (g *hashAggregator) add(from *source.Batch) error {
	b := &g.batch
	if err := g.intake.prepare(g.job, from, b); err != nil {
		return err
	}
	switch {
	case b.stored != nil:
		return g.addStored(b)
	case isLong(from):
		return g.addLong(from)
	case g.bypass.skips(len(b.keys)):
		return g.addLoose(b, len(b.keys))
	case g.table == nil:
		if err := g.makeTable(from); err != nil {
			return err
		}
	}
	for at := 0; at < len(b.keys); {
		groups := g.groups[:min(len(b.keys)-at, g.table.Step())]
		before := g.table.Len()
		g.table.Lookup(b.keys[at:at+len(groups)], groups)
		g.states.Add(b.rows, at, groups)
		g.bypass.note(groups, before, g.table.Len())
		if at += len(groups); g.table.Full() {
			if err := g.spillTable(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *hashAggregator) makeTable(first *source.Batch) (err error) {
	r := g.job
	if g.table, err = newTable(r.env, r.hashing.table, g.batch.keys, r.layout.Width()); err != nil {
		return err
	}
	g.states = r.layout.NewStore(g.table.Slab, g.table.KeyWidth(), g.table.Slab)
	g.bypass = newHashBypass(r.Job, g.table, first)
	return nil
}

// spillTable gives the table's states to the sorter.
func (g *hashAggregator) spillTable() error {
	if g.table == nil {
		return nil
	}
	n := g.table.Len()
	for first := 0; first < n; {
		count, size := 0, 0
		for ; count < g.table.Step() && first+count < n && size <= text.BatchBytes; count++ {
			g.values[count] = g.table.Key(uint32(first + count))
			size += len(g.values[count])
		}
		if err := g.spill(g.states, first, g.values[:count], false); err != nil {
			return err
		}
		first += count
	}
	g.table.Reset(n)
	return g.table.Err()
}

// encodeKeys returns the keys for what the table holds in their place.
func (g *hashAggregator) encodeKeys(values [][]byte) ([][]byte, error) {
	if g.job.keyValue < 0 {
		return values, nil
	}
	for i, value := range values {
		if len(value) == 0 {
			values[i] = nil
		}
	}
	g.encoder.Reset()
	_, err := g.encoder.Encode([][][]byte{values}, nil, 0, len(values), g.keys[:])
	return g.keys[:len(values)], err
}

// spill gives the sorter the states of consecutive groups, one for each key.
func (g *hashAggregator) spill(states *state.Store, first int, keys [][]byte, encoded bool) (err error) {
	if !encoded {
		if keys, err = g.encodeKeys(keys); err != nil {
			return err
		}
	}
	if records := g.records[:len(keys)]; states.ShortRecords(uint32(first), records) {
		return g.builder.AddBatch(keys, records)
	}
	packed, from := g.packed[:0], 0
	for i, k := range keys {
		if states == g.states {
			states.Prefetch(uint32(first + i))
		}
		longer, whole := states.AppendRecord(packed, uint32(first+i))
		if whole {
			if g.records[i], packed = longer[len(packed):], longer; len(packed) < text.BatchBytes {
				continue
			}
			err = g.builder.AddBatch(keys[from:i+1], g.records[from:i+1])
		} else if err = g.builder.AddBatch(keys[from:i], g.records[from:i]); err == nil {
			err = states.Split(uint32(first+i), &g.buffer, func(record []byte) error { return g.addRecord(k, record) })
		}
		if packed, from = packed[:0], i+1; err != nil {
			return err
		}
	}
	g.packed = packed
	return g.builder.AddBatch(keys[from:], g.records[from:len(keys)])
}

func (g *hashAggregator) addRecord(key, record []byte) error {
	g.longest = max(g.longest, len(key)+len(record))
	return g.builder.Add(key, record)
}

// addLoose makes a state of each of the first n rows, or of each run of them with one key.
func (g *hashAggregator) addLoose(b *batch, n int) error {
	for at := 0; at < n; {
		keys := b.keys[at:min(at+g.loose.Step(), n)]
		groups, last := g.groups[:len(keys)], 0
		g.values[0], groups[0] = keys[0], 0
		for i := 1; i < len(keys); i++ {
			last += differ(keys[i-1], keys[i])
			g.values[last], groups[i] = keys[i], uint32(last)
		}
		g.loose.Extend(last + 1)
		var err error
		if b.stored == nil {
			g.looseStates.Add(b.rows, at, groups)
		} else {
			err = mergeStored(g.looseStates, b, at, groups)
		}
		if err == nil {
			err = cmp.Or(g.loose.Err(), g.spill(g.looseStates, 0, g.values[:last+1], b.stored != nil))
		}
		if g.loose.Reset(); err != nil {
			return err
		}
		at += len(keys)
	}
	return nil
}

// makeRoom gives up the table, if the budget cannot hold a long row beside it.
func (g *hashAggregator) makeRoom(row int) error {
	if g.job.longRow(row) <= g.job.hashing.spare {
		return nil
	}
	err := g.spillTable()
	g.table.Close()
	g.table = nil
	return err
}

// addStored passes on states from a file, once they are checked and have their positions.
func (g *hashAggregator) addStored(b *batch) error {
	for i, record := range b.records {
		if size := len(b.keys[i]) + len(record); size > 2*text.BatchBytes {
			g.longest = max(g.longest, size)
			if err := cmp.Or(b.wait(), g.makeRoom(size)); err != nil {
				return err
			}
		}
	}
	return g.addLoose(b, len(b.keys))
}

// addLong takes a batch whose last row is long.
func (g *hashAggregator) addLong(from *source.Batch) error {
	b, row := &g.batch, from.Len()-1
	if err := cmp.Or(b.wait(), g.addLoose(b, row)); err != nil {
		return err
	}
	if err := g.makeRoom(len(from.Rows[row])); err != nil {
		return err
	}
	defer g.encoder.Reset()
	g.values[0] = b.keys[row]
	keys, err := g.encodeKeys(g.values[:1])
	if err != nil {
		return from.Errorf(row, "%w", err)
	}
	return g.looseStates.SplitRow(b.rows, row, &g.buffer, func(record []byte) error { return g.addRecord(keys[0], record) })
}
