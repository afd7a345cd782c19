package source

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/xsort/xsort/internal/format/text"
	"github.com/xsort/xsort/internal/row"
)

// openFeed opens an input and reads up to its first row.
func (in *Input) openFeed(i *input, g *gear) (*feed, error) {
	s, err := i.open(in.env)
	if err != nil {
		return nil, err
	}
	f := &feed{gear: g, in: in, input: i, stream: s, r: &s.lookahead, layout: &layout{}, stop: noStop}
	if err := f.begin(); err != nil {
		s.rewind()
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *feed) begin() error {
	if f.in.sniffs(f.input.name) {
		if isRaw, err := f.unpack(); err != nil {
			return f.input.where().Wrap(err)
		} else if isRaw {
			return f.beginRaw()
		}
	}
	shape := f.in.shapeOf(f.input.name)
	d := &f.layout.schema.Dialect
	*d = text.JSONL() // until the format is known: lines with any line end
	if shape.format == text.Lines {
		*d = text.Dialect{LineEnd: "\n"}
		if f.in.options.Zero {
			d.LineEnd = "\x00"
		}
	}
	d.Comment, d.BOM = f.in.comment, f.decode(shape.format != text.Lines)
	if err := f.skipLines(f.in.options.Skip); err != nil {
		return err
	}
	if err := f.takePreamble(); err != nil {
		return err
	}
	var err error
	switch {
	case shape.format == text.Lines && shape.unsure && !f.in.described:
		err = f.beginUnnamed(shape)
	case shape.format == text.Lines:
		err = f.dropFooter()
	case shape.format == text.JSONLines, shape.unsure && len(f.in.names) == 0 && f.startsWithBrace():
		err = f.beginJSON()
	default:
		err = f.beginDelimited(shape)
	}
	if err != nil {
		return err
	}
	return f.fit()
}

// unpack has the feed read through any compression, and reports whether it then reads a raw file.
func (f *feed) unpack() (isRaw bool, err error) {
	p, window, err := sniff(f.stream, f.input.name)
	if err != nil || p != gzipped && p != zstdPacked {
		return p == rawFile, err
	}
	if window > smallSize {
		f.in.garbage.Store(window)
	}
	f.reset(f.stream, p)
	f.r = &lookahead{read: f.unpacker.Read}
	if p, err = packingOf(f.r); err != nil {
		return false, fmt.Errorf("once decompressed, %w", err)
	} else if p == gzipped || p == zstdPacked {
		return false, errors.New("it is compressed twice; decompress it once first")
	}
	return p == rawFile, nil
}

func (f *feed) beginJSON() error {
	if len(f.in.names) > 0 {
		return f.input.where().Errorf("JSON Lines names its own fields; drop %s", f.in.flag("names"))
	}
	err := f.dropFooter()
	if bytes.HasSuffix(f.peekAt(0), []byte("\r\n")) {
		f.layout.schema.Dialect.LineEnd = "\r\n"
	}
	return err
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
	return f.here().Wrap(f.in.tooLong(f.dialect().Quoted))
}

// peekAt returns the row that starts at an offset of pending, or nothing if it is past the end or does not fit the
// large buffer. Reading more may move pending.
func (f *feed) peekAt(at int) []byte {
	for cutter := (text.Cutter{Dialect: f.dialect()}); ; {
		if length := f.dialect().FirstRow(f.pending[at:], f.eof); length > 0 {
			return f.pending[at : at+length]
		}
		for whole := 0; whole == 0; whole, _ = cutter.Cut(f.pending[at:], f.eof) {
			if f.ended() || len(f.pending) > f.in.env.MaxRow() {
				return nil
			}
			f.more()
		}
	}
}

// peekRows returns up to n whole rows from the front of pending: as many as start the input's rest and fit the large buffer.
func (f *feed) peekRows(n int) []byte {
	end := 0
	for length := 1; n > 0 && length > 0; n-- {
		length = len(f.peekAt(end))
		end += length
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

// holdsColumns reports whether the names of so many columns leave most of the budget for their rows.
func (in *Input) holdsColumns(n int) bool { return int64(n)*columnMemory <= in.env.Memory.Budget()/3 }

// mostBlanks is how many blank lines may come before the first row of delimited text.
const mostBlanks = 100_000

// readHead reads the first row of delimited text.
func (f *feed) readHead(sep byte, quoting text.Quoting) (text.Head, error) {
	for {
		if n := f.mostColumns(sep); !f.in.holdsColumns(n) {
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

// findHead reads the first row of delimited text, under the separator that suits it best.
func (f *feed) findHead(shape shape) (text.Head, error) {
	in := f.in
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
	head.Dialect.BOM, head.Dialect.Comment = f.dialect().BOM, in.comment
	return head, err
}

func (f *feed) beginDelimited(shape shape) error {
	in := f.in
	if in.options.Sep != "" && bytes.IndexByte([]byte("\x00\n\r\""), in.sep) >= 0 {
		return fmt.Errorf("%q cannot separate the fields of a table; give -t another byte", in.sep)
	}
	head, err := f.findHead(shape)
	hasHeader, headerErr := in.hasHeader(shape, head.Names)
	switch {
	case errors.Is(err, text.ErrShort):
		f.layout.schema.Dialect.Quoted = shape.quoting != text.Unquoted
		return f.stuck()
	case headerErr != nil:
		return f.input.where().Wrap(headerErr)
	case errors.Is(err, text.ErrNoRows) && hasHeader:
		return f.input.where().Wrap(f.noHeader())
	case errors.Is(err, text.ErrNoRows):
		return f.beginEmpty(shape)
	}
	if err := f.checkHashLines(shape, hasHeader, head); err != nil {
		return err
	}
	if err == nil {
		err = f.takeHead(head, shape, hasHeader)
	}
	if err != nil {
		return f.headerError(head, shape, err)
	}
	if err := f.dropFooter(); err != nil || f.layout.schema.Header == nil {
		return err
	}
	return f.checkFirstRows()
}

// takeHead describes the rows by the first, and consumes that if it is a header.
func (f *feed) takeHead(head text.Head, shape shape, hasHeader bool) (err error) {
	schema := f.layout.schema
	schema.Dialect, schema.Columns, schema.Header = head.Dialect, columnsNamed(head.Names), head.Header
	if !hasHeader {
		schema.Columns, schema.Header = numbered(len(head.Names)), nil
		// Only a header can show these.
		schema.Dialect.Padded = false
		schema.Dialect.Quoted = head.Dialect.Quoted && (shape.quoting == text.Quoted || head.Dialect.Sep != '\t')
	}
	if len(f.in.names) > 0 {
		err = f.in.applyNames(&schema)
	} else if hasHeader {
		err = f.checkHeader(schema, head)
	}
	if err != nil {
		return err
	}
	f.layout.schema = schema
	if !hasHeader {
		f.consume(head.Start)
		return nil
	}
	if len(f.in.names) > 0 {
		f.layout.replaced = head.Names
	}
	f.dropped.Skipped += int64(head.Skipped)
	f.consume(head.End)
	return nil
}

// applyNames gives a schema the columns and the header of --names.
func (in *Input) applyNames(schema *text.Schema) (err error) {
	schema.Columns = columnsNamed(in.names)
	if schema.Header, err = text.NewRowWriter(*schema).Header(); err != nil {
		return fmt.Errorf("%s: %w", in.flag("names"), err)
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
	return errEmpty
}

// beginEmpty describes an input with neither header nor rows by the columns that are asked of it.
func (f *feed) beginEmpty(shape shape) error {
	schema := &f.layout.schema
	if f.layout.empty = true; f.in.described {
		*schema = f.in.schema
		return nil
	}
	const widest = 10_000
	width := 1
	for _, name := range f.in.named {
		n, _ := row.ColumnNumber(name)
		width = max(width, min(n, widest))
	}
	schema.Dialect, schema.Columns = text.CSV(), numbered(width)
	if shape.sep != 0 {
		schema.Dialect.Sep = shape.sep
	}
	if len(f.in.names) > 0 {
		return f.in.applyNames(schema)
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
	if in.options.Header != HeaderIfNamed || len(in.names) > 0 {
		return in.options.Header == WithHeader, nil
	}
	if in.described {
		return in.schema.Header != nil, nil
	}
	isName := func(column string) bool {
		n, isNumber := row.ColumnNumber(column)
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
