package text

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"github.com/xsort/xsort/internal/decimal"
	"github.com/xsort/xsort/internal/format/typed"
	"github.com/xsort/xsort/internal/key"
)

// AppendField appends a value as the dialect writes it; nil is null. Delimited text is quoted only where it must be.
// In JSON the kind decides: Text is a string, and a Number may be in any spelling that has a decimal point.
// A value that the format cannot hold is an error, and then dst comes back as it was.
func (d Dialect) AppendField(dst, value []byte, kind key.Kind) ([]byte, error) {
	switch d.Format {
	case JSONLines:
		return appendJSON(dst, value, kind, decimal.Format{})
	case Delimited:
		if d.Rare() {
			return d.appendRare(dst, value)
		}
		return appendDelimited(dst, value, d.Sep, d.Quoted)
	}
	if bytes.IndexByte(value, d.End()[0]) >= 0 {
		return dst, fmt.Errorf("%s has a line end, which a line cannot hold; use --to csv or --to jsonl", show(value))
	}
	return append(dst, value...), nil
}

func appendDelimited(dst, value []byte, sep byte, quoted bool) ([]byte, error) {
	switch n := len(dst); {
	case cap(dst)-n >= len(value)+sieveRoom && delimitedSieve(sep).copy(dst, n, value):
		return dst[:n+len(value)], nil
	case fieldEnd(value, 0, sep) == len(value) && (!quoted || bytes.IndexByte(value, '"') < 0):
		return append(dst, value...), nil
	case quoted:
		return appendQuoted(dst, value), nil
	}
	what := "a line break"
	if c := value[fieldEnd(value, 0, sep)]; c == '\t' {
		what = "a tab"
	} else if c == sep {
		what = "the separator"
	}
	return dst, fmt.Errorf("%s has %s, which a field without quoting cannot hold; use --to csv or --to jsonl", show(value), what)
}

func needsQuotes(value []byte, sep byte) bool {
	return fieldEnd(value, 0, sep) < len(value) || bytes.IndexByte(value, '"') >= 0
}

func appendQuoted(dst, value []byte) []byte {
	dst = append(dst, '"')
	for q := nextQuote(value, 0); q < len(value); q = nextQuote(value, 0) {
		dst, value = append(append(dst, value[:q+1]...), '"'), value[q+1:]
	}
	return append(append(dst, value...), '"')
}

// appendInQuotes appends a value in quotes, whether or not it needs them.
func (d *Dialect) appendInQuotes(dst, value []byte) []byte {
	if d.Escape != 0 {
		return d.appendEscaped(dst, value, true)
	}
	return appendQuoted(dst, value)
}

// show quotes the start of a value for a message.
func show(value []byte) string {
	const most = 40
	if len(value) > most {
		return strconv.Quote(string(value[:most])) + "..."
	}
	return strconv.Quote(string(value))
}

// A RowWriter builds rows of given columns: delimited text, compact JSON objects, or lines with a tab between
// their values. It has no state, so goroutines may share one.
type RowWriter struct {
	dialect Dialect
	numbers decimal.Format
	names   []string
	opens   []opening
	sieve   sieve
	sieved  bool   // it is delimited text, and what the sieve lets pass is written as it is
	sep     string // before a value of delimited text or a line
	end     string
	parsers []typed.Parser // for typed rows
}

// An opening is what comes before a column's value.
type opening struct {
	text  string
	short [sieveRoom]byte // its start, to be copied in one move
	truth bool            // JSON is to have true or false, however the value is spelled
}

// NewRowWriter returns a writer for the schema's dialect and columns. Values of kind Number are spelled as the
// schema's Numbers says. In JSON, a name that an earlier column has gets _2, _3 and so on.
func NewRowWriter(s Schema) *RowWriter {
	d := s.Dialect
	w := &RowWriter{dialect: d, numbers: s.Numbers, names: s.Names(), sep: "\t", end: d.End(), sieve: delimitedSieve(d.Sep)}
	if d.Format == Delimited {
		w.sieved = d.Escape == 0 && !d.Blanks
		w.sep = d.Separator()
		if d.Padded {
			w.sep += " "
		}
	}
	if d.Format == Typed {
		w.sep, w.parsers = "", parsersOf(s)
	}
	if d.Format == JSONLines {
		w.names, w.end, w.sieve = DistinctNames(w.names), "}"+w.end, jsonSieve()
	}
	for c := range w.names {
		open := opening{text: string(w.open(nil, c)), truth: d.Format == JSONLines && s.Columns[c].Storage == "bool"}
		copy(open.short[:], open.text)
		w.opens = append(w.opens, open)
	}
	return w
}

