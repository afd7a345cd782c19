package textreader

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xsort/xsort/internal/format"
	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/row"
)

// mostColumns bounds the fields of the first line before memory is spent on their names.
func mostColumns(start []byte, syntax text.Dialect) (n int) {
	sep := syntax.Sep
	if syntax.Blanks {
		sep = ' '
	}
	line := bytes.TrimLeft(start, "\r\n")
	line = line[:text.JSONL().FirstRow(line, true)]
	for _, c := range []byte{',', ';', '\t', '|', sep} {
		n = max(n, 1+bytes.Count(line, []byte{c}))
	}
	return n
}

// mostBlanks is how many blank lines may come before the first row of delimited text.
const mostBlanks = 100_000

// readFirstRow reads the first row of delimited text.
func (h *head) readFirstRow(syntax text.Dialect, quoting text.Quoting) (text.Head, error) {
	for {
		if n := mostColumns(h.pending, syntax); n > h.options.MostColumns {
			return text.Head{}, format.TooWide(n)
		}
		top, err := text.ReadHead(h.pending, h.eof, syntax, quoting)
		if top.Skipped > mostBlanks || errors.Is(err, text.ErrShort) && top.Skipped > 0 && top.End > lookBytes/2 {
			return top, text.ErrNoRows
		}
		if !errors.Is(err, text.ErrShort) || h.ended() || len(h.pending) > h.maxRow() {
			return top, err
		}
		// A file's header is parsed again only when it has doubled, so that a wide one is not quadratic.
		want := min(2*len(h.pending), h.maxRow())
		for h.more(); !h.input.Live && !h.ended() && len(h.pending) < want; {
			h.more()
		}
	}
}

// findFirstRow reads the first row of delimited text, under the separator that suits it best.
func (h *head) findFirstRow() (text.Head, error) {
	top, err := h.readFirstRow(h.shape.syntax, h.shape.quoting)
	if h.First != nil && h.shape.syntax.Sep == 0 && !errors.Is(err, text.ErrShort) && (err != nil || len(top.Names) != len(h.First.Columns)) {
		// Where this input's own first row is unclear, the first input's separator may explain it.
		if other, otherErr := h.readFirstRow(h.First.Dialect, h.shape.quoting); otherErr == nil && len(other.Names) > 1 {
			top, err = other, nil
		}
	}
	if err == nil && h.shape.syntax.Sep == 0 && len(top.Names) == 1 && top.Dialect.Sep == ',' && top.Start == 0 && h.options.DecimalComma {
		top.Dialect.Sep = ';' // nothing showed a separator, and the commas are the numbers'
	}
	top.Dialect.BOM, top.Dialect.Comment = h.dialect.BOM, h.dialect.Comment
	return top, err
}

func (h *head) beginDelimited() error {
	if sep := h.options.Syntax.Sep; h.options.HasSep && strings.IndexByte("\x00\n\r\"", sep) >= 0 {
		return fmt.Errorf("%q cannot separate the fields of a table; give -t another byte", sep)
	}
	top, err := h.findFirstRow()
	hasHeader, headerErr := h.hasHeader(top.Names)
	switch {
	case errors.Is(err, text.ErrShort):
		h.dialect.Quoted = h.shape.quoting != text.Unquoted
		return h.stuck()
	case headerErr != nil:
		return h.where().Wrap(headerErr)
	case errors.Is(err, text.ErrNoRows) && hasHeader:
		return h.where().Wrap(h.noHeader())
	case errors.Is(err, text.ErrNoRows):
		return h.beginEmpty()
	}
	if err := h.checkHashLines(hasHeader, top); err != nil {
		return err
	}
	if err == nil {
		err = h.takeHead(top, hasHeader)
	}
	if err != nil {
		return h.headerError(top, err)
	}
	if err := h.dropFooter(); err != nil {
		return err
	}
	if h.layout.Schema.Header == nil {
		return h.checkHeaderless()
	}
	return h.checkFirstRows()
}

