package sink

import (
	"github.com/xsort/xsort/internal/compute"
	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/mem"
	"github.com/xsort/xsort/internal/row"
	"github.com/xsort/xsort/internal/swar"
	"github.com/xsort/xsort/internal/turn"
)

// A Writer gathers one goroutine's rows between Begin and End.
// Lines come without their line end, all other rows with it. After an error it drops rows, and End returns the error.
type Writer struct {
	// Rows that pass as they are go straight into the outlet's buffer.
	buf  []byte // has swar.Slack bytes past limit
	used int
	// limit is 0 if the rows are for an encoder, and after an error. That sends each row down the slow path.
	limit   int
	endByte byte // follows each row if endLen is 1
	endLen  int
	// blankLen is 1 for delimited text and otherwise -1. A row of that length may be a bare LF, which would
	// read as one line end with a CR before it, and so gets a CR of its own there.
	blankLen int
	rows     int64

	out     *Output
	outlet  outlet
	err     error
	encoder format.Encoder  // made on first use
	filter  *compute.Filter // made on first use
	held    heldRows

	_ [mem.CacheLine]byte // keeps the next writer off this one's cache lines
}

// heldBatch is how many single rows go to an encoder at a time.
const heldBatch = 128

// heldRows are copies of rows that came one by one, on their way to the encoder.
type heldRows struct {
	bytes      []byte
	keys, rows [][]byte
}

// hold returns b as part of the held bytes, if they have room. It may lie at their end already.
func (h *heldRows) hold(b []byte) (held []byte, ok bool) {
	start := len(h.bytes)
	if len(b) > cap(h.bytes)-start {
		return b, false
	}
	if h.bytes = h.bytes[:start+len(b)]; len(b) > 0 && &b[0] != &h.bytes[start] {
		copy(h.bytes[start:], b)
	}
	return h.bytes[start:], true
}

func (h *heldRows) clear() { h.bytes, h.keys, h.rows = h.bytes[:0], h.keys[:0], h.rows[:0] }

func (o *Output) addWriter(size int) (err error) {
	w := &Writer{out: o, blankLen: -1, outlet: outlet{stream: &o.stream, spares: &o.spares, size: size}}
	if o.dialect.Format == text.Lines {
		w.endByte, w.endLen = o.dialect.End()[0], 1
	} else if o.dialect.Format == text.Delimited {
		w.blankLen = 1
	}
	w.outlet.buf, err = o.scope.Alloc(purpose, o.allocation(size))
	if err == nil && o.stream.compressor != nil {
		w.outlet.member, err = o.scope.Alloc(purpose, o.allocation(size))
	}
	if err == nil && o.format != nil {
		w.held.bytes, err = o.scope.Alloc(purpose, heldSize(size))
	}
	if err != nil {
		return err
	}
	w.Discard()
	o.writers = append(o.writers, w)
	return nil
}

// Discard drops the rows that have not been handed on, and the error, so that the writer can start again.
func (w *Writer) Discard() {
	w.buf, w.used, w.rows = w.outlet.buf, 0, 0
	w.err, w.outlet.waiter, w.encoder = nil, nil, nil
	w.held.clear()
	if w.out.format == nil {
		w.limit = w.outlet.size - swar.Slack - 1
	}
}

// Begin starts a stretch of rows that belongs to the given turn. Nil means that the caller holds the turn.
func (w *Writer) Begin(waiter turn.Waiter) { w.outlet.waiter = waiter }

// Add adds a row. Only raw output uses the key.
func (w *Writer) Add(key, row []byte) {
	end := w.used + len(row)
	if end >= w.limit || len(row) == w.blankLen {
		w.addSlowly(key, row)
		return
	}
	swar.Copy(w.buf[w.used:], row)
	w.buf[end] = w.endByte
	w.used = end + w.endLen
	w.rows++
}

// AddAll adds rows, faster than Add would. Keys may be nil unless the output is raw and records an order.
func (w *Writer) AddAll(keys, rows [][]byte) {
	if w.out.format != nil {
		w.encodeHeld()
		w.encode(keys, rows)
		return
	}
	for len(rows) > 0 && w.err == nil {
		n, size := swar.Join(w.buf[w.used:], rows, swar.Joint{Limit: w.limit - w.used, StopLen: w.blankLen, EndLen: w.endLen, End: w.endByte})
		w.used += size
		w.rows += int64(n)
		if rows = rows[n:]; len(rows) > 0 {
			w.store(rows[0])
			rows = rows[1:]
		}
	}
}

// AddParsed is AddAll for rows without keys, whose columns are known too.
func (w *Writer) AddParsed(rows [][]byte, columns []row.ParsedColumn) {
	w.encodeHeld()
	encoder, ok := w.encoder.(format.ParsedEncoder) // the first rows have made it
	if !ok || w.out.having != nil || w.err != nil {
		w.AddAll(nil, rows)
		return
	}
	w.rows += int64(len(rows))
	w.fail(encoder.EncodeParsed(rows, columns))
}

