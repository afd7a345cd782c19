package join

import (
	"cmp"
	"math"

	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/turn"
)

// A lookupReader turns the lookup's batches into records, on one goroutine.
type lookupReader struct {
	j        *joiner
	coder    *coder
	render   *renderer // nil if no column is taken
	text     []byte
	longFrom int // the length of a row whose record may outgrow text

	entry entry // of the current row, without its text until record is called
	at    int   // the current row in the batch
	good  int   // the keys before this row are encoded
	fault error // of that row
}

func (j *joiner) newLookupReader() (r lookupReader, err error) {
	r = lookupReader{j: j, coder: j.newCoder(j.lookup), longFrom: j.chunkBuffer() / 6}
	if j.shape != nil {
		r.longFrom -= len(j.shape.nullText) / 3
		r.render, err = j.shape.newRenderer(j.lookup)
	}
	return r, err
}

func (r *lookupReader) begin(b *source.Batch, t turn.Waiter) error {
	if err := r.coder.begin(b, t); err != nil {
		return err
	}
	r.at = -1
	r.good, r.fault = r.coder.encodeKeys(0, b.Len())
	return nil
}

// next moves to the batch's next good row, and reports whether there is one.
func (r *lookupReader) next() (bool, error) {
	b := r.coder.batch
	for r.at++; r.at < b.Len(); r.at++ {
		err := r.fault
		if r.at < r.good {
			if err = r.coder.encodeEntry(&r.entry, r.at, r.j.options.HalfOpen); err == nil {
				return true, nil
			}
		} else {
			r.good, r.fault = r.coder.encodeKeys(r.at+1, b.Len())
		}
		if err = settleFault(b, r.at, err); err != nil {
			return false, err
		}
	}
	return false, nil
}

// isLong reports whether the current row's record is made in the buffer for long rows, which takes the turn.
func (r *lookupReader) isLong() bool { return len(r.coder.batch.Rows[r.at]) > r.longFrom }

// record returns the current row's record, until the next call. It is empty if the row can have no effect.
func (r *lookupReader) record() (record []byte, err error) {
	e, b := &r.entry, r.coder.batch
	if e.inert && !r.j.full {
		return nil, nil
	}
	buf := r.text[:0]
	if r.isLong() {
		buf = r.j.long[:0]
	}
	if r.render != nil {
		buf, err = r.render.appendText(buf, b.Rows[r.at])
	}
	if err == nil && len(buf) > r.coder.maxRow {
		err = tooLong("the row in the output's format", r.coder.maxRow)
	}
	if err != nil {
		return nil, settleFault(b, r.at, err)
	}
	buf = e.appendBounds(prefixLength(buf, 0))
	start := len(buf)
	if r.j.full {
		buf, err = r.render.appendKeyValues(appendPlace(buf, b.Pos(r.at)), b.Values, b.Kinds, r.at)
	}
	if err == nil && (len(buf)-start > r.coder.maxRow || len(buf) > 2*r.coder.maxRow) {
		err = tooLong("the row with its key", r.coder.maxRow)
	}
	if err != nil {
		return nil, settleFault(b, r.at, err)
	}
	if buf = e.endRecord(buf, start); !r.isLong() {
		r.text = buf
	}
	return buf, nil
}

// A loader takes one worker's chunks of the lookup to the index, or to the spiller once the index has filled up.
type loader struct {
	lookupReader
	pending []byte // records that wait for the turn
	rows    int
	read    int64 // the bytes of the lookup before them

	_ [64]byte // keeps the next loader off this one's cache lines
}

// loadLookup reads all of the lookup, and leaves either j.index or j.spiller ready for ROWS.
func (j *joiner) loadLookup() (err error) {
	held := holdings{arena: j.env.Memory}
	defer held.release()
	loaders := make([]loader, j.env.Workers)
	for i := range loaders {
		l := &loaders[i]
		if l.lookupReader, err = j.newLookupReader(); err != nil {
			return err
		}
		if l.pending, err = held.alloc("lookup", j.chunkBuffer()); err != nil {
			return err
		}
		l.pending = l.pending[:0]
	}
	if err := j.newIndex(); err != nil {
		return err
	}
	j.env.Meter.Begin("lookup", j.lookup.in.Size())
	if err := j.lookup.in.Each(func(worker int, c *source.Chunk) error { return loaders[worker].load(c) }); err != nil {
		return err
	}
	if err := j.closeLookup(); err != nil {
		return err
	}
	held.release()
	if j.index != nil {
		if j.index.build() {
			return nil
		}
		if err := j.spill(math.MaxInt64); err != nil {
			return err
		}
	}
	return j.spiller.endLookup()
}

func (j *joiner) closeLookup() error {
	defer j.repayLookup()
	defer j.lookup.in.Close()
	return j.lookup.in.Finish()
}

func (j *joiner) newIndex() error {
	mem, err := j.env.Memory.Alloc("index", j.indexMemory(j.env.Memory.Left()))
	j.index = newIndex(j.rule, mem)
	return err
}

func (j *joiner) freeIndex() {
	if j.index != nil {
		j.env.Memory.Free(j.index.mem)
		j.index = nil
	}
}

func (l *loader) load(c *source.Chunk) error {
	for {
		b, err := c.Next()
		if b == nil || err != nil {
			l.coder.release()
			return cmp.Or(err, l.flush(c))
		}
		if err := l.begin(b, c); err != nil {
			return err
		}
		for {
			found, err := l.next()
			if err == nil && found {
				err = l.add(c)
			}
			if err != nil {
				return err
			}
			if !found {
				break
			}
		}
	}
}

func (l *loader) add(t turn.Waiter) error {
	if l.isLong() {
		if err := t.Wait(); err != nil {
			return err
		}
	}
	record, err := l.record()
	if len(record) == 0 {
		return err
	}
	if len(l.pending)+len(record) > cap(l.pending) {
		if err := l.flush(t); err != nil {
			return err
		}
	}
	if l.rows == 0 {
		l.read = int64(l.coder.batch.Pos(l.at))
	}
	if len(record) > cap(l.pending) {
		return l.store(t, record, 1)
	}
	l.pending, l.rows = append(l.pending, record...), l.rows+1
	return nil
}

func (l *loader) flush(t turn.Waiter) error {
	records, rows := l.pending, l.rows
	if l.pending, l.rows = l.pending[:0], 0; rows == 0 {
		return nil
	}
	return l.store(t, records, rows)
}

func (l *loader) store(t turn.Waiter, records []byte, rows int) error {
	j := l.j
	if err := t.Wait(); err != nil {
		return err
	}
	if j.index != nil {
		if !j.outgrowsIndex(l.read) && j.index.add(records, rows) {
			return nil
		}
		if err := j.spill(l.read); err != nil {
			return err
		}
	}
	return j.spiller.addLookup(records)
}

// outgrowsIndex reports whether, by what so many bytes of the lookup have taken, the whole is far from fitting.
// Parting a full index is slow, and leaves the other workers waiting.
func (j *joiner) outgrowsIndex(read int64) bool {
	const enoughToTell = 2 << 20
	x, size := j.index, j.lookup.in.TextSize()
	least := float64(x.used + x.rows*(buildBytesPerRow+8))
	return x.used >= enoughToTell && size == j.lookup.in.Size() && least*float64(size) > 1.25*float64(len(x.mem))*float64(max(read, 1))
}
