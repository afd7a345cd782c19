package agg

import (
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/xsort/xsort/internal/mergesort"
	"github.com/xsort/xsort/internal/op/agg/slab"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/swar"
	"github.com/xsort/xsort/internal/turn"
)

// mostRanked is the largest N for which a filter remembers the best keys of --order-by.
const mostRanked = 32

// filters reports whether some rows can be known, before the sort, not to be chosen.
func (r *rows) filters() bool {
	switch {
	case r.env.KeepRuns != "" || r.choice == Repeated: // kept runs hold every row
		return false
	case r.choice == Unique:
		return true
	case len(r.orderBy) > 0:
		return r.n <= mostRanked
	}
	return r.choice == Head
}

func (r *rows) sortConfig(m rowMemory) mergesort.Config {
	config := r.env.SortConfig(m.sort)
	config.InputSize, config.InputRows, config.Unique = r.in.TextSize(), r.in.Rows(), r.choice == Head && r.n == 1
	config.OnEvent = r.runs.Watch(config.OnEvent)
	config.MergeMemory = m.merge
	schema := r.in.Schema()
	schema.Order = r.in.Order()
	config.Keep, config.Header = r.runs.Kept(), schema.RawHeader()
	if config.Header.RowIsKey = r.rowIsKey; r.reorders {
		config.Header.Payload, config.Header.RowIsKey = rawfile.PayloadBytes, false
	}
	return config
}

// sort reads the input into a sorter.
func (r *rows) sort(sorter *budgetedSort, m rowMemory) error {
	splitters := r.newSplitters()
	return r.readAll("read and sort", func() error {
		var workers turn.Queue
		return workers.Run(r.env.Workers, func(worker int) error {
			f := &filter{splitter: &splitters[worker], builder: sorter.NewBuilder(), size: m.table}
			f.buffer = slab.Buffer{Arena: r.env.Memory, Permit: func() error { return f.chunk.Wait() }}
			defer f.close()
			return f.makeRuns(&workers)
		})
	})
}

// A filter is one worker's part in sorting whole rows. For each key it remembers how many rows it has let
// through or, under --order-by, the first bytes of their best keys. A worker's rows come in input order, so
// one that is not among the best so far can never be chosen. Forgetting a key only lets more rows through.
type filter struct {
	*splitter
	builder *mergesort.Builder
	chunk   *source.Chunk
	size    int
	table   *slab.Table
	bypass  hashBypass

	groups             [slab.MaxStep]uint32
	passed             [slab.MaxStep]int
	sortKeys, payloads [slab.MaxStep][]byte
	buffer             slab.Buffer
}

func (f *filter) close() {
	f.table.Close()
	f.buffer.Start()
}

// makeRuns turns chunks into runs until the input ends or another worker fails.
func (f *filter) makeRuns(workers *turn.Queue) error {
	reader := f.in.NewReader()
	for workers.Err() == nil {
		buf, err := f.builder.Input()
		if err != nil {
			return err
		}
		if f.chunk, err = reader.Read(buf); errors.Is(err, io.EOF) {
			return f.builder.Close()
		} else if err != nil {
			return err
		}
		f.builder.Begin(f.chunk.Seq)
		if err = f.chunk.Each(f.add); err == nil {
			f.runs.Note(f.chunk)
		}
		if err := f.chunk.Done(err); err != nil {
			return err
		}
		if err := f.builder.Flush(); err != nil {
			return err
		}
	}
	return nil
}

func (f *filter) add(b *source.Batch) error {
	keys := f.sortKeysOf(b)
	passed, err := f.pass(b, keys)
	if err != nil || len(passed) == 0 {
		return err
	}
	var packed []byte
	if f.reorders {
		size := posSize * len(passed)
		for _, row := range passed {
			if !f.rowIsKey {
				size += len(b.Rows[row])
			}
		}
		if packed, err = f.buffer.Room(f.buffer.Start(), size); err != nil {
			return err
		}
		defer f.buffer.Start()
	}
	first := b.Pos(0)
	for i, row := range passed {
		var payload []byte
		if !f.rowIsKey {
			payload = b.Rows[row]
		}
		if start := len(packed); f.reorders {
			packed = append(binary.LittleEndian.AppendUint64(packed, first+uint64(row)), payload...)
			payload = packed[start:]
		}
		f.sortKeys[i], f.payloads[i] = keys[row], payload
	}
	return f.builder.AddBatch(f.sortKeys[:len(passed)], f.payloads[:len(passed)])
}

// pass returns the rows of a batch that may be chosen.
func (f *filter) pass(b *source.Batch, keys [][]byte) (passed []int, err error) {
	if !f.filters() || isLong(b) || f.bypass.skips(len(keys)) {
		for i := range keys {
			f.passed[i] = i
		}
		return f.passed[:len(keys)], nil
	}
	ranked, groupKeys := len(f.orderBy) > 0 && f.choice != Unique, f.groupKeys(keys)
	if f.table == nil {
		width := 8
		if ranked {
			width *= max(int(f.n), 1)
		}
		if f.table, err = newTable(f.env, f.size, groupKeys, width); err != nil {
			return nil, err
		}
		f.bypass = newHashBypass(f.Job, f.table, b)
	}
	passed = f.passed[:0]
	for at := 0; at < len(keys); {
		groups := f.groups[:min(len(keys)-at, f.table.Step())]
		before := f.table.Len()
		f.table.Lookup(groupKeys[at:at+len(groups)], groups)
		if ranked {
			passed = f.passBest(passed, at, groups, keys, groupKeys)
		} else {
			passed = f.passFirst(passed, at, groups)
		}
		f.bypass.note(groups, before, f.table.Len())
		if at += len(groups); f.table.Full() {
			f.table.Reset(f.table.Len())
		}
	}
	return passed, f.table.Err()
}

func (f *filter) passFirst(passed []int, at int, groups []uint32) []int {
	counts, most := slab.FieldOf[int64](f.table.Slab, f.table.KeyWidth()), f.n
	if f.choice == Unique {
		most = 2 // the second tells that the first is not alone
	}
	for i, group := range groups {
		if count := counts.At(group); *count < most {
			*count++
			passed = append(passed, at+i)
		}
	}
	return passed
}

// passBest keeps, for each group, the scores of its best rows so far: the worst first, and 0 for none.
func (f *filter) passBest(passed []int, at int, groups []uint32, keys, groupKeys [][]byte) []int {
	worst := slab.FieldOf[uint64](f.table.Slab, f.table.KeyWidth())
	for i, group := range groups {
		order := keys[at+i][len(groupKeys[at+i]):]
		score := swar.Load(order)
		// Of equal keys the head has the earlier rows. Equal scores are equal keys if the key is short.
		beats := score >= *worst.At(group)
		if f.choice == Head {
			score = math.MaxUint64 - score
			beats = score > *worst.At(group) || score == *worst.At(group) && (len(order) > 8 || score == 0)
		}
		if !beats {
			continue
		}
		passed = append(passed, at+i)
		best := worst.Run(group, max(int(f.n), 1))
		place := 1
		for ; place < len(best) && best[place] < score; place++ {
			best[place-1] = best[place]
		}
		best[place-1] = score
	}
	return passed
}
