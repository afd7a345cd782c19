package join

import (
	"cmp"

	"github.com/xsort/xsort/internal/op/join/grace"
	"github.com/xsort/xsort/internal/op/join/index"
	"github.com/xsort/xsort/internal/source"
)

// hashJoin reads the lookup, and then ROWS.
func (op *operator) hashJoin() (err error) {
	lookup := op.lookup.in
	if err := op.job.Enter(lookupPhase, lookup.Size()); err != nil {
		return err
	}
	table := &lookupTable{grace: op.newGraceJoin(lookupPhase, op.tableMemory()), size: lookup.TextSize(), exact: lookup.TextSize() == lookup.Size()}
	if table.index, err = table.grace.NewIndex(op.job.Env.RunLimit); err != nil {
		return err
	}
	if err := op.loadLookup(lookupPhase, table, table.grace); err != nil {
		return err
	}
	if !table.grace.Started() {
		if table.index.Build(op.job.Grant(lookupPhase, matchStage).Workers) {
			return op.probeRows(table.index)
		}
		if err := table.grace.Start(table.index, table.expectedSize(table.size)); err != nil {
			return err
		}
	}
	if err := table.grace.EndLookup(); err != nil {
		return err
	}
	return op.spoolRows(table.grace)
}

// probeRows joins ROWS with an index of the whole lookup.
func (op *operator) probeRows(x *index.Index) error {
	if err := op.job.Enter(joinPhase, op.rows.in.Size()); err != nil {
		return err
	}
	writers, err := op.outputs.newWriters(op.job.Grant(joinPhase, matchStage))
	if err != nil {
		return err
	}
	readers := op.newProbeReaders(len(writers))
	err = op.rows.in.Each(func(worker int, c *source.Chunk) error {
		w := writers[worker]
		w.begin(c)
		return w.end(readers[worker].each(c, func(p probes) error { return w.join(x, p) }))
	})
	if err = op.finishRows(err); err != nil || !op.Full {
		return err
	}
	return writers[0].end(x.EachLeftover(writers[0].writeLeftover))
}

// spoolRows joins ROWS with a lookup that has been partitioned.
func (op *operator) spoolRows(g *grace.Join) error {
	if err := op.job.Enter(partitionPhase, op.rows.in.Size()); err != nil {
		return err
	}
	spooled, readers := op.newRowSpool(g), op.newProbeReaders(g.Workers())
	if op.rereadsRows() {
		if err := spooled.openOriginal(op.job.Env, op.rows.in.Name(0)); err != nil {
			return err
		}
		defer spooled.original.Close()
	}
	err := op.rows.in.Each(func(worker int, c *source.Chunk) error {
		err := readers[worker].each(c, func(p probes) error { return spooled.add(worker, p) })
		return cmp.Or(spooled.endChunk(worker, c), err)
	})
	return op.writeRest(spooled, op.newLeftovers(), nil, op.finishRows(err))
}

// A lookupTable is the store of a hash join: one index of the whole lookup.
type lookupTable struct {
	index *index.Index
	grace *grace.Join
	// size is the bytes of the lookup's text, or 0 if that is unknown. It is exact unless the input is compressed.
	size  int64
	exact bool
}

func (t *lookupTable) add(records []byte, rows int, offset int64) (rest []byte, err error) {
	if !t.isHopeless(offset) && t.index.Add(records, rows) {
		return nil, nil
	}
	return records, t.grace.Start(t.index, t.expectedSize(offset))
}

// isHopeless reports whether the lookup is far from fitting, to judge by the index of its first offset bytes.
// Giving up early saves filling memory only to partition it.
func (t *lookupTable) isHopeless(offset int64) bool {
	const (
		enoughToTell = 2 << 20 // of records: tens of thousands of usual rows
		margin       = 1.25    // for later rows that are unlike the first
	)
	x := t.index
	return t.exact && x.Used() >= enoughToTell && t.scaled(x.Size(0), offset) > margin*float64(len(x.Memory()))
}

// expectedSize returns about what an index of the whole lookup would take, or 0 if that is unknown.
func (t *lookupTable) expectedSize(offset int64) int64 {
	if t.size == 0 || t.index.Len() == 0 {
		return 2 * t.size // the tables of short rows take as much as their text
	}
	return int64(t.scaled(t.index.Size(t.index.Len()), offset))
}

// scaled returns for the whole lookup what its first offset bytes take.
func (t *lookupTable) scaled(size, offset int64) float64 {
	return float64(size) * max(1, float64(t.size)/float64(max(offset, 1)))
}
