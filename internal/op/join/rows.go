package join

import (
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/source"
)

// probes are rows from to to-1 of a batch of ROWS, with what they are looked up by.
type probes struct {
	chunk        *source.Chunk
	batch        *source.Batch
	keys, points [][]byte // of all the batch's rows
	from, to     int
}

// A probeReader gives the rows of ROWS their keys and points, on one goroutine.
type probeReader struct {
	bounds *boundEncoder
	points [row.BatchRows][]byte
	keys   [row.BatchRows][]byte
}

// each calls use with the good rows of a chunk, in order.
func (r *probeReader) each(c *source.Chunk, use func(probes) error) error {
	return c.Each(func(b *source.Batch) error {
		if err := r.bounds.begin(b, c); err != nil {
			return err
		}
		defer r.endBatch()
		p := probes{chunk: c, batch: b, keys: r.bounds.side.keysOf(b, &r.keys), points: r.points[:]}
		for ; p.from < b.Len(); p.from = p.to + 1 {
			var fault error
			p.to, fault = r.encodePoints(p)
			if err := use(p); err != nil {
				return err
			}
			if fault == nil {
				break
			}
			if err := settleFault(b, p.to, fault); err != nil {
				return err
			}
		}
		return nil
	})
}

// encodePoints returns where the good rows end. If that is before the batch does, the error is about the next row.
func (r *probeReader) encodePoints(p probes) (to int, err error) {
	to = p.batch.Len()
	if len(r.bounds.side.bounds) > 0 {
		to, err = r.bounds.encodePoints(p.points, p.from)
	}
	maxRow := r.bounds.maxRow
	if p.from == 0 && to == 1 && len(p.batch.Rows[0])+len(p.keys[0])+len(p.points[0]) > maxRow {
		return 0, tooLong("the row with its key", maxRow)
	}
	return to, err
}

func (r *probeReader) endBatch() {
	r.bounds.end()
	r.points[0], r.keys[0] = nil, nil // they may be long
}

// newProbeReaders also has ROWS read by so many workers.
func (op *operator) newProbeReaders(workers int) []*probeReader {
	op.rows.in.LimitWorkers(workers)
	readers := make([]*probeReader, workers)
	for i := range mem.Apart(workers) {
		readers[i] = &probeReader{bounds: newBoundEncoder(op.rows, op.job.Plan().MaxRow)}
	}
	return readers
}

// finishRows follows the reading of ROWS, which ended with err.
func (op *operator) finishRows(err error) error {
	if err != nil {
		return err
	}
	return op.rows.in.Finish()
}
