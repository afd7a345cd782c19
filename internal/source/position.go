package source

import (
	"errors"

	"github.com/xsort/xsort/internal/format"
)

// Counts are numbers of rows.
type Counts struct {
	Rows     int64 // with the rejected ones, without the skipped ones
	Skipped  int64 // for being empty
	Rejected int64
	Filtered int64 `json:",omitempty"`
	Comments int64
	Headers  int64   // repeated ones
	Census   *Census `json:",omitempty"`
}

func (c Counts) plus(d Counts) Counts {
	return Counts{
		Rows: c.Rows + d.Rows, Skipped: c.Skipped + d.Skipped, Rejected: c.Rejected + d.Rejected, Filtered: c.Filtered + d.Filtered,
		Comments: c.Comments + d.Comments, Headers: c.Headers + d.Headers, Census: c.Census.plus(d.Census),
	}
}

func countsOf(d format.Dropped) Counts {
	return Counts{Skipped: int64(d.Blank), Comments: int64(d.Comments), Headers: int64(d.Headers)}
}

// A Position is the end of a chunk. It may be stored, and given to Seek on the same inputs and options.
type Position struct {
	Input int
	format.Position
	Base   uint64 // what Batch.Pos adds to the positions within the input
	Counts        // of all rows before it
}

// ErrRejected is returned by Seek if it cannot find again the rows that were rejected before the position.
var ErrRejected = errors.New("the rows that were rejected before the checkpoint cannot be found again")

// Seek makes reading start at a position. Call it between Start and the first read. Input that is
// not a plain file is read up to there, and so is any input with rejected rows before it, or that the ledger must see,
// or whose currencies are checked.
func (in *Input) Seek(p Position) error {
	switch {
	case p.Input < 0 || p.Input >= len(in.inputs) || p.Offset < 0:
		return errors.New("the position lies outside the input")
	case p.Rejected > 0 || in.ledger.needsAll() || len(in.selection.currencies) > 0:
		return in.queue.replay(p)
	}
	in.tally.partial = true
	in.tally.add(p.Counts)
	return in.queue.jump(p)
}

func (q *chunkQueue) jump(p Position) error {
	for _, i := range q.inputs[:p.Input] {
		if i.reader != nil {
			q.adopt(i.reader.buffers)
		}
		i.close()
		q.in.env.Meter.Done.Add(max(0, i.extent()))
	}
	q.sample, q.inputs = nil, q.inputs[p.Input:]
	if err := q.openNext(); err != nil {
		return err
	}
	q.base, q.counts.sum = p.Base, p.Counts
	r := q.current
	r.sample, r.dropped, r.passed = nil, Counts{}, p.Offset-r.Position().Offset
	return r.Seek(p.Position)
}

// replay reads up to a position, for the sake of the rows that it rejects, and of the ledger.
func (q *chunkQueue) replay(p Position) error {
	q.until = &p
	skim := func(c *Chunk) error { return c.Each(func(*Batch) error { return nil }) }
	if err := q.newReader().each(q.in.memory.chunks[0], readMode{fill: true}, skim); err != nil { // fetching ahead would pass the position
		return err
	}
	q.until, q.seq, q.counts.next = nil, 0, 0
	if q.counts.sum.Rejected != p.Rejected {
		return ErrRejected
	}
	return nil
}
