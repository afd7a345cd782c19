package join

import (
	"bytes"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/turn"
)

// A lookupStore keeps the lookup's records in memory for as long as they fit.
type lookupStore interface {
	// add is called in turn, with so many records that follow offset bytes of the lookup. If memory runs out it
	// starts the grace join, and returns the records that it has not taken.
	add(records []byte, rows int, offset int64) (rest []byte, err error)
}

// A recordEncoder turns rows of the lookup into records, on one goroutine.
type recordEncoder struct {
	rule
	maxRow   int
	bounds   *boundEncoder
	keyParts *key.Encoder  // finds the null parts of a key, unless that is bare
	render   *textRenderer // nil if no column is taken

	turn  turn.Waiter
	batch *source.Batch
	keys  [][]byte
	ends  []byte // the keys of one range
}

// prepare returns what matching needs of row i.
func (r *recordEncoder) prepare(i int) (e entry, err error) {
	e.key = r.keys[i]
	if r.keyParts != nil {
		e.inert = r.keyParts.HasNull(e.key)
	} else {
		e.inert = len(e.key) == 0 && r.keyed
	}
	if r.ranges != noRanges {
		if err := r.encodeRange(&e, i); err != nil {
			return e, err
		}
	}
	if len(r.batch.Rows[i])+len(e.key)+len(r.ends) > r.maxRow {
		return e, tooLong("the row with its key", r.maxRow)
	}
	return e, nil
}

func (r *recordEncoder) encodeRange(e *entry, i int) (err error) {
	var split int
	if r.ends, split, err = r.bounds.appendRange(r.ends[:0], i, r.halfOpen); err != nil {
		return err
	}
	e.from, e.limit = r.ends[:split], r.ends[split:]
	if len(e.limit) == 0 {
		e.limit = noLimit
	}
	switch order := bytes.Compare(e.from, e.limit); {
	case order == 0 && r.halfOpen:
		e.inert = true
	case order >= 0:
		return r.bounds.backwards(i)
	}
	return nil
}

// roomFor returns a size that the record of row i is unlikely to exceed. One that does only costs an allocation.
func (r *recordEncoder) roomFor(e *entry, i int) int {
	size := recordFrame + len(e.key) + len(e.from) + len(e.limit)
	if r.render != nil {
		size += r.render.roomFor(r.batch.Rows[i])
	}
	return size
}

// encode makes the record of row i in buf, which is empty.
func (r *recordEncoder) encode(buf []byte, e *entry, i int) (_ []byte, err error) {
	b := r.batch
	buf, start := beginField(appendRecordHead(buf, b.Pos(i), e.inert))
	if r.render != nil {
		if buf, err = r.render.appendText(buf, b.Rows[i], r.turn); err != nil {
			return nil, err
		}
	}
	buf = endField(buf, start)
	buf = appendField(buf, e.key)
	buf = appendField(buf, e.from)
	buf = appendField(buf, e.limit)
	buf, start = beginField(buf)
	if r.full {
		if buf, err = r.render.appendKeyValues(buf, b, i); err != nil {
			return nil, err
		}
	}
	if len(buf) > r.maxRow+recordFrame {
		return nil, tooLong("the row with its key", r.maxRow)
	}
	return padRecord(endField(buf, start)), nil
}

// A loader takes one worker's chunks of the lookup to the store, or to the grace join once that has started.
type loader struct {
	recordEncoder
	store  lookupStore
	grace  *graceJoin
	worker int
	long   []byte // for a long record, in turn

	pending []byte // records that have not been handed on
	rows    int    // their number

	_ [cacheLine]byte // keeps the next loader off this one's cache lines
}

const cacheLine = 64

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
	l.batch, l.keys = b, l.bounds.side.keysOf(b)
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
	if cap(l.ends) > text.BatchBytes {
		l.ends = nil
	}
}

func (l *loader) loadRow(i int) error {
	e, err := l.prepare(i)
	if err != nil || e.inert && !l.full {
		return err
	}
	room, err := l.makeRoom(l.roomFor(&e, i))
	if err != nil {
		return err
	}
	record, err := l.encode(room, &e, i)
	if err != nil {
		return err
	}
	if len(l.pending)+len(record) > cap(l.pending) {
		if err := l.flush(); err != nil {
			return err
		}
		return l.handOn(record, 1)
	}
	l.pending = append(l.pending, record...) // usually it lies there already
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
	if !l.grace.started.Load() {
		if err := l.turn.Wait(); err != nil {
			return err
		}
	}
	if !l.grace.started.Load() { // an earlier chunk may have started it meanwhile
		records, err = l.store.add(records, rows, int64(ordinalOf(records)))
	}
	if err != nil || len(records) == 0 {
		return err
	}
	return l.grace.addRecords(l.worker, records)
}

// A lookupTable is the store of a hash join: one index of the whole lookup.
type lookupTable struct {
	index *index
	grace *graceJoin
	// size is the bytes of the lookup's text, or 0 if that is unknown. It is exact unless the input is compressed.
	size  int64
	exact bool
}

func (t *lookupTable) add(records []byte, rows int, offset int64) (rest []byte, err error) {
	if !t.isHopeless(offset) && t.index.add(records, rows) {
		return nil, nil
	}
	return records, t.grace.start(t.index, t.expectedSize(offset))
}

// isHopeless reports whether the lookup is far from fitting, to judge by the index of its first offset bytes.
// Giving up early saves filling memory only to partition it.
func (t *lookupTable) isHopeless(offset int64) bool {
	const (
		enoughToTell = 2 << 20 // of records: tens of thousands of usual rows
		margin       = 1.25    // for later rows that are unlike the first
	)
	x := t.index
	if !t.exact || x.used < enoughToTell {
		return false
	}
	least := float64(x.rule.indexSize(int64(x.used), int64(x.rows), 0))
	return least*float64(t.size) > margin*float64(len(x.mem))*float64(offset)
}

// expectedSize returns about what an index of the whole lookup would take, or 0 if that is unknown.
func (t *lookupTable) expectedSize(offset int64) int64 {
	if t.size == 0 {
		return 0
	}
	x := t.index
	if x.rows == 0 {
		return 2 * t.size // the tables of short rows take as much as their text
	}
	soFar := x.rule.indexSize(int64(x.used), int64(x.rows), int64(x.rows))
	return int64(float64(soFar) * max(1, float64(t.size)/float64(max(offset, 1))))
}

// finish builds the index, unless the lookup has to be partitioned.
func (t *lookupTable) finish(workers int) error {
	if !t.grace.started.Load() {
		if t.index.build(workers) {
			return nil
		}
		if err := t.grace.start(t.index, t.expectedSize(t.size)); err != nil {
			return err
		}
	}
	return t.grace.endLookup()
}
