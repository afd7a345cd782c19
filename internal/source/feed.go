package source

import (
	"errors"
	"io"
	"math"

	"github.com/xsort/xsort/internal/format/text"
)

const (
	// readStep is the most that one read asks for, so that Cut finds its bytes in the cache.
	readStep = 128 << 10
	// lineEndRoom is kept free in every buffer, for a missing last line end.
	lineEndRoom = 2
	noStop      = math.MaxInt64
)

// gear is the memory that a feed reads with, and passes on to the next.
type gear struct {
	small []byte // for pending bytes that fit
	unpacker
}

// A feed cuts one open input into pieces of whole rows.
type feed struct {
	*gear
	in     *Input
	input  *input
	stream *stream
	r      *lookahead // decompressed and decoded
	layout *layout
	raw    *rawFeed // set for a raw file
	sample *sample  // set while the first rows are being judged

	pending []byte // read, but not handed out; it starts at a row
	long    []byte // the large buffer, while this feed holds it
	inLong  bool   // pending lies in it
	cloned  bool   // pending lies in memory of its own, which nothing overwrites
	// reclaim waits until no chunk uses the large buffer. It is nil before any has been handed out.
	reclaim func() error
	eof     bool
	err     error // due after the whole rows in pending

	offset  int64  // of pending in the input, once decompressed and decoded
	line    int64  // lines before pending
	origin  int64  // the offset from which lines count: not 0 after a jump
	dropped Counts // the lines above the first row, until a chunk has counted them
	totals  Totals
	hadRow  bool // one that is not among the totals

	stop    int64 // rows that start here or later are not handed out
	stopErr error // what comes in their place, if not the end
}

// A piece is whole rows from one input.
type piece struct {
	input  *input
	layout *layout
	data   []byte  // of text
	frames []frame // of a raw file
	lent   bool    // it lies in the large buffer

	offset, line, origin int64 // as in the feed, before the piece
}

func (f *feed) dialect() text.Dialect { return f.layout.schema.Dialect }

// seekable reports whether the offsets of rows are those of a file.
func (f *feed) seekable() bool { return f.r == &f.stream.lookahead && f.stream.random != nil }

// next returns rows in buf or, for a row that does not fit there, in the large buffer. With fill
// it reads until buf is full, and otherwise hands over what a pipe has.
func (f *feed) next(buf []byte, fill bool, frames []frame) (piece, error) {
	p := piece{input: f.input, layout: f.layout, offset: f.offset, line: f.line, origin: f.origin}
	fill = fill || f.stream.pipe == nil
	var err error
	if f.raw != nil {
		err = f.nextFrames(&p, buf, fill, frames[:0])
	} else {
		err = f.nextText(&p, buf, fill)
	}
	return p, err
}

func (f *feed) nextText(p *piece, buf []byte, fill bool) error {
	if f.sample != nil {
		f.sampleText(func() bool { return fill })
	}
	if f.offset >= f.stop {
		if f.stopErr != nil {
			return f.stopErr
		}
		return io.EOF
	}
	n, lines := f.cutInto(buf[:len(buf)-lineEndRoom], fill)
	if n == 0 {
		var err error
		if n, err = f.longRow(); err != nil {
			return err
		}
		buf, p.lent = f.pending, true
		_, lines = f.dialect().Cut(buf[:n], true)
		f.pending = f.pending[n:]
	}
	f.offset, f.line = f.offset+int64(n), f.line+int64(lines)
	p.data = f.dialect().Terminate(buf[:n])
	if f.watchesTotals() {
		f.noteTotals(p.data)
	}
	return nil
}

