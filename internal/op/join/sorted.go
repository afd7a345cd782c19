package join

import (
	"bytes"
	"cmp"

	"github.com/xsort/xsort/internal/escape"
	"github.com/xsort/xsort/internal/source"
)

// A merger joins inputs that are both in key order. The index holds a window of the lookup, all the rows of some
// keys, and moves on when ROWS gets past it. Only the holder of the turn uses it.
//
// If the rows of one key outgrow the index, the rest of the join takes the spilling path.
type merger struct {
	j      *joiner
	cursor *source.Cursor // nil once the lookup has ended, or failed
	reader lookupReader   // stands on the first row past the window
	window int            // the size from which a new key starts a new window
	err    error          // of the lookup

	rowOrder, lookupOrder orderCheck
}

// windowSize keeps a window's index in the cache.
const windowSize = 128 << 10

// An orderCheck follows the keys of one input.
type orderCheck struct {
	last    []byte
	changed bool // the last key differs from the one before it
}

func (o *orderCheck) next(b *source.Batch, i int, key []byte) error {
	order := bytes.Compare(o.last, key)
	if o.changed = order != 0; order < 0 {
		if cap(o.last) > longRow {
			o.last = nil
		}
		o.last = append(o.last[:0], key...)
	}
	if order <= 0 {
		return nil
	}
	const shown = 200
	row := bytes.TrimRight(b.Rows[i], "\r\n")
	text := string(escape.Cut(row, shown))
	if len(text) < len(row) {
		text += "..."
	}
	return &source.DisorderError{Where: b.Where(i), Row: text}
}

// inTurn is the waiter of one who holds the turn already.
type inTurn struct{}

func (inTurn) Wait() error { return nil }

func (j *joiner) newMerger() (m *merger, err error) {
	m = &merger{j: j}
	if m.reader, err = j.newLookupReader(); err != nil {
		return nil, err
	}
	if err := j.newIndex(); err != nil {
		return nil, err
	}
	if m.window = min(windowSize, len(j.index.mem)/8); j.env.RunLimit > 0 {
		m.window = int(min(int64(m.window), j.env.RunLimit))
	}
	m.cursor = j.lookup.in.Cursor()
	j.held.onRelease(m.closeCursor)
	m.step()
	return m, m.fill()
}

func (m *merger) closeCursor() {
	if m.cursor != nil {
		m.cursor.Close()
		m.reader.coder.release()
		m.cursor = nil
	}
}

// step moves to the lookup's next row. At its end or an error, m.cursor becomes nil.
func (m *merger) step() {
	r := &m.reader
	for found := false; m.err == nil; {
		if r.coder.batch != nil {
			found, m.err = r.next()
		}
		if found {
			if m.err = m.lookupOrder.next(r.coder.batch, r.at, r.entry.key); m.err == nil {
				return
			}
		}
		if m.err != nil {
			break
		}
		m.cursor.Release()
		b, err := m.cursor.Next()
		if m.err = err; b == nil {
			break
		}
		m.err = r.begin(b, inTurn{})
	}
	if m.closeCursor(); m.err == nil {
		m.err = m.j.closeLookup()
	}
}

// each hands on the records of the lookup's rows until keep says no, and stands on that row.
func (m *merger) each(keep func(record []byte) (bool, error)) error {
	for ; m.cursor != nil; m.step() {
		record, err := m.reader.record()
		if err != nil {
			m.closeCursor()
			m.err = err
			break
		}
		if kept, err := keep(record); !kept || err != nil {
			return err
		}
	}
	return m.err
}

// fill loads the next window.
func (m *merger) fill() error {
	x, fits, rows := m.j.index, true, 0
	x.reset()
	err := m.each(func(record []byte) (bool, error) {
		if rows++; rows > 1 && x.used >= m.window && m.lookupOrder.changed {
			return false, nil
		}
		fits = len(record) == 0 || x.add(record, 1)
		return fits, nil
	})
	if err != nil || fits && x.build() {
		return err
	}
	if err := m.j.spill(0); err != nil {
		return err
	}
	if err := m.each(func(record []byte) (bool, error) { return true, m.j.spiller.addLookup(record) }); err != nil {
		return err
	}
	return m.j.spiller.endLookup()
}

// retire keeps the window's rows that no row took.
func (m *merger) retire() error {
	if !m.j.full || m.j.index == nil {
		return nil
	}
	return m.j.index.keepLeftovers(m.j.leftovers)
}

// join joins rows from to to-1 of a worker's batch.
func (m *merger) join(w *worker, from, to int) error {
	c := w.coder
	for i := from; i < to; i++ {
		if err := m.rowOrder.next(c.batch, i, c.keys[i]); err != nil {
			return cmp.Or(w.match(from, i), err)
		}
		for m.rowOrder.changed && m.cursor != nil && bytes.Compare(c.keys[i], m.reader.entry.key) >= 0 {
			if err := w.match(from, i); err != nil {
				return err
			}
			from = i
			if err := m.retire(); err != nil {
				return err
			}
			if err := m.fill(); err != nil {
				return err
			}
		}
	}
	return w.match(from, to)
}

// drain reads the rest of the lookup. The other paths read all of it first, so its errors go before those of ROWS.
func (m *merger) drain(keep bool) error {
	if keep {
		if err := m.retire(); err != nil {
			return err
		}
	}
	return m.each(func(record []byte) (bool, error) {
		if keep && m.j.full {
			m.j.leftovers.add(record, nil)
		}
		return true, nil
	})
}
