package source

import (
	"errors"
	"io"
)

// Counts are numbers of rows.
type Counts struct {
	Rows     int64 // with the rejected ones, without the skipped ones
	Skipped  int64
	Rejected int64
	Comments int64
	Headers  int64   // repeated ones
	Census   *Census `json:",omitempty"` // of the columns whose order is guarded
}

func (c Counts) plus(d Counts) Counts {
	return Counts{
		Rows: c.Rows + d.Rows, Skipped: c.Skipped + d.Skipped, Rejected: c.Rejected + d.Rejected,
		Comments: c.Comments + d.Comments, Headers: c.Headers + d.Headers, Census: c.Census.plus(d.Census),
	}
}

// A Position is the end of a chunk. It may be stored, and given to Seek on the same inputs and options.
type Position struct {
	Input  int
	Offset int64 // in the input, once decompressed
	Line   int64
	Origin int64
	Base   uint64
	Totals Totals
	Counts // of all rows before it
}

// ErrRejected is returned by Seek if it cannot find again the rows that were rejected before the position.
var ErrRejected = errors.New("the rows that were rejected before the checkpoint cannot be found again")

// Seek makes reading start at a position. Call it between Select and the first read. Input that is
// not a plain file is read up to there, and so is any input with rejected rows before it, or that the ledger must see.
func (in *Input) Seek(p Position) error {
	l := in.main
	switch {
	case p.Input < 0 || p.Input >= len(in.inputs) || p.Offset < 0:
		return errors.New("the position lies outside the input")
	case p.Rejected > 0 || in.ledgerNeedsAll():
		return in.replay(p)
	}
	for _, i := range in.inputs[:p.Input] {
		if i.feed != nil {
			l.gear = i.feed.gear
			i.feed.close()
			i.feed = nil
		}
		in.env.Meter.Done.Add(max(0, i.size))
	}
	in.partial, l.sample, l.inputs = true, nil, in.inputs[p.Input:]
	if err := l.openNext(); err != nil {
		return err
	}
	f := l.feed
	l.base, l.counts, f.sample, f.dropped = p.Base, p.Counts, nil, Counts{}
	in.count(p.Counts)
	switch {
	case f.raw != nil:
		return f.skipFrames(p.Offset)
	case f.seekable():
		f.stream.fetched = p.Offset - f.offset
		f.jump(p.Offset)
		f.line, f.origin, f.totals, f.hadRow = p.Line, p.Origin, p.Totals, true
		return nil
	}
	return f.skipTo(p.Offset)
}

// replay reads up to a position, for the sake of the rows that it rejects, and of the ledger.
func (in *Input) replay(p Position) error {
	l := in.main
	l.until = &p
	for r := in.NewReader(); ; {
		c, err := r.read(in.buffers[0], pace{fills: true}) // fetching ahead would pass the position
		if err == io.EOF {
			break
		} else if err != nil {
			return err
		}
		for b := new(Batch); b != nil; {
			b, _ = c.Next() // Done reports it
		}
		if err := c.Done(nil); err != nil {
			return err
		}
	}
	l.until, l.seq, l.counted = nil, 0, 0
	if l.counts.Rejected != p.Rejected {
		return ErrRejected
	}
	return nil
}
