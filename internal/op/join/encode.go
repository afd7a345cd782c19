package join

import (
	"bytes"

	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/op/join/index"
	"github.com/xsort/xsort/internal/op/join/record"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/source"
	"github.com/xsort/xsort/internal/turn"
)

// A recordEncoder turns rows of the lookup into records, on one goroutine.
type recordEncoder struct {
	index.Rule
	maxRow     int
	nullsEqual bool
	bounds     *boundEncoder
	keyParts   *key.Encoder  // finds the null parts of a key, unless that is bare
	render     *textRenderer // nil if no column is taken

	turn  turn.Waiter
	batch *source.Batch
	keys  [][]byte
	ends  []byte // the keys of one range

	keyRoom [row.BatchRows][]byte
}

func (op *operator) newRecordEncoders(workers, maxRow int) ([]recordEncoder, error) {
	encoders := make([]recordEncoder, workers)
	var keyParts *key.Encoder // only read, so it can be shared
	if op.Keyed && !op.lookup.bareKey && !op.nullsEqual {
		keyParts = key.NewEncoder(op.lookup.keys, op.lookup.schema.Numbers, maxRow)
	}
	for i := range mem.Apart(workers) {
		encoders[i] = recordEncoder{Rule: op.Rule, maxRow: maxRow, bounds: newBoundEncoder(op.lookup, maxRow), keyParts: keyParts, nullsEqual: op.nullsEqual}
	}
	s := op.outputs.shape
	if s == nil {
		return encoders, nil
	}
	projectors, err := newProjectors(workers, maxRow, op.lookup.schema, s.taking, !s.verbatim)
	for i, p := range projectors {
		encoders[i].render = &textRenderer{shape: s, projector: p}
	}
	return encoders, err
}

// prepare returns what matching needs of row i.
func (r *recordEncoder) prepare(i int) (e record.Entry, err error) {
	e.Key = r.keys[i]
	if r.keyParts != nil {
		e.Inert = r.keyParts.HasNull(e.Key)
	} else {
		e.Inert = len(e.Key) == 0 && r.Keyed && !r.nullsEqual
	}
	if r.Ranges != index.NoRanges {
		if err := r.encodeRange(&e, i); err != nil {
			return e, err
		}
	}
	if len(r.batch.Rows[i])+len(e.Key)+len(r.ends) > r.maxRow {
		return e, tooLong("the row with its key", r.maxRow)
	}
	return e, nil
}

func (r *recordEncoder) encodeRange(e *record.Entry, i int) (err error) {
	var split int
	if r.ends, split, err = r.bounds.appendRange(r.ends[:0], i, r.HalfOpen); err != nil {
		return err
	}
	e.From, e.Limit = r.ends[:split], r.ends[split:]
	if len(e.Limit) == 0 {
		e.Limit = record.NoLimit
	}
	switch order := bytes.Compare(e.From, e.Limit); {
	case order == 0 && r.HalfOpen:
		e.Inert = true
	case order >= 0:
		return r.bounds.backwards(i)
	}
	return nil
}

// roomFor returns a size that the record of row i is unlikely to exceed. One that does only costs an allocation.
func (r *recordEncoder) roomFor(e *record.Entry, i int) int {
	size := record.Frame + len(e.Key) + len(e.From) + len(e.Limit)
	if r.render != nil {
		size += r.render.roomFor(r.batch.Rows[i])
	}
	return size
}

// encode makes the record of row i in buf, which is empty.
func (r *recordEncoder) encode(buf []byte, e *record.Entry, i int) (_ []byte, err error) {
	b := r.batch
	buf, start := record.BeginField(record.AppendHead(buf, b.Pos(i), e.Inert))
	if r.render != nil {
		if buf, err = r.render.appendText(buf, b.Rows[i], r.turn); err != nil {
			return nil, err
		}
	}
	buf = record.EndField(buf, start)
	buf = record.AppendField(buf, e.Key)
	buf = record.AppendField(buf, e.From)
	buf = record.AppendField(buf, e.Limit)
	buf, start = record.BeginField(buf)
	if r.Full {
		if buf, err = r.render.appendKeyValues(buf, b, i); err != nil {
			return nil, err
		}
	}
	if len(buf) > r.maxRow+record.Frame {
		return nil, tooLong("the row with its key", r.maxRow)
	}
	return record.Pad(record.EndField(buf, start)), nil
}
