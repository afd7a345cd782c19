package source

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/mem"
)

// footerLimit is the most that the lines of --skip-footer may take. A stream holds back that much, in twice the room.
const footerLimit = 128 << 10

// A footer is the last lines of an input that are neither blank nor comments, with all that follows them.
type footer struct {
	dialect text.Dialect
	lines   int
	flag    string
}

// start returns where the footer begins in the last bytes of an input, which is 0 if they have too few lines.
func (ft footer) start(tail []byte) int {
	end := len(tail)
	for left := ft.lines; left > 0 && end > 0; {
		line := ft.dialect.LastLine(tail[:end])
		end -= len(line)
		if !isFiller(ft.dialect, line) {
			left--
		}
	}
	return end
}

// isFiller reports whether a line is blank or a comment.
func isFiller(d text.Dialect, line []byte) bool {
	return d.Blank(bytes.TrimSuffix(line, []byte{0})) || d.IsComment(line)
}

func (ft footer) tooLong() error {
	return fmt.Errorf("the lines of %s %d take more than %s; cut them off with head -n -%[2]d", ft.flag, ft.lines, mem.FormatSize(footerLimit))
}

// dropFooter ends the feed, which is at its first row, before the lines of --skip-footer. They need not be rows,
// so they go as bytes.
func (f *feed) dropFooter() error {
	lines := f.in.options.SkipFooter
	if lines == nil || *lines == 0 || f.err != nil {
		return nil
	}
	ft := footer{f.dialect(), *lines, f.in.flag("skip-footer")}
	if !f.seekable() || f.stream.size < f.offset+int64(len(f.pending)) { // a file of /proc claims to be empty
		rest := &lookahead{read: f.r.Read, ahead: slices.Clone(f.pending)}
		f.r = &lookahead{read: (&footerReader{footer: ft, from: rest}).Read}
		f.pending, f.eof = f.pending[:0], false
		return nil
	}
	from := max(f.offset, f.stream.size-footerLimit-1)
	tail := make([]byte, f.stream.size-from)
	if _, err := f.stream.random.ReadAt(tail, from); err != nil && len(tail) > 0 {
		return f.input.where().Wrap(f.stream.explainShortRead(err))
	}
	start := ft.start(tail)
	if len(tail)-start > footerLimit {
		return f.input.where().Wrap(ft.tooLong())
	}
	line := f.line
	f.stream.end = from + int64(start)
	f.stream.fetched -= int64(len(f.pending))
	f.jump(f.offset)
	f.line, f.origin = line, 0
	return nil
}

// A footerReader reads a stream without its footer, by holding back the lines that may turn out to be it.
type footerReader struct {
	footer
	from io.Reader
	buf  []byte
	// The bytes of buf from next to safe may be handed out.
	next, safe int
	// overrun says that buf starts inside the lines that are held back, which were too long to keep.
	overrun bool
	err     error
}

func (r *footerReader) Read(p []byte) (int, error) {
	for r.next == r.safe {
		if r.err != nil {
			return 0, r.err
		}
		r.fill()
	}
	n := copy(p, r.buf[r.next:r.safe])
	r.next += n
	return n, nil
}

func (r *footerReader) fill() {
	if r.buf == nil {
		r.buf = make([]byte, 0, 2*footerLimit)
	}
	held := copy(r.buf, r.buf[r.safe:])
	n, err := r.from.Read(r.buf[held:cap(r.buf)])
	r.buf, r.next, r.err = r.buf[:held+n], 0, err
	whole := r.buf
	if last := r.dialect.LastLine(whole); err != io.EOF && !r.dialect.Terminated(last) {
		whole = whole[:len(whole)-len(last)] // it may yet prove to be a comment
	}
	r.safe = r.start(whole)
	tooLong := r.overrun && r.safe == 0 || len(r.buf)-r.safe > footerLimit
	switch {
	case err == io.EOF && tooLong:
		r.safe, r.err = 0, r.tooLong()
	case err != nil && err != io.EOF: // the input has not ended, so these lines are rows
		r.safe = len(r.buf)
	case tooLong:
		r.safe = max(0, len(r.buf)-footerLimit)
	}
	r.overrun = tooLong
}

// footerMemory returns the most that an open input holds for its footer.
func (in *Input) footerMemory() int64 {
	if lines := in.options.SkipFooter; lines == nil || *lines == 0 {
		return 0
	}
	return 2*footerLimit + smallSize
}
