package textreader

import (
	"errors"
	"io"
	"math"
	"slices"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/row"
)

// A rowCutter reads bytes, and cuts them after whole rows. What it has read past those is pending, in the small buffer
// or, if need be, in the long one.
type rowCutter struct {
	input   format.Bytes
	buffers format.Buffers
	dialect text.Dialect

	stream io.Reader // nil if the offsets of rows are those of input.File, which is then read by offset
	end    int64     // of the rows in that file
	next   int64     // the offset of its next read

	pending []byte // it starts at a row
	home    home   // of pending
	eof     bool
	err     error // due after the whole rows in pending

	offset int64 // of pending
	line   int64 // lines before pending
	origin int64 // the offset from which lines count
}

// A home is where pending bytes lie.
type home uint8

const (
	inSmall home = iota
	inLong
	onHeap // where nothing overwrites them
)

func (c *rowCutter) where() row.Where { return row.Where{Name: c.input.Name} }

func (c *rowCutter) here() row.Where {
	return row.Where{Name: c.input.Name, Line: c.line + 1, Origin: c.origin}
}

func (c *rowCutter) maxRow() int { return c.buffers.MaxRow() }

func (c *rowCutter) ended() bool { return c.eof || c.err != nil }

// cut returns the next rows that start before an offset. They lie in buf, or are one row in the long buffer.
func (c *rowCutter) cut(buf []byte, fill bool, limit int64) (rows []byte, long bool, err error) {
	n, lines := c.cutInto(buf[:len(buf)-format.LineEndRoom], fill || !c.input.Live, limit)
	if long = n == 0; long {
		if n, err = c.longRow(); err != nil {
			return nil, false, err
		}
		buf, c.pending = c.pending, c.pending[n:]
		_, lines = c.dialect.Cut(buf[:n], true)
	}
	c.offset += int64(n)
	c.line += int64(lines)
	return c.dialect.Terminate(buf[:n]), long, nil
}

// cutInto moves whole rows into buf, and leaves the rest pending.
func (c *rowCutter) cutInto(buf []byte, fill bool, limit int64) (n, lines int) {
	cutter := text.Cutter{Dialect: c.dialect}
	copied := copy(buf, c.pending)
	filled, drained := copied, copied == len(c.pending)
	for {
		more, moreLines := cutter.Cut(buf[n:filled], c.eof && drained)
		if left := limit - c.offset - int64(n); int64(more) > left {
			more, moreLines = rowsBefore(c.dialect, buf[n:n+more], int(left))
		}
		n += more
		lines += moreLines
		enough := n > 0 && !fill || c.offset+int64(n) >= limit
		if enough || !drained || c.ended() || filled == len(buf) || filled-n > c.maxRow() {
			break
		}
		filled += c.read(buf[filled:min(len(buf), filled+format.ReadStep)])
	}
	if filled == copied {
		c.pending = c.pending[n:]
	} else if !c.keep(buf[n:filled], filled-n) {
		c.pending = nil
	}
	return n, lines
}

// rowsBefore measures those of some whole rows that start before an offset.
func rowsBefore(d text.Dialect, rows []byte, offset int) (n, lines int) {
	if n, _ = d.Cut(rows[:offset], false); n < offset {
		n += d.FirstRow(rows[n:], true)
	}
	return d.Cut(rows[:n], true)
}

// longRow reads until pending starts with a whole row and lies outside the small buffer, and returns that row's length.
func (c *rowCutter) longRow() (int, error) {
	cutter := text.Cutter{Dialect: c.dialect}
	for {
		if n, _ := cutter.Cut(c.pending, c.eof); n > 0 {
			if c.home != onHeap && !c.keep(c.pending, math.MaxInt) {
				return 0, c.failure()
			}
			return c.dialect.FirstRow(c.pending, true), nil
		}
		switch {
		case len(c.pending) > c.maxRow():
			return 0, c.tooLong()
		case c.ended():
			return 0, c.failure()
		}
		c.more()
	}
}

