package source

import (
	"errors"
	"io"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/key"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/turn"
)

// A Chunk is a contiguous stretch of one input, and a turn among the chunks.
type Chunk struct {
	Seq int64 // 0, 1, 2, ... in input order

	piece
	*picker
	in     *Input
	lane   *lane
	turn   *turn.Turn
	base   uint64
	format decimal.Format
	end    Position
	counts Counts

	hasTurn  bool
	err      error // ends the chunk
	batch    Batch
	rejected rejectBuffer
	order    orderCheck
	census   chunkCensus

	// Lines have been counted up to this offset in data.
	countedTo, countedLines int
}

// A Batch is consecutive good rows, with what the Request asked for. It lives until the next call of Next.
type Batch struct {
	Rows       [][]byte   // in the dialect of the schema: lines without their line end, other rows with it
	Keys       [][][]byte // Keys[k][i]
	Values     [][][]byte // nil for null
	Kinds      [][]key.Kind
	Numbers    [][]decimal.Number
	NumberText [][][]byte
	Format     decimal.Format // of the numbers
	// Opaque is the header of a raw file that holds no text. Then Rows are its payloads, Keys[0] its keys, and there is nothing else.
	Opaque *rawfile.Header

	chunk *Chunk
	first int // its first row among those scanned
}

// Len returns the number of rows.
func (b *Batch) Len() int { return len(b.Rows) }

// Input returns the number of the input that the rows are from.
func (b *Batch) Input() int { return b.chunk.input.index }

// Pos returns a number that grows in input order, by at least the length of each row as it was
// read, and that depends neither on the memory nor on the threads.
func (b *Batch) Pos(i int) uint64 {
	c := b.chunk
	at := c.locate(b.first + i)
	if c.layout.header == nil {
		return c.base + uint64(c.offset+at)
	}
	row := int(at - c.frame.row)
	return c.base + c.frame.pos + uint64(c.block.Size(0, row))
}

// Where returns the file and line of a row. It is cheap for rows in rising order.
func (b *Batch) Where(i int) Where { return b.chunk.where(b.chunk.locate(b.first + i)) }

// Errorf returns an error about a row, with its place in front.
func (b *Batch) Errorf(i int, format string, args ...any) error {
	return b.Where(i).Errorf(format, args...)
}

// Reject diverts a row under --reject, and otherwise returns cause with the row's place. Call it for rows in rising order.
func (b *Batch) Reject(i int, cause error) error {
	c := b.chunk
	if b.Opaque != nil {
		return b.Where(i).Wrap(cause)
	}
	return c.reject(c.scanned.Rows[b.first+i], c.locate(b.first+i), cause)
}

// locate returns where a scanned row is: its offset in the text, or its number in a raw file.
func (c *Chunk) locate(i int) int64 {
	if c.layout.header == nil {
		return int64(c.scanner.Offset(c.scanned.Rows[i]))
	}
	return c.frame.row + int64(c.blockRow+i)
}

func (c *Chunk) where(at int64) Where {
	if c.layout.header != nil {
		return Where{Name: c.input.name, Line: at + 1}
	}
	if int(at) < c.countedTo {
		c.countedTo, c.countedLines = 0, 0
	}
	c.countedLines += c.layout.schema.Dialect.CountLines(c.data[c.countedTo:at])
	c.countedTo = int(at)
	return Where{Name: c.input.name, Line: c.line + int64(c.countedLines) + 1, Origin: c.origin}
}

func (c *Chunk) begin() {
	c.hasTurn, c.err, c.countedTo, c.countedLines = false, nil, 0, 0
	c.order.begin()
	c.beginCensus()
	c.batch.chunk, c.batch.Format, c.batch.Opaque = c, c.format, nil
	if c.layout.opaque {
		c.batch.Opaque = c.layout.header
	}
	c.err = c.picker.begin()
}