// NewTable returns the schema, with its header, of rows that have these columns, and their writer.
func NewTable(d Dialect, names ...string) (schema Schema, w *RowWriter, err error) {
	schema.Dialect = d
	for _, name := range DistinctNames(names) {
		schema.Columns = append(schema.Columns, Column{Name: name})
	}
	w = NewRowWriter(schema)
	schema.Header, err = w.Header()
	return schema, w, err
}

// name returns a column's name. The extra fields of a ragged row go by their number.
func (w *RowWriter) name(column int) string {
	if column < len(w.names) {
		return w.names[column]
	}
	name := strconv.Itoa(column + 1)
	for slices.Contains(w.names, name) {
		name += "_2"
	}
	return name
}

func (w *RowWriter) open(dst []byte, column int) []byte {
	switch {
	case w.dialect.Format != JSONLines && column == 0:
		return dst
	case w.dialect.Format != JSONLines:
		return append(dst, w.sep...)
	case column == 0:
		dst = append(dst, '{')
	default:
		dst = append(dst, ',')
	}
	return append(appendJSONString(dst, []byte(w.name(column))), ':')
}

// Header returns the header line of delimited text, and nil for the other formats. Call it for those too: it is
// here that a name which the format cannot hold is an error.
func (w *RowWriter) Header() ([]byte, error) {
	if w.dialect.Format == Typed {
		return typedHeader(w.names), nil
	}
	var line []byte
	for c, name := range w.names {
		var err error
		if line, err = w.dialect.AppendField(w.Open(line, c), []byte(name), key.Text); err != nil {
			return nil, fmt.Errorf("the column name %w", err)
		}
	}
	if w.dialect.Format != Delimited {
		return nil, nil
	}
	if line = w.End(line, 0); w.dialect.Quoted && !w.readsBack(line) {
		// Some name could be taken for another separator, for padding, or for a byte order mark.
		line = nil
		for c, name := range w.names {
			line = w.Open(line, c)
			if bytes.ContainsAny([]byte(name), separators+" \"\r\n\ufeff="+w.sep) {
				line = w.dialect.appendInQuotes(line, []byte(name))
			} else {
				line, _ = w.dialect.AppendField(line, []byte(name), key.Text) // checked above
			}
		}
		line = w.End(line, 0)
	}
	return line, nil
}

func (w *RowWriter) readsBack(header []byte) bool {
	given := w.dialect
	if !given.Rare() && bytes.IndexByte([]byte(separators), given.Sep) >= 0 {
		given.Sep = 0
	}
	head, err := ReadHead(bytes.TrimPrefix(header, []byte("\ufeff")), true, given, Quoted)
	return err == nil && slices.Equal(head.Names, w.names)
}

// Open appends what comes before a column's value: the separator, or the key. Each column of a row is opened in
// turn, by Open or Field. After Open the caller appends the value itself, which must need no quoting or escapes.
func (w *RowWriter) Open(dst []byte, column int) []byte {
	if column >= len(w.opens) {
		return w.open(dst, column)
	}
	open := w.opens[column].text
	switch len(open) {
	case 0:
		return dst
	case 1:
		return append(dst, open[0])
	}
	return append(dst, open...)
}

// Field opens a column and appends its value, as Dialect.AppendField does. After an error the row is unfinished.
func (w *RowWriter) Field(dst []byte, column int, value []byte, kind key.Kind) ([]byte, error) {
	if row, ok := w.plainField(dst, column, value, kind); ok {
		return row, nil
	}
	return w.anyField(dst, column, value, kind)
}

// plainField is Field for the usual value, which is written as it is.
func (w *RowWriter) plainField(dst []byte, column int, value []byte, kind key.Kind) ([]byte, bool) {
	if column >= len(w.opens) {
		return nil, false
	}
	open, at := &w.opens[column], len(dst)
	if cap(dst)-at < len(open.text)+len(value)+sieveRoom {
		return nil, false
	}
	dst = dst[:cap(dst)]
	*(*[sieveRoom]byte)(dst[at:]) = open.short
	if len(open.text) > sieveRoom {
		copy(dst[at:], open.text)
	}
	at += len(open.text)
	switch {
	case w.sieved:
		return dst[:at+len(value)], w.sieve.copy(dst, at, value)
	case w.dialect.Format != JSONLines || value == nil || kind > key.Number || open.truth:
		return nil, false
	case kind == key.Number:
		return dst[:at+len(value)], isJSONNumber(value, w.numbers) && w.sieve.copy(dst, at, value)
	}
	ok := w.sieve.copy(dst, at+1, value)
	dst[at], dst[at+1+len(value)] = '"', '"'
	return dst[:at+len(value)+2], ok
}

