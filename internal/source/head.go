package source

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/rawfile"
)

const (
	utf8BOM    = "\xef\xbb\xbf"
	utf16LEBOM = "\xff\xfe"
	utf16BEBOM = "\xfe\xff"
)

// openFeed opens an input and reads up to its first row.
func (in *Input) openFeed(i *input, g *gear) (*feed, error) {
	s, err := i.open(in.env)
	if err != nil {
		return nil, err
	}
	f := &feed{gear: g, in: in, input: i, stream: s, r: &s.lookahead, layout: &layout{}, stop: noStop}
	if err := f.begin(); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *feed) begin() error {
	if f.in.sniffs() {
		if p, window := sniff(f.stream); p == gzipped || p == zstdPacked {
			if window > smallSize {
				f.in.garbage.Store(window)
			}
			f.reset(f.stream, p)
			f.r = &lookahead{read: f.unpacker.Read}
		}
		if f.r.startsWith(rawfile.Magic) {
			return f.beginRaw()
		}
	}
	shape, err := f.in.shapeOf(f.input.name)
	if err != nil {
		return f.input.where().wrap(err)
	}
	d := &f.layout.schema.Dialect
	*d = text.JSONL() // until the format is known: lines with any line end
	if shape.format == text.Lines {
		*d = text.Dialect{LineEnd: "\n"}
		if f.in.options.Zero {
			d.LineEnd = "\x00"
		}
	}
	d.BOM = f.decode(shape.format != text.Lines)
	if err := f.skipLines(f.in.options.Skip); err != nil {
		return err
	}
	switch {
	case shape.format == text.Lines:
	case shape.format == text.JSONLines, shape.unsure && f.startsWithBrace():
		if row := f.peekRows(1); bytes.HasSuffix(row, []byte("\r\n")) {
			d.LineEnd = "\r\n"
		}
	default:
		return f.beginDelimited(shape)
	}
	return f.fit()
}

// decode has the feed read UTF-8, and reports whether the text began with a byte order mark.
func (f *feed) decode(tabular bool) (bom bool) {
	encoding := f.in.encoding
	if encoding == nil && !tabular {
		return false
	}
	if f.r.startsWith(utf8BOM) {
		f.r.ahead, f.offset = f.r.ahead[len(utf8BOM):], int64(len(utf8BOM))
		return tabular
	}
	if bom = f.r.startsWith(utf16LEBOM) || f.r.startsWith(utf16BEBOM); bom {
		encoding = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM)
	}
	if encoding != nil {
		f.r = &lookahead{read: transform.NewReader(f.r, encoding.NewDecoder()).Read}
	}
	return bom && tabular
}

func (f *feed) skipLines(n int) error {
	for ; n > 0; n-- {
		line := f.peekRows(1)
		if len(line) == 0 {
			return f.stuck()
		}
		f.consume(len(line))
	}
	return nil
}

// stuck explains why no row can be peeked, or returns nil at the end of the input.
func (f *feed) stuck() error {
	switch {
	case f.err != nil:
		return f.failure()
	case f.eof:
		return nil
	}
	return f.here().wrap(f.in.tooLong(f.dialect().Quoted))
}

// peekRows returns up to n whole rows from the front of pending: as many as start the input's rest and fit the large buffer.
func (f *feed) peekRows(n int) []byte {
	end := 0
	for cutter := (text.Cutter{Dialect: f.dialect()}); n > 0; {
		if length := f.dialect().FirstRow(f.pending[end:], f.eof); length > 0 {
			end, n, cutter = end+length, n-1, text.Cutter{Dialect: f.dialect()}
			continue
		}
		for whole := 0; whole == 0; whole, _ = cutter.Cut(f.pending[end:], f.eof) {
			if f.ended() || len(f.pending) > f.in.env.MaxRow() {
				return f.pending[:end]
			}
			f.more()
		}
	}
	return f.pending[:end]
}

func (f *feed) startsWithBrace() bool {
	for {
		if text := bytes.TrimLeft(f.pending, " \t\r\n"); len(text) > 0 {
			return text[0] == '{'
		}
		if f.ended() || len(f.pending) > sampleBytes {
			return f.in.described && f.in.schema.Dialect.Format == text.JSONLines
		}
		f.more()
	}
}

// mostColumns bounds the fields of the first line before memory is spent on their names.
func (f *feed) mostColumns(sep byte) (n int) {
	line := bytes.TrimLeft(f.pending, "\r\n")
	line = line[:f.dialect().FirstRow(line, true)]
	for _, c := range []byte{',', ';', '\t', '|', sep} {
		n = max(n, 1+bytes.Count(line, []byte{c}))
	}
	return n
}

// mostBlanks is how many blank lines may come before the first row of delimited text.
const mostBlanks = 100_000

