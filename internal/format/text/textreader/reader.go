// Package textreader reads one input of text: lines, delimited text or JSON Lines.
//
// Open reads its head: it decides the format, the separator and the header, and refuses what would be misread.
// The Reader then cuts the rest into pieces of whole rows, for the decoder of package text. docs/input.md has the rules.
package textreader

import (
	"cmp"
	"io"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
)

// A reader is the format.Reader of text.
type reader struct {
	*rowCutter
	stop    int64        // rows that start here or later are another shard's
	totals  *totalsWatch // of delimited text
	started bool         // rows have been handed out
}

func (r *reader) Next(p *format.Piece, buf []byte, fill bool, limit int64) error {
	switch {
	case r.offset >= limit:
		return format.ErrLimit
	case r.offset >= r.stop:
		return r.finish()
	}
	start := r.Position()
	rows, long, err := r.cut(buf, fill, min(limit, r.stop))
	if err == io.EOF {
		return r.finish()
	} else if err != nil {
		return err
	}
	r.handOut(p, start, rows)
	p.Long = long
	return nil
}

// handOut makes a piece of the rows that the cutter has just passed.
func (r *reader) handOut(p *format.Piece, start format.Position, rows []byte) {
	*p = format.Piece{Name: r.input.Name, Start: start, End: r.offset, Data: rows}
	r.started = true
	if r.totals != nil {
		if r.totals.afterMargin {
			p.Index = text.AfterMargin{}
		}
		r.totals.note(r.dialect, rows, r.offset, r.line)
	}
}

// finish returns io.EOF, unless the input ends in totals.
func (r *reader) finish() error {
	if r.totals.hasDoubt(r.dialect) && r.onlyFillerIsLeft() {
		return cmp.Or(r.totals.check(r.dialect, r.here()), io.EOF)
	}
	return io.EOF
}

// onlyFillerIsLeft reads on past the end of a shard, while the lines are blank, comments or notes.
func (r *reader) onlyFillerIsLeft() bool {
	for {
		line := r.peekAt(0)
		if len(line) == 0 || !r.totals.passes(r.dialect, line) {
			return len(r.pending) == 0 && r.eof
		}
		r.pending = r.pending[len(line):]
	}
}

func (r *reader) Peek(p *format.Piece, from, to int64) error {
	at := int(from - r.offset)
	length := len(r.peekAt(at))
	if length == 0 || from+int64(length) > to && (at > 0 || r.started) {
		return io.EOF
	}
	// Without waiting, add the whole rows that have been read.
	if window := r.pending[at:]; int64(length) < to-from {
		short := int64(len(window)) > to-from
		if short {
			window = window[:to-from+1] // a byte more shows whether the last CR is a line end
		}
		if n, _ := r.dialect.Cut(window, r.eof && !short); int64(n) <= to-from {
			length = max(length, n)
		}
	}
	start := r.Position()
	start.Offset = from
	start.Line += int64(r.dialect.CountLines(r.pending[:at]))
	*p = format.Piece{Name: r.input.Name, Start: start, End: from + int64(length), Data: r.pending[at : at+length]}
	return nil
}

// Release moves a head that was peeked at to the heap if it is long. The room for a long row's key covers that.
func (r *reader) Release() { r.dropLong(!r.started) }

func (r *reader) Position() format.Position {
	replay := r.totals != nil && (r.totals.suspect() || r.totals.afterMargin || r.totals.sums.atEnd() && r.totals.hasDoubt(r.dialect))
	return format.Position{Offset: r.offset, Line: r.line, Origin: r.origin, Extent: uint64(r.offset), Replay: replay}
}

func (r *reader) Seek(p format.Position) error {
	if r.stream != nil || p.Replay {
		return r.skipTo(p.Offset)
	}
	r.jump(p.Offset)
	r.line, r.origin = p.Line, p.Origin
	r.totals.restart()
	return nil
}

// skipTo reads past the rows that start before an offset.
func (r *reader) skipTo(offset int64) error {
	const usualRow = 4 << 10
	buf := make([]byte, min(format.ReadStep, max(0, offset-r.offset)+usualRow))
	for r.offset < offset {
		rows, _, err := r.cut(buf, true, offset)
		if err == io.EOF {
			break
		} else if err != nil {
			return err
		}
		if r.totals != nil {
			r.totals.note(r.dialect, rows, r.offset, r.line)
		}
		if err := r.input.Context.Err(); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) Narrow(s format.Span) error {
	if r.stream != nil {
		return r.where().Wrap(format.ErrNoShards)
	}
	if s.To < r.input.File.Size() {
		r.stop = s.To
	}
	return r.advance(s.From, s.Exact)
}

func (r *reader) Align(offset int64) (int64, error) {
	if r.stream != nil { // decoded text stays whole
		return r.input.File.Size(), nil
	}
	err := r.advance(offset, false)
	return r.offset, err
}

// advance moves to the first row that starts at an offset or after it. Only a scan can tell the
// line ends of quoted text from those in its fields, unless the offset is known to be exact.
func (r *reader) advance(offset int64, exact bool) error {
	if offset <= r.offset {
		return nil
	}
	defer r.totals.restart() // the rows so far are another shard's
	quoted := r.dialect.SpansLines()
	if quoted && !exact {
		return r.skipTo(offset)
	}
	r.jump(offset - 1)
	r.line, r.origin = 0, r.offset
	if err := r.skipTo(offset); err != nil {
		return err
	}
	if quoted && r.offset != offset && offset < min(r.end, r.input.File.Size()) {
		return r.where().Errorf("no row starts at byte %d, and quoted or escaped text cannot be cut by a guess; use --shard, or the ranges from rawcat --cuts", offset)
	}
	r.line, r.origin = 0, r.offset
	return nil
}