// takeHead describes the rows by the first, and consumes that if it is a header.
func (h *head) takeHead(top text.Head, hasHeader bool) (err error) {
	schema := h.layout.Schema
	schema.Dialect, schema.Columns, schema.Header = top.Dialect, columnsNamed(top.Names), top.Header
	if !hasHeader {
		schema.Columns, schema.Header = numbered(len(top.Names)), nil
		// Only a header can show these.
		schema.Dialect.Padded = false
		schema.Dialect.Quoted = top.Dialect.Quoted && (h.shape.quoting == text.Quoted || top.Dialect.Sep != '\t')
	}
	if len(h.options.Names) > 0 {
		err = h.applyNames(&schema)
	} else if hasHeader {
		err = h.checkHeader(schema, top)
	}
	if err != nil {
		return err
	}
	h.layout.Schema, h.dialect = schema, schema.Dialect
	if !hasHeader {
		h.consume(top.Start)
		return nil
	}
	if len(h.options.Names) > 0 {
		h.layout.Replaced = top.Names
	}
	h.layout.Dropped.Blank += top.Skipped
	h.consume(top.End)
	return nil
}

// applyNames gives a schema the columns and the header of --names.
func (h *head) applyNames(schema *text.Schema) (err error) {
	schema.Columns = columnsNamed(h.options.Names)
	if schema.Header, err = text.NewRowWriter(*schema).Header(); err != nil {
		return fmt.Errorf("%s: %w", h.options.flag("names"), err)
	}
	return nil
}

func columnsNamed(names []string) []text.Column {
	columns := make([]text.Column, len(names))
	for i, name := range names {
		columns[i].Name = name
	}
	return columns
}

func (h *head) noHeader() error {
	if h.options.Skip > 0 && h.line > 0 {
		return fmt.Errorf("no header is left after %s %d; skip fewer lines", h.options.flag("skip"), h.options.Skip)
	}
	if len(h.pending) > mostBlanks {
		return fmt.Errorf("there are only blank lines in the first %d bytes, where a header is due; drop them with %s", mostBlanks, h.options.flag("skip"))
	}
	if len(h.pending) > 0 {
		return errors.New("there are only blank lines where a header is due; check the command or the file that they come from")
	}
	return errEmpty
}

// beginEmpty describes an input with neither header nor rows by the columns that are asked of it.
func (h *head) beginEmpty() error {
	schema := &h.layout.Schema
	h.layout.Empty = true
	if h.First != nil {
		*schema, h.dialect = *h.First, h.First.Dialect
		return nil
	}
	const widest = 10_000 // bounds the memory for a mistyped number
	width := 1
	for _, name := range h.options.Columns {
		n, _ := row.ColumnNumber(name)
		width = max(width, min(n, widest))
	}
	schema.Dialect, schema.Columns = text.CSV(), numbered(width)
	if syntax := h.shape.syntax; syntax.Sep != 0 {
		schema.Dialect.Sep, schema.Dialect.SepTail, schema.Dialect.Blanks = syntax.Sep, syntax.SepTail, syntax.Blanks
	}
	schema.Dialect.Escape = h.shape.syntax.Escape
	h.dialect = schema.Dialect
	if len(h.options.Names) > 0 {
		return h.applyNames(schema)
	}
	return nil
}

func numbered(n int) []text.Column {
	columns := make([]text.Column, n)
	for i := range columns {
		columns[i].Name = strconv.Itoa(i + 1)
	}
	return columns
}

// hasHeader decides whether a first row with these values is a header.
func (h *head) hasHeader(first []string) (bool, error) {
	if h.options.Header != HeaderIfNamed || len(h.options.Names) > 0 {
		return h.options.Header == WithHeader, nil
	}
	if h.First != nil {
		return h.First.Header != nil, nil
	}
	isName := func(column string) bool {
		n, isNumber := row.ColumnNumber(column)
		return !isNumber || n > len(first) && slices.ContainsFunc(first, sameName(column))
	}
	switch {
	case len(h.options.Columns) == 0 || slices.ContainsFunc(h.options.Columns, isName):
		return true, nil
	case h.shape.known:
		return false, fmt.Errorf("columns are given by number, so its first line may be a header or a row; add %s or %s",
			h.options.flag("header"), h.options.flag("no-header"))
	}
	return false, nil
}

func sameName(name string) func(string) bool {
	name = row.FoldName(name)
	return func(other string) bool { return row.FoldName(other) == name }
}