// readHead reads the first row of delimited text.
func (f *feed) readHead(sep byte, quoting text.Quoting) (text.Head, error) {
	for {
		if n := f.mostColumns(sep); int64(n)*columnMemory > f.in.env.Memory.Budget()/3 {
			return text.Head{}, tooWide(n)
		}
		head, err := text.ReadHead(f.pending, f.eof, sep, quoting)
		if head.Skipped > mostBlanks || errors.Is(err, text.ErrShort) && head.Skipped > 0 && head.End > sampleBytes/2 {
			return head, text.ErrNoRows
		}
		if !errors.Is(err, text.ErrShort) || f.ended() || len(f.pending) > f.in.env.MaxRow() {
			return head, err
		}
		// A file's header is parsed again only when it has doubled, so that a wide one is not quadratic.
		want := min(2*len(f.pending), f.in.env.MaxRow())
		for f.more(); f.stream.pipe == nil && !f.ended() && len(f.pending) < want; {
			f.more()
		}
	}
}

func (f *feed) beginDelimited(shape shape) error {
	in := f.in
	if in.options.Sep != "" && bytes.IndexByte([]byte("\x00\n\r\""), in.sep) >= 0 {
		return fmt.Errorf("%q cannot separate the fields of a table; give -t another byte", in.sep)
	}
	head, err := f.readHead(shape.sep, shape.quoting)
	if in.described && shape.sep == 0 && !errors.Is(err, text.ErrShort) && (err != nil || len(head.Names) != len(in.schema.Columns)) {
		// Where this input's own first row is unclear, the first input's separator may explain it.
		if other, otherErr := f.readHead(in.schema.Dialect.Sep, shape.quoting); otherErr == nil && len(other.Names) > 1 {
			head, err = other, nil
		}
	}
	if err == nil && shape.sep == 0 && len(head.Names) == 1 && head.Dialect.Sep == ',' && head.Start == 0 && in.options.DecimalMark == ',' {
		head.Dialect.Sep = ';' // nothing showed a separator, and the commas are the numbers'
	}
	hasHeader, headerErr := in.hasHeader(shape, head.Names)
	switch {
	case errors.Is(err, text.ErrShort):
		f.layout.schema.Dialect.Quoted = shape.quoting != text.Unquoted
		return f.stuck()
	case headerErr != nil:
		return f.input.where().wrap(headerErr)
	case errors.Is(err, text.ErrNoRows) && hasHeader:
		return f.input.where().wrap(f.noHeader())
	case errors.Is(err, text.ErrNoRows):
		return f.beginEmpty(shape)
	case err != nil:
		return f.headerError(head, shape, err)
	}
	schema := &f.layout.schema
	head.Dialect.BOM = schema.Dialect.BOM
	schema.Columns = make([]text.Column, len(head.Names))
	for i, name := range head.Names {
		schema.Columns[i].Name = name
	}
	if !hasHeader {
		schema.Dialect, schema.Columns = head.Dialect, numbered(len(head.Names))
		schema.Dialect.Padded = false
		f.consume(head.Start)
		return f.fit()
	}
	schema.Header = head.Header
	if err := f.checkHeader(head); err != nil {
		return f.headerError(head, shape, err)
	}
	schema.Dialect, f.skipped = head.Dialect, head.Skipped
	f.consume(head.End)
	return f.fit()
}

func (f *feed) noHeader() error {
	if f.in.options.Skip > 0 && f.line > 0 {
		return fmt.Errorf("no header is left after %s %d; skip fewer lines", f.in.flag("skip"), f.in.options.Skip)
	}
	if len(f.pending) > mostBlanks {
		return fmt.Errorf("there are only blank lines in the first %d bytes, where a header is due; drop them with %s", mostBlanks, f.in.flag("skip"))
	}
	if len(f.pending) > 0 {
		return errors.New("there are only blank lines where a header is due; check the command or the file that they come from")
	}
	return errors.New("the input is empty, where a header is due; check the command or the file that it comes from")
}

// beginEmpty describes an input with neither header nor rows by the columns that are asked of it.
func (f *feed) beginEmpty(shape shape) error {
	schema := &f.layout.schema
	if f.layout.empty = true; f.in.described {
		*schema = f.in.schema
		return f.fit()
	}
	const widest = 10_000
	width := 1
	for _, name := range f.in.named {
		n, _ := columnNumber(name)
		width = max(width, min(n, widest))
	}
	schema.Dialect, schema.Columns = text.CSV(), numbered(width)
	if shape.sep != 0 {
		schema.Dialect.Sep = shape.sep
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
func (in *Input) hasHeader(shape shape, first []string) (bool, error) {
	if in.options.Header != HeaderIfNamed {
		return in.options.Header == WithHeader, nil
	}
	if in.described {
		return in.schema.Header != nil, nil
	}
	isName := func(column string) bool {
		n, isNumber := columnNumber(column)
		return !isNumber || n > len(first) && slices.ContainsFunc(first, sameName(column))
	}
	switch {
	case len(in.named) == 0 || slices.ContainsFunc(in.named, isName):
		return true, nil
	case shape.known:
		return false, fmt.Errorf("columns are given by number, so its first line may be a header or a row; add %s or %s",
			in.flag("header"), in.flag("no-header"))
	}
	return false, nil
}