// cutInto moves whole rows into buf, and leaves the rest pending.
func (f *feed) cutInto(buf []byte, fill bool) (n, lines int) {
	cutter := text.Cutter{Dialect: f.dialect()}
	filled := copy(buf, f.pending)
	drained, copied := filled == len(f.pending), filled
	for {
		more, moreLines := cutter.Cut(buf[n:filled], f.eof && drained)
		if left := f.stop - f.offset - int64(n); int64(more) > left {
			more, moreLines = rowsBefore(f.dialect(), buf[n:n+more], int(left))
		}
		n, lines = n+more, lines+moreLines
		enough := n > 0 && (!fill || f.sample != nil) || f.offset+int64(n) >= f.stop
		if enough || !drained || f.ended() || filled == len(buf) || filled-n > f.in.env.MaxRow() {
			break
		}
		filled += f.read(buf[filled:min(len(buf), filled+readStep)])
	}
	if filled == copied {
		f.pending = f.pending[n:]
	} else {
		f.keepTail(buf[n:filled])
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

// longRow reads until pending lies in the large buffer and starts with a whole row, and returns its length.
func (f *feed) longRow() (int, error) {
	cutter := text.Cutter{Dialect: f.dialect()}
	for {
		if n, _ := cutter.Cut(f.pending, f.eof); n > 0 {
			if !f.cloned && !f.keep(f.pending, math.MaxInt) {
				return 0, f.failure()
			}
			return f.dialect().FirstRow(f.pending, true), nil
		}
		switch {
		case len(f.pending) > f.in.env.MaxRow():
			return 0, f.here().Wrap(f.in.tooLong(f.dialect().Quoted))
		case f.ended():
			return 0, f.failure()
		}
		if f.more(); f.pending == nil { // there was no memory for it
			return 0, f.failure()
		}
	}
}

func (f *feed) ended() bool { return f.eof || f.err != nil }

// failure returns why an input has ended.
func (f *feed) failure() error {
	if f.err == nil {
		return io.EOF
	}
	if _, ok := errors.AsType[lineError](f.err); ok {
		where := f.here()
		where.Line += int64(f.dialect().CountLines(f.pending))
		return where.Wrap(f.err)
	}
	if f.raw != nil || f.r != &f.stream.lookahead {
		f.err = f.stream.blameUpstream(f.err)
	}
	return f.input.where().Wrap(f.err)
}

func (f *feed) here() Where { return Where{Name: f.input.name, Line: f.line + 1, Origin: f.origin} }

func (f *feed) read(p []byte) int {
	n, err := f.r.Read(p)
	if f.eof = err == io.EOF; !f.eof {
		f.err = err
	}
	return n
}

// more adds one read to pending, which must be no longer than the longest row.
func (f *feed) more() {
	// What follows a long row has to fit the small buffer, or a merge could not let go of the large one.
	step := len(f.small) / 2
	if !f.keep(f.pending, len(f.pending)+step) {
		return
	}
	n := len(f.pending)
	f.pending = f.pending[:n+f.read(f.pending[n:n+step])]
}

// keep makes data pending, at the front of a buffer of the given size. If there is none the feed fails.
func (f *feed) keep(data []byte, size int) bool {
	home := f.small
	if size > len(home) {
		if err := f.holdLong(); err != nil {
			f.eof, f.err = false, err
			return false
		}
		home = f.long
	}
	if len(data) > 0 && &data[0] != &home[0] {
		copy(home, data)
	}
	f.pending, f.inLong, f.cloned = home[:len(data)], size > len(f.small), false
	return true
}

// keepTail takes what is left in a reader's buffer out of it.
func (f *feed) keepTail(tail []byte) {
	if !f.keep(tail, len(tail)) {
		f.pending = nil
	}
}

// holdLong gets the large buffer, free for writing.
func (f *feed) holdLong() (err error) {
	if f.long == nil {
		f.long, err = f.in.long.take()
	} else if f.reclaim != nil {
		err = f.reclaim()
	}
	return err
}

// dropLong gives the large buffer back, unless pending needs it. No chunk may be using it.
func (f *feed) dropLong() {
	if f.inLong && len(f.pending) <= len(f.small) {
		f.keep(f.pending, 0)
	}
	if !f.inLong && f.long != nil {
		f.in.long.put(f.long)
		f.long = nil
	}
}

// consume drops the first n pending bytes, which are whole lines.
func (f *feed) consume(n int) {
	f.line += int64(f.dialect().CountLines(f.pending[:n]))
	f.offset, f.pending = f.offset+int64(n), f.pending[n:]
}

// jump goes on from an offset of a seekable input, where lines count anew.
func (f *feed) jump(offset int64) {
	f.stream.jump(offset)
	f.pending, f.inLong, f.cloned, f.eof, f.err = nil, false, false, false, nil
	f.offset, f.line, f.origin = offset, 0, offset
	f.totals = Totals{}
}

// skipTo reads past the rows that start before an offset.
func (f *feed) skipTo(offset int64) error {
	if f.offset >= offset {
		return nil
	}
	stop, stopErr, fetched := f.stop, f.stopErr, f.stream.fetched
	defer func() { f.stop, f.stopErr, f.stream.fetched = stop, stopErr, fetched }()
	f.stop, f.stopErr = offset, nil
	buf := make([]byte, min(readStep, offset-f.offset+4<<10))
	for {
		err := f.nextText(&piece{}, buf, true)
		if err == io.EOF {
			return nil
		}
		if err == nil {
			err = f.in.env.Context.Err()
		}
		if err != nil {
			return err
		}
	}
}

func (f *feed) close() {
	f.stream.close()
	f.pending, f.inLong = nil, false
	f.dropLong()
}