// Space returns an empty slice with room for n bytes, to build a row in and pass to Commit. For a row that the writer
// has no room for, it waits for the turn and returns a shared buffer: see Options.BuildsRows. After an error it returns nil.
func (w *Writer) Space(n int) []byte {
	if w.used+n < w.limit {
		return w.buf[w.used:w.used:w.limit]
	}
	held := &w.held
	if n >= cap(held.bytes)-len(held.bytes) {
		w.flush()
	}
	switch {
	case w.err != nil:
		return nil
	case n < cap(held.bytes):
		return held.bytes[len(held.bytes):]
	case n < w.limit:
		return w.buf[:0:w.limit]
	case w.out.built == nil: // the caller would take nil for an error that has been recorded, and drop the row
		panic("a long row is built for an output without Options.BuildsRows")
	case w.wait():
		return w.out.built[:0]
	}
	return nil
}

// Commit adds a row that was appended to what Space returned, even if it outgrew that.
func (w *Writer) Commit(key, row []byte) {
	end := w.used + len(row)
	if end >= w.limit || len(row) <= 1 || &row[0] != &w.buf[w.used] {
		w.Add(key, row)
		return
	}
	w.buf[end] = w.endByte
	w.used = end + w.endLen
	w.rows++
}

// Err returns the error that End will return, if there is one already.
func (w *Writer) Err() error { return w.err }

// End hands on all rows added so far. If the turn is a turn.Deferrer, they may be written later, and it is then the
// turn's queue that gets any error. Otherwise End waits for the turn, and they are written when it returns.
func (w *Writer) End() error {
	w.flush()
	if w.encoder != nil && w.err == nil {
		w.fail(w.encoder.Flush())
	}
	if _, defers := w.outlet.waiter.(turn.Deferrer); !defers {
		w.wait()
	}
	if w.err == nil && w.rows > 0 && !w.out.sideline {
		w.out.env.Meter.RowsOut.Add(w.rows)
	}
	w.rows, w.outlet.waiter = 0, nil
	return w.err
}

func (w *Writer) addSlowly(key, row []byte) {
	switch {
	case w.err != nil:
	case w.out.format != nil:
		w.hold(key, row)
	default:
		w.store(row)
	}
}

// hold keeps a row for the next batch. One that it cannot copy ends the batch.
func (w *Writer) hold(key, row []byte) {
	held := &w.held
	row, copied := held.hold(row)
	if w.out.hasKeys {
		if copied {
			key, copied = held.hold(key)
		}
		held.keys = append(held.keys, key)
	}
	if held.rows = append(held.rows, row); !copied || len(held.rows) == heldBatch {
		w.encodeHeld()
	}
}

func (w *Writer) encodeHeld() {
	w.encode(w.held.keys, w.held.rows)
	w.held.clear()
}

func (w *Writer) encode(keys, rows [][]byte) {
	if w.out.having == nil || w.err != nil {
		w.encodeKept(keys, rows)
		return
	}
	if w.filter == nil {
		w.filter = w.out.having.NewFilter(compute.LongRows{Limit: w.out.maxRow, Scope: w.out.scope, Permit: w.outlet.Wait})
	}
	if !w.out.hasKeys {
		keys = nil
	}
	err := w.filter.Apply(keys, rows, w.encodeKept)
	if err != nil && w.err == nil && w.encoder != nil { // so that the output does not depend on buffer sizes
		w.fail(w.encoder.Flush())
	}
	w.fail(err)
}

func (w *Writer) encodeKept(keys, rows [][]byte) {
	if w.err != nil || len(rows) == 0 {
		return
	}
	if w.encoder == nil {
		w.encoder = w.out.format.NewEncoder(&w.outlet)
	}
	if !w.out.hasKeys {
		keys = nil
	}
	w.rows += int64(len(rows))
	w.fail(w.encoder.Encode(keys, rows))
}

// store adds a row as it is. It may lie in the free part of the buffer.
func (w *Writer) store(row []byte) {
	if len(row) == w.blankLen && row[0] == '\n' && w.followsCR() {
		row = []byte("\r\n")
	}
	if w.used+len(row) >= w.limit {
		w.flush()
	}
	if len(row) >= w.limit && w.wait() {
		_, err := w.out.stream.Write(row)
		w.fail(err)
		row = nil
	}
	if w.err != nil {
		return
	}
	w.used += copy(w.buf[w.used:], row)
	w.buf[w.used] = w.endByte
	w.used += w.endLen
	w.rows++
}

// followsCR reports whether the output so far ends in a CR. With an empty buffer it waits for the turn.
func (w *Writer) followsCR() bool {
	if w.used > 0 {
		return w.buf[w.used-1] == '\r'
	}
	return w.wait() && w.out.stream.last == '\r'
}

// flush hands on the rows that the writer itself holds.
func (w *Writer) flush() {
	w.encodeHeld()
	if w.used > 0 && w.err == nil {
		w.fail(w.outlet.Send(w.buf[:w.used]))
	}
	w.buf, w.used = w.outlet.buf, 0
}

// wait waits for the turn, and reports whether all is well.
func (w *Writer) wait() bool {
	if w.err == nil {
		w.fail(w.outlet.Wait())
	}
	return w.err == nil
}

// fail records err unless it is nil or comes second.
func (w *Writer) fail(err error) {
	if err != nil && w.err == nil {
		w.err, w.limit = err, 0
	}
}
