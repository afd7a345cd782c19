package source

import (
	"errors"
	"io"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/turn"
)

// A Chunk is a contiguous stretch of one input, and a turn among the chunks.
type Chunk struct {
	Seq int64 // 0, 1, 2, ... in input order, but for the gaps that Interleave leaves

	// These serve all the chunks of one Reader.
	in       *Input
	queue    *chunkQueue
	decoder  *batchDecoder
	batch    Batch
	rejected rejectBuffer
	order    orderCheck
	census   chunkCensus

	// The queue sets these.
	piece  format.Piece
	input  *input
	layout *layout
	turn   *turn.Turn
	format decimal.Format
	end    Position
	counts Counts

	hasTurn bool
	err     error // ends the chunk
}

func (c *Chunk) begin() {
	c.hasTurn = false
	c.order.begin()
	c.beginCensus()
	c.batch.Format, c.batch.Opaque = c.format, nil
	if c.layout.opaque {
		c.batch.Opaque = c.layout.header
	}
	if c.err = c.decoder.begin(&c.piece, c.input, c.layout, c.format); c.err != nil {
		c.err = c.input.where().Wrap(c.err)
	}
}

// Next returns the next batch, or nil after the last. A batch ends before a bad row.
func (c *Chunk) Next() (*Batch, error) {
	for d := c.decoder; c.err == nil; {
		switch {
		case d.fault != nil:
			ordinal, cause := d.skipFault()
			c.err = c.rejectOrdinal(ordinal, c.in.opener.text.ExplainValue(c.layout.schema.Dialect, d.original(ordinal), cause))
		case d.next == d.rows.Len() && d.computer.pending():
			c.err = d.compute()
			c.counts.Filtered += int64(d.computer.Filtered())
		case d.next == d.rows.Len():
			c.err = c.decode()
		default:
			if c.fillBatch() {
				return &c.batch, nil
			}
		}
	}
	if c.err == io.EOF {
		return nil, nil
	}
	return nil, c.err
}

// fillBatch takes the decoded rows up to the first that fails a check, and reports whether there are any.
func (c *Chunk) fillBatch() bool {
	d := c.decoder
	from := d.next
	to := d.derive(from)
	if c.in.selection.check != Unchecked && to > from {
		to = c.checkOrder(from, to)
	}
	to = c.guardRows(from, to)
	d.next = to
	if to > from {
		d.publish(&c.batch, from, to)
	}
	return to > from
}

// Each calls do with each batch.
func (c *Chunk) Each(do func(*Batch) error) error {
	for {
		batch, err := c.Next()
		if batch == nil || err != nil {
			return err
		}
		if err := do(batch); err != nil {
			return err
		}
	}
}

// decode gets the next rows of the chunk, or deals with one that breaks its format. All rows pass here on their way
// from the format to the keys and the checks.
func (c *Chunk) decode() error {
	d := c.decoder
	err := d.decode()
	if bad, ok := errors.AsType[*format.BadRow](err); ok {
		return c.setAside(bad)
	} else if err != nil {
		return err
	}
	c.counts.Rows += int64(d.rows.Len())
	if !c.layout.opaque {
		c.in.ledger.addRows(c.input, d.rows.Rows)
	}
	if c.Seq == 0 && d.rows.Kinds != nil && d.rows.Len() > 0 {
		c.in.tally.fields.noteFirst(d.rows.Rows[0])
	}
	d.startComputing()
	return nil
}

func (c *Chunk) setAside(bad *format.BadRow) error {
	c.counts.Rows++
	switch memory := c.in.memory; {
	case len(bad.Row) > memory.maxRow:
		return c.decoder.Where(bad.Place).Wrap(memory.tooLong(bad.Fatal))
	case bad.Fatal:
		return c.decoder.Where(bad.Place).Wrap(bad.Cause)
	}
	return c.reject(bad.Row, bad.Place, bad.Cause)
}

// Wait blocks until all earlier chunks are done. From then until Done the caller is alone. An error means stop.
func (c *Chunk) Wait() error {
	if !c.hasTurn {
		c.queue.stalled.Store(true)
		if err := c.turn.Wait(); err != nil {
			return err
		}
		c.hasTurn = true
		if err := c.checkFirstKey(); err != nil {
			c.order.failure, c.err = err, err
		}
	}
	return c.order.failure
}

// Defer implements [turn.Deferrer]. Under a check of the order it waits, since the first row may be at fault.
func (c *Chunk) Defer(action func() error) error {
	if c.in.selection.check != Unchecked {
		if err := c.Wait(); err != nil {
			return err
		}
	}
	return c.turn.Defer(action)
}

// End waits for the turn, and returns where the chunk ends. Call it after its last batch, and before Done.
func (c *Chunk) End() Position {
	_ = c.Wait() // Done reports it
	end := c.end
	end.Counts = c.queue.counts.soFar().plus(c.allCounts())
	return end
}

func (c *Chunk) allCounts() Counts {
	counts := c.counts.plus(countsOf(c.decoder.Dropped()))
	counts.Census = c.census.sum()
	return counts
}

// Done ends the chunk, with the job's error if it had one, and returns the first error in the input
// so far. It waits for the turn only after an error, a rejected row or a check of the order.
func (c *Chunk) Done(err error) error {
	if err == nil && c.err != io.EOF {
		err = c.err
	}
	if err != nil || c.in.selection.check != Unchecked {
		if earlier := c.Wait(); earlier != nil {
			err = earlier
		}
	}
	if err != nil && c.hasTurn {
		err = c.blameSpelling(err)
	}
	if err == nil || errors.Is(err, ErrStop) {
		if failed := c.flushRejects(); failed != nil {
			err = failed
		}
	}
	c.decoder.endPiece() // it leaves nothing large behind, since the next turn may need the room
	if !c.layout.opaque {
		c.in.tally.fields.see(c.decoder)
	}
	counts := c.allCounts()
	c.in.tally.add(counts)
	c.queue.counts.add(c.Seq, counts)
	if c.piece.Long {
		c.queue.lent.Store(false)
	}
	c.turn.Done(err)
	return c.queue.turns.Err()
}
