package textreader

import (
	"bytes"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
)

// A Layout is what the head of an input says of its rows.
type Layout struct {
	Schema   text.Schema
	Empty    bool           // there is no row to learn the columns from
	Replaced []string       // the names in a header that Options.Names has replaced
	Dropped  format.Dropped // the lines above the first row
}

// A head reads an input up to its first row. Until the format is known, the cutter's dialect is that of lines.
type head struct {
	*rowCutter
	Expectation
	options *Options
	shape   shape
	layout  Layout
}

// Open reads an input up to its first row.
func Open(input format.Bytes, buffers format.Buffers, options *Options, e Expectation) (format.Reader, Layout, error) {
	cutter := &rowCutter{input: input, buffers: buffers, end: format.NoLimit}
	h := &head{rowCutter: cutter, Expectation: e, options: options, shape: options.shapeOf(e)}
	if err := h.readHead(); err != nil {
		return nil, Layout{}, err
	}
	h.layout.Schema.Dialect = h.dialect
	r := &reader{rowCutter: cutter, stop: format.NoLimit}
	if h.dialect.Format == text.Delimited {
		r.totals = &totalsWatch{options: options, width: len(h.layout.Schema.Columns), sums: sumsWatch{start: cutter.offset}}
		if cutter.stream == nil {
			r.totals.sums.file = input.File
		}
	}
	return r, h.layout, nil
}

func (h *head) readHead() error {
	h.dialect = text.JSONL() // lines with any line end
	isLines := h.shape.format == text.Lines
	if isLines {
		h.dialect = text.Dialect{LineEnd: "\n"}
	}
	if isLines && h.options.Zero {
		h.dialect.LineEnd = "\x00"
	}
	if h.options.Comment != nil {
		h.dialect.Comment = *h.options.Comment
	}
	h.decode()
	if err := h.skipLines(h.options.Skip); err != nil {
		return err
	}
	if err := h.takePreamble(); err != nil {
		return err
	}
	switch {
	case isLines && h.shape.unsure && h.First == nil:
		return h.beginUnnamed()
	case isLines:
		return h.dropFooter()
	case h.shape.format == text.JSONLines, h.shape.unsure && len(h.options.Names) == 0 && h.startsWithBrace():
		return h.beginJSON()
	}
	return h.beginDelimited()
}

func (h *head) beginJSON() error {
	if len(h.options.Names) > 0 {
		return h.where().Errorf("JSON Lines names its own fields; drop %s", h.options.flag("names"))
	}
	err := h.dropFooter()
	if bytes.HasSuffix(h.peekAt(0), []byte("\r\n")) {
		h.dialect.LineEnd = "\r\n"
	}
	h.layout.Empty = h.eof && len(h.pending) == 0
	return err
}

func (h *head) skipLines(n int) error {
	for ; n > 0; n-- {
		line := h.peekRows(1)
		if len(line) == 0 {
			return h.stuck()
		}
		h.consume(len(line))
	}
	return nil
}

func (h *head) startsWithBrace() bool {
	for {
		if text := bytes.TrimLeft(h.pending, " \t\r\n"); len(text) > 0 {
			return text[0] == '{'
		}
		if h.ended() || len(h.pending) > lookBytes {
			return h.First != nil && h.First.Dialect.Format == text.JSONLines
		}
		h.more()
	}
}