// Next returns the next batch, or nil after the last. A batch ends before a bad row.
func (c *Chunk) Next() (*Batch, error) {
	for c.err == nil {
		switch {
		case c.bad != nil:
			bad, cause := c.done, c.bad
			c.done, c.bad, c.counts.Rows = c.done+1, nil, c.counts.Rows+1
			c.err = c.reject(c.scanned.Rows[bad], c.locate(bad), cause)
		case c.done == c.wanted:
			c.err = c.scan()
		default:
			from := c.done
			to := c.pick(from)
			if c.in.check != Unchecked && to > from {
				to = c.checkOrder(from, to)
			}
			to = c.guardRows(from, to)
			if c.done = to; to > from {
				c.counts.Rows += int64(to - from)
				c.publish(&c.batch, from, to)
				return &c.batch, nil
			}
		}
	}
	if c.err == io.EOF {
		return nil, nil
	}
	return nil, c.err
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

// scan gets the next rows of the chunk, or deals with one that breaks its format.
func (c *Chunk) scan() error {
	c.reset()
	c.done, c.wanted = 0, 0
	var err error
	if c.layout.header == nil {
		err = c.scanner.Next(&c.scanned)
		c.wanted = len(c.scanned.Rows)
	} else {
		err = c.scanRaw()
	}
	if err == nil {
		if c.in.ledger.NeedsRows() && !c.layout.opaque {
			c.in.ledger.AddRows(c.input.index, c.scanned.Rows[c.done:c.wanted])
		}
		return c.prepare()
	}
	c.wanted = 0
	bad, ok := errors.AsType[*text.RowError](err)
	if !ok {
		return err
	}
	at := int64(bad.Offset)
	if c.layout.header != nil {
		at = c.locate(0)
	}
	c.counts.Rows++
	if len(bad.Row) > c.in.env.MaxRow() {
		return c.where(at).Wrap(c.in.tooLong(bad.Fatal))
	}
	cause := c.in.explain(c.layout.schema, bad)
	if !bad.Fatal {
		return c.reject(bad.Row, at, cause)
	}
	return c.where(at).Wrap(cause)
}

// spent reports whether a chunk of one long row has delivered it.
func (c *Chunk) spent() bool {
	return c.done == c.wanted && (c.layout.header == nil || c.blockRow+len(c.scanned.Rows) == c.block.Len())
}

// Wait blocks until all earlier chunks are done. From then until Done the caller is alone. An error means stop.
func (c *Chunk) Wait() error {
	if !c.hasTurn {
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
	if c.in.check != Unchecked {
		if err := c.Wait(); err != nil {
			return err
		}
	}
	return c.turn.Defer(action)
}

// End waits for the turn, and returns where the chunk ends. Call it after its last batch, and before Done.
func (c *Chunk) End() Position {
	_ = c.Wait() // Done reports it
	l := c.lane
	l.countsMu.Lock()
	defer l.countsMu.Unlock()
	end := c.end
	end.Counts = l.counts.plus(c.allCounts())
	return end
}

func (c *Chunk) allCounts() Counts {
	counts := c.counts
	counts.Census = c.census.sum()
	if c.layout.header == nil && c.scanner != nil {
		dropped := c.scanner.Dropped()
		counts = counts.plus(Counts{Skipped: int64(dropped.Blank), Comments: int64(dropped.Comments), Headers: int64(dropped.Headers)})
	}
	return counts
}

// Done ends the chunk, with the job's error if it had one, and returns the first error in the input
// so far. It waits for the turn only after an error, a rejected row or a check of the order.
func (c *Chunk) Done(err error) error {
	if err == nil && c.err != io.EOF {
		err = c.err
	}
	if err != nil || c.in.check != Unchecked {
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
	c.picker.end()
	c.lane.count(c.Seq, c.allCounts())
	if c.lent {
		c.lane.lent.Store(false)
	}
	c.turn.Done(err)
	return c.lane.queue.Err()
}