func (c *rowCutter) tooLong() error {
	return c.here().Wrap(format.TooLong(c.maxRow(), c.dialect.Quoted))
}

// failure returns why the input has ended.
func (c *rowCutter) failure() error {
	if c.err == nil {
		return io.EOF
	}
	if _, ok := errors.AsType[lineError](c.err); ok {
		where := c.here()
		where.Line += int64(c.dialect.CountLines(c.pending))
		return where.Wrap(c.err)
	}
	return c.where().Wrap(c.err)
}

// stuck explains why no row can be peeked, or returns nil at the end of the input.
func (c *rowCutter) stuck() error {
	switch {
	case c.err != nil:
		return c.failure()
	case c.eof:
		return nil
	}
	return c.tooLong()
}

func (c *rowCutter) read(p []byte) (n int) {
	var err error
	if c.stream != nil {
		n, err = c.stream.Read(p)
	} else {
		n, err = c.input.File.ReadAt(p[:min(int64(len(p)), max(0, c.end-c.next))], c.next)
		c.next += int64(n)
		if err == nil && c.next >= c.end {
			err = io.EOF
		}
	}
	if c.eof = err == io.EOF; !c.eof {
		c.err = err
	}
	return n
}

// more adds one read to pending, which must be no longer than the longest row.
func (c *rowCutter) more() {
	// What follows a long row has to fit the small buffer, or a merge could not let go of the long one.
	step := len(c.buffers.Small()) / 2
	if n := len(c.pending); c.keep(c.pending, n+step) {
		c.pending = c.pending[:n+c.read(c.pending[n:n+step])]
	}
}

// keep makes data pending, at the front of a buffer of the given size. If there is none, reading fails.
func (c *rowCutter) keep(data []byte, size int) bool {
	buf, home := c.buffers.Small(), inSmall
	if size > len(buf) {
		var err error
		if buf, err = c.buffers.Long(); err != nil {
			c.eof, c.err = false, err
			return false
		}
		home = inLong
	}
	if len(data) > 0 && &data[0] != &buf[0] {
		copy(buf, data)
	}
	c.pending, c.home = buf[:len(data)], home
	return true
}

// dropLong gives the long buffer back, unless pending needs it. With evict, that moves to the heap instead.
func (c *rowCutter) dropLong(evict bool) {
	switch {
	case c.home != inLong:
	case len(c.pending) <= len(c.buffers.Small()):
		c.keep(c.pending, 0)
	case evict:
		c.pending, c.home = slices.Clone(c.pending), onHeap
	default:
		return
	}
	c.buffers.DropLong()
}

// consume drops the first n pending bytes, which are whole lines.
func (c *rowCutter) consume(n int) {
	c.line += int64(c.dialect.CountLines(c.pending[:n]))
	c.offset += int64(n)
	c.pending = c.pending[n:]
}

// jump goes on from an offset of a file. The caller sets the line.
func (c *rowCutter) jump(offset int64) {
	c.pending, c.home, c.eof, c.err = nil, inSmall, false, nil
	c.offset, c.next = offset, offset
}

// peekAt returns the row that starts at an offset of pending, or nothing if it is past the end or does not fit the
// long buffer. Reading more may move pending.
func (c *rowCutter) peekAt(at int) []byte {
	for cutter := (text.Cutter{Dialect: c.dialect}); ; {
		if length := c.dialect.FirstRow(c.pending[at:], c.eof); length > 0 {
			return c.pending[at : at+length]
		}
		for whole := 0; whole == 0; whole, _ = cutter.Cut(c.pending[at:], c.eof) {
			if c.ended() || len(c.pending) > c.maxRow() {
				return nil
			}
			c.more()
		}
	}
}

// peekRows returns up to n whole rows from the front of pending: as many as there are, and fit the long buffer.
func (c *rowCutter) peekRows(n int) []byte {
	end := 0
	for length := 1; n > 0 && length > 0; n-- {
		length = len(c.peekAt(end))
		end += length
	}
	return c.pending[:end]
}