func (w *RowWriter) anyField(dst []byte, column int, value []byte, kind key.Kind) ([]byte, error) {
	var err error
	switch d := &w.dialect; {
	case d.Format == Delimited && !d.Rare():
		dst, err = appendDelimited(w.Open(dst, column), value, d.Sep, d.Quoted)
	case d.Format == JSONLines:
		if value != nil && column < len(w.opens) && w.opens[column].truth {
			truth, _ := typed.ParseBool(value) // it was checked as it was read
			value, kind = booleans[truth], key.Bool
		}
		dst, err = appendJSON(w.Open(dst, column), value, kind, w.numbers)
	case d.Format == Typed:
		dst, err = w.typedField(dst, column, value, kind)
	default:
		dst, err = d.AppendField(w.Open(dst, column), value, kind)
	}
	if err != nil {
		err = w.blame(column, err)
	}
	return dst, err
}

func (w *RowWriter) blame(column int, err error) error {
	return fmt.Errorf("column %s: %w", show([]byte(w.name(column))), err)
}

// endOfData, alone on a line, ends a load into PostgreSQL.
const endOfData = `\.`

// End ends the row that starts at dst[start], with its line end. Where readers would drop the row as blank, or stop
// at it, its first field is quoted if the dialect allows.
func (w *RowWriter) End(dst []byte, start int) []byte {
	d := &w.dialect
	if row := dst[start:]; len(row) == 0 || row[0] == d.Sep || row[0] == ' ' || row[0] == endOfData[0] {
		if d.Format == JSONLines {
			dst = append(dst, '{')
		} else if d.Format == Delimited && d.Quoted && (d.Blank(row) || string(row) == endOfData) {
			end, _ := d.field(row, 0)
			dst = slices.Insert(dst, start+end, '"')
			dst = slices.Insert(dst, start, '"')
		}
	}
	if len(w.end) == 1 {
		return append(dst, w.end[0])
	}
	return append(dst, w.end...)
}

// Start opens a row with as many of its first values as it can append at once, and returns their number.
func (w *RowWriter) Start(dst []byte, values [][]byte) (row []byte, done int) {
	if len(w.sep) != 1 || !w.sieved {
		return dst, 0
	}
	return w.sieve.join(dst, values)
}

// AppendRow appends a whole row. If kinds is nil, all values are Text. After an error dst is as it was.
func (w *RowWriter) AppendRow(dst []byte, values [][]byte, kinds []key.Kind) ([]byte, error) {
	if w.dialect.Format == Typed {
		return w.appendTyped(dst, values, kinds)
	}
	row, done := w.Start(dst, values)
	for c := done; c < len(values); c++ {
		value := values[c]
		var kind key.Kind
		if kinds != nil {
			kind = kinds[c]
		}
		if longer, ok := w.plainField(row, c, value, kind); ok {
			row = longer
			continue
		}
		var err error
		if row, err = w.anyField(row, c, value, kind); err != nil {
			return dst, err
		}
	}
	return w.End(row, len(dst)), nil
}

// AppendItem appends item i, from 0, to the value of a list: a JSON array, or else the items with sep between them.
func (w *RowWriter) AppendItem(list []byte, i int, item []byte, kind key.Kind, sep string) ([]byte, error) {
	switch {
	case w.dialect.Format == JSONLines && i == 0:
		return appendJSON(append(list, '['), item, kind, w.numbers)
	case w.dialect.Format == JSONLines:
		return appendJSON(append(list, ','), item, kind, w.numbers)
	case i > 0:
		list = append(list, sep...)
	}
	return append(list, item...), nil
}

// EndList returns a list's value and kind for Field. A list without items is null.
func (w *RowWriter) EndList(list []byte) ([]byte, key.Kind) {
	switch {
	case len(list) == 0:
		return nil, key.Text
	case w.dialect.Format == JSONLines:
		return append(list, ']'), key.Nested
	}
	return list, key.Text
}
