package sink

import (
	"errors"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/rawfile"
	"github.com/xsort/xsort/internal/swar"
	"github.com/xsort/xsort/internal/turn"
)

// A Writer gathers one goroutine's rows between Begin and End. When it is full it waits for the turn and writes.
// Lines come without their line end, all other rows with it. After an error it drops rows, and End returns the error.
type Writer struct {
	buf  []byte // has word.Slack bytes past limit
	used int
	// direct is limit if rows are stored as they come, and otherwise 0, which sends each row down the slow path.
	direct  int
	limit   int
	endByte byte // follows each row if endLen is 1
	endLen  int
	rows    int64
	// blankLen is 1 for delimited text and otherwise -1. A row of that length may be a bare LF, which would
	// read as one line end with a CR before it, and so gets a CR of its own there.
	blankLen int

	out       *Output
	waiter    turn.Waiter
	err       error
	scratch   []byte // for Space, unless it can hand out buf
	packed    []byte // for buf, compressed
	converter *text.Projector
	encoder   *rawfile.Encoder

	_ [64]byte // keeps the next writer off this one's cache lines
}

func (o *Output) makeWriter(size int) (*Writer, error) {
	w := &Writer{out: o, limit: size - swar.Slack - 1, endLen: len(o.lineEnd), blankLen: -1}
	if o.delimited {
		w.blankLen = 1
	}
	if w.endLen > 0 {
		w.endByte = o.lineEnd[0]
	}
	var err error
	if w.buf, err = o.alloc(size); err != nil {
		return nil, err
	}
	if o.conversion == nil && o.raw == nil {
		w.direct = w.limit
	} else if w.scratch, err = o.alloc(size / 4); err != nil {
		return nil, err
	}
	if o.conversion != nil {
		if w.converter, err = o.conversion.newConverter(size); err != nil {
			return nil, err
		}
	}
	switch {
	case o.raw != nil:
		err = o.charge(rawfile.EncoderMemory(o.env.Codec, 0))
	case o.packer != nil && o.aligner == nil:
		w.packed, err = o.alloc(packedSize(size))
	}
	return w, err
}

// Begin starts a stretch of rows that belongs to the given turn. Nil means that the caller holds the turn.
func (w *Writer) Begin(waiter turn.Waiter) { w.waiter = waiter }

