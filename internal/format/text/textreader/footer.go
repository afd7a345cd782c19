package textreader

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/xsort/xsort/internal/format"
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
	start := len(tail)
	for left := ft.lines; left > 0 && start > 0; left-- {
		start, _ = ft.dialect.LastContent(tail[:start])
	}
	return start
}

func (ft footer) tooLong() error {
	return fmt.Errorf("the lines of %s %d take more than %s; cut them off with head -n -%[2]d", ft.flag, ft.lines, mem.FormatSize(footerLimit))
}

// FooterMemory returns the most that an open input holds for its footer: the room to hold it back, and what was read
// with the head.
func (o *Options) FooterMemory() int64 {
	if o.SkipFooter == nil || *o.SkipFooter == 0 {
		return 0
	}
	return 2*footerLimit + format.ReadStep
}

// dropFooter makes the input, which is at its first row, end before the lines of --skip-footer. They need not be rows,
// so they go as bytes.
func (h *head) dropFooter() error {
	if h.options.FooterMemory() == 0 || h.err != nil {
		return nil
	}
	ft := footer{h.dialect, *h.options.SkipFooter, h.options.flag("skip-footer")}
	if h.stream == nil && h.input.File.Size() < h.next { // it is growing, or claims to be empty as those of /proc do
		h.stream = io.NewSectionReader(h.input.File, h.next, format.NoLimit-h.next)
	}
	if h.stream != nil {
		rest := io.Reader(bytes.NewReader(slices.Clone(h.pending)))
		if !h.eof {
			rest = io.MultiReader(rest, h.stream)
		}
		h.stream, h.pending, h.eof = &footerReader{footer: ft, from: rest}, h.pending[:0], false
		return nil
	}
	from := max(h.offset, h.input.File.Size()-footerLimit-1)
	tail := make([]byte, h.input.File.Size()-from)
	n, err := h.input.File.ReadAt(tail, from)
	if err != nil && err != io.EOF {
		return h.where().Wrap(err)
	}
	start := ft.start(tail[:n])
	if n-start > footerLimit {
		return h.where().Wrap(ft.tooLong())
	}
	h.end = from + int64(start)
	h.jump(h.offset)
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
