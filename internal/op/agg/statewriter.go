package agg

import (
	"fmt"
	"slices"

	"github.com/xsort/xsort/internal/aggregate/slab"
	"github.com/xsort/xsort/internal/aggregate/state"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/mergesort"
)

// A stateWriter gives states to one worker's spiller, as records under their groups' keys.
type stateWriter struct {
	out       spiller
	encoder   *key.Encoder // nil if tables hold keys, and not the values that they are made of
	maxRecord int
	longest   int // of the records that add has taken, with their keys

	short                 state.BatchEncoder
	values, keys, records [slab.MaxStep][]byte
	single                [2][]byte // a key and its record
	packed                []byte
	buffer                mem.Buffer
}

func (s *hashStage) newStateWriter(builder *mergesort.Builder) *stateWriter {
	r := s.job
	// The buffer needs no permit: only a long row makes a long record, and its chunk has the turn.
	w := &stateWriter{out: spiller{choice: s.spill, builder: builder}, maxRecord: r.maxRecord(), buffer: mem.Buffer{Scope: s.env.Memory}}
	if r.keyValue >= 0 {
		w.encoder = key.NewEncoder(r.grouping.Specs, r.in.Schema().Numbers, s.env.MaxRow())
	}
	return w
}

// release frees a long key.
func (w *stateWriter) release() {
	if w.encoder != nil {
		w.encoder.Reset()
	}
}

// sortKeys returns the keys for what a table holds in their place. They are valid until the next call.
func (w *stateWriter) sortKeys(values [][]byte) ([][]byte, error) {
	if w.encoder == nil {
		return values, nil
	}
	for i, value := range values {
		if len(value) == 0 { // a table does not tell null from the empty string, and neither does delimited text
			values[i] = nil
		}
	}
	w.encoder.Reset()
	_, err := w.encoder.Encode([][][]byte{values}, nil, 0, len(values), w.keys[:])
	return w.keys[:len(values)], err
}

func (w *stateWriter) writeTable(t stateTable) error { return w.writeGroups(t, 0, t.Len()) }

// writeGroups writes a table's groups from first up to end.
func (w *stateWriter) writeGroups(t stateTable, first, end int) error {
	for first < end {
		n := 0
		for size := 0; n < t.Step() && first+n < end && size <= text.BatchBytes; n++ {
			w.values[n] = t.Key(uint32(first + n))
			size += len(w.values[n])
		}
		keys, err := w.sortKeys(w.values[:n])
		if err != nil {
			return err
		}
		if err := w.write(t.states, first, keys); err != nil {
			return err
		}
		first += n
	}
	return nil
}

// writeRows writes a state for each of some rows without a slab, and reports whether it could.
func (w *stateWriter) writeRows(states *state.Store, rows *state.Rows, from int, keys [][]byte) (written bool, err error) {
	records := w.records[:len(keys)]
	if !w.short.EncodeRows(states, rows, from, records) {
		return false, nil
	}
	if keys, err = w.sortKeys(keys); err != nil || len(keys[len(keys)-1]) > text.BatchBytes {
		return false, err
	}
	return true, w.out.add(keys, records)
}

// write writes the states of consecutive groups, one for each key.
func (w *stateWriter) write(states *state.Store, first int, keys [][]byte) error {
	records := w.records[:len(keys)]
	if len(keys[len(keys)-1]) <= text.BatchBytes && w.short.Encode(states, uint32(first), records) {
		return w.out.add(keys, records)
	}
	pending := 0                                          // the first record that the spiller has not had
	w.packed = slices.Grow(w.packed[:0], mem.SmallBuffer) // a batch and one more record, without garbage from growing
	flush := func(end int) error {
		err := w.out.add(keys[pending:end], records[pending:end])
		w.packed, pending = w.packed[:0], end
		return err
	}
	for i, k := range keys {
		group, start := uint32(first+i), len(w.packed)
		states.Prefetch(group)
		whole := false
		if len(k) <= text.BatchBytes {
			w.packed, whole = states.AppendRecord(w.packed, group)
		}
		records[i] = w.packed[start:]
		var err error
		switch {
		case !whole:
			if err := flush(i); err != nil {
				return err
			}
			pending++
			err = states.Split(group, &w.buffer, func(record []byte) error { return w.add(k, record) })
		case len(w.packed) >= text.BatchBytes:
			err = flush(i + 1)
		}
		if err != nil {
			return err
		}
	}
	return flush(len(keys))
}

// add writes one record, which may be long.
func (w *stateWriter) add(key, record []byte) error {
	size := len(key) + len(record)
	if size > w.maxRecord {
		return fmt.Errorf("the key and the values of one row take more than %s; raise -S", mem.FormatSize(int64(w.maxRecord)))
	}
	w.longest = max(w.longest, size)
	w.single = [2][]byte{key, record}
	return w.out.add(w.single[:1], w.single[1:])
}