// Add adds a row. Only raw output uses the key.
func (w *Writer) Add(key, row []byte) {
	end := w.used + len(row)
	if end >= w.direct || len(row) == w.blankLen {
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
	switch {
	case w.err != nil || len(rows) == 0:
	case w.out.raw == nil:
		for len(rows) > 0 {
			if rows = rows[w.fill(rows):]; len(rows) > 0 {
				w.addSlowly(nil, rows[0])
				rows = rows[1:]
			}
		}
	case w.converter != nil:
		for _, row := range rows {
			w.addSlowly(nil, row)
		}
	default:
		w.encode(keys, rows)
	}
}

// fill stores the rows that fit as they are, and returns their number.
func (w *Writer) fill(rows [][]byte) int {
	n, size := swar.Join(w.buf[w.used:], rows, swar.Joint{Limit: w.direct - w.used, StopLen: w.blankLen, EndLen: w.endLen, End: w.endByte})
	w.used, w.rows = w.used+size, w.rows+int64(n)
	return n
}

// Space returns an empty slice with room for n bytes, to build a row in and pass to Commit. For a row that
// the writer has no room for, it waits for the turn and returns a shared buffer: see Output.Reserve.
func (w *Writer) Space(n int) []byte {
	if w.used+n < w.direct {
		return w.buf[w.used:w.used:w.direct]
	}
	switch {
	case w.scratch != nil && n <= len(w.scratch):
		return w.scratch[:0]
	case !w.flush():
		return nil
	case n < w.direct:
		return w.buf[:0:w.direct]
	case w.wait():
		return w.out.roomInTurn(n)
	}
	return nil
}

// Commit adds a row that was appended to what Space returned, even if it outgrew that.
func (w *Writer) Commit(key, row []byte) {
	end := w.used + len(row)
	if end >= w.direct || len(row) <= 1 || &row[0] != &w.buf[w.used] {
		w.Add(key, row)
		return
	}
	w.buf[end] = w.endByte
	w.used = end + w.endLen
	w.rows++
}

// Discard drops the rows that have not been written, and the error, so that the writer can start again.
func (w *Writer) Discard() {
	w.used, w.rows, w.err, w.waiter, w.encoder = 0, 0, nil, nil, nil
	if w.out.conversion == nil && w.out.raw == nil {
		w.direct = w.limit
	}
}

// Err returns the error that End will return, if there is one already.
func (w *Writer) Err() error { return w.err }

// End waits for the turn, and writes all rows added so far.
func (w *Writer) End() error {
	if w.encoder != nil && w.err == nil {
		w.fail(w.encoder.Flush())
	}
	if w.flush() && w.wait() && w.rows > 0 && !w.out.sideline {
		w.out.env.Meter.RowsOut.Add(w.rows)
	}
	w.rows, w.waiter = 0, nil
	return w.err
}

func (w *Writer) addSlowly(key, row []byte) {
	if w.err == nil && w.converter != nil {
		row = w.convert(row)
	}
	switch {
	case w.err != nil:
	case w.out.raw != nil:
		w.encode([][]byte{key}, [][]byte{row})
	default:
		w.store(row)
	}
}

// store adds a finished row, which may lie in the free part of the buffer.
func (w *Writer) store(row []byte) {
	if len(row) == w.blankLen && row[0] == '\n' && w.followsCR() {
		row = []byte("\r\n")
	}
	if w.used+len(row) >= w.limit && !w.flush() {
		return
	}
	w.rows++
	if len(row) >= w.limit {
		if !w.wait() || !w.writeInTurn(row) {
			return
		}
		row = nil
	}
	if len(row) > 0 && &row[0] != &w.buf[w.used] {
		copy(w.buf[w.used:], row)
	}
	w.used += len(row)
	w.buf[w.used] = w.endByte
	w.used += w.endLen
}

// followsCR reports whether the output so far ends in a CR. With an empty buffer it waits for the turn.
func (w *Writer) followsCR() bool {
	if w.used > 0 {
		return w.buf[w.used-1] == '\r'
	}
	return w.wait() && w.out.last == '\r'
}

var errNoKeys = errors.New("internal error: rows for a sorted raw file came without their keys")

func (w *Writer) encode(keys, rows [][]byte) {
	o := w.out
	if w.encoder == nil {
		w.encoder = rawfile.NewEncoder(rawfile.EncoderOptions{Codec: o.env.Codec, Buffer: w.buf}, func(b *rawfile.Blocks) error {
			if !w.wait() {
				return w.err
			}
			return o.raw.WriteBlocks(b)
		})
	}
	w.rows += int64(len(rows))
	switch {
	case o.keys == dropKeys:
		keys = nil
	case o.keys == onlyKeys:
		keys, rows = rows, nil
	case len(keys) != len(rows):
		w.fail(errNoKeys)
		return
	}
	w.fail(w.encoder.AddBatch(keys, rows))
}

// flush writes the buffer's rows, if there are any, and reports whether all is well.
func (w *Writer) flush() bool {
	rows := w.buf[:w.used]
	w.used = 0
	if w.err != nil || len(rows) == 0 {
		return w.err == nil
	}
	if w.packed == nil {
		return w.wait() && w.writeInTurn(rows)
	}
	member := w.out.packer.pack(w.packed, rows)
	if !w.wait() || w.fail(w.out.writeHeader()) {
		return false
	}
	w.out.last = rows[len(rows)-1]
	return !w.fail(w.out.packer.writeMember(member))
}

func (w *Writer) writeInTurn(rows []byte) bool {
	if w.fail(w.out.writeHeader()) {
		return false
	}
	w.out.last = rows[len(rows)-1]
	_, err := w.out.stream.Write(rows)
	return !w.fail(err)
}

func (w *Writer) wait() bool { return w.err == nil && (w.waiter == nil || !w.fail(w.waiter.Wait())) }

// fail records err unless it is nil or comes second, and reports whether it is an error.
func (w *Writer) fail(err error) bool {
	if err != nil && w.err == nil {
		w.err, w.direct = err, 0
	}
	return err != nil
}
