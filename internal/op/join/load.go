package join

import (
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/op/join/grace"
	"github.com/xsort/xsort/internal/op/join/record"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/source"
)

// A lookupStore keeps the lookup's records in memory for as long as they fit.
type lookupStore interface {
	// add is called in turn, with so many records that follow offset bytes of the lookup. If memory runs out it
	// starts the grace join, and returns the records that it has not taken.
	add(records []byte, rows int, offset int64) (rest []byte, err error)
}

// A loader takes one worker's chunks of the lookup to the store, or to the grace join once that has started.
type loader struct {
	recordEncoder
	store  lookupStore
	grace  *grace.Join
	worker int
	long   []byte // for a long record, in turn

	pending []byte // records that have not been handed on
	rows    int    // their number

	_ [mem.CacheLine]byte // keeps the next loader off this one's cache lines
}

func (l *loader) loadChunk(c *source.Chunk) error {
	l.turn = c
	if err := c.Each(l.loadBatch); err != nil {
		return err
	}
	return l.flush()
}

func (l *loader) loadBatch(b *source.Batch) error {
	if err := l.bounds.begin(b, l.turn); err != nil {
		return err
	}
	defer l.endBatch()
	l.batch, l.keys = b, l.bounds.side.keysOf(b, &l.keyRoom)
	for i := range b.Rows {
		if err := l.loadRow(i); err != nil {
			if err = settleFault(b, i, err); err != nil {
				return err
			}
		}
	}
	return nil
}

// endBatch leaves nothing large behind, since only the holder of the turn has room for that.
func (l *loader) endBatch() {
	l.bounds.end()
	if cap(l.ends) > row.BatchBytes {
		l.ends = nil
	}
}

func (l *loader) loadRow(i int) error {
	e, err := l.prepare(i)
	if err != nil || e.Inert && !l.Full {
		return err
	}
	room, err := l.makeRoom(l.roomFor(&e, i))
	if err != nil {
		return err
	}
	rec, err := l.encode(room, &e, i)
	if err != nil {
		return err
	}
	if len(l.pending)+len(rec) > cap(l.pending) {
		if err := l.flush(); err != nil {
			return err
		}
		return l.handOn(rec, 1)
	}
	l.pending = append(l.pending, rec...) // usually it lies there already
	l.rows++
	return nil
}

// makeRoom returns an empty buffer for a record of about that size.
func (l *loader) makeRoom(size int) ([]byte, error) {
	if len(l.pending)+size > cap(l.pending) {
		if err := l.flush(); err != nil {
			return nil, err
		}
	}
	if size > cap(l.pending) {
		return l.long[:0], l.turn.Wait()
	}
	return l.pending[len(l.pending):], nil
}

func (l *loader) flush() error {
	records, rows := l.pending, l.rows
	if rows == 0 {
		return nil
	}
	l.pending, l.rows = l.pending[:0], 0
	return l.handOn(records, rows)
}

// handOn needs the turn only while the lookup is kept in memory. Partitions are filled by all workers at once.
func (l *loader) handOn(records []byte, rows int) (err error) {
	if !l.grace.Started() {
		if err := l.turn.Wait(); err != nil {
			return err
		}
	}
	if !l.grace.Started() { // an earlier chunk may have started it meanwhile
		records, err = l.store.add(records, rows, int64(record.Ordinal(records)))
	}
	if err != nil || len(records) == 0 {
		return err
	}
	return l.grace.AddRecords(l.worker, records)
}

// loadLookup reads all of the lookup into a store, or into the grace join that takes over from it.
func (op *operator) loadLookup(phase string, store lookupStore, g *grace.Join) error {
	grant := op.job.Grant(phase, encodeStage)
	long, err := grant.Scope.Alloc("long rows", int(op.recordRows()*float64(grant.MaxRow))+mem.PageSize)
	if err != nil {
		return err
	}
	encoders, err := op.newRecordEncoders(g.Workers(), grant.MaxRow)
	if err != nil {
		return err
	}
	loaders := make([]loader, len(encoders))
	for i := range mem.Apart(len(loaders)) {
		pending, err := grant.Scope.Alloc("records", int(min(leastPending+grant.Surplus/int64(len(loaders)), mostPending)))
		if err != nil {
			return err
		}
		loaders[i] = loader{recordEncoder: encoders[i], store: store, grace: g, worker: i, long: long, pending: pending[:0]}
	}
	in := op.lookup.in
	in.LimitWorkers(len(loaders))
	if err := in.Each(func(worker int, c *source.Chunk) error { return loaders[worker].loadChunk(c) }); err != nil {
		return err
	}
	return in.Finish()
}
