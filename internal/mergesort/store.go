package mergesort

import (
	"bytes"
	"slices"
)

// How the rows of a builder leave it: sorted, as a batch in the pool or as a run of their own.

// sortedRows are rows on their way out of a builder. Their sizes may be too high.
type sortedRows struct {
	runSize
	payloadBytes int64
	feed         rowFeed
	cutoff       []byte
}

// endRun sorts and stores the rows that the builder holds, and empties it.
func (b *Builder) endRun(endsStretch bool) (err error) {
	s := b.sorter
	if len(b.entries) == 0 {
		if !endsStretch || b.at.stretch == noStretch {
			return nil
		}
		defer s.life.remember(&err)
		return s.list.add(b.nextInterval(true))
	}
	if err := s.ctx.Err(); err != nil {
		return err
	}
	defer b.clear()
	return b.store(b.sort(), endsStretch)
}

func (b *Builder) sort() sortedRows {
	entries := b.entries
	b.sorter.seen.Add(b.rowBytes)
	b.used += len(b.buf) - len(b.input) - b.free()
	if b.onlyWords {
		return b.sortAsWords()
	}
	sortRun(b.buf, entries, entries[len(entries):2*len(entries)], b.work.counters)
	rows := sortedRows{runSize: runSize{int64(len(entries)), b.rowBytes}, payloadBytes: b.payloadBytes}
	if b.sorter.config.Keep == nil { // kept runs hold every row
		entries, rows.cutoff = b.dropUnwanted(entries)
	}
	rows.feed = b.feed(entries)
	if int64(len(entries)) < rows.rows/2 { // room is taken by size, so the pass pays once most rows are gone
		rows.measure()
	}
	return rows
}

// measure makes the sizes exact.
func (r *sortedRows) measure() {
	r.runSize, r.payloadBytes = runSize{}, 0
	_ = r.feed(func(keys, payloads [][]byte) error { // it fails only if this does
		payloadBytes := int64(totalLength(payloads))
		r.rows += int64(len(keys))
		r.rowBytes += int64(totalLength(keys)) + payloadBytes
		r.payloadBytes += payloadBytes
		return nil
	})
}

// dropUnwanted applies Config.Unique and Config.Limit to sorted entries.
func (b *Builder) dropUnwanted(entries []entry) (wanted []entry, cutoff []byte) {
	config := &b.sorter.config
	if config.Unique {
		entries = slices.CompactFunc(entries, func(x, y entry) bool {
			return x.prefix == y.prefix && (x.length^y.length)&keyInPrefix == 0 &&
				(x.length&keyInPrefix != 0 || bytes.Equal(x.bytes(b.buf), y.bytes(b.buf)))
		})
	}
	if config.Limit > 0 && int64(len(entries)) >= config.Limit {
		entries = entries[:config.Limit]
		keys, _ := b.fetch(entries[len(entries)-1:], &b.work.writer.batch)
		cutoff = cutoffAt(keys[0])
	}
	return entries, cutoff
}

// addAlone stores one row that is too long for the builder, which is empty.
func (b *Builder) addAlone(key, payload []byte) error {
	b.sorter.seen.Add(int64(len(key) + len(payload)))
	return b.store(sortedRows{
		runSize:      runSize{1, int64(len(key) + len(payload))},
		payloadBytes: int64(len(payload)),
		feed: func(add func(keys, payloads [][]byte) error) error {
			return add([][]byte{key}, [][]byte{payload})
		},
	}, false)
}

// nextInterval returns the place in the input of the next rows to be stored.
func (b *Builder) nextInterval(endsStretch bool) *interval {
	s := &interval{from: b.at, to: position{b.at.stretch, b.at.stored + 1}}
	if endsStretch {
		s.to = position{stretch: b.at.stretch + 1}
	}
	b.at.stored++
	return s
}

func (b *Builder) store(rows sortedRows, endsStretch bool) (err error) {
	s := b.sorter
	defer s.life.remember(&err)
	interval := b.nextInterval(endsStretch)
	if s.spiller != nil {
		if stored, err := b.storeBatch(rows, interval); stored || err != nil {
			return err
		}
	}
	if interval.run, err = b.writeRun(rows); err != nil {
		return err
	}
	interval.run.cutoff = rows.cutoff
	s.made.Add(1)
	return s.list.add(interval)
}

// storeBatch puts rows in the pool, if it can take them.
func (b *Builder) storeBatch(rows sortedRows, interval *interval) (stored bool, err error) {
	s := b.sorter
	s.budget.taking.RLock()
	defer s.budget.taking.RUnlock()
	if interval.batch, err = s.spiller.takeBatch(rows.runSize, b.work); interval.batch == nil {
		return false, err
	}
	interval.batch.fill(rows.runSize, rows.payloadBytes, rows.feed)
	return true, s.list.add(interval)
}

func (b *Builder) writeRun(rows sortedRows) (*run, error) {
	file, err := b.sorter.createFirstRun(rows.runSize)
	if err != nil {
		return nil, err
	}
	w := b.work.writer
	w.start(file, nil)
	return file.finish(w.flush(rows.feed(w.encoder.AddBatch)))
}

// createFirstRun starts a run of input rows that take at most size.
func (s *Sorter) createFirstRun(size runSize) (*runFile, error) {
	if s.config.Keep != nil {
		return s.createKeptRun()
	}
	s.budget.taking.RLock()
	defer s.budget.taking.RUnlock()
	return s.createRun(s.memoryForRun(size)), nil
}
